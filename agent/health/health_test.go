package health

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"ocf-k8s/agent/spec"
)

const secret = "s3cret-token"

func endpointOf(scheme Scheme, listener net.Listener, credentials ...spec.Credentials) Endpoint {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	return Endpoint{Scheme: scheme, Host: host, Port: port, Credentials: credentials}
}

func ask(t *testing.T, endpoint Endpoint) Result {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	result := Ask(ctx, endpoint, "/health")
	assert.NotContains(t, fmt.Sprint(result), secret)
	return result
}

// raw serves each connection by hand, once the request has begun.
func raw(t *testing.T, serve func(net.Conn)) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 4096))
			serve(conn)
			conn.Close()
		}
	}()
	return listener
}

// say writes a beginning, and then a piece over and over until the prober hangs up.
func say(beginning, piece string, pause time.Duration) func(net.Conn) {
	return func(conn net.Conn) {
		_, err := io.WriteString(conn, beginning)
		for sent := 0; err == nil && piece != "" && sent < 1<<30; sent += len(piece) {
			time.Sleep(pause)
			_, err = io.WriteString(conn, piece)
		}
	}
}

func TestOutcomes(t *testing.T) {
	const ok, drip = "HTTP/1.1 200 OK\r\n", 50 * time.Millisecond
	flood := strings.Repeat("a", 1<<16)
	for name, c := range map[string]struct {
		serve func(net.Conn)
		want  Outcome
	}{
		"200":             {say(ok+"\r\n", "", 0), Pass},
		"redirect":        {say("HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:9/\r\n\r\n", "", 0), Pass},
		"401":             {say("HTTP/1.1 401 No\r\n\r\n"+secret, "", 0), Unusable},
		"429":             {say("HTTP/1.1 429 Busy\r\n\r\n", "", 0), Unusable},
		"503":             {say("HTTP/1.0 503 No\r\n\r\n"+secret, "", 0), Fail},
		"not HTTP":        {say(secret+"\r\n", "", 0), Unusable},
		"hang-up":         {say("", "", 0), Refused},
		"dripping header": {say(ok+"A: ", "a", drip), Silent},
		"dripping body":   {say(ok+"\r\n", "a", drip), Pass},
		"endless header":  {say(ok+"A: ", flood, 0), Unusable},
		"endless body":    {say(ok+"Content-Length: 1073741824\r\n\r\n", flood, 0), Pass},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, c.want, ask(t, endpointOf(HTTP, raw(t, c.serve))).Outcome)
		})
	}
}

func TestTCPAndAClosedPort(t *testing.T) {
	listener := raw(t, func(net.Conn) {})
	assert.Equal(t, Pass, ask(t, endpointOf(TCP, listener)).Outcome)
	listener.Close()
	assert.Equal(t, Refused, ask(t, endpointOf(TCP, listener)).Outcome)
}

func TestOnlyThisNodesAddressesAreDialled(t *testing.T) {
	_, err := Endpoint{Host: "192.0.2.77"}.addresses(t.Context())
	assert.ErrorIs(t, err, errNotLocal)
}

func TestListener(t *testing.T) {
	endpoint := endpointOf(HTTP, raw(t, func(net.Conn) {}))
	assert.Equal(t, Listener{Ours: true}, endpoint.Listener(t.Context(), func() []int { return []int{os.Getpid()} }))
	assert.Contains(t, endpoint.Listener(t.Context(), func() []int { return nil }).Stranger, fmt.Sprintf("(PID %d)", os.Getpid()))
	endpoint.Host = "127.0.0.2"
	assert.Zero(t, endpoint.Listener(t.Context(), func() []int { return nil }))
}

// guarded is a TLS server that wants the token or any client certificate.
type guarded struct {
	*httptest.Server
	t               *testing.T
	dir             string
	cert, key       string
	tokens, resumed atomic.Int64
}

func newGuarded(t *testing.T, clientAuth tls.ClientAuthType) *guarded {
	g := &guarded{t: t, dir: t.TempDir()}
	g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS.DidResume {
			g.resumed.Add(1)
		}
		if r.Header.Get("Authorization") == "Bearer "+secret {
			g.tokens.Add(1)
		} else if len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	g.TLS, g.Config.ErrorLog = &tls.Config{ClientAuth: clientAuth}, log.New(io.Discard, "", 0)
	g.StartTLS()
	t.Cleanup(g.Close)
	key, err := x509.MarshalPKCS8PrivateKey(g.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	g.cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw}))
	g.key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return g
}

func (g *guarded) file(name, text string) string {
	path := filepath.Join(g.dir, name)
	require.NoError(g.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (g *guarded) ask(credentials ...spec.Credentials) Result {
	return ask(g.t, endpointOf(HTTPS, g.Listener, credentials...))
}

func TestCredentialsGoOnlyToAVerifiedServer(t *testing.T) {
	g := newGuarded(t, tls.RequestClientCert)
	token := g.file("token", secret+"\n")
	assert.Equal(t, http.StatusUnauthorized, g.ask().Status)
	assert.Contains(t, g.ask(spec.Credentials{TokenFile: token}).Detail, "certificate")

	misnamed := endpointOf(HTTPS, g.Listener, spec.Credentials{CAFile: g.file("ca", g.cert), TokenFile: token})
	misnamed.Host = "localhost"
	assert.Contains(t, ask(t, misnamed).Detail, "not for localhost")
	require.Zero(t, g.tokens.Load())

	misnamed.ServerNames = []string{"example.com"} // the name in httptest's certificate
	assert.Equal(t, Pass, ask(t, misnamed).Outcome)
}

func TestCandidatesAreTriedInOrder(t *testing.T) {
	g := newGuarded(t, tls.RequireAnyClientCert)
	missing := spec.Credentials{Kubeconfig: filepath.Join(g.dir, "missing")}
	assert.Contains(t, g.ask(missing).Detail, "no such file")
	rejected := g.ask(missing, spec.Credentials{})
	assert.True(t, rejected.Outcome == Unusable && rejected.Answered, rejected)

	result := g.ask(missing, spec.Credentials{CAFile: g.file("ca", g.cert), CertFile: g.file("cert", g.cert), KeyFile: g.file("key", g.key)})
	assert.Equal(t, Pass, result.Outcome)
	assert.Equal(t, g.Certificate().NotAfter, result.ClientExpiry)
}

func TestTicketServesOnlyTheSameCredentials(t *testing.T) {
	g := newGuarded(t, tls.RequestClientCert)
	ticket, ca := filepath.Join(g.dir, "ticket"), g.file("ca", g.cert)
	probe := func(credentials spec.Credentials) Outcome {
		prober := Prober{Endpoint: endpointOf(HTTPS, g.Listener, credentials), TicketFile: ticket}
		defer prober.Close()
		return prober.Ask(t.Context(), "/").Outcome
	}
	client := spec.Credentials{CAFile: ca, CertFile: g.file("cert", g.cert), KeyFile: g.file("key", g.key)}
	assert.Equal(t, []Outcome{Pass, Pass}, []Outcome{probe(client), probe(client)})
	assert.EqualValues(t, 1, g.resumed.Load())
	info, err := os.Stat(ticket)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	assert.Equal(t, Unusable, probe(spec.Credentials{CAFile: ca}), "the ticket stood in for a certificate")
	g.file("ticket", "{garbage")
	assert.Equal(t, Pass, probe(client))
	assert.EqualValues(t, 1, g.resumed.Load())
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	g := newGuarded(t, tls.RequestClientCert)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for name, save := range map[string]func(string) string{
		"clean":    func(text string) string { return text },
		"BOM+CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return text
		},
	} {
		files := spec.Credentials{CAFile: g.file("ca", save(g.cert)), TokenFile: g.file("token", save(secret+"\n"))}
		assert.Equal(t, Pass, g.ask(files).Outcome, name)
		for cluster, user := range map[string]string{
			"certificate-authority: ca":                     "tokenFile: token",
			"certificate-authority: " + files.CAFile:        "token: " + secret,
			"certificate-authority-data: " + encode(g.cert): "client-certificate-data: " + encode(g.cert) + ", client-key-data: " + encode(g.key),
		} {
			text := "current-context: b\ncontexts: [{name: a}, {name: b, context: {cluster: c, user: u}}]\n" +
				"clusters: [{name: c, cluster: {server: 'https://127.0.0.1:9', " + cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n"
			assert.Equal(t, Pass, g.ask(spec.Credentials{Kubeconfig: g.file("config", save(text))}).Outcome, name)
		}
	}
}

func TestBadFilesAreNamedAndNeverQuoted(t *testing.T) {
	g := newGuarded(t, tls.NoClientCert)
	pipe := filepath.Join(g.dir, "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	for cause, files := range map[string]spec.Credentials{
		"not a kubeconfig":   {Kubeconfig: g.file("a", secret)},
		"no current context": {Kubeconfig: g.file("b", "")},
		"not one word":       {TokenFile: g.file("c", secret+"\r\nX-Injected: 1")},
		"is empty":           {TokenFile: g.file("d", "")},
		"no PEM":             {CAFile: g.file("e", secret)},
		"regular file":       {TokenFile: pipe},
	} {
		result := g.ask(files)
		assert.Equal(t, Unusable, result.Outcome)
		assert.Contains(t, result.Detail, cause)
	}
}

func TestFailedChecksAreNamed(t *testing.T) {
	result := judgeReply(http.StatusInternalServerError, []byte("[+]ping ok\n[-]etcd failed: reason withheld\n[-]etcd-readiness failed: x\nreadyz check failed\n"))
	assert.Equal(t, "fails etcd, etcd-readiness", result.Detail)
	assert.True(t, result.FailsOnly("etcd"))
	assert.False(t, result.FailsOnly("etcd-"))
	assert.False(t, judgeReply(http.StatusInternalServerError, nil).FailsOnly("etcd"))
}

func FuzzReply(f *testing.F) {
	f.Add("HTTP/1.1 500 x\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n[-]a b\n[-\r\n0\r\n\r\n")
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n")
	f.Add("HTTP/1.1 100 Continue\r\n\r\n")
	f.Add("HTTP/1.1 503 x\r\n\r\n[-]\x1b[2J failed\n")
	f.Fuzz(func(t *testing.T, reply string) {
		client, server := net.Pipe()
		go func() {
			_, _ = server.Read(make([]byte, 4096))
			say(reply, "", 0)(server)
			server.Close()
		}()
		s := newSession(client, Identity{})
		defer s.close()
		result, _ := s.request(t.Context(), "a", "/")
		assert.Equal(t, 200 <= result.Status && result.Status < 400, result.Outcome == Pass)
		assert.False(t, strings.ContainsFunc(result.Detail, func(r rune) bool { return r < ' ' || r > '~' }), result.Detail)
	})
}
