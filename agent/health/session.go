package health

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// session is one HTTP connection. An http.Client would start goroutines that a monitor pays for,
// and hide the moment when the server drops the connection.
type session struct {
	conn     net.Conn
	limit    io.LimitedReader
	reader   *bufio.Reader
	identity Identity
	opened   time.Time
	requests int
}

func newSession(conn net.Conn, identity Identity) *session {
	s := &session{conn: conn, limit: io.LimitedReader{R: conn}, identity: identity, opened: time.Now()}
	s.reader = bufio.NewReader(&s.limit)
	return s
}

// bound makes reads and writes end with ctx, until the returned function is called.
func (s *session) bound(ctx context.Context) (release func()) {
	_ = s.conn.SetDeadline(time.Time{}) // on a closed socket the next read fails too
	fired := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = s.conn.SetDeadline(time.Now())
		close(fired)
	})
	return func() {
		if !stop() {
			<-fired // or it could cut the next request short
		}
	}
}

func (s *session) request(ctx context.Context, host, path string) (result Result, reusable bool) {
	defer s.bound(ctx)()
	s.requests++
	s.limit.N = maxReply
	result, reusable = s.exchange(host, path)
	result.SentToken = s.identity.Token != ""
	result.ClientExpiry = s.identity.Expiry
	if secure, ok := s.conn.(*tls.Conn); ok {
		if chain := secure.ConnectionState().PeerCertificates; len(chain) > 0 {
			result.ServerExpiry = chain[0].NotAfter
		}
	}
	return result, reusable
}

func (s *session) exchange(host, path string) (result Result, reusable bool) {
	request := "GET " + path + " HTTP/1.1\r\nHost: " + host + "\r\nUser-Agent: ocf-k8s\r\nAccept: */*\r\n"
	if s.identity.Token != "" {
		request += "Authorization: Bearer " + s.identity.Token + "\r\n"
	}
	// The reads report a failed write too, or better, the TLS alert that caused it.
	_, _ = io.WriteString(s.conn, request+"\r\n")
	if _, err := s.reader.Peek(1); err != nil {
		return judgeError(err), false
	}
	response, err := http.ReadResponse(s.reader, nil)
	if err != nil {
		if _, onTheWire := errors.AsType[*net.OpError](err); !onTheWire {
			err = errNotHTTP
		}
		return judgeError(err), false
	}
	defer response.Body.Close()
	cut := time.AfterFunc(bodyPatience, func() { _ = s.conn.SetDeadline(time.Now()) })
	body, err := io.ReadAll(response.Body)
	inTime := cut.Stop()
	return judgeReply(response.StatusCode, body), err == nil && inTime && !response.Close && s.limit.N > 0
}

// close skips TLS's farewell, which a hung server could hold up.
func (s *session) close() {
	if secure, ok := s.conn.(*tls.Conn); ok {
		secure.NetConn().Close()
		return
	}
	s.conn.Close()
}
