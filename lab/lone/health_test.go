//go:build lab

package lone

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// server answers as the file /run/mode says, once that exists. It ignores SIGTERM while it hangs.
const server = `
import http.server, os, signal, sys, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        mode = open("/run/mode").read()
        if mode == "hang":
            time.sleep(600)
        self.send_response(int(mode) if mode.isdigit() else 200)
        self.end_headers()
        while mode == "drip":
            self.wfile.write(b"x")
            time.sleep(0.2)
        for _ in range(1024 if mode == "gigabyte" else 0):
            self.wfile.write(bytes(1 << 20))
    def log_message(*_): pass
signal.signal(signal.SIGTERM, lambda *_: open("/run/mode").read() == "hang" or os._exit(0))
while not os.path.exists("/run/mode"):
    time.sleep(0.05)
http.server.ThreadingHTTPServer(("", 8080), Handler).serve_forever()
`

const (
	serverUnit = "[Service]\nExecStart=/usr/bin/python3 -IS /root/server.py\nTimeoutStartSec=2\nTimeoutStopSec=300\n"
	// tolerance is how long a service may fail its liveness check.
	tolerance = 10 * time.Second
)

// web returns a node with a server that has yet to listen, and its resource. The health check does not depend on the release.
func web(t *testing.T) (*lab.Node, lab.Agent) {
	t.Helper()
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	n.Write("/root/server.py", server)
	return n, define(n, unit, serverUnit).With("health_url=http://" + n.IP + ":8080/health")
}

func answerWith(n *lab.Node, mode string) {
	n.Run("printf %s >/run/next; mv /run/next /run/mode", mode)
}

func serving(t *testing.T) (*lab.Node, lab.Agent) {
	t.Helper()
	n, agent := web(t)
	answerWith(n, "200")
	agent.Expect("start", lab.Success)
	assert.Empty(t, agent.Expect("monitor", lab.Success).Output())
	return n, agent
}

func TestStartWaitsForAnAnswer(t *testing.T) {
	n, agent := web(t)
	start := agent.Go("start")
	lab.Hold(t, lab.Scale(2*time.Second, 5*time.Second), "the start to wait", func() error { return lab.Expect(start.Running(), "it ended") })
	answerWith(n, "200")
	assertSucceeds(t, start)
	n.Run("curl --fail --silent http://127.0.0.1:8080/")
}

func TestStartLeavesASilentServiceToTheMonitor(t *testing.T) {
	_, agent := web(t)
	assert.Less(t, agent.Timeout(time.Minute).Expect("start", lab.Success).Took, 15*time.Second)
}

func TestStartFailsWhenTheProcessDiesMeanwhile(t *testing.T) {
	n, agent := web(t)
	start := agent.Go("start")
	n.AwaitState(unit, "active")
	n.Signal(unit, "KILL")
	assert.Equal(t, lab.GenericError, start.Wait().Code)
	assertReason(t, start.Wait(), "SIGKILL")
	answerWith(n, "200")
	agent.Expect("start", lab.Success)
}

func TestStartNamesWhoHoldsThePort(t *testing.T) {
	n, agent := web(t)
	answerWith(n, "200")
	n.WriteUnit("squatter.service", serverUnit)
	n.Run("systemctl start squatter; until curl --fail --silent http://127.0.0.1:8080/; do sleep 0.1; done")
	assertReason(t, agent.Expect("start", lab.GenericError), "8080", "python3")
	n.Run("systemctl stop squatter")
	agent.Expect("start", lab.Success)
}

func TestOnlySustainedFailureFailsTheMonitor(t *testing.T) {
	n, agent := serving(t)
	// Two spells that together, but not singly, outlast the tolerance.
	for range 2 {
		answerWith(n, "500")
		lab.Hold(t, tolerance*6/10, "the monitor to pass", agent.Healthy)
		answerWith(n, "200")
		agent.Expect("monitor", lab.Success)
	}
	answerWith(n, "500")
	assertReason(t, agent.Await("monitor", lab.GenericError, 3*tolerance), "/health", "500")
}

func TestHungServiceIsNotGivenItsWholeStopTime(t *testing.T) {
	n, agent := serving(t)
	// A proxy would make the probe's own failure look like the service's, or hide the service's.
	agent = agent.Env("http_proxy=http://127.0.0.1:9", "HTTP_PROXY=http://127.0.0.1:9")
	assert.Empty(t, agent.Expect("monitor", lab.Success).Output())
	answerWith(n, "hang")
	agent.Expect(lab.Probe, lab.Success)
	assertReason(t, agent.Await("monitor", lab.GenericError, 3*tolerance), "/health")
	assert.Less(t, agent.Timeout(time.Minute).Expect("stop", lab.Success).Took, 20*time.Second)
	assertStopped(t, n, unit)
}

func TestWrongProbeRestartsNothing(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		mode       string
		parameters []string
	}{
		"401":          {"401", nil},
		"403":          {"403", nil},
		"404":          {"404", nil},
		"not TLS":      {"200", []string{"health_url=https://127.0.0.1:8080/"}},
		"missing file": {"200", []string{"health_url=https://127.0.0.1:8080/", "kubeconfig=/root/missing"}},
		"wrong guess":  {"200", []string{"health_url=", "profile=kubelet"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			n, agent := web(t)
			answerWith(n, c.mode)
			agent = agent.With(c.parameters...)
			said := agent.Expect("start", lab.Success).Output() + "\n"
			lab.Hold(t, tolerance*14/10, "the monitor to pass", func() error {
				said += agent.Expect("monitor", lab.Success).Output() + "\n"
				return nil
			})
			assert.Len(t, strings.FieldsFunc(said, func(r rune) bool { return r == '\n' }), 1, "the fallback is logged once: %s", said)
		})
	}
}

func TestEndlessAnswersCostLittle(t *testing.T) {
	n, agent := serving(t)

	const peak = "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
	for _, mode := range []string{"drip", "gigabyte"} {
		answerWith(n, mode)
		result := n.Within(10 * time.Second).Spawn(append([]string{"python3", "-ISc", peak, "env"}, agent.Argv("monitor")...)...).Wait()
		kilobytes, err := strconv.Atoi(result.Stdout)
		require.NoError(t, err, "%s: %s", mode, result.Output())
		assert.Less(t, kilobytes, 30<<10, mode)
	}
}

func TestEtcdWithoutPeersIsWaitingNotHung(t *testing.T) {
	const member = "[Service]\nType=notify\nTimeoutStartSec=%[2]s\nExecStart=/usr/bin/etcd --name m%[1]d --data-dir /run/m%[1]d " +
		"--initial-cluster m1=http://127.0.0.1:2381,m2=http://127.0.0.1:2382 --listen-peer-urls http://127.0.0.1:238%[1]d " +
		"--initial-advertise-peer-urls http://127.0.0.1:238%[1]d --listen-client-urls http://127.0.0.1:237%[1]d --advertise-client-urls http://127.0.0.1:237%[1]d\n"
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, lab.Etcd, fmt.Sprintf(member, 1, "2s"))
		n.WriteUnit("peer.service", fmt.Sprintf(member, 2, "infinity"))
		agent.Expect("start", lab.Success)
		require.Equal(t, "activating", n.Property(lab.Etcd, "ActiveState"))
		lab.Hold(t, lab.Scale(tolerance*12/10, 2*time.Minute), "a waiting member to pass", agent.Healthy)

		n.Run("systemctl start peer etcd")
		agent.Expect("monitor", lab.Success)
		n.Run("systemctl stop peer")
		lab.Hold(t, tolerance*12/10, "a member with no leader to pass", agent.Healthy)

		n.Hang(lab.Etcd)
		assertReason(t, agent.Await("monitor", lab.GenericError, 3*tolerance), "etcd")
	})
}
