package lab

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Patience bounds a wait whose length is not what the scenario is about.
const Patience = 90 * time.Second

// Expect returns nil if ok, and otherwise an error that says what was seen instead.
func Expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Poll asks until check returns nil or the limit passes, and returns the last answer. It asks
// less often as time goes on, to leave the processors to the nodes.
func Poll(limit time.Duration, check func() error) error {
	began := time.Now()
	for {
		err := check()
		waited := time.Since(began)
		if err == nil || waited > limit {
			return err
		}
		time.Sleep(min(20*time.Millisecond+waited/10, 400*time.Millisecond))
	}
}

// Await waits until check returns nil, and returns how long that took.
func Await(t testing.TB, limit time.Duration, what string, check func() error) time.Duration {
	t.Helper()
	began := time.Now()
	if err := Poll(limit, check); err != nil {
		t.Fatalf("waited %v for %s: %v", limit, what, err)
	}
	return time.Since(began)
}

// Hold fails unless check returns nil for the whole period.
func Hold(t testing.TB, period time.Duration, what string, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		if err := check(); err != nil {
			t.Fatalf("expected %s for %v, but after %v: %v", what, period, time.Since(began).Round(time.Millisecond), err)
		}
		if time.Since(began) > period {
			return
		}
	}
}

// Each does the same work on several nodes at once.
func Each(nodes []*Node, work func(*Node)) {
	var group sync.WaitGroup
	var finished atomic.Int32
	for _, n := range nodes {
		group.Go(func() {
			work(n)
			finished.Add(1)
		})
	}
	group.Wait()
	if int(finished.Load()) < len(nodes) {
		nodes[0].t.FailNow() // A fatal failure ended only its own goroutine.
	}
}
