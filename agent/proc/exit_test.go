package proc

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAKilledProcessIsExiting(t *testing.T) {
	sleeper := exec.Command("sleep", "600")
	require.NoError(t, sleeper.Start())
	pid := sleeper.Process.Pid
	assert.False(t, Exiting(pid))
	require.NoError(t, sleeper.Process.Kill())
	require.Eventually(t, func() bool { return Exiting(pid) }, time.Minute, time.Millisecond)
	require.Error(t, sleeper.Wait())
	assert.False(t, Exiting(pid), "it has gone")
}

func TestWaitingForALivingProcessLeavesNothingOpen(t *testing.T) {
	open := func() int {
		files, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(files)
	}
	before := open()
	AwaitThreadEnd(os.Getpid(), time.Millisecond)
	assert.Equal(t, before, open())
	assert.False(t, Exiting(os.Getpid()))
}
