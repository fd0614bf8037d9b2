package ready

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/spec"
)

// watch runs a watcher against a server, and returns what it writes. The first failures writes fail.
func watch(t *testing.T, server *httptest.Server, interval time.Duration, failures int) <-chan spec.Readiness {
	t.Cleanup(server.Close)
	written := make(chan spec.Readiness, 100)
	w := newWatcher(spec.Config{Profile: spec.ProfileAuto, HealthURL: server.URL + "/health"})
	w.probeInterval = interval
	w.write = func(_ context.Context, readiness spec.Readiness) error {
		if failures--; failures >= 0 {
			return errors.New("the attribute daemon is down")
		}
		written <- readiness
		return nil
	}
	w.start(t.Context())
	return written
}

func next(t *testing.T, written <-chan spec.Readiness) spec.Readiness {
	t.Helper()
	select {
	case readiness := <-written:
		return readiness
	case <-time.After(time.Minute):
		require.FailNow(t, "nothing was written")
		return ""
	}
}

func TestFailedWriteIsRepeatedAndACrashIsPushed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	written := watch(t, server, probeInterval, 2)
	require.Equal(t, spec.IsReady, next(t, written))
	server.Close()
	assert.Equal(t, spec.Unready, next(t, written))
}

func TestTenThousandProbesLeaveNothingBehind(t *testing.T) {
	var probes atomic.Int64
	written := watch(t, httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if probes.Add(1)%100 == 0 {
			w.Header().Set("Connection", "close")
		}
	})), 0, 0)
	footprint := func(after int64) (heap uint64, files, goroutines int) {
		require.Eventually(t, func() bool { return probes.Load() >= after }, 2*time.Minute, 10*time.Millisecond)
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		open, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return memory.HeapAlloc, len(open), runtime.NumGoroutine()
	}
	heap, files, goroutines := footprint(1000)
	heapAfter, filesAfter, goroutinesAfter := footprint(11000)
	assert.Less(t, heapAfter, heap+1<<20)
	assert.InDelta(t, files, filesAfter, 4)
	assert.InDelta(t, goroutines, goroutinesAfter, 8)
	assert.Len(t, written, 1, "the attribute is written only on a change")
}
