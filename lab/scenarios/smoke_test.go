//go:build lab

package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/lab"
)

func TestSmoke(t *testing.T) {
	for _, release := range lab.Releases() {
		t.Run(string(release), func(t *testing.T) { smokeTest(t, release) })
	}
}

func smokeTest(t *testing.T, release lab.Release) {
	const unit = "web.service"
	began := time.Now()
	c := lab.Boot(t, lab.Options{Release: release, BeforeBoot: func(n *lab.Node) {
		n.WriteUnit(unit, lab.Sleeper+"Restart=always\n")
	}})
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	n2.Run("systemctl start %s", unit)
	adopted := n2.MainPID(unit)
	c.Generate(unit)
	id := c.ResourceOf(unit)
	c.AwaitStarted(id, 3)
	assert.Equal(t, adopted, n2.MainPID(unit))
	assert.Contains(t, c.Run("crm resource status %s", id), "n3")

	// One node goes down through systemd, and one with only the cluster stopped.
	assert.Less(t, n2.Reboot(), 20*time.Second, "the shutdown waited for a timeout")
	c.AwaitStarted(id, 3)
	n3.Within(30 * time.Second).Run("systemctl stop pacemaker")
	assert.Equal(t, "inactive", n3.Property(unit, "ActiveState"))
	n3.Run("systemctl start pacemaker")
	c.AwaitHealthy()
	stops := slices.DeleteFunc(c.Operations(began), func(o lab.Operation) bool { return o.Action != "stop" })
	assert.Len(t, stops, 2, "Pacemaker, not systemd, stops the unit")

	before := n1.MainPID(unit)
	c.Run("crm resource restart %s", id)
	n1.AwaitNewPID(unit, before, lab.Patience)
	c.Run("crm resource stop %s", id)
	c.Each(func(n *lab.Node) { n.AwaitState(unit, "inactive") })
	c.Run("crm resource start %s", id)
	c.AwaitStarted(id, 3)
	assert.Empty(t, c.FailedOperations(began))

	n1.AwaitNewPID(unit, n1.Signal(unit, "KILL"), lab.Patience)
	c.AwaitHealthy()
	assert.Contains(t, c.Run("crm status"), "web.service was killed by SIGKILL")
	c.Run("crm resource cleanup %s", id)
	c.AwaitStatus("the failure to be forgotten", func(s lab.Status) error { return lab.Expect(len(s.Failures) == 0, "%v", s.Failures) })
}
