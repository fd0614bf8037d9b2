//go:build lab

package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// observed is a control plane that systemd runs, and whose VIP alone is the cluster's.
var observed = &lab.Fixture{Options: lab.Options{Kubernetes: true}, Setup: func(c *lab.Cluster) {
	c.Each(func(n *lab.Node) { n.Run("systemctl enable --now %s", lab.APIServer) })
	c.Generate("--observe --vip " + lab.VIP + "/24")
}}

func awaitAllReady(t testing.TB, c *lab.Cluster) *lab.Node {
	t.Helper()
	lab.Await(t, lab.Patience, "every node to be ready", func() error { return allReady(c) })
	c.AwaitHealthy()
	return c.VIPHolder()
}

func awaitMove(t testing.TB, c *lab.Cluster, from *lab.Node) {
	t.Helper()
	lab.Await(t, lab.Patience, "the VIP to serve from another node", func() error { return oneVIPHolder(c, c.Except(from)) })
}

// vipMoves counts the starts of the VIP since a time.
func vipMoves(c *lab.Cluster, since time.Time) (count int) {
	for _, operation := range c.Operations(since) {
		if operation.Action == "start" && operation.Resource == "k8s-vip" {
			count++
		}
	}
	return count
}

type vipScenario struct {
	name string
	run  func(t *testing.T, c *lab.Cluster, holder *lab.Node)
	// Where it runs outside a soak, which runs each on both clusters.
	routinely *lab.Fixture
}

func TestVIP(t *testing.T) {
	scenarios := []vipScenario{
		{"leaves a crashed server", vipLeavesACrash, lab.ControlPlane},
		{"leaves before a restart", vipLeavesBeforeARestart, lab.ControlPlane},
		{"leaves before standby", vipLeavesBeforeStandby, lab.ControlPlane},
		{"leaves a hung server", vipLeavesAHang, observed},
		{"leaves before a stop", vipLeavesBeforeAStop, observed},
		{"outlives its watcher", vipOutlivesItsWatcher, observed},
		{"waits for nobody", vipHandOverWithNowhereToGo, observed},
		{"leaves before a reboot", vipLeavesBeforeAReboot, observed},
		{"leaves a node without etcd", vipLeavesANodeCutOffFromEtcd, observed},
		{"stays without a quorum of etcd", vipStaysWithoutEtcd, nil},
		{"stays under load", vipStaysUnderLoad, nil},
		{"hardly moves for a hung member", vipHardlyMovesForAHungMember, nil},
		{"has one holder after a partition", vipAfterAPartition, nil},
		{"has one holder after a power loss", vipAfterAPowerLoss, nil},
	}
	for i, fixture := range []*lab.Fixture{lab.ControlPlane, observed} {
		for _, scenario := range scenarios {
			if lab.Scale(scenario.routinely, fixture) != fixture {
				continue
			}
			t.Run([]string{"managed ", "observed "}[i]+scenario.name, func(t *testing.T) {
				c := lab.Shared(t, fixture)
				scenario.run(t, c, awaitAllReady(t, c))
			})
		}
	}
}

func vipLeavesACrash(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	began, traffic := time.Now(), c.AskVIP()
	holder.Signal(lab.APIServer, "KILL")
	awaitMove(t, c, holder)
	t.Log(traffic.Stop())
	assert.NotEqual(t, holder.Name, awaitAllReady(t, c).Name, "the VIP failed back")
	assert.Equal(t, 1, vipMoves(c, began))
}

func vipLeavesAHang(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	traffic := c.AskVIP()
	pid := holder.Hang(lab.APIServer)
	awaitMove(t, c, holder)
	t.Log(traffic.Stop())
	assert.Equal(t, pid, holder.MainPID(lab.APIServer), "readiness restarted the service")
	holder.Wake(lab.APIServer)
	assert.NotEqual(t, holder.Name, awaitAllReady(t, c).Name, "the VIP failed back")
}

// assertHandedOver checks that the VIP ran on another node before the holder's API server got SIGTERM.
func assertHandedOver(t *testing.T, c *lab.Cluster, holder *lab.Node, stop func()) {
	t.Helper()
	began, traffic := time.Now(), c.AskVIP()
	stop()
	awaitMove(t, c, holder)
	traffic.AwaitAnswers()
	report := traffic.Stop()
	t.Log(report)
	assert.Zero(t, report.Refused)
	assert.Empty(t, c.FailedOperations(began))
	for _, operation := range c.Operations(began) {
		if operation.Action == "start" && operation.Resource == "k8s-vip" {
			before, _, _ := strings.Cut(holder.Journal("--output=cat _PID=1 UNIT="+lab.APIServer+" "+lab.Since(began)+" "+
				strings.Replace(lab.Since(operation.Ended), "since", "until", 1)), "\n")
			assert.NotContains(t, before, "Stopp", "the API server was stopped before the VIP had moved")
		}
	}
	assert.Equal(t, 1, vipMoves(c, began))
}

func vipLeavesBeforeARestart(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	// The second time needs the hand-over of a node that has just had its turn.
	for range lab.Scale(1, 2) {
		assertHandedOver(t, c, holder, func() { holder.Run("systemctl restart --no-block %s", lab.APIServer) })
		if lab.Scale(true, false) {
			holder.Signal(lab.APIServer, "KILL") // open watches would keep it for 30 s
		}
		holder = awaitAllReady(t, c)
	}
}

func vipLeavesBeforeAStop(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	assertHandedOver(t, c, holder, func() { holder.Run("systemctl stop --no-block %s", lab.APIServer) })
	holder.AwaitState(companionUnit, "inactive")
	holder.Run("systemctl start %s", lab.APIServer)
	holder.AwaitState(companionUnit, "active")
}

const companionUnit = "ocf-k8s-handover@k8s-ready.service"

func vipLeavesBeforeStandby(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	assertHandedOver(t, c, holder, func() { c.Standby(holder, true) })
	holder.AwaitState(watcherUnit, "inactive")
	c.Standby(holder, false)
}

func vipLeavesBeforeAReboot(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	assertHandedOver(t, c, holder, func() { t.Log("the shutdown took ", holder.Shutdown()) })
}

func vipHandOverWithNowhereToGo(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	for _, other := range c.Except(holder) {
		c.Run("crm_resource --ban --resource k8s-vip --node %s", other.Name)
	}
	began := time.Now()
	holder.Run("systemctl restart %s", lab.APIServer)
	assert.NotContains(t, holder.Journal("--unit="+companionUnit+" "+lab.Since(began)), "gave up")
	assert.Equal(t, holder.Name, awaitAllReady(t, c).Name)
	assert.Zero(t, vipMoves(c, began))
}

func vipOutlivesItsWatcher(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	began, before := time.Now(), c.PIDs(lab.APIServer)
	for _, signal := range []string{"KILL", "STOP"} {
		holder.AwaitNewPID(watcherUnit, holder.Signal(watcherUnit, signal), lab.Patience)
		holder.AwaitState(watcherUnit, "active")
	}
	// Only the monitor can mend these two.
	holder.Run("systemctl stop %s", watcherUnit)
	c.Except(holder)[0].Run("attrd_updater --name k8s-ready --delete")
	awaitAllReady(t, c)
	assert.Equal(t, before, c.PIDs(lab.APIServer))
	assert.Empty(t, c.FailedOperations(began))
	assert.Zero(t, vipMoves(c, began))
}

func vipLeavesANodeCutOffFromEtcd(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	holder.Run(`nft 'add table inet cut; add chain inet cut out { type filter hook output priority 0; }; add rule inet cut out tcp dport 2379 drop'`)
	defer holder.Run("nft delete table inet cut")
	c.AwaitStatus("doubt before anything moves", func(s lab.Status) error {
		return lab.Expect(s.Attribute(holder.Name, "k8s-ready") == "doubtful", "it is %s", s.Attribute(holder.Name, "k8s-ready"))
	})
	assert.Equal(t, holder.Name, c.VIPHolder().Name)
	awaitMove(t, c, holder)
}

func vipStaysWithoutEtcd(t *testing.T, c *lab.Cluster, _ *lab.Node) {
	began := time.Now()
	lab.Each(c.Nodes[1:], func(n *lab.Node) { n.Hang(lab.Etcd) })
	time.Sleep(2 * time.Minute)
	assert.Equal(t, "unready", c.Status().Attribute(c.Nodes[0].Name, "k8s-ready"))
	lab.Each(c.Nodes[1:], func(n *lab.Node) { n.Wake(lab.Etcd) })
	awaitAllReady(t, c)
	assert.Zero(t, vipMoves(c, began))
}

func vipStaysUnderLoad(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	began := time.Now()
	defer holder.BurnCPU()()
	time.Sleep(2 * time.Minute)
	assert.Zero(t, vipMoves(c, began))
}

func vipHardlyMovesForAHungMember(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	began := time.Now()
	holder.Hang(lab.Etcd)
	time.Sleep(time.Minute)
	assert.LessOrEqual(t, vipMoves(c, began), 1)
}

func vipAfterAPartition(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	traffic := c.AskVIP()
	c.Partition(holder)
	awaitMove(t, c, holder)
	t.Log(traffic.Stop())
	require.NotEqual(t, holder.Name, c.VIPHolder().Name, "the side without quorum kept the VIP")
}

func vipAfterAPowerLoss(t *testing.T, c *lab.Cluster, holder *lab.Node) {
	traffic := c.AskVIP()
	holder.PowerOff()
	awaitMove(t, c, holder)
	t.Log(traffic.Stop())
	assert.Len(t, c.VIPHolders(), 1)
}
