//go:build lab

package lone

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// grace is how long a stop from outside is overlooked.
const grace = 5 * time.Second

func TestMonitorReportsAnEndedProcessAtOnce(t *testing.T) {
	const exits = "[Service]\nType=notify\nNotifyAccess=all\n" +
		"ExecStart=/bin/bash -c 'trap \"exit 0\" USR1; trap \"exit 3\" USR2; systemd-notify --ready; sleep infinity & wait'\n"
	cases := []struct {
		signal, state string
		code          int
		reason        string
	}{
		{"KILL", "failed", lab.GenericError, "a.service was killed by SIGKILL"},
		{"SEGV", "failed", lab.GenericError, "SIGSEGV"},
		{"USR2", "failed", lab.GenericError, "3"},
		{"TERM", "inactive", lab.NotRunning, unit},
		{"USR1", "inactive", lab.NotRunning, unit},
	}
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, exits+"LimitCORE=0\n")
		for _, c := range cases {
			agent.Expect("start", lab.Success)
			agent.Expect("monitor", lab.Success)
			n.Signal(unit, c.signal)
			n.AwaitState(unit, c.state)
			assertReason(t, agent.Expect("monitor", c.code), c.reason)
			agent.Expect("stop", lab.Success)
		}
	})
}

func TestReasonFitsWithALongUnitName(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	name := strings.Repeat("l", 200) + ".service"
	agent := define(n, name, lab.Sleeper)
	agent.Expect("start", lab.Success)
	n.Signal(name, "KILL")
	assertReason(t, agent.Await("monitor", lab.GenericError, lab.Patience), "SIGKILL")
}

func TestMonitorReportsACrashLoop(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := started(n, "[Unit]\nStartLimitIntervalSec=0\n[Service]\n"+
			"ExecStart=/bin/sh -c 'until [ -e /run/broken ]; do sleep 0.1; done; sleep 0.3; exit 1'\n")
		// No file name sorts after this one, so systemd's restarting is back on.
		n.WriteUnit(unit+".d/~~~.conf", "[Service]\nRestart=always\nRestartSec=200ms\n")
		n.Run("systemctl daemon-reload; touch /run/broken")
		assertReason(t, agent.Await("monitor", lab.GenericError, 15*time.Second), unit)
		agent.Expect("stop", lab.Success)
		assertStopped(t, n, unit)
	})
}

func TestMonitorReportsAUnitStuckHalfWay(t *testing.T) {
	const endless = "TimeoutSec=infinity\n"
	cases := []struct{ name, text, trap string }{
		{"dying", lab.Sleeper + endless + "ExecStopPost=/bin/sleep 600\n", "systemctl kill --signal=KILL dying"},
		{"queued", "[Unit]\nAfter=first.service\n" + lab.Sleeper + "TimeoutSec=1\n", "systemctl start --no-block first; systemctl restart --no-block queued"},
		// These are allowed systemd's default of 90 s, so only a soak waits for them.
		{"stopping", deaf + endless, "systemctl stop --no-block stopping"},
		{"starting", lab.Sleeper + endless + "ExecStartPre=/bin/sh -c '[ ! -e /run/stuck ] || sleep 600'\n", "touch /run/stuck; systemctl restart --no-block starting"},
	}
	cases = lab.Scale(cases[:2], cases)
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		n.WriteUnit("first.service", slowStart(600)+endless)
		agents := map[string]lab.Agent{}
		for _, c := range cases {
			agents[c.name] = define(n, c.name+".service", c.text)
			agents[c.name].Expect("start", lab.Success)
			n.Run("%s", c.trap)
		}
		for name, agent := range agents {
			assertReason(t, agent.Await("monitor", lab.GenericError, 2*time.Minute), name+".service")
		}
	})
}

func TestProbeNeverCallsAUnitInTransitionStopped(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, slowStart(2)+"ExecStop=/bin/sleep 600\n")
		n.Run("systemctl start --no-block %s", unit)
		agent.Expect(lab.Probe, lab.Success)
		n.AwaitState(unit, "active")
		n.Run("systemctl stop --no-block %s", unit)
		assert.Contains(t, []int{lab.Success, lab.GenericError}, agent.Timeout(brief).Try(lab.Probe).Code)
	})
}

// assertHealthyDuring monitors without a pause for as long as a script runs.
func assertHealthyDuring(t *testing.T, agent lab.Agent, script *lab.Job) {
	t.Helper()
	for script.Running() {
		require.NoError(t, agent.Healthy())
		time.Sleep(20 * time.Millisecond)
	}
	assertSucceeds(t, script)
	require.NoError(t, agent.Healthy())
}

func TestRestartFromOutsideIsNoFailure(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := started(n, "[Unit]\nStartLimitIntervalSec=0\n"+lab.Sleeper+"ExecReload=/bin/sleep 0.5\n")
		assertHealthyDuring(t, agent, n.Go("for try in $(seq %d); do systemctl restart a; sleep 0.05; done", lab.Scale(20, 100)))
		assertHealthyDuring(t, agent, n.Go("systemctl reload a; systemctl stop a; sleep 1; systemctl start a"))

		// The first outlasts the grace; the second is killed by systemd, as an API server with open watches is.
		for name, text := range map[string]string{"slow.service": slowStop(6), "deaf.service": deaf + "TimeoutStopSec=1\n"} {
			agent := define(n, name, text)
			agent.Expect("start", lab.Success)
			assertHealthyDuring(t, agent, n.Go("systemctl restart %s", name))
		}
	})
}

func TestStopFromOutsideGetsAShortGrace(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := started(n, lab.Sleeper)
		began := time.Now()
		n.Run("systemctl stop %s", unit)
		agent.Expect("monitor", lab.Success)
		assertReason(t, agent.Await("monitor", lab.NotRunning, 3*grace), unit)
		assert.GreaterOrEqual(t, time.Since(began), grace)

		agent.Expect("start", lab.Success)
		n.Run("systemctl stop %s", unit)
		agent.Expect(lab.Probe, lab.NotRunning)
	})
}

func TestSnapRefreshIsNoFailure(t *testing.T) {
	const name = "snap.web.daemon.service"
	refreshes := map[string]string{
		"file absent": `systemctl stop %[1]s; mv /etc/systemd/system/%[1]s /root; systemctl daemon-reload; sleep 10
			mv /root/%[1]s /etc/systemd/system; systemctl daemon-reload; systemctl start %[1]s`,
		"inhibited": `echo refresh >/var/lib/snapd/inhibit/web.lock; systemctl stop %[1]s; sleep 7
			systemctl start %[1]s; : >/var/lib/snapd/inhibit/web.lock`,
	}
	t.Parallel()
	for evidence, script := range refreshes {
		t.Run(evidence, func(t *testing.T) {
			onEachRelease(t, func(t *testing.T, n *lab.Node) {
				n.Write("/var/lib/snapd/inhibit/web.lock", "")
				agent := define(n, name, lab.Sleeper+"Restart=on-failure\n")
				agent.Expect("start", lab.Success)
				refresh := n.Go(script, name)
				lab.Await(t, lab.Patience, "the refresh to end", func() error {
					require.NoError(t, agent.Healthy())
					return lab.Expect(!refresh.Running(), "it goes on")
				})
				assertSucceeds(t, refresh)
				assert.Equal(t, "no", n.Property(name, "Restart"))

				n.Run("systemctl stop %s", name)
				agent.Await("monitor", lab.NotRunning, 3*grace)
			})
		})
	}
}
