package lab

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	askEvery     = 50 * time.Millisecond
	requestLimit = 2 * time.Second

	// Read is a cheap API request that needs etcd.
	Read = "/api/v1/namespaces/default"
)

// API returns the URL of a path on the API server at an address.
func API(ip, path string) string { return "https://" + ip + ":6443" + path }

// inNamespace runs work on a thread that has entered a network namespace, and that ends with it.
func inNamespace(name string, work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		namespace, err := os.Open("/run/netns/" + name)
		if err == nil {
			err = errors.Join(unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET), namespace.Close())
		}
		if err == nil {
			err = work()
		}
		done <- err
	}()
	return <-done
}

// Listen opens a TCP port inside the node, so that a scenario can play a server there.
func (n *Node) Listen(address string) (listener net.Listener, err error) {
	err = inNamespace(n.namespace(), func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	})
	return listener, err
}

// Client returns an administrator's HTTP client on the nodes' network. It opens a new
// connection for each request and never retries.
func (c *Cluster) Client() *http.Client {
	transport := &http.Transport{DisableKeepAlives: true}
	transport.DialContext = func(ctx context.Context, network, address string) (connection net.Conn, err error) {
		err = inNamespace(c.site.name, func() (err error) {
			connection, err = (&net.Dialer{Timeout: requestLimit}).DialContext(ctx, network, address)
			return err
		})
		return connection, err
	}
	if c.pki != nil {
		roots := x509.NewCertPool()
		roots.AddCert(c.pki.root.Leaf)
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{c.pki.client.parse(c.t)}}
	}
	return &http.Client{Transport: transport, Timeout: requestLimit}
}

// Get returns an error unless the URL answers 200 within two seconds.
func (c *Cluster) Get(url string) error { return get(c.Client(), url) }

func get(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	return errors.Join(err, response.Body.Close(), Expect(response.StatusCode == http.StatusOK, "%s: %s: %.200s", url, response.Status, body))
}

// Traffic is a client that asks 20 times a second, whether or not earlier requests have ended.
type Traffic struct {
	cluster *Cluster
	began   time.Time
	stop    context.CancelFunc
	pending sync.WaitGroup

	mutex    sync.Mutex
	answered []time.Time
	report   Report
}

// Report is what the client saw.
type Report struct {
	Answered    int
	Failed      int           // every request without a 200, refused ones included
	Refused     int           // requests whose connection was refused
	Gap         time.Duration // the longest time without an answer
	LastFailure time.Time     // when the last request to fail was sent
	LastError   error
}

func (r Report) String() string {
	return fmt.Sprintf("gap %v; %d answered, %d failed, %d of them refused; last error: %v",
		r.Gap.Round(time.Millisecond), r.Answered, r.Failed, r.Refused, r.LastError)
}

// AskVIP starts traffic to the API through the VIP.
func (c *Cluster) AskVIP() *Traffic { c.t.Helper(); return c.Ask(API(VIP, Read)) }

// Ask starts traffic to a URL, and returns after its first answer. Earlier failures do not count.
func (c *Cluster) Ask(url string) *Traffic {
	c.t.Helper()
	client := c.Client()
	Await(c.t, Patience, "a first answer", func() error { return get(client, url) })
	ctx, stop := context.WithCancel(c.t.Context())
	traffic := &Traffic{cluster: c, began: time.Now(), stop: stop}
	traffic.pending.Go(func() {
		for ticks := time.Tick(askEvery); ctx.Err() == nil; <-ticks {
			traffic.pending.Go(func() {
				sent := time.Now()
				traffic.record(sent, get(client, url))
			})
		}
	})
	return traffic
}

func (t *Traffic) record(sent time.Time, err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err == nil {
		t.answered = append(t.answered, time.Now())
		t.report.Answered++
		return
	}
	t.report.Failed++
	if errors.Is(err, syscall.ECONNREFUSED) {
		t.report.Refused++
	}
	if sent.After(t.report.LastFailure) {
		t.report.LastFailure, t.report.LastError = sent, err
	}
}

// Report returns what the client has seen so far. An outage that still lasts counts as a gap.
func (t *Traffic) Report() Report { return t.reportUntil(time.Now()) }

func (t *Traffic) reportUntil(end time.Time) Report {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	report, previous := t.report, t.began
	for _, answer := range append(slices.Clone(t.answered), end) {
		report.Gap, previous = max(report.Gap, answer.Sub(previous)), answer
	}
	return report
}

// AwaitAnswers waits for ten more answers, to show that service is back.
func (t *Traffic) AwaitAnswers() {
	t.cluster.t.Helper()
	want := t.Report().Answered + 10
	Await(t.cluster.t, Patience, "answers", func() error { return Expect(t.Report().Answered >= want, "%v", t.Report()) })
}

// Stop sends no more requests, waits for those in flight and returns the final report.
func (t *Traffic) Stop() Report {
	end := time.Now()
	t.stop()
	t.pending.Wait()
	return t.reportUntil(end)
}
