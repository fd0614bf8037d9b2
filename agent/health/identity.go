package health

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/textfile"
)

// Identity is a set of credentials, read and ready for use.
type Identity struct {
	// TLS completes a handshake only with a verified server, unless there are no credentials at all.
	TLS   *tls.Config
	Token string
	// Expiry is the client certificate's, or zero.
	Expiry time.Time
	// digest changes with anything that a handshake depends on.
	digest [sha256.Size]byte
}

// material is the content of a set of credentials.
type material struct{ ca, cert, key, token []byte }

// Load reads credentials afresh, for a server whose certificate holds one of the names. Its errors
// never quote what a file holds.
func Load(files spec.Credentials, serverNames ...string) (Identity, error) {
	identity := Identity{TLS: &tls.Config{
		// VerifyConnection does the verifying, since there may be several names.
		InsecureSkipVerify: true,
		// Post-quantum key exchange would cost more than the rest of a probe of this same machine.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521},
	}}
	if files == (spec.Credentials{}) {
		return identity, nil
	}
	m, err := readMaterial(files)
	if err == nil {
		err = identity.use(m, serverNames)
	}
	if err != nil {
		return Identity{}, fmt.Errorf("cannot be asked: %w", err)
	}
	return identity, nil
}

func readMaterial(files spec.Credentials) (m material, err error) {
	if files.Kubeconfig != "" {
		return readKubeconfig(files.Kubeconfig)
	}
	err = m.readMissing(files)
	return m, err
}

// readMissing reads each named file whose content is not there yet.
func (m *material) readMissing(files spec.Credentials) (err error) {
	for _, part := range []struct {
		path    string
		content *[]byte
	}{{files.CAFile, &m.ca}, {files.CertFile, &m.cert}, {files.KeyFile, &m.key}, {files.TokenFile, &m.token}} {
		if part.path == "" || len(*part.content) > 0 {
			continue
		}
		if *part.content, err = textfile.Read(part.path); err != nil {
			return err
		}
		if len(*part.content) == 0 {
			return fmt.Errorf("%s is empty", part.path)
		}
	}
	return nil
}

func (i *Identity) use(m material, serverNames []string) error {
	i.digest = sha256.Sum256(slices.Concat(m.ca, []byte{0}, m.cert))
	var roots *x509.CertPool // nil is the system's
	if len(m.ca) > 0 {
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(m.ca) {
			return errors.New("the CA holds no PEM certificate")
		}
	}
	i.TLS.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verify(state.PeerCertificates, roots, serverNames); err != nil {
			return &tls.CertificateVerificationError{Err: err}
		}
		return nil
	}
	if len(m.cert)+len(m.key) > 0 {
		pair, err := tls.X509KeyPair(m.cert, m.key)
		if err != nil {
			return fmt.Errorf("bad client certificate or key: %w", err)
		}
		i.Expiry = pair.Leaf.NotAfter
		i.TLS.Certificates = []tls.Certificate{pair}
	}
	i.Token = strings.TrimSpace(string(m.token))
	if strings.ContainsFunc(i.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token is not one word of ASCII")
	}
	return nil
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, names []string) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return err
	}
	if !slices.ContainsFunc(names, func(name string) bool { return chain[0].VerifyHostname(name) == nil }) {
		return fmt.Errorf("it is not for %s", strings.Join(names, " or "))
	}
	return nil
}
