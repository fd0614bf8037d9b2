//go:build lab

package scenarios

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// gapLimit ends the wait for a contender that never recovers.
const gapLimit = 15 * time.Second

// contender is one way to keep the VIP on a working API server.
type contender struct {
	*lab.Cluster
	b *testing.B
	// period is its checking interval, within which each fault comes at a random moment.
	period time.Duration
	// settle waits until any node could take the VIP.
	settle func()
}

type vipFault func(c *lab.Cluster, holder *lab.Node) (mend func())

func crashHolder(_ *lab.Cluster, holder *lab.Node) func() {
	holder.Signal(lab.APIServer, "KILL")
	return func() {
		if holder.Property(lab.APIServer, "SubState") == "auto-restart" {
			holder.Run("systemctl restart %s", lab.APIServer) // sooner than RestartSec
		}
	}
}

func hangHolder(_ *lab.Cluster, holder *lab.Node) func() {
	holder.Hang(lab.APIServer)
	return func() { holder.Wake(lab.APIServer) }
}

func restartHolder(_ *lab.Cluster, holder *lab.Node) func() {
	restart := holder.Go("systemctl restart %s", lab.APIServer)
	return func() { restart.Wait() }
}

func standByHolder(c *lab.Cluster, holder *lab.Node) func() {
	c.Standby(holder, true)
	return func() { c.AwaitIdle(); c.Standby(holder, false) }
}

// crashDuring crashes the holder's API server while another node's is in the given state.
func crashDuring(starting bool) vipFault {
	return func(c *lab.Cluster, holder *lab.Node) func() {
		other := c.Except(holder)[0]
		c.Standby(other, true)
		if starting {
			other.AwaitState(lab.APIServer, "inactive")
			c.AwaitIdle()
			c.Standby(other, false)
			other.AwaitState(lab.APIServer, "active")
		} else {
			_ = lab.Poll(lab.Patience, func() error {
				return lab.Expect(other.Property(lab.APIServer, "ActiveState") != "active", "it is active")
			})
		}
		holder.Signal(lab.APIServer, "KILL")
		return func() { c.Standby(other, false) }
	}
}

// gaps is the outcome of one fault's runs.
type gaps struct {
	each    []time.Duration
	refused int
}

func (g gaps) median() time.Duration { return lab.Median(g.each) }
func (g gaps) worst() time.Duration  { return slices.Max(g.each) }

func (c contender) measure(runs int, fault vipFault) (g gaps) {
	for range runs {
		c.settle()
		holder, traffic := c.VIPHolder(), c.AskVIP()
		time.Sleep(rand.N(c.period))
		mend := fault(c.Cluster, holder)
		// Asks nothing of the nodes, which need the processors for the move.
		time.Sleep(time.Second)
		want := traffic.Report().Answered + 10
		_ = lab.Poll(gapLimit, func() error { return lab.Expect(traffic.Report().Answered >= want, "no answers") })
		report := traffic.Stop()
		g.each, g.refused = append(g.each, report.Gap), g.refused+report.Refused
		mend()
	}
	c.b.Log(g.each)
	return g
}

// vacate takes every resource out of the cluster, and leaves the API servers to systemd.
func vacate(c *lab.Cluster) {
	c.Run("cibadmin --replace --scope constraints --xml-text '<constraints/>'; cibadmin --replace --scope resources --xml-text '<resources/>'; crm_resource --wait")
	c.Each(func(n *lab.Node) { n.Run("systemctl daemon-reload; systemctl start %s", lab.APIServer) })
	c.AwaitServing()
}

const keepalivedConfiguration = `
global_defs {
	script_user root
}
vrrp_script readyz {
	script "/usr/bin/curl -fsS -o /dev/null --cacert %[1]sca.crt --cert %[1]sclient.crt --key %[1]sclient.key https://127.0.0.1:6443/readyz"
	interval 1
	timeout 2
	fall 2
	rise 2
}
vrrp_instance api {
	state BACKUP
	nopreempt
	interface eth0
	virtual_router_id 77
	priority %[2]d
	advert_int 1
	virtual_ipaddress {
		%[3]s/24
	}
	track_script {
		readyz
	}
}
`

func BenchmarkVIP(b *testing.B) {
	const runs, fewRuns, slowRuns = 13, 5, 3
	c := lab.Boot(b, lab.Options{Kubernetes: true})
	us := contender{c, b, time.Second, func() { awaitAllReady(b, c) }}
	c.Generate("--vip " + lab.VIP + "/24 " + lab.APIServer)
	crash, hang, restart := us.measure(runs, crashHolder), us.measure(fewRuns, hangHolder), us.measure(slowRuns, restartHolder)
	standby := us.measure(fewRuns, standByHolder)
	duringStart, duringStop := us.measure(slowRuns, crashDuring(true)), us.measure(slowRuns, crashDuring(false))
	kubectlErrors := countKubectlErrors(b, c)

	vacate(c)
	c.Generate("--observe --vip " + lab.VIP + "/24")
	observedCrash, observedHang := us.measure(runs, crashHolder), us.measure(fewRuns, hangHolder)
	observedRestart := us.measure(slowRuns, restartHolder)
	measureWatcher(b, awaitAllReady(b, c))

	vacate(c)
	c.Configure("primitive api systemd:%s op monitor interval=5s\nclone apis api\nprimitive vip ocf:heartbeat:IPaddr2 params ip=%s cidr_netmask=24 "+
		"meta resource-stickiness=100 op monitor interval=10s\ncolocation vip-with-api inf: vip apis\norder vip-first Optional: vip:start apis:stop symmetrical=false",
		strings.TrimSuffix(lab.APIServer, ".service"), lab.VIP)
	class := contender{c, b, 5 * time.Second, func() { c.AwaitServing(); c.AwaitHealthy() }}
	classStandby, classCrash := class.measure(fewRuns, standByHolder), class.measure(slowRuns, crashHolder)
	classRestart, classHang := class.measure(slowRuns, restartHolder), class.measure(1, hangHolder)

	vacate(c)
	for i, n := range c.Nodes {
		n.Write("/etc/keepalived/keepalived.conf", fmt.Sprintf(keepalivedConfiguration, lab.PKIDir, 150-i, lab.VIP))
		n.Run("systemctl start keepalived")
	}
	// It needs two good checks to trust a node again.
	keepalived := contender{c, b, time.Second, func() { c.AwaitServing(); time.Sleep(3 * time.Second) }}
	peerCrash, peerHang := keepalived.measure(runs, crashHolder), keepalived.measure(fewRuns, hangHolder)

	const peer, oldClass = "keepalived", "`systemd:` class"
	lab.Compare(b, "VIP gap on a crash, managed, median", crash.median(), peer, peerCrash.median(), 7)
	lab.Compare(b, "VIP gap on a crash, observed, median", observedCrash.median(), peer, peerCrash.median(), 7)
	lab.Compare(b, "VIP gap on a crash, worst", max(crash.worst(), observedCrash.worst()), peer, peerCrash.worst(), lab.NoTarget)
	lab.Compare(b, "VIP gap on a crash, managed, median", crash.median(), oldClass, classCrash.median(), lab.NoTarget)
	lab.Compare(b, "VIP gap on a crash while another API server starts", duringStart.median(), peer, peerCrash.median(), lab.NoTarget)
	lab.Compare(b, "VIP gap on a crash while another API server stops", duringStop.median(), peer, peerCrash.median(), lab.NoTarget)
	lab.Compare(b, "VIP gap on a hang, managed, median", hang.median(), peer, peerHang.median(), 2)
	lab.Compare(b, "VIP gap on a hang, observed, median", observedHang.median(), peer, peerHang.median(), 2)
	lab.Compare(b, "VIP gap on a hang, worst", max(hang.worst(), observedHang.worst()), peer, peerHang.worst(), lab.NoTarget)
	lab.Compare(b, "VIP gap on a hang, managed, median", hang.median(), oldClass+", still down at the end", classHang.median(), lab.NoTarget)
	lab.Compare(b, "VIP gap on standby, median", standby.median(), oldClass, classStandby.median(), lab.NoTarget)
	lab.Limit(b, "The same, against the class's plus the client's 50 ms between requests", standby.median(), classStandby.median()+50*time.Millisecond)
	lab.Compare(b, "VIP gap on `systemctl restart`, median", restart.median(), oldClass, classRestart.median(), lab.NoTarget)
	lab.Limit(b, "VIP gap on `systemctl restart`, the slower of managed and observed", max(restart.median(), observedRestart.median()), 300*time.Millisecond)
	lab.Limit(b, "Connections refused over all standbys and restarts", standby.refused+restart.refused+observedRestart.refused, 0)
	lab.Note(b, "Failed `kubectl get`, one every 0.25 s, over a restart and a standby", kubectlErrors)
}

// countKubectlErrors runs kubectl through the VIP while its holder is restarted and put in standby.
func countKubectlErrors(b *testing.B, c *lab.Cluster) (failed int) {
	for _, fault := range []vipFault{restartHolder, standByHolder} {
		holder := awaitAllReady(b, c)
		loop := c.Except(holder)[1].Go(`for i in $(seq 16); do
			(kubectl --server %s --request-timeout 10s get namespace default >/dev/null 2>&1 || echo failed) & sleep 0.25
		done; wait`, lab.API(lab.VIP, ""))
		time.Sleep(time.Second)
		mend := fault(c, holder)
		result := loop.Wait()
		require.Zero(b, result.Code)
		failed += strings.Count(result.Stdout, "failed")
		mend()
	}
	return failed
}

func measureWatcher(b *testing.B, n *lab.Node) {
	const period = 10 * time.Second
	number := func(script string) int {
		value, err := strconv.Atoi(n.Run(script, n.MainPID(watcherUnit)))
		require.NoError(b, err)
		return value
	}
	const nanosecondsOnCPU = `cat /proc/%d/task/*/schedstat | { total=0; while read -r used _; do total=$((total + used)); done; echo $total; }`
	before := number(nanosecondsOnCPU)
	time.Sleep(period)
	lab.Limit(b, "Idle watcher, processor time in 10 s", time.Duration(number(nanosecondsOnCPU)-before), period/100)
	lab.Limit(b, "Idle watcher, peak memory", lab.Megabytes(number(`grep VmHWM /proc/%d/status | tr -dc 0-9`))/1000, 30)
}
