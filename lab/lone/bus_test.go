//go:build lab

package lone

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/lab"
)

const privateSocket = "/run/systemd/private"

// A systemctl may lose its own connection to the disturbance before it; `show` waits for PID 1 to be back.
const settle = "until systemctl show --property=Version; do sleep 0.05; done"

var disturbances = map[string]string{
	"daemon-reload": "systemctl daemon-reload",
	"daemon-reexec": "systemctl daemon-reexec; " + settle,
	"D-Bus restart": "systemctl reset-failed; systemctl restart dbus.service",
}

func TestMonitorRidesOutSystemdAndTheBus(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := started(n, lab.Sleeper)
		for name, script := range disturbances {
			t.Run(name, func(t *testing.T) {
				assertHealthyDuring(t, agent, n.Go("for try in $(seq %d); do %s; done", lab.Scale(3, 50), script))
			})
		}
	})
}

func TestJobsRideOutSystemdAndTheBus(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		// Each phase ends when the disturbance says so, which may be while the agent is disconnected.
		const gate = "/bin/sh -c 'until rm /run/go 2>/dev/null; do sleep 0.05; done'\n"
		agent := define(n, unit, lab.Sleeper+"ExecStartPre="+gate+"ExecStop="+gate)
		for name, script := range disturbances {
			for _, step := range []struct{ action, during, after string }{{"start", "activating", "active"}, {"stop", "deactivating", "inactive"}} {
				job := agent.Go(step.action)
				n.AwaitState(unit, step.during)
				n.Run("%[1]s; touch /run/go; %[1]s", script)
				assertSucceeds(t, job)
				assert.Equal(t, step.after, n.Property(unit, "ActiveState"), "%s during %s", name, step.action)
			}
		}
	})
}

func TestStartRidesOutAFloodOfSignals(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		n.WriteUnit("noise@.service", "[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=oneshot\nExecStart=/bin/true\n")
		agent := define(n, unit, slowStart(1))
		flood := n.Go("until [ -e /run/quiet ]; do systemctl start noise@{1..30}; done")
		agent.Expect("start", lab.Success)
		agent.Expect("stop", lab.Success)
		n.Write("/run/quiet", "")
		assertSucceeds(t, flood)
	})
}

func TestEitherConnectionIsEnough(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, lab.Sleeper)
		n.Run("systemctl start dbus.service; systemctl stop dbus.socket dbus.service")
		assertLifeCycle(t, n, agent, unit)

		n.Run("systemctl start dbus.socket dbus.service; until busctl status org.freedesktop.systemd1; do sleep 0.05; done")
		bus := n.Hang("dbus.service")
		assertLifeCycle(t, n, agent, unit)
		n.Run("kill -CONT %d", bus)

		n.Run("mv %[1]s %[1]s.away", privateSocket)
		agent.Expect("start", lab.Success)
		agent.Expect("monitor", lab.Success)
		agent.Expect("stop", lab.Success)
		n.Run("mv %[1]s.away %[1]s", privateSocket)
		assertStopped(t, n, unit)
	})
}

func TestUnreachableSystemdIsNeverTakenForStopped(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := started(n, lab.Sleeper)
		assertAllFail := func() {
			jobs := map[string]*lab.Job{}
			for _, action := range []string{"monitor", lab.Probe, "start", "stop"} {
				jobs[action] = agent.Timeout(brief).Go(action)
			}
			for action, job := range jobs {
				assert.Equal(t, lab.GenericError, job.Wait().Code, "%s: %s", action, job.Wait().Output())
				assertReason(t, job.Wait(), "systemd")
			}
		}
		wake := n.HangInit()
		assertAllFail()
		wake()

		agent.Expect("start", lab.Success)
		n.Run("systemctl stop dbus.socket dbus.service; mv %[1]s %[1]s.away", privateSocket)
		assertAllFail()
	})
}

// Pacemaker probes every node, and would fence one whose stop failed.
func TestNodeWithoutSystemdHasNothingToStop(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	agent := define(n, unit, lab.Sleeper)
	n.Run("mount -t tmpfs none /run/systemd; mount -t tmpfs none /run/dbus")
	assertReason(t, agent.Expect(lab.Probe, lab.NotInstalled), "systemd is not running")
	agent.Expect("stop", lab.Success)
}

func TestKilledMonitorDoesNotBlockAStop(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := started(n, lab.Sleeper)
		wake := n.HangInit()
		hung := agent.Go("monitor")
		lab.Hold(t, 500*time.Millisecond, "the monitor to wait", func() error { return lab.Expect(hung.Running(), "it ended") })
		hung.Kill()
		wake()
		agent.Expect("stop", lab.Success)
		assertStopped(t, n, unit)
	})
}
