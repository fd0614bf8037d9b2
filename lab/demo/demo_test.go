//go:build lab

package demo

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

func say(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }

func show(n *lab.Node, command string) {
	fmt.Printf("\n%s# %s\n", n.Name, command)
	fmt.Println(n.Run("%s", command))
}

func TestDemo(t *testing.T) {
	say("Booting three nodes with etcd, Pacemaker and a control plane that is not yet started")
	c := lab.Boot(t, lab.Options{Kubernetes: true, NoPackage: true})
	n1 := c.Nodes[0]

	say("Installing the package on each")
	c.Each((*lab.Node).Install)
	show(n1, "ocf-k8s version")

	say("Handing the control plane to Pacemaker")
	show(n1, "ocf-k8s generate --format crm --vip "+lab.VIP+"/24 | tee /root/control-plane.crm")
	show(n1, "crm configure load update /root/control-plane.crm")
	c.AwaitHealthy()
	c.AwaitServing()
	show(n1, "crm status")
	show(n1, "kubectl --server https://"+lab.VIP+":6443 get namespaces")

	say("Killing kube-scheduler on n1")
	took := n1.AwaitNewPID(lab.Scheduler, n1.Signal(lab.Scheduler, "KILL"), lab.Patience)
	say("It ran again within %v, and the cluster says why it failed", took.Round(100*time.Millisecond))
	c.AwaitHealthy()
	show(n1, "crm status | sed -n '/Failed Resource Actions/,$p' | grep -B1 SIGKILL")

	c.AwaitStatus("every API server to be ready for the virtual IP", func(s lab.Status) error {
		unready := slices.ContainsFunc(c.Nodes, func(n *lab.Node) bool { return s.Attribute(n.Name, "k8s-ready") != "ready" })
		return errors.Join(lab.Expect(!unready, "%+v", s.Attributes), n1.Idle(s))
	})
	holder := c.VIPHolder()
	say("Asking the API through the virtual IP 20 times a second, and killing the API server on its holder, %s", holder.Name)
	traffic := c.AskVIP()
	holder.Signal(lab.APIServer, "KILL")
	traffic.AwaitAnswers()
	c.AwaitHealthy()
	report, next := traffic.Stop(), c.VIPHolder()
	require.NotEqual(t, holder.Name, next.Name, "the virtual IP did not move")
	say("The virtual IP moved to %s. The longest gap without an answer was %v; %d of %d requests failed",
		next.Name, report.Gap.Round(time.Millisecond), report.Failed, report.Failed+report.Answered)
	say("Removing the nodes")
}
