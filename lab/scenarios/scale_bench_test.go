//go:build lab

package scenarios

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// cpuSeconds is how long the steady state is watched.
const cpuSeconds = 10

type scaleCost struct {
	untilStarted time.Duration
	reloads      int
	// The CPU time that one second of monitoring takes. The executor's includes the agents that it runs.
	initCPU, executorCPU time.Duration
}

// cpuTime adds up fields of a process's stat file: 14 and 15 are its own time, 16 and 17 its ended children's.
func cpuTime(b *testing.B, n *lab.Node, pid, fields string) time.Duration {
	used, err := time.ParseDuration(n.Run(`awk -v hertz=$(getconf CLK_TCK) '{ print (%s) / hertz "s" }' /proc/%s/stat`, fields, pid))
	require.NoError(b, err)
	return used
}

// measureScale takes a pattern that matches one path for each unit that runs.
func measureScale(b *testing.B, under class, count int, pattern string) scaleCost {
	c, loaded := manageOnOneNode(b, under, lab.Sleeper, count)
	n := c.Nodes[0]
	// Watching files costs the node nothing, unlike crm_mon.
	lab.Await(b, 10*time.Minute, "every unit to run", func() error {
		running, err := filepath.Glob(n.Path(pattern))
		return errors.Join(err, lab.Expect(len(running) == count, "%d do", len(running)))
	})
	time.Sleep(time.Second)
	c.AwaitHealthy()
	cost := scaleCost{reloads: n.Reloads()}
	for _, o := range c.Operations(loaded) {
		require.False(b, o.Failed(), o)
		if o.Action == "start" {
			cost.untilStarted = max(cost.untilStarted, o.Ended.Sub(loaded))
		}
	}
	used := func() (time.Duration, time.Duration) {
		return cpuTime(b, n, "1", "$14 + $15"), cpuTime(b, n, n.Run("pidof -s pacemaker-execd"), "$14 + $15 + $16 + $17")
	}
	initBefore, executorBefore := used()
	time.Sleep(cpuSeconds * time.Second)
	initAfter, executorAfter := used()
	cost.initCPU, cost.executorCPU = (initAfter-initBefore)/cpuSeconds, (executorAfter-executorBefore)/cpuSeconds
	return cost
}

const idleAgentPath = "/usr/lib/ocf/resource.d/lab/idle"

// idleAgent drives nothing, so it shows how much of the time is Pacemaker's own.
const idleAgent = `#!/bin/sh
case $1 in
meta-data) echo '<resource-agent name="idle"><version>1.0</version><parameters/><actions/></resource-agent>' ;;
start) : >/run/$OCF_RESOURCE_INSTANCE.started ;;
monitor) [ -e /run/$OCF_RESOURCE_INSTANCE.started ] || exit 7 ;;
esac
`

func underIdleAgent(unit string) string {
	return fmt.Sprintf(`<primitive id="%[1]s" class="ocf" provider="lab" type="idle">`+everySecond, unit)
}

func BenchmarkScale(b *testing.B) {
	const cgroups = "/sys/fs/cgroup/system.slice/u[0-9]*.service"
	ours := map[int]scaleCost{}
	for _, size := range []struct {
		count  int
		target float64
	}{{10, lab.NoTarget}, {100, 15}} {
		agent, peer := measureScale(b, underAgent, size.count, cgroups), measureScale(b, underClass, size.count, cgroups)
		ours[size.count] = agent
		units, name := fmt.Sprint(size.count, " units"), "systemd class"
		lab.Compare(b, units+" loaded at once, until all are Started", agent.untilStarted, name, peer.untilStarted, size.target)
		lab.Compare(b, units+": daemon-reloads", agent.reloads, name, peer.reloads, lab.NoTarget)
		lab.Compare(b, units+": CPU of PID 1 each second", agent.initCPU, name, peer.initCPU, lab.NoTarget)
		lab.Compare(b, units+": CPU of the executor and its agents each second", agent.executorCPU, name, peer.executorCPU, lab.NoTarget)
	}
	floor := measureScale(b, underIdleAgent, 100, "/run/u[0-9]*.started")
	lab.Compare(b, "100 units until all are Started", ours[100].untilStarted, "an agent that does nothing", floor.untilStarted, lab.NoTarget)
	lab.Limit(b, "100 units until all are Started, against ten times the time of 10", ours[100].untilStarted, 10*ours[10].untilStarted)
	lab.Limit(b, "Daemon-reloads for 100 units, against those for 10", ours[100].reloads, ours[10].reloads)
}
