package lab

import (
	"path"
	"slices"
	"testing"
	"time"
)

// Fixture is a cluster that consecutive scenarios share. Setup runs once for each boot, and must
// leave every resource started.
type Fixture struct {
	Options Options
	Setup   func(*Cluster)
}

const showConfiguration = "cibadmin --query --scope configuration"

// Shared returns the fixture's cluster as Setup left it. It reuses the last scenario's cluster if
// that had the same fixture and passed, and boots a new one otherwise.
func Shared(t testing.TB, fixture *Fixture) *Cluster {
	t.Helper()
	enter(t)
	if current != nil && current.fixture == fixture {
		c := current.For(t)
		t.Cleanup(c.afterScenario)
		c.reset()
		return c
	}
	c := Boot(t, fixture.Options)
	began := time.Now()
	if fixture.Setup != nil {
		fixture.Setup(c)
	}
	c.AwaitHealthy()
	t.Logf("set the fixture up in %v", time.Since(began).Round(100*time.Millisecond))
	c.Each(func(n *Node) { n.changes.take() })
	c.fixture, c.configuration = fixture, c.Run(showConfiguration)
	return c
}

// Discard keeps later scenarios off this cluster, after a change that a reset cannot undo.
func (c *Cluster) Discard() { c.fixture = nil }

// reset undoes power losses, partitions, Write, Hang, changes to the CIB and recorded failures.
func (c *Cluster) reset() {
	c.t.Helper()
	c.Heal()
	c.Each(func(n *Node) {
		if !n.Up() {
			n.Boot()
		}
		steps := n.changes.take()
		for _, undo := range slices.Backward(steps) {
			undo(n)
		}
		if len(steps) > 0 {
			n.Run("systemctl daemon-reload")
		}
	})
	c.AwaitOnline()
	if c.Run(showConfiguration) != c.configuration {
		c.Run("cibadmin --replace --scope configuration --xml-pipe <<<%s", Quote(c.configuration))
	}
	c.AwaitIdle()
	if len(c.Status().Failures) > 0 {
		c.Run("crm_resource --cleanup")
	}
	c.AwaitHealthy()
}

func (c *Cluster) afterScenario() {
	c.t.Helper()
	defer linger(c.t, c.Nodes...)
	if !c.t.Failed() {
		return
	}
	c.Discard()
	c.KeepLogs("")
}

// KeepLogs shows the cluster's state, and saves the nodes' logs under the test's name and a label.
func (c *Cluster) KeepLogs(label string) {
	c.t.Helper()
	if running := c.Running(); len(running) > 0 {
		c.t.Logf("the cluster was left like this:\n%s", running[0].Try("crm_mon --one-shot --inactive --failcounts --show-node-attributes").Output())
	}
	keepLogs(c.t, path.Join(c.t.Name(), label), c.Nodes...)
}
