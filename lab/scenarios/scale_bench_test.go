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

func measureScale(b *testing.B, under class, count int) scaleCost {
	c, loaded := manageOnOneNode(b, under, lab.Sleeper, count)
	n := c.Nodes[0]
	// Watching the cgroups costs the node nothing, unlike crm_mon.
	lab.Await(b, 10*time.Minute, "every unit to run", func() error {
		running, err := filepath.Glob(n.Path("/sys/fs/cgroup/system.slice/u[0-9]*.service"))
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

func BenchmarkScale(b *testing.B) {
	ours := map[int]scaleCost{}
	for _, size := range []struct {
		count  int
		target float64
	}{{10, lab.NoTarget}, {100, 15}} {
		agent, peer := measureScale(b, underAgent, size.count), measureScale(b, underClass, size.count)
		ours[size.count] = agent
		units, name := fmt.Sprint(size.count, " units"), "systemd class"
		lab.Compare(b, units+" loaded at once, until all are Started", agent.untilStarted, name, peer.untilStarted, size.target)
		lab.Compare(b, units+": daemon-reloads", agent.reloads, name, peer.reloads, lab.NoTarget)
		lab.Compare(b, units+": CPU of PID 1 each second", agent.initCPU, name, peer.initCPU, lab.NoTarget)
		lab.Compare(b, units+": CPU of the executor and its agents each second", agent.executorCPU, name, peer.executorCPU, lab.NoTarget)
	}
	lab.Limit(b, "100 units until all are Started, against ten times the time of 10", ours[100].untilStarted, 10*ours[10].untilStarted)
	lab.Limit(b, "Daemon-reloads for 100 units, against those for 10", ours[100].reloads, ours[10].reloads)
}
