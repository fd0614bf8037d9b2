package health

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"ocf-k8s/agent/spec"
)

// Scheme is how an endpoint is spoken to.
type Scheme string

// The schemes. TCP only connects.
const (
	HTTP  Scheme = "http"
	HTTPS Scheme = "https"
	TCP   Scheme = "tcp"
)

// Endpoint is a server to probe.
type Endpoint struct {
	Scheme     Scheme
	Host, Port string
	// Credentials are tried in order until the server accepts one. The zero value, like an empty
	// list, asks anonymously, and so has no need to verify the server.
	Credentials []spec.Credentials
	// ServerNames may stand in the server's certificate in place of Host.
	ServerNames []string
	// Remote allows a host other than this node.
	Remote bool
}

// Address returns HOST:PORT.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, e.Port) }

func (e Endpoint) String() string { return string(e.Scheme) + "://" + e.Address() }

const (
	maxReply = 64 << 10
	// The status decides a probe, so a slow body is not waited for.
	bodyPatience = 200 * time.Millisecond
	// maxConnectionAge brings in rotated credentials, and proves that the server still accepts.
	maxConnectionAge = 10 * time.Second
)

// Prober probes one endpoint, over one connection while that lasts. It is not safe for concurrent use.
type Prober struct {
	Endpoint Endpoint
	// TicketFile, if set, is where a TLS session is kept for the next process.
	TicketFile string

	session *session
}

// Ask probes an endpoint once.
func Ask(ctx context.Context, endpoint Endpoint, path string) Result {
	prober := Prober{Endpoint: endpoint}
	defer prober.Close()
	return prober.Ask(ctx, path)
}

// Ask requests a path, which must be escaped, and returns by the time ctx ends.
func (p *Prober) Ask(ctx context.Context, path string) Result {
	if p.session != nil && time.Since(p.session.opened) < maxConnectionAge {
		// A server may close an idle connection, or revoke its credentials, at any time.
		if result := p.request(ctx, path); result.Outcome != Refused && result.Outcome != Unusable {
			return result
		}
	}
	candidates := p.Endpoint.Credentials
	if len(candidates) == 0 || p.Endpoint.Scheme != HTTPS {
		candidates = []spec.Credentials{{}}
	}
	var rejection Result
	for _, credentials := range candidates {
		result := p.askAs(ctx, credentials, path)
		if result.Outcome != Unusable || result.Status == http.StatusNotFound {
			return result
		}
		// The first rejection is the one to put right.
		if rejection.Outcome == "" || result.Answered && !rejection.Answered {
			rejection = result
		}
	}
	return rejection
}

func (p *Prober) askAs(ctx context.Context, credentials spec.Credentials, path string) Result {
	p.Close()
	identity, err := Load(credentials, append([]string{p.Endpoint.Host}, p.Endpoint.ServerNames...)...)
	if err != nil {
		return unusable(err)
	}
	conn, err := p.Endpoint.dial(ctx)
	if err != nil {
		return judgeError(err)
	}
	switch p.Endpoint.Scheme {
	case TCP:
		conn.Close()
		return Result{Outcome: Pass, Answered: true, Detail: "accepts connections"}
	case HTTPS:
		if p.TicketFile != "" {
			identity.TLS.ClientSessionCache = &ticketCache{p.TicketFile, fmt.Sprintf("%s %x", p.Endpoint, identity.digest)}
		}
		conn = tls.Client(conn, identity.TLS)
	case HTTP:
	}
	p.session = newSession(conn, identity)
	return p.request(ctx, path)
}

func (p *Prober) request(ctx context.Context, path string) Result {
	result, reusable := p.session.request(ctx, p.Endpoint.Address(), path)
	if !reusable {
		p.Close()
	}
	return result
}

// Pause waits until the next probe is due, or until the server drops a connection that it has been
// keeping, which is the first sign of a crash.
func (p *Prober) Pause(ctx context.Context, pause time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	if s := p.session; s != nil {
		release := s.bound(ctx)
		_, err := s.reader.Peek(1)
		release()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if p.Close(); s.requests > 1 {
			return
		}
	}
	<-ctx.Done()
}

// Close drops the connection.
func (p *Prober) Close() {
	if p.session != nil {
		p.session.close()
		p.session = nil
	}
}
