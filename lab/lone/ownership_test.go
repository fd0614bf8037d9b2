//go:build lab

package lone

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

func TestSystemdDoesNotRestartAnOwnedUnit(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		for _, way := range []string{"started", "adopted"} {
			name := way + ".service"
			agent := define(n, name, lab.Sleeper+"Restart=always\nRestartSec=0\n")
			n.WriteUnit(name+".d/override.conf", "[Service]\nRestart=on-failure\nRestartForceExitStatus=SIGKILL\n")
			n.WriteUnit(name+".d/zz-last.conf", "[Service]\nRestart=always\n")
			if way == "started" {
				agent.Expect("start", lab.Success)
			} else {
				n.Run("systemctl start %s", name)
				pid := n.MainPID(name)
				agent.Expect(lab.Probe, lab.Success)
				assert.Equal(t, pid, n.MainPID(name))
			}
			assert.Equal(t, "no", n.Property(name, "Restart"), way)
			assert.Subset(t, strings.Fields(n.Property(name, "Before")), []string{"pacemaker.service", "pacemaker_remote.service"}, way)
			n.Signal(name, "KILL")
			n.AwaitState(name, "failed")
			agent.Expect("monitor", lab.GenericError)
		}
	})
}

// An enabled unit stays in systemd's memory, so it reads no drop-in until a reload.
func TestEnabledUnitIsTakenOver(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, lab.Sleeper+"Restart=always\n[Install]\nWantedBy=multi-user.target\n")
		n.Run("systemctl enable %s", unit)
		assert.Contains(t, agent.Expect("validate-all", lab.Success).Output(), "enabled")
		agent.Expect("start", lab.Success)
		assert.Equal(t, "no", n.Property(unit, "Restart"))
		n.Reboot()
		n.AwaitState(unit, "active")
		agent.Expect(lab.Probe, lab.Success)
		assert.Equal(t, "no", n.Property(unit, "Restart"))
	})
}

func TestReloadsDoNotMultiply(t *testing.T) {
	const count = 10
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		var agents []lab.Agent
		for number := range count {
			agents = append(agents, define(n, fmt.Sprintf("u%d.service", number), lab.Sleeper+"Restart=always\n[Install]\nWantedBy=multi-user.target\n"))
		}
		n.Run("cd %s; systemctl enable u?.service", lab.UnitDir)
		all := func(action string) {
			var jobs []*lab.Job
			for _, agent := range agents {
				jobs = append(jobs, agent.Go(action))
			}
			for _, job := range jobs {
				assertSucceeds(t, job)
			}
		}
		before := n.Reloads()
		require.Positive(t, before, "enabling reloads")
		all("start")
		afterFirstStart := n.Reloads()
		assert.LessOrEqual(t, afterFirstStart-before, count)
		assert.Equal(t, slices.Repeat([]string{"no"}, count), strings.Fields(n.Run("systemctl show --value --property=Restart 'u?.service'")))
		for _, action := range []string{"monitor", lab.Probe, "stop", "start", "monitor"} {
			all(action)
		}
		assert.Equal(t, afterFirstStart, n.Reloads(), "nothing changed, so nothing needed a reload")
	})
}

func TestNothingLeftBlocksTheSystemdClass(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		started(n, lab.Sleeper)
		// This is all that the class does before it asks for a stop.
		n.Run("rm %s; systemctl daemon-reload", classDropInPath)
		assert.NotContains(t, n.Property(unit, "Before"), "pacemaker")
	})
}

// With /run full the agent can write no file, and systemd refuses to reload.
func TestFullRunFailsNoMonitorOrStop(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		owned := started(n, lab.Sleeper)
		found := define(n, "found.service", lab.Sleeper+"Restart=always\n")
		n.Run("systemctl start found")
		free := n.FillRun()
		require.NotZero(t, n.Try("systemctl daemon-reload").Code)
		owned.Expect("monitor", lab.Success)
		found.Expect(lab.Probe, lab.Success)
		found.Expect("monitor", lab.Success)
		owned.Expect("stop", lab.Success)
		assertStopped(t, n, unit)
		free()
		lab.Await(t, lab.Patience, "the adoption to be completed", func() error {
			found.Expect("monitor", lab.Success)
			return lab.Expect(n.Property("found", "Restart") == "no", "systemd still restarts the unit")
		})
		owned.Expect("start", lab.Success)
	})
}
