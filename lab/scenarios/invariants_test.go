//go:build lab

package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ocf-k8s/lab"
)

func oneVIPHolder(c *lab.Cluster, among []*lab.Node) error {
	holders := slices.DeleteFunc(c.VIPHolders(), func(n *lab.Node) bool { return !slices.Contains(among, n) })
	if len(holders) != 1 {
		return fmt.Errorf("%d nodes hold the VIP", len(holders))
	}
	return c.Get(lab.API(lab.VIP, lab.Read))
}

// allWell returns an error unless Pacemaker has everything started, and systemd and the components agree.
func allWell(c *lab.Cluster) error {
	status, err := c.Nodes[0].Status()
	if err != nil {
		return err
	}
	if err := status.AllStarted(); err != nil {
		return err
	}
	for _, n := range c.Nodes {
		states := strings.Fields(n.Try("systemctl is-active %s", strings.Join(lab.Components(), " ")).Stdout)
		if !slices.Equal(states, []string{"active", "active", "active"}) {
			return fmt.Errorf("all is started for Pacemaker, but systemd on %s says %v", n.Name, states)
		}
		for _, unit := range lab.Components() {
			if err := c.Serving(n, unit); err != nil {
				return err
			}
		}
	}
	if err := oneVIPHolder(c, c.Nodes); err != nil {
		return err
	}
	return c.Nodes[0].Idle(status)
}

// allReady returns an error unless each node's watcher runs and has published its readiness.
func allReady(c *lab.Cluster) error {
	status := c.Status()
	for _, n := range c.Nodes {
		readiness, watcher := status.Attribute(n.Name, "k8s-ready"), n.Property(watcherUnit, "ActiveState")
		if readiness != "ready" || watcher != "active" {
			return fmt.Errorf("%s is %q and its watcher is %s", n.Name, readiness, watcher)
		}
	}
	return nil
}

// exitedByItself reports whether the first thing to happen to a unit since a time was an exit that
// nobody asked for, as when the scheduler loses its lease.
func exitedByItself(n *lab.Node, unit string, since time.Time) bool {
	for line := range strings.Lines(n.Journal("--output=cat _PID=1 UNIT=" + unit + " " + lab.Since(since))) {
		if strings.HasPrefix(line, "Stopping ") || strings.Contains(line, "Main process exited") {
			return strings.Contains(line, "code=exited")
		}
	}
	return false
}

// judge records what has gone wrong since a time, given the processes that run now.
func (t *trial) judge(since time.Time, running map[string]int) {
	for _, operation := range t.FailedOperations(since) {
		if operation.Action == "stop" {
			t.violations = append(t.violations, "a stop failed: "+operation.String())
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.expected)) {
		node, unit, _ := strings.Cut(key, " ")
		if running[key] != t.expected[key] && !exitedByItself(t.Node(node), unit, since) {
			t.violations = append(t.violations, "a healthy service was restarted: "+key)
		}
	}
}
