//go:build lab

package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// mixedShapes has every shape of systemd: resource, and a bystander that must not be disturbed.
var mixedShapes = &lab.Fixture{
	Options: lab.Options{BeforeBoot: func(n *lab.Node) {
		for _, unit := range shapedUnits {
			n.WriteUnit(unit, lab.Sleeper)
		}
	}},
	Setup: func(c *lab.Cluster) {
		c.Configure(`rsc_template tpl systemd:templated op monitor interval=5s timeout=5s
primitive templated @tpl
primitive member systemd:member op monitor interval=5s op start interval=0 timeout=10s
primitive filler ocf:pacemaker:Dummy op monitor interval=10s
group plain filler member
primitive first systemd:first op monitor interval=5s meta maintenance=false
primitive second systemd:second.service op monitor interval=5s
group pair first second
clone pairs pair meta interleave=true
primitive bystander ocf:pacemaker:Dummy op monitor interval=10s
colocation beside inf: bystander templated`)
		c.AwaitHealthy()
	},
}

var shapedUnits = []string{"templated.service", "member.service", "first.service", "second.service", "fresh.service"}

// interposed runs a command with a script around each call by which it writes to the cluster.
// The script sees the call's number in $n, and makes the call with `write`. Of the fail counts,
// which are alike for every instance, one instance's stand for all.
func interposed(n *lab.Node, script, command string) lab.Result {
	for _, tool := range []string{"cibadmin", "crm_resource", "crm_attribute"} {
		n.Write("/root/shims/"+tool, `#!/bin/bash
args=("$@")
write() { /usr/sbin/`+tool+` "${args[@]}"; }
[[ $1 == --patch || $1 == --refresh || $2 == n2 && $6 =~ -(first|fresh)# ]] || exec /usr/sbin/`+tool+` "$@"
n=$(flock /root/writes sh -c 'echo >>/root/writes; wc -l </root/writes')
`+script+"\n")
	}
	return n.Try("chmod +x /root/shims/*; : >/root/writes; PATH=/root/shims:$PATH %s", command)
}

// killedAt reports whether the command lived to make that many writes, and was killed after the last.
func killedAt(t *testing.T, n *lab.Node, write int, command string) bool {
	result := interposed(n, fmt.Sprintf(`write || exit; ((n < %d)) || kill -KILL $PPID`, write), command)
	require.Contains(t, []int{0, -1, 137}, result.Code, result.Output())
	return result.Code != 0
}

// A soak kills at every write. Other runs begin about where the agent changes, and skip most.
func firstKill() int  { return lab.Scale(4, 1) }
func killStride() int { return lab.Scale(7, 1) }

func assertNothingStopped(t *testing.T, c *lab.Cluster, since time.Time) {
	t.Helper()
	for _, operation := range c.Operations(since) {
		assert.NotEqual(t, "stop", operation.Action, "%v", operation)
	}
}

func TestMigrateRefusals(t *testing.T) {
	c := lab.Shared(t, mixedShapes)
	n1, n3 := c.Node("n1"), c.Node("n3")
	original, since := configuration(c), time.Now()
	refused := func(command, why string) {
		t.Helper()
		result := n1.Try("%s", command)
		assert.Equal(t, 1, result.Code, command)
		assert.Regexp(t, "^ocf-k8s: .*"+why+".*$", result.Stderr)
		assert.Equal(t, original, configuration(c), command)
	}
	epoch := func() string { return c.Run(`cibadmin --query --xpath /cib --no-children | grep -o ' epoch="[0-9]*"'`) }
	before := epoch()
	refused("ocf-k8s migrate", "no terminal")
	refused("ocf-k8s apply fresh", "no terminal")
	refused("ocf-k8s apply --yes second", "ocf-k8s migrate second")
	refused("setpriv --reuid nobody ocf-k8s migrate", "as root")
	assert.Contains(t, n1.Run("ocf-k8s migrate --dry-run"), "this node only")
	assert.Contains(t, n1.Try("echo n | script -qec 'ocf-k8s migrate' /dev/null").Stdout, "nothing was changed")
	assert.Equal(t, before, epoch())
	assert.False(t, n1.Exists("/var/lib/ocf-k8s"))

	n3.Run("mv /usr/lib/ocf/resource.d/k8s /root/k8s")
	refused("ocf-k8s migrate --yes", "not installed on n3")
	refused("ocf-k8s apply --yes fresh", "not installed on n3")
	n3.Write("/root/broken", "#!/bin/sh\necho ocf-exit-reason:out of order >&2; exit 1\n")
	n3.Run("install -D /root/broken /usr/lib/ocf/resource.d/k8s/systemd")
	refused("ocf-k8s migrate --yes", "on n3: out of order")
	n3.Run("rm -r /usr/lib/ocf/resource.d/k8s; mv /root/k8s /usr/lib/ocf/resource.d")
	c.AwaitHealthy()
	assert.Empty(t, c.Status().Failures)
	assertNothingStopped(t, c, since)

	n3.Signal("second.service", "KILL")
	c.AwaitStatus("the failure", func(s lab.Status) error { return lab.Expect(len(s.Failures) > 0, "none yet") })
	refused("ocf-k8s migrate --yes", "second has failed on n3")
	n3.Shutdown()
	c.AwaitStatus("n3 to be missed", func(s lab.Status) error { return lab.Expect(s.AllOnline() != nil, "all online") })
	refused("ocf-k8s migrate --yes", "is offline")
}

func TestMigrateBesideAnotherAdmin(t *testing.T) {
	c := lab.Shared(t, mixedShapes)
	n1, pids, since := c.Node("n1"), c.PIDs(shapedUnits...), time.Now()
	const setMeta = "/usr/sbin/crm_resource --resource %s --meta --set-parameter %s --parameter-value %s"
	c.Run(setMeta, "plain", "maintenance", "true")

	// The other admin gets in between each read and its write.
	result := interposed(n1, `[[ $1 == --patch ]] && ((n % 2)) && `+fmt.Sprintf(setMeta, "second", "edit$n", "kept")+
		` </dev/null >/dev/null && echo "edit$n" >>/root/edits; write`, "ocf-k8s migrate --yes")
	require.Zero(t, result.Code, result.Output())
	edits := strings.Fields(n1.Read("/root/edits"))
	assert.GreaterOrEqual(t, len(edits), 4)
	for _, edit := range edits {
		assert.Contains(t, configuration(c), `name="`+edit+`"`)
	}
	assert.Contains(t, result.Stdout, "Still unmanaged, by a setting that was there before: member.")

	// An edit that would stop something is not ours to let loose.
	result = interposed(n1, `/usr/sbin/cibadmin --query | grep -q ocf-k8s-convert && `+fmt.Sprintf(setMeta, "templated", "target-role", "Stopped")+` </dev/null; write`,
		"ocf-k8s migrate --yes --revert")
	assert.Regexp(t, `Pacemaker would now .*stop templated.*left unmanaged: .*pairs`, result.Stderr)
	assert.Contains(t, n1.Try("ocf-k8s apply --yes fresh").Stderr, "a migration was interrupted")
	c.Run(setMeta, "templated", "target-role", "Started")

	c.Run("crm_attribute --name maintenance-mode --update true")
	n1.Run("ocf-k8s migrate --yes --revert; ocf-k8s migrate --yes")
	assert.Equal(t, "true", c.Run("crm_attribute --quiet --name maintenance-mode --query"))
	c.Run("crm_attribute --name maintenance-mode --delete; crm_attribute --node n2 --name maintenance --update true")
	n1.Run("ocf-k8s migrate --yes --revert")
	c.Run("crm_attribute --node n2 --name maintenance --delete; "+setMeta, "plain", "maintenance", "false")
	c.AwaitHealthy()
	assert.Equal(t, pids, c.PIDs(shapedUnits...))
	assertNothingStopped(t, c, since)
}

func TestMigrateKilledAtEachStep(t *testing.T) {
	c := lab.Shared(t, mixedShapes)
	n1, n2 := c.Node("n1"), c.Node("n2")
	pids, since := c.PIDs(shapedUnits...), time.Now()
	const forward, back = "ocf-k8s migrate --yes", "ocf-k8s migrate --yes --revert"
	assert.Contains(t, n1.Run(forward), "raise its start timeout from 10s to 20s")
	migrated := configuration(c)
	n1.Run(back)
	reverted := configuration(c)

	finish := func(command, want, after string) {
		n2.Run("%s", command)
		require.Equal(t, want, configuration(c), after)
		require.Equal(t, pids, c.PIDs(shapedUnits...), after)
		require.Equal(t, want == migrated, n1.Exists("/run/systemd/system/first.service.d/zz~ocf-k8s.conf"), after)
	}
	for write, more := firstKill(), true; more; write += killStride() {
		after := fmt.Sprintf("killed after write %d", write)
		more = killedAt(t, n1, write, forward)
		finish(forward, migrated, after)
		more = killedAt(t, n1, write, back) || more
		finish(back, reverted, after)
		if lab.Scale(write == firstKill(), true) {
			killedAt(t, n1, write, forward)
			finish(back, reverted, after)
		}
	}
	assertNothingStopped(t, c, since)
}

func TestApplyKilledAtEachStep(t *testing.T) {
	c := lab.Shared(t, mixedShapes)
	c.Discard()
	c.Each(func(n *lab.Node) { n.Run("systemctl start fresh") })
	pids, since := c.PIDs(shapedUnits...), time.Now()
	command := "ocf-k8s apply --yes --vip " + lab.VIP + "/24 fresh"
	// The bystanders are placed by load alone, and apply rightly announces their moves.
	c.Run("crm_attribute --type rsc_defaults --name resource-stickiness --update 100")
	c.Run("%s", command)
	applied := configuration(c)
	for write, more := firstKill(), true; more; write += killStride() {
		// Pacemaker stops no orphan that it has been told to leave, and forgets it on a refresh.
		c.Run(`crm_attribute --name stop-orphan-resources --update false
cibadmin --delete-all --force --xpath "//constraints/*[starts-with(@id,'k8s-vip-')]"
cibadmin --delete-all --force --xpath "//resources/*[@id='fresh-clone' or starts-with(@id,'k8s-')]"`)
		c.AwaitIdle()
		c.Run("for id in fresh k8s-ready k8s-vip; do crm_resource --refresh --resource $id; done")
		c.AwaitIdle()
		more = killedAt(t, c.Node("n1"), write, command)
		c.Node("n2").Run("%s", command)
		require.Equal(t, applied, configuration(c), "killed after write %d", write)
	}
	assert.Contains(t, c.Run("%s", command), "nothing to change")
	editQuietly(t, c, "fresh", "fresh.service")
	// A refresh adopts the unit all over again.
	c.Run("crm_resource --refresh --resource fresh")
	assert.Contains(t, c.Run("ocf-k8s migrate --yes fresh"), "would restart it")
	editQuietly(t, c, "fresh", "fresh.service")
	c.AwaitHealthy()
	assert.Len(t, c.VIPHolders(), 1)
	assert.Equal(t, pids, c.PIDs(shapedUnits...))
	assertNothingStopped(t, c, since)
}

func TestSoakIPv6AddressIsUsableAtOnce(t *testing.T) {
	c := lab.Boot(t, lab.Options{BeforeBoot: writeSleepers})
	c.Each(func(n *lab.Node) {
		n.Run("ip address add fd00::%s/64 dev eth0 nodad; systemctl start nginx", n.Name[1:])
	})
	c.Run("ocf-k8s apply --yes --observe --vip fd00::100/64 nginx")
	c.AwaitStatus("all to be ready", func(s lab.Status) error {
		return lab.Expect(!slices.ContainsFunc(c.Nodes, func(n *lab.Node) bool { return s.Attribute(n.Name, "k8s-ready") != "ready" }), "not yet")
	})
	holder := c.Node(c.Status().StartedOn("k8s-vip")[0])
	holder.Run("systemctl stop nginx")
	lab.Await(t, lab.Patience, "the address to move", func() error {
		for _, n := range c.Except(holder) {
			if address := n.Run("ip -o address show to fd00::100"); address != "" {
				assert.NotContains(t, address, "tentative")
				assert.Contains(t, address, "deprecated")
				return nil
			}
		}
		return errors.New("no other node has it")
	})
	c.AwaitHealthy()
}
