// Package health asks one endpoint one question, in bounded time and memory. It uses no proxy,
// follows no redirect, and quotes neither a reply nor a secret.
package health

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Outcome is what a probe found.
type Outcome string

// The outcomes.
const (
	Pass    Outcome = "pass"
	Fail    Outcome = "fail"    // the server says that it is unwell
	Refused Outcome = "refused" // nothing listens, or the connection was dropped
	Silent  Outcome = "silent"  // no answer in time
	// Unusable says nothing of the service's health: the probe itself is wrong.
	Unusable Outcome = "unusable"
)

// Result is the outcome of one probe.
type Result struct {
	Outcome Outcome
	// Detail completes a sentence that begins with the endpoint.
	Detail string
	// Answered is set when a server showed signs of life, if only by rejecting the probe.
	Answered bool
	Status   int
	// Checks names every check that a Kubernetes server listed, and Failed those that failed.
	Checks, Failed []string
	SentToken      bool
	// When the certificates in use expire; zero where there was none.
	ServerExpiry, ClientExpiry time.Time
}

func unusable(err error) Result { return Result{Outcome: Unusable, Detail: err.Error()} }

func judgeReply(status int, body []byte) Result {
	result := Result{Outcome: Unusable, Answered: true, Status: status, Detail: fmt.Sprint("answers ", status)}
	result.listChecks(string(body))
	switch {
	case status >= http.StatusInternalServerError:
		result.Outcome = Fail
		if len(result.Failed) > 0 {
			result.Detail = "fails " + strings.Join(result.Failed, ", ")
		}
	case http.StatusOK <= status && status < http.StatusBadRequest:
		result.Outcome = Pass
	}
	return result
}

// listChecks reads lines such as "[+]ping ok" and "[-]etcd failed: reason withheld".
func (r *Result) listChecks(body string) {
	const maxChecks, maxName = 256, 80
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
	for line := range strings.Lines(body) {
		failed := strings.HasPrefix(line, "[-]")
		if !failed && !strings.HasPrefix(line, "[+]") || len(r.Checks) == maxChecks {
			continue
		}
		name, _, spaced := strings.Cut(line[len("[+]"):], " ")
		if !spaced || name == "" || len(name) > maxName || strings.Trim(name, nameCharacters) != "" {
			continue
		}
		r.Checks = append(r.Checks, name)
		if failed {
			r.Failed = append(r.Failed, name)
		}
	}
}

// FailsOnly tells whether the server named its failed checks, and each begins with one of the prefixes.
func (r Result) FailsOnly(prefixes ...string) bool {
	for _, name := range r.Failed {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return false
		}
	}
	return len(r.Failed) > 0
}

// errNotHTTP stands in for net/http's errors, which quote the reply.
var errNotHTTP = errors.New("does not answer in HTTP")

func judgeError(err error) Result {
	_, rejected := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case plain:
		return Result{Outcome: Unusable, Answered: true, Detail: "does not answer in TLS"}
	case rejected, errors.Is(err, errNotHTTP):
		return Result{Outcome: Unusable, Answered: true, Detail: err.Error()}
	case operation != nil && operation.Op == "remote error":
		return Result{Outcome: Unusable, Answered: true, Detail: "answers " + operation.Err.Error()}
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return Result{Outcome: Silent, Detail: "does not answer"}
	case errors.Is(err, syscall.ECONNREFUSED):
		return Result{Outcome: Refused, Detail: "refuses connections"}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return Result{Outcome: Refused, Detail: "drops connections"}
	}
	return unusable(err)
}
