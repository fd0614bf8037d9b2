//go:build lab

package scenarios

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"ocf-k8s/lab"
)

// A trial is one fault on the control plane.
type trial struct {
	*lab.Cluster
	random *rand.Rand
	node   *lab.Node
	unit   string
	// expected holds the processes that are healthy, and so must still run afterwards.
	expected   map[string]int
	violations []string
}

// A fault is injected and then taken away; repairing its effects is left to the cluster.
type fault struct {
	name string
	// weight is how often it comes in one round of the campaign.
	weight int
	inject func(*trial)
}

var faults = []fault{
	{"kill a service", 3, func(t *trial) { t.kill(t.unit) }},
	{"hang a service", 1, func(t *trial) { t.excuse(t.unit); t.node.Hang(t.unit) }},
	{"restart from outside", 2, restartFromOutside},
	{"daemon-reload", 2, disturb("systemctl daemon-reload")},
	{"daemon-reexec", 2, disturb("systemctl daemon-reexec")},
	{"restart D-Bus", 2, disturb("systemctl restart dbus.service")},
	{"kill a monitor", 2, killMonitor},
	{"kill a start", 1, killStart},
	{"kill the watcher", 2, disturb("! systemctl is-active " + watcherUnit + " || systemctl kill --signal=KILL " + watcherUnit)},
	{"standby", 1, standBy},
	{"reboot", 1, func(t *trial) { t.excuse(lab.Components()...); t.node.Reboot() }},
	{"power loss", 1, func(t *trial) { t.node.PowerOff(); t.awaitSurvivors(); t.node.Boot() }},
	{"partition", 1, func(t *trial) { t.Partition(t.node); t.awaitSurvivors(); t.Heal() }},
	{"lose an etcd member", 1, func(t *trial) { t.loseEtcd(t.node) }},
	{"lose etcd's quorum", 1, func(t *trial) { t.loseEtcd(t.Except(t.node)...) }},
	{"fill /run", 2, fillRun},
	{"starve the CPUs", 1, func(t *trial) { defer t.node.BurnCPU()(); t.endure() }},
}

const (
	watcherUnit = "ocf-k8s-watch@k8s-ready.service"
	// twoMonitors is long enough for a disturbance to meet each resource's monitor, and for its verdict to arrive.
	twoMonitors = 2 * time.Second
)

// excuse allows units on the trial's node to be restarted.
func (t *trial) excuse(units ...string) {
	for _, unit := range units {
		delete(t.expected, t.node.Name+" "+unit)
	}
}

func (t *trial) kill(unit string) { t.excuse(unit); t.node.Signal(unit, "KILL") }

// await records a violation if check does not come true.
func (t *trial) await(what string, check func() error) bool {
	err := lab.Poll(lab.Patience, check)
	if err != nil {
		t.violations = append(t.violations, fmt.Sprintf("%s: %v", what, err))
	}
	return err == nil
}

// endure lets a fault last, on either side of the time that a liveness check tolerates.
func (t *trial) endure() {
	time.Sleep([]time.Duration{twoMonitors, pastLiveness}[t.random.IntN(2)])
}

func disturb(script string) func(*trial) {
	return func(t *trial) {
		t.node.Run("%s", script)
		time.Sleep(twoMonitors)
	}
}

func restartFromOutside(t *trial) {
	result := t.node.Try("systemctl restart %s", t.unit)
	if result.Code != 0 {
		t.violations = append(t.violations, "the restart was interrupted: "+result.Output())
	}
	t.expected[t.node.Name+" "+t.unit] = t.node.MainPID(t.unit)
	time.Sleep(twoMonitors)
}

// killAction kills one run of the agent. Under the systemd class there is none.
// Pacemaker takes that for a failed action and recovers the service, as it would after a timeout.
// Stops are spared: Pacemaker counts a killed stop as failed, whatever the agent.
func (t *trial) killAction(action string) {
	unit := t.node.Try(`for try in {1..150}; do
			for pid in $(pgrep --exact --full '/usr/lib/ocf/resource.d/k8s/systemd %s'); do
				unit=$(grep -z ^OCF_RESKEY_unit= /proc/$pid/environ | tr -d '\0') && kill -KILL $pid || continue
				echo ${unit#*=}; exit
			done
			sleep 0.02
		done`, action).Stdout
	if unit != "" {
		t.excuse(strings.TrimSuffix(unit, ".service") + ".service")
	}
}

func killMonitor(t *trial) {
	// A monitor lasts milliseconds unless systemd keeps it waiting.
	wake := t.node.HangInit()
	t.killAction("monitor")
	wake()
	time.Sleep(twoMonitors)
}

func killStart(t *trial) {
	t.kill(lab.Scheduler)
	t.killAction("start")
}

func standBy(t *trial) {
	t.excuse(lab.Components()...)
	t.Standby(t.node, true)
	defer t.Standby(t.node, false)
	emptied := t.await("the node was not emptied", func() error {
		busy := slices.ContainsFunc(t.Status().Instances(), func(i lab.Instance) bool { return i.Node.Name == t.node.Name })
		return lab.Expect(!busy, "Pacemaker shows resources on it")
	})
	for _, unit := range lab.Components() {
		if emptied && t.node.MainPID(unit) != 0 {
			t.violations = append(t.violations, "Pacemaker shows "+unit+" stopped while systemd runs it")
		}
	}
	t.await("the VIP", func() error { return oneVIPHolder(t.Cluster, t.Nodes) })
}

// awaitSurvivors waits until the other nodes have given the trial's node up, and have the VIP.
func (t *trial) awaitSurvivors() {
	t.excuse(lab.Components()...)
	survivors := t.Except(t.node)
	t.await("the quorate side", func() error {
		status, err := survivors[0].Status()
		if err != nil || status.AllOnline() == nil || !status.DC.Quorum {
			return errors.Join(errors.New("it has not regrouped"), err)
		}
		return oneVIPHolder(t.Cluster, survivors)
	})
}

func (t *trial) loseEtcd(members ...*lab.Node) {
	lab.Each(members, func(n *lab.Node) { n.Run("systemctl kill --signal=KILL %[1]s; systemctl stop %[1]s", lab.Etcd) })
	t.endure()
	lab.Each(members, func(n *lab.Node) { n.Run("systemctl start %s", lab.Etcd) })
}

func fillRun(t *trial) {
	defer t.node.FillRun()()
	if t.random.IntN(2) == 0 {
		t.kill(lab.Scheduler)
	}
	time.Sleep(twoMonitors)
}
