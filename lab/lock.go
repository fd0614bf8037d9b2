package lab

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const runDir = "/run/ocf-k8s-lab"

func flock(t testing.TB, file *os.File) {
	t.Helper()
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	}
	require.NoError(t, err)
}

// lock takes a machine-wide lock that dies with the process. The kernel wakes waiters in no
// promised order, so each one first waits for the ticket of the one that came before it.
func lock(t testing.TB, name string) (unlock func()) {
	t.Helper()
	require.NoError(t, os.MkdirAll(runDir, 0o755))
	open := func(suffix string) *os.File {
		file, err := os.OpenFile(filepath.Join(runDir, name+suffix), os.O_CREATE|os.O_RDWR, 0o644)
		require.NoError(t, err)
		return file
	}
	ticket, err := os.CreateTemp(runDir, "ticket")
	require.NoError(t, err)
	defer func() { _ = ticket.Close() }()
	flock(t, ticket)
	ahead := open(".last")
	defer func() { _ = ahead.Close() }()
	require.NoError(t, os.Rename(ticket.Name(), ahead.Name()))

	notice := time.AfterFunc(time.Second, func() { progress("waiting for another run to release the lab's %s lock", name) })
	defer notice.Stop()
	flock(t, ahead)
	held := open(".lock")
	flock(t, held)
	return func() { _ = held.Close() }
}

// clusterSlot is the right to run a cluster, which one process on the machine has at a time.
// Holding the unlock function keeps the lock's file from being collected.
var clusterSlot struct {
	once   sync.Once
	unlock func()
	taken  time.Time
}

func takeClusterSlot(t testing.TB) {
	t.Helper()
	clusterSlot.once.Do(func() {
		clusterSlot.unlock = lock(t, "cluster")
		clusterSlot.taken = time.Now()
	})
}
