//go:build lab

package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/spec"
	"ocf-k8s/internal/view/viewtest"
	"ocf-k8s/lab"
)

// timeInTurn runs the commands in turn, so that each meets the same load, and returns their medians.
func timeInTurn(b *testing.B, n *lab.Node, rounds int, commands ...string) []time.Duration {
	times := make([][]time.Duration, len(commands))
	for range rounds {
		for i, command := range commands {
			result := n.Within(10 * time.Minute).Spawn(strings.Fields(command)...).Wait()
			// Ours exit 1 on a finding.
			require.Contains(b, []int{0, 1}, result.Code, "%s: %s", command, result.Output())
			require.Contains(b, result.Stdout, "n1", "%s: %s", command, result.Output())
			times[i] = append(times[i], result.Took)
		}
	}
	medians := make([]time.Duration, len(commands))
	for i := range times {
		medians[i] = lab.Median(times[i])
	}
	return medians
}

func BenchmarkStatusAndDoctor(b *testing.B) {
	c := lab.Shared(b, lab.ControlPlane)
	n := c.Nodes[0]
	times := timeInTurn(b, n, 15, "ocf-k8s status", "crm status", "ocf-k8s doctor")
	lab.Compare(b, "`status` of a control plane", times[0], "`crm status`", times[1], 2)
	lab.Limit(b, "`doctor`, healthy", times[2], time.Second)

	// Maintenance keeps the cluster from curing the hangs first.
	c.Run("crm_attribute --name maintenance-mode --update true")
	c.AwaitIdle()
	for _, unit := range lab.Components() {
		n.Hang(unit)
	}
	c.Each(func(n *lab.Node) { n.Hang(lab.Etcd) })
	c.Discard()
	found := diagnose(b, n)
	require.Len(b, found.of("health"), 3)
	require.Len(b, found.of("etcd-endpoint"), 3)
	lab.Limit(b, "`doctor`, every endpoint hanging", timeInTurn(b, n, 3, "ocf-k8s doctor")[0], 10*time.Second)
}

// BenchmarkStatusOfALargeCluster has Pacemaker's tools read the CIB from a file. The units are real.
func BenchmarkStatusOfALargeCluster(b *testing.B) {
	const nodes, resources = 32, 1000
	n := lab.Lone(b, lab.Bookworm)
	var units []spec.Unit
	for i := range resources {
		units = append(units, spec.Unit(fmt.Sprintf("u%d.service", i)))
		n.WriteUnit(string(units[i]), "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n")
	}
	n.Run("systemctl daemon-reload; systemctl start u{0..%d}.service", resources-1)
	n.Write("/root/cib.xml", viewtest.Running(nodes, units...))
	const env = "CIB_file=/root/cib.xml "
	what := fmt.Sprintf(" of %d nodes with %d clones on each", nodes, resources)
	ours, peer := timeInTurn(b, n, 3, env+"ocf-k8s status", env+"ocf-k8s doctor"), timeInTurn(b, n, 1, env+"crm status")[0]
	lab.Compare(b, "`status`"+what, ours[0], "`crm status`", peer, 2)
	lab.Compare(b, "`doctor`"+what, ours[1], "`crm status`", peer, lab.NoTarget)
}
