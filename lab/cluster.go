package lab

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Options describe a cluster. The zero value is three bookworm nodes with the package installed.
type Options struct {
	Release Release
	Nodes   int
	// Kubernetes starts etcd on each node, and installs the control plane's units without starting them.
	Kubernetes bool
	// NoPackage leaves the .deb at PackagePath without installing it.
	NoPackage bool
	// BeforeBoot may write files to each node's disk.
	BeforeBoot func(*Node)
}

// Cluster is a Pacemaker cluster with no fencing, as seen by one test.
type Cluster struct {
	*clusterState
	Nodes []*Node
	t     testing.TB
}

type clusterState struct {
	site *site
	pki  *authority

	fixture       *Fixture
	configuration string
}

// current is the one cluster that is up. Its sweeper removes it when the process ends.
var current *Cluster

// Boot boots a new cluster with no resources, and returns when all its nodes are online.
// A process keeps the machine's one cluster slot from its first Boot until it ends.
func Boot(t testing.TB, options Options) *Cluster {
	t.Helper()
	enter(t)
	takeClusterSlot(t)
	began := time.Now()
	if current != nil {
		current.site.sweep()
	}
	c := &Cluster{clusterState: &clusterState{site: openSite(t)}, t: t}
	current = c
	for number := range cmp.Or(options.Nodes, 3) {
		c.Nodes = append(c.Nodes, newNode(t, c.site, cmp.Or(options.Release, Bookworm), number+1))
	}
	t.Cleanup(c.afterScenario)
	if options.Kubernetes {
		c.layControlPlane()
	}
	c.Each(func(n *Node) {
		c.layPacemaker(n)
		if options.BeforeBoot != nil {
			options.BeforeBoot(n)
		}
		n.Boot()
		if !options.NoPackage {
			n.Install()
		}
	})
	c.AwaitOnline()
	t.Logf("booted %d %s nodes in %v", len(c.Nodes), c.Nodes[0].Release, time.Since(began).Round(100*time.Millisecond))
	return c
}

// Frequent pings bring the links up sooner; the time to notice a lost node stays corosync's default.
const corosyncConf = `totem {
	version: 2
	cluster_name: lab
	interface {
		linknumber: 0
		knet_ping_interval: 200
		knet_ping_timeout: 2000
		knet_pong_count: 1
	}
}
logging {
	to_syslog: yes
}
quorum {
	provider: corosync_votequorum
}
nodelist {
%s}
`

// Containers see the host's load average, on which Pacemaker would otherwise throttle itself.
const seedCIB = `<cib validate-with="pacemaker-%s" admin_epoch="0" epoch="1" num_updates="0">
<configuration>
<crm_config><cluster_property_set id="cib-bootstrap-options">
<nvpair id="cib-bootstrap-options-stonith-enabled" name="stonith-enabled" value="false"/>
<nvpair id="cib-bootstrap-options-dc-deadtime" name="dc-deadtime" value="2s"/>
<nvpair id="cib-bootstrap-options-load-threshold" name="load-threshold" value="10000%%"/>
</cluster_property_set></crm_config>
<nodes>%s</nodes><resources/><constraints/>
</configuration>
<status/>
</cib>
`

func (c *Cluster) layPacemaker(n *Node) {
	c.t.Helper()
	var members, nodes strings.Builder
	for _, peer := range c.Nodes {
		fmt.Fprintf(&members, "\tnode {\n\t\tname: %s\n\t\tnodeid: %d\n\t\tring0_addr: %s\n\t}\n", peer.Name, peer.number, peer.IP)
		fmt.Fprintf(&nodes, `<node id="%d" uname="%s"/>`, peer.number, peer.Name)
	}
	schema := map[Release]string{Bullseye: "3.5", Bookworm: "3.9", Trixie: "4.0"}[n.Release]
	n.Write("/etc/corosync/corosync.conf", fmt.Sprintf(corosyncConf, &members))
	n.Write("/var/lib/pacemaker/cib/cib.xml", fmt.Sprintf(seedCIB, schema, &nodes))
	host(c.t, commandLimit, "chroot %s chown hacluster:haclient /var/lib/pacemaker/cib/cib.xml", n.root)
	n.enable("corosync", "pacemaker")
}

func (n *Node) enable(units ...string) {
	n.t.Helper()
	host(n.t, commandLimit, "chroot %s systemctl --root=/ enable %s", n.root, strings.Join(units, " "))
}

// For returns the cluster as seen by another test, such as a subtest.
func (c *Cluster) For(t testing.TB) *Cluster {
	view := &Cluster{clusterState: c.clusterState, t: t}
	for _, n := range c.Nodes {
		view.Nodes = append(view.Nodes, n.For(t))
	}
	return view
}

// Node returns the node with a name such as "n1".
func (c *Cluster) Node(name string) *Node {
	c.t.Helper()
	index := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })
	require.GreaterOrEqual(c.t, index, 0, "no node is named %q", name)
	return c.Nodes[index]
}

// Except returns the other nodes.
func (c *Cluster) Except(n *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other.Name == n.Name })
}

// Running returns the nodes that have power.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Up() })
}

// Each does the same work on all nodes at once.
func (c *Cluster) Each(work func(*Node)) { Each(c.Nodes, work) }

// Run runs a script that must succeed on the first node that has power.
func (c *Cluster) Run(format string, args ...any) string {
	c.t.Helper()
	return c.Running()[0].Run(format, args...)
}

// Configure adds definitions written in crm's syntax, all in one change.
func (c *Cluster) Configure(format string, args ...any) {
	c.t.Helper()
	c.Run("crm --force configure load update - <<<%s", Quote(fmt.Sprintf(format, args...)))
}

// Partition cuts nodes off from the others and from the client. They still reach each other.
func (c *Cluster) Partition(nodes ...*Node) {
	c.t.Helper()
	for _, n := range nodes {
		n.plug("master cutoff")
	}
}

// Heal ends a partition.
func (c *Cluster) Heal() {
	c.t.Helper()
	for _, n := range c.Running() {
		n.plug("master main")
	}
}

// Standby puts a node in standby, or takes it out.
func (c *Cluster) Standby(n *Node, on bool) {
	c.t.Helper()
	c.Run("crm_attribute --node %s --name standby --update %t", n.Name, on)
}

// PIDs returns the main process of each unit on each node that has power, keyed by "NODE UNIT".
func (c *Cluster) PIDs(units ...string) map[string]int {
	c.t.Helper()
	pids := map[string]int{}
	for _, n := range c.Running() {
		for _, unit := range units {
			pids[n.Name+" "+unit] = n.MainPID(unit)
		}
	}
	return pids
}

// VIPHolders returns the nodes that have the VIP on their interface, whatever Pacemaker believes.
func (c *Cluster) VIPHolders() []*Node {
	c.t.Helper()
	return slices.DeleteFunc(c.Running(), func(n *Node) bool { return n.Run("ip -oneline address show to %s", VIP) == "" })
}

// VIPHolder waits until exactly one node has the VIP, and returns it.
func (c *Cluster) VIPHolder() *Node {
	c.t.Helper()
	var holders []*Node
	Await(c.t, Patience, "one node to hold the VIP", func() error {
		holders = c.VIPHolders()
		return Expect(len(holders) == 1, "%d do", len(holders))
	})
	return holders[0]
}
