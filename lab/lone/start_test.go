//go:build lab

package lone

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

func TestEachServiceTypeRuns(t *testing.T) {
	types := map[string]string{
		"simple":  lab.Sleeper,
		"exec":    lab.Sleeper + "Type=exec\n",
		"idle":    lab.Sleeper + "Type=idle\n",
		"forking": "[Service]\nType=forking\nExecStart=/bin/sh -c 'sleep infinity &'\n",
		"oneshot": "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n",
	}
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		for name, text := range types {
			t.Run(name, func(t *testing.T) {
				name += ".service"
				assertLifeCycle(t, n.For(t), define(n.For(t), name, text), name)
			})
		}
	})
}

func assertLifeCycle(t *testing.T, n *lab.Node, agent lab.Agent, name string) {
	t.Helper()
	agent.Expect("validate-all", lab.Success)
	assert.Empty(t, agent.Expect(lab.Probe, lab.NotRunning).Reason())
	agent.Expect("start", lab.Success)
	assert.Equal(t, "active", n.Property(name, "ActiveState"))
	invocation := n.Property(name, "InvocationID")
	agent.Expect("start", lab.Success)
	agent.Expect("reload", lab.Success)
	assert.Equal(t, invocation, n.Property(name, "InvocationID"))
	assert.Empty(t, agent.Expect("monitor", lab.Success).Output())
	agent.Expect("stop", lab.Success)
	assertStopped(t, n, name)
	agent.Expect("monitor", lab.NotRunning)
	agent.Expect("stop", lab.Success)
}

func TestNamesAreThoseOfTheSystemdClass(t *testing.T) {
	long := strings.Repeat("l", 220)
	cases := []struct{ given, name, file, text string }{
		// A short name makes a short first message, which systemd can overlook after the handshake.
		{"b", "b.service", "", lab.Sleeper},
		{"snap.web-app.daemon", "snap.web-app.daemon.service", "", lab.Sleeper},
		{"c.target", "c.target.service", "", lab.Sleeper},
		{long, long + ".service", "", lab.Sleeper},
		{`d@x\x2dy:1`, `d@x\x2dy:1.service`, "d@.service", lab.Sleeper},
		{"a.socket", "a.socket", "", "[Socket]\nListenStream=/run/a.sock\n"},
		{"a.timer", "a.timer", "", "[Timer]\nOnActiveSec=1d\n"},
		{"a.path", "a.path", "", "[Path]\nPathExists=/run/never\n"},
		{"srv-a.mount", "srv-a.mount", "", "[Mount]\nWhat=tmpfs\nType=tmpfs\nWhere=/srv/a\n"},
	}
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		n.WriteUnit(unit, lab.Sleeper)
		for _, c := range cases {
			t.Run(fmt.Sprintf("%.30s", c.given), func(t *testing.T) {
				n := n.For(t)
				n.WriteUnit(cmp.Or(c.file, c.name), c.text)
				assertLifeCycle(t, n, n.Agent("systemd", "rsc", "unit="+c.given), c.name)
			})
		}
		assert.NotContains(t, n.Journal("_PID=1"), "Unknown ", "systemd could not read a drop-in")
	})
}

func TestQuickJobsAreNeverMissed(t *testing.T) {
	onEachRelease(t, func(_ *testing.T, n *lab.Node) {
		agent := define(n, unit, lab.Sleeper)
		// More cycles than systemd's start limit allows.
		for range lab.Scale(8, 200) {
			agent.Expect("start", lab.Success)
			agent.Expect("stop", lab.Success)
		}
	})
}

func TestStartWaitsForReadiness(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, "[Service]\nType=notify\nNotifyAccess=all\n"+
			"ExecStart=/bin/sh -c 'sleep 3; systemd-notify --ready; exec sleep infinity'\n")
		for range lab.Scale(1, 50) {
			agent.Expect("start", lab.Success)
			require.Equal(t, "active", n.Property(unit, "ActiveState"))
			agent.Expect("stop", lab.Success)
		}
	})
}

func TestStartWaitsForADependency(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		n.WriteUnit("first.service", slowStart(lab.Scale(3, 5)))
		started(n, "[Unit]\nRequires=first.service\nAfter=first.service\n"+lab.Sleeper)
		assert.Equal(t, "active", n.Property(unit, "ActiveState"))
	})
}

func TestFailedStartSaysWhy(t *testing.T) {
	cases := []struct{ name, text, reason string }{
		{"no-binary", "[Service]\nExecStart=/no/such/program\n", "203|exec"},
		{"exits-1", "[Service]\nExecStart=/bin/false\n", `\b1\b`},
		{"exits-0", "[Service]\nExecStart=/bin/true\n", "exit"},
		{"respawns", "[Service]\nExecStart=/bin/false\nRestart=always\n", `\b1\b`},
		{"never-notifies", "[Service]\nType=notify\nExecStart=/bin/true\n", ""},
		{"pre-fails", lab.Sleeper + "ExecStartPre=/bin/false\n", ""},
		{"unmet", "[Unit]\nConditionPathExists=/no/such/file\n" + lab.Sleeper, "(?i)condition"},
		{"untrue", "[Unit]\nAssertPathExists=/no/such/file\n" + lab.Sleeper, "(?i)assert"},
		{"skipped", lab.Sleeper + "ExecCondition=/bin/false\n", ""},
		{"needs-broken", "[Unit]\nRequires=pre-fails.service\nAfter=pre-fails.service\n" + lab.Sleeper, "depend|require|need"},
		{"needs-missing", "[Unit]\nRequires=missing.service\n" + lab.Sleeper, "missing.service"},
		{"too-slow", slowStart(60) + "TimeoutStartSec=500ms\n", "(?i)time"},
		{"refuses", "[Unit]\nRefuseManualStart=yes\n" + lab.Sleeper, ""},
	}
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				agent := define(n.For(t), c.name+".service", c.text)
				result := agent.Expect("start", lab.GenericError)
				assertReason(t, result, c.name+".service")
				assert.Regexp(t, c.reason, strings.Replace(result.Reason(), c.name, "", 1))
				agent.Expect("stop", lab.Success)
				agent.Expect(lab.Probe, lab.NotRunning)
			})
		}
	})
}

func TestStartGivesUpBeforeItsTimeout(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, slowStart(600)+"TimeoutStartSec=infinity\n")
		assertReason(t, agent.Timeout(brief).Expect("start", lab.GenericError), unit)
		agent.Expect("stop", lab.Success)
		assertStopped(t, n, unit)
	})
}

func TestAbsentUnitIsNotInstalled(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		n.Run("systemctl mask masked.service")
		for _, name := range []string{"missing", "masked"} {
			agent := n.Agent("systemd", name, "unit="+name)
			assert.Contains(t, []int{lab.NotRunning, lab.NotInstalled}, agent.Try(lab.Probe).Code)
			assertReason(t, agent.Expect("start", lab.NotInstalled), name+".service")
			agent.Expect("stop", lab.Success)
		}
		define(n, "missing.service", lab.Sleeper).Expect("start", lab.Success)
	})
}

func TestStartClearsTheStartLimit(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, "[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=2\n"+lab.Sleeper+"ExecStartPre=/bin/ls /run/cured\n")
		n.Run("for try in 1 2 3; do ! systemctl start %s; done; touch /run/cured", unit)
		require.NotZero(t, n.Try("systemctl start %s", unit).Code, "the limit was not hit")
		agent.Expect("start", lab.Success)
	})
}

func TestStartDoesNotWaitOutAnAutomaticRestart(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, lab.Sleeper+"Restart=always\nRestartSec=1h\n")
		n.Run("systemctl start %s", unit)
		n.Signal(unit, "KILL")
		n.AwaitState(unit, "activating")
		agent.Expect("start", lab.Success)
		assert.Equal(t, "running", n.Property(unit, "SubState"))
	})
}

func TestKilledActionsCanBeRunAgain(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, slowStart(2)+"ExecStop=/bin/sleep 2\n")
		interrupt := func(action, state string) {
			job := agent.Go(action)
			n.AwaitState(unit, state)
			job.Kill()
		}
		interrupt("start", "activating")
		agent.Expect("start", lab.Success)
		assert.Equal(t, "active", n.Property(unit, "ActiveState"))
		interrupt("stop", "deactivating")
		agent.Expect("start", lab.Success)
		assert.Equal(t, "active", n.Property(unit, "ActiveState"))
		interrupt("stop", "deactivating")
		agent.Expect("stop", lab.Success)
		assertStopped(t, n, unit)
		interrupt("start", "activating")
		agent.Expect("stop", lab.Success)
		assertStopped(t, n, unit)
	})
}
