//go:build lab

package lone

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// buildWithSteppingClock builds the program against a time package whose wall clock jumps by days,
// either way, between any two readings. Nodes share the host's clock, which is never set.
func buildWithSteppingClock(t *testing.T) []byte {
	const reading = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	original, dir := filepath.Join(strings.TrimSpace(string(root)), "src/time/time.go"), t.TempDir()
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Contains(t, string(source), reading)
	stepping := strings.Replace(string(source), reading, reading+"\tsec += (int64(nsec)/1000%201 - 100) * 86400\n", 1)
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: filepath.Join(dir, "time.go")}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "time.go"), []byte(stepping), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600))

	build := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay"), "-o", filepath.Join(dir, "program"), "./cmd/ocf-k8s")
	build.Dir, build.Env = lab.Checkout(t), append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	program, err := os.ReadFile(filepath.Join(dir, "program"))
	require.NoError(t, err)
	return program
}

func TestSoakWallClockStepsChangeNothing(t *testing.T) {
	program := buildWithSteppingClock(t)
	n, agent := web(t)
	require.NoError(t, os.WriteFile(n.Path("/usr/sbin/ocf-k8s"), program, 0o755))

	// The log shows that the steps are really there.
	n.Write("/root/log", "")
	for range 5 {
		agent.Env("HA_LOGFILE=/root/log").With("CRM_meta_timeout=soon").Expect("stop", lab.Success)
	}
	require.NotEqual(t, "1", n.Run("cut -c1-6 /root/log | sort -u | wc -l"))

	slow := define(n, "slow.service", slowStart(3))
	assert.InDelta(t, 4, slow.Expect("start", lab.Success).Took.Seconds(), 1)
	n.Run("systemctl stop slow")
	lab.Hold(t, 3*time.Second, "the grace to last", slow.Healthy)
	time.Sleep(3 * time.Second)
	slow.Expect("monitor", lab.NotRunning)

	never := define(n, "never.service", slowStart(600)).Timeout(4 * time.Second)
	assert.InDelta(t, 3.7, never.Expect("start", lab.GenericError).Took.Seconds(), 0.3)

	stubborn := define(n, "deaf.service", deaf).Timeout(8 * time.Second)
	stubborn.Expect("start", lab.Success)
	assert.InDelta(t, 6, stubborn.Expect("stop", lab.Success).Took.Seconds(), 1)

	answerWith(n, "200")
	agent.Expect("start", lab.Success)
	answerWith(n, "500")
	lab.Hold(t, tolerance-2*time.Second, "the monitor to pass", agent.Healthy)
	time.Sleep(3 * time.Second)
	agent.Expect("monitor", lab.GenericError)
}
