package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const certificateLife = 365 * 24 * time.Hour

// KeyPair is a certificate and its key, in PEM.
type KeyPair struct{ Certificate, Key string }

type authority struct {
	root           tls.Certificate
	ca             KeyPair
	server, client KeyPair
}

func newAuthority(t testing.TB) *authority {
	t.Helper()
	a := &authority{}
	a.ca = a.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab-ca"}, NotAfter: time.Now().Add(certificateLife),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.root = a.ca.parse(t)
	a.server = a.issue(t, "server", certificateLife)
	a.client = a.issue(t, "client", certificateLife)
	return a
}

// issue makes an administrator's certificate that also serves every address of the lab.
func (a *authority) issue(t testing.TB, name string, life time.Duration) KeyPair {
	t.Helper()
	addresses := []net.IP{net.ParseIP("127.0.0.1"), net.ParseIP(VIP)}
	for number := 1; number <= 5; number++ {
		addresses = append(addresses, net.ParseIP(subnet+strconv.Itoa(number)))
	}
	return a.sign(t, &x509.Certificate{
		Subject:  pkix.Name{CommonName: name, Organization: []string{"system:masters"}},
		NotAfter: time.Now().Add(life), IPAddresses: addresses, DNSNames: []string{"localhost"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func (a *authority) sign(t testing.TB, template *x509.Certificate) KeyPair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.NotBefore = time.Now().Add(-certificateLife)
	signer := a.root
	if template.IsCA {
		signer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	require.NoError(t, err)
	encodedKey, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	return KeyPair{
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encodedKey})),
	}
}

func (k KeyPair) parse(t testing.TB) tls.Certificate {
	t.Helper()
	certificate, err := tls.X509KeyPair([]byte(k.Certificate), []byte(k.Key))
	require.NoError(t, err)
	return certificate
}

// IssueClient makes another administrator's certificate. A negative life makes an expired one.
func (c *Cluster) IssueClient(life time.Duration) KeyPair {
	c.t.Helper()
	return c.pki.issue(c.t, "client", life)
}
