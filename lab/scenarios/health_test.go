//go:build lab

package scenarios

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// promised returns a time limit of the product's, which only a soak holds it to.
func promised(limit time.Duration) time.Duration { return lab.Scale(lab.Patience, limit) }

// pastLiveness is a little longer than a service may fail its liveness check.
const pastLiveness = 14 * time.Second

func holdPIDs(t *testing.T, c *lab.Cluster, period time.Duration, want map[string]int) {
	t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(time.Second) {
		require.Subset(t, c.PIDs(lab.Components()...), want)
	}
}

func TestColdStarts(t *testing.T) {
	for round := range lab.Scale(1, 20) {
		t.Run(strconv.Itoa(round+1), func(t *testing.T) {
			c := lab.Shared(t, lab.ControlPlane)
			c.Each((*lab.Node).PowerOff)
			began := time.Now()
			c.Each((*lab.Node).Boot)
			c.AwaitHealthy()
			c.AwaitServing()
			for _, n := range c.Nodes {
				for _, unit := range lab.Components() {
					lab.Await(t, lab.Patience, "every component to serve", func() error { return c.Serving(n, unit) })
				}
				assert.NotContains(t, n.Journal("_PID=1 "+lab.Since(began)), ".daemon.service: Main process exited")
			}
			assert.Empty(t, c.FailedOperations(began))
		})
	}
}

func TestHungComponentsServeAgain(t *testing.T) {
	c := lab.Shared(t, lab.ControlPlane)
	victims := map[string]string{"n1": lab.APIServer, "n2": lab.ControllerManager, "n3": lab.Scheduler}
	began := time.Now()
	hang := func(n *lab.Node) {
		unit := victims[n.Name]
		pid := n.Hang(unit)
		took := lab.Await(t, promised(30*time.Second), unit+" to serve again", func() error { return c.Serving(n, unit) })
		t.Logf("%s served again after %v", unit, took.Round(100*time.Millisecond))
		assert.NotEqual(t, pid, n.MainPID(unit))
	}
	// A soak times each on its own.
	for nodes := range slices.Chunk(c.Nodes, lab.Scale(3, 1)) {
		lab.Each(nodes, hang)
		c.AwaitHealthy()
	}
	failures := fmt.Sprint(c.FailedOperations(began))
	assert.Contains(t, failures, "/livez")
	assert.Contains(t, failures, "/healthz")
}

func TestEditedParametersRestartNothing(t *testing.T) {
	c := lab.Shared(t, lab.ControlPlane)
	c.Each(func(n *lab.Node) { n.Write("/root/token", lab.Token+"\n") })
	id, before, began := c.ResourceOf(lab.APIServer), c.PIDs(lab.Components()...), time.Now()
	c.Run("ocf-k8s migrate --yes") // clears the records that the cleanup after an earlier scenario leaves
	for _, edit := range [][2]string{
		{"ca_file", lab.PKIDir + "ca.crt"}, {"token_file", "/root/token"}, {"health_url", "https://127.0.0.1:6443/livez/ping"},
	} {
		c.Run("crm_resource --resource %s --set-parameter %s --parameter-value %s; crm_resource --wait", id, edit[0], edit[1])
	}
	holdPIDs(t, c, 2*time.Second, before)
	assert.Contains(t, fmt.Sprint(c.Operations(began)), "reload of "+id)
	assert.Empty(t, c.FailedOperations(began))
	for _, n := range c.Nodes {
		visible := n.Journal("") + n.Run("cat /var/log/pacemaker/pacemaker.log; ps axeww; cibadmin --query; grep -r '' /run/ocf-k8s || true")
		assert.False(t, strings.Contains(visible, lab.Token) || strings.Contains(visible, "PRIVATE KEY"), "a secret shows on %s", n.Name)
	}
}

func TestStopWithWatchesOpen(t *testing.T) {
	c := lab.Shared(t, lab.ControlPlane)
	n, id := c.Nodes[1], c.ResourceOf(lab.APIServer)
	// The timeout that hacluster's definitions leave a stop.
	c.Run(`cibadmin --query --xpath "//primitive[@id='%s']//op[@name='stop']" | sed -E 's/timeout="[^"]*"/timeout="20s"/' | cibadmin --modify --xml-pipe`, id)
	client := c.Client()
	client.Timeout = 0
	watch, err := client.Get(lab.API(n.IP, "/api/v1/namespaces?watch=true"))
	require.NoError(t, err)
	defer func() { _ = watch.Body.Close() }()
	require.Equal(t, http.StatusOK, watch.StatusCode)

	began := time.Now()
	c.Standby(n, true)
	c.AwaitStarted(id, 2)
	c.AwaitIdle()
	assert.Zero(t, n.MainPID(lab.APIServer))
	assert.Empty(t, c.FailedOperations(began))
	operations := c.Operations(began)
	stop := slices.IndexFunc(operations, func(o lab.Operation) bool { return o.Action == "stop" && o.Resource == id })
	require.GreaterOrEqual(t, stop, 0)
	t.Logf("the stop took %v", operations[stop].Took)
	assert.Less(t, operations[stop].Took, 20*time.Second)
}

func TestEtcdOutageRestartsNoAPIServer(t *testing.T) {
	c := lab.Shared(t, lab.ControlPlane)
	holder := awaitAllReady(t, c)
	lost := c.Except(holder)
	rebooted, before, began := lost[1], c.PIDs(lab.APIServer), time.Now()
	outage := lab.Scale(pastLiveness, 2*time.Minute)
	lab.Each(lost, func(n *lab.Node) {
		n.WriteUnit(lab.Etcd+".d/outage.conf", "[Unit]\nConditionPathExists=/root/etcd-is-back\n")
		n.Run("systemctl daemon-reload; systemctl kill --signal=KILL %[1]s; systemctl stop %[1]s", lab.Etcd)
	})
	holdPIDs(t, c, outage/2, before)
	require.Error(t, c.Serving(holder, lab.APIServer), "etcd still has its quorum")
	rebooted.PowerOff()
	rebooted.Boot()
	delete(before, rebooted.Name+" "+lab.APIServer)
	holdPIDs(t, c, outage/2, before)
	assert.Zero(t, vipMoves(c, began))

	lab.Each(lost, func(n *lab.Node) {
		n.Write("/root/etcd-is-back", "")
		n.Run("systemctl start --no-block %s", lab.Etcd)
	})
	took := lab.Await(t, promised(time.Minute), "everything to be started and to serve", func() error { return allWell(c) })
	t.Logf("all was well %v after etcd's return", took.Round(100*time.Millisecond))
	assert.Subset(t, c.PIDs(lab.APIServer), before)
}

func TestMisleadingSignsRestartNothing(t *testing.T) {
	c := lab.Shared(t, lab.ControlPlane)
	c.Discard()
	expired, moved, proxied := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	began := time.Now()

	proxied.Write("/etc/default/pacemaker", "HTTPS_PROXY=http://127.0.0.1:9\nhttps_proxy=http://127.0.0.1:9\n")
	restart := proxied.Go("systemctl restart pacemaker")

	certificate := c.IssueClient(-time.Hour)
	expired.WriteKeyPair(lab.PKIDir+"client", certificate)
	expired.Write(lab.Kubeconfig, c.KubeconfigFor(expired.IP+":6443", certificate))

	// The scheduler is restarted on its new port. The API server's flag is only changed on disk.
	for unit, port := range map[string]string{lab.Scheduler: "10359", lab.APIServer: "6444"} {
		moved.Write(lab.ArgsFile(unit), moved.Read(lab.ArgsFile(unit))+"--secure-port="+port+"\n")
	}
	moved.Run("systemctl restart %s", lab.Scheduler)

	require.Zero(t, restart.Wait().Code)
	c.AwaitOnline()
	c.AwaitHealthy()
	require.Contains(t, proxied.Run("cat /proc/$(pidof pacemaker-execd)/environ"), "HTTPS_PROXY")
	before, loaded := c.PIDs(lab.Components()...), time.Now()
	defer expired.BurnCPU()()
	holdPIDs(t, c, lab.Scale(pastLiveness, 2*time.Minute), before)
	assert.Zero(t, vipMoves(c, loaded))
	assert.Empty(t, c.FailedOperations(began))
}

func TestSoakAPIServerOnAnotherPort(t *testing.T) {
	c := lab.Shared(t, lab.ControlPlane)
	c.Discard()
	n := c.Nodes[1]
	n.Write(lab.ArgsFile(lab.APIServer), n.Read(lab.ArgsFile(lab.APIServer))+"--secure-port=6444\n")
	n.Write(lab.Kubeconfig, strings.Replace(n.Read(lab.Kubeconfig), ":6443", ":6444", 1))
	n.Run("systemctl restart %s", lab.APIServer)
	pid := n.MainPID(lab.APIServer)
	holdPIDs(t, c, 2*pastLiveness, map[string]int{n.Name + " " + lab.APIServer: pid})
	// The check has followed the port, and not given up.
	n.AwaitNewPID(lab.APIServer, n.Hang(lab.APIServer), lab.Patience)
}

func TestSoakAPIServerThatAloneLacksEtcdIsRestarted(t *testing.T) {
	c := lab.Shared(t, lab.ControlPlane)
	c.Discard()
	n, others := c.Nodes[1], c.PIDs(lab.APIServer)
	delete(others, n.Name+" "+lab.APIServer)
	// Its own group lets a firewall tell the server's connections from the agent's.
	n.WriteUnit(lab.APIServer+".d/group.conf", "[Service]\nGroup=daemon\n")
	n.Run("systemctl daemon-reload; systemctl restart %s", lab.APIServer)
	c.AwaitServing()
	holdPIDs(t, c, pastLiveness, others)

	began, pid := time.Now(), n.MainPID(lab.APIServer)
	n.Run(`nft 'add table inet cut; add chain inet cut out { type filter hook output priority 0; }; add rule inet cut out meta skgid 1 tcp dport 2379 drop'`)
	t.Log("it was restarted after", n.AwaitNewPID(lab.APIServer, pid, lab.Patience))
	n.Run("nft delete table inet cut")
	assert.Contains(t, fmt.Sprint(c.FailedOperations(began)), "has failed its etcd check")
	c.AwaitServing()
	assert.Subset(t, c.PIDs(lab.APIServer), others)
}

func TestManagedEtcd(t *testing.T) {
	c := lab.Boot(t, lab.Options{Kubernetes: true, BeforeBoot: func(n *lab.Node) {
		require.NoError(t, os.Remove(n.Path(lab.UnitDir+"multi-user.target.wants/"+lab.Etcd)))
	}})
	c.Run("crm_attribute --name batch-limit --update 1")
	lab.Each(c.Nodes[1:], func(n *lab.Node) { n.Shutdown() })
	began := time.Now()
	c.Generate(lab.Etcd + " " + lab.APIServer)
	for _, n := range c.Nodes[1:] {
		time.Sleep(lab.Scale(time.Second, time.Minute))
		n.Boot()
	}
	c.AwaitOnline()
	c.AwaitHealthy()
	c.AwaitServing()
	require.Empty(t, c.FailedOperations(began))

	var clients []*lab.Traffic
	for _, n := range c.Nodes {
		clients = append(clients, c.Ask(lab.API(n.IP, lab.Read)))
	}
	before, victim, hung := c.PIDs(lab.APIServer), c.Nodes[0], time.Now()
	victim.AwaitNewPID(lab.Etcd, victim.Hang(lab.Etcd), lab.Patience)
	victim.AwaitState(lab.Etcd, "active")
	c.AwaitHealthy()
	c.AwaitServing()
	for _, client := range clients {
		client.AwaitAnswers()
		report := client.Stop()
		lasted := max(report.LastFailure.Sub(hung), 0)
		t.Logf("errors ended after %v: %v", lasted.Round(100*time.Millisecond), report)
		assert.Less(t, lasted, promised(20*time.Second))
	}
	kept := c.PIDs(lab.APIServer)
	maps.DeleteFunc(kept, func(key string, pid int) bool { return pid != before[key] })
	assert.NotEmpty(t, kept, "every API server was restarted")
}
