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

const haclusterVIP = "res_kubernetes-master_e5dc7f9_vip"

func haclusterID(unit string) string {
	stem := strings.TrimSuffix(unit, ".service")
	return strings.ReplaceAll("res_k8s_"+stem, "-", "_")
}

func haclusterPrimitive(unit string) string {
	return "primitive " + haclusterID(unit) + " systemd:" + strings.TrimSuffix(unit, ".service") +
		` meta migration-threshold="INFINITY" failure-timeout="5s" op monitor interval="5s"`
}

// asHacluster configures a cluster in the charm's own words.
func asHacluster(c *lab.Cluster, units ...string) {
	text := `property no-quorum-policy=stop cluster-recheck-interval=60 stonith-enabled=false
rsc_defaults $id="rsc-options" resource-stickiness="100" failure-timeout=180
primitive ` + haclusterVIP + ` ocf:heartbeat:IPaddr2 params ip="` + lab.VIP + `" meta migration-threshold="INFINITY" ` +
		`failure-timeout="5s" op monitor timeout="20s" interval="10s" depth="0"
group grp_kubernetes-master_vips ` + haclusterVIP + "\n"
	for _, unit := range units {
		text += haclusterPrimitive(unit) + "\nclone cl_" + haclusterID(unit) + " " + haclusterID(unit) + "\n"
	}
	c.Configure("%s", text)
	c.AwaitHealthy()
}

var sleepers = []string{"snap.web.daemon.service", "nginx.service"}

func writeSleepers(n *lab.Node) {
	for _, unit := range sleepers {
		n.WriteUnit(unit, lab.Sleeper+"Restart=always\n")
	}
}

func configuration(c *lab.Cluster) string {
	return c.Run("cibadmin --query --scope resources; cibadmin --query --scope constraints")
}

// migrateQuietly runs migrate on a node, and fails if that is slow or changes a process.
func migrateQuietly(t *testing.T, c *lab.Cluster, n *lab.Node, arguments string, units ...string) string {
	t.Helper()
	before := c.PIDs(units...)
	result := n.Try("ocf-k8s migrate --yes %s", arguments)
	require.Zero(t, result.Code, result.Output())
	t.Logf("migrate %s took %v:\n%s", arguments, result.Took.Round(100*time.Millisecond), result.Stdout)
	assert.Less(t, result.Took, lab.Scale(lab.Patience, 30*time.Second))
	c.AwaitHealthy()
	assert.Equal(t, before, c.PIDs(units...))
	return result.Stdout
}

// editQuietly sets a parameter and deletes it again, and fails if either changes a process.
func editQuietly(t *testing.T, c *lab.Cluster, id, unit string) {
	t.Helper()
	before := c.PIDs(unit)
	assert.NotContains(t, c.Run("cibadmin --query"), "fail-count")
	const set = `<instance_attributes id="edit"><nvpair id="edit-profile" name="profile" value="none"/></instance_attributes>`
	c.Run(`cibadmin --modify --allow-create --scope resources --xml-text '<primitive id="%s">%s</primitive>'; crm_resource --wait`, id, set)
	c.Run(`cibadmin --delete --xml-text '<instance_attributes id="edit"/>'; crm_resource --wait`)
	assert.Equal(t, before, c.PIDs(unit))
}

func rebootCleanly(t *testing.T, c *lab.Cluster, n *lab.Node) {
	t.Helper()
	since := time.Now()
	assert.Less(t, n.Reboot(), 20*time.Second, "a stop ran into its timeout")
	c.AwaitHealthy()
	assert.Empty(t, c.FailedOperations(since))
}

func TestMigrateHaclusterAndBack(t *testing.T) {
	for _, release := range lab.Scale([]lab.Release{lab.Bookworm}, lab.Releases()) {
		t.Run(string(release), func(t *testing.T) {
			c := lab.Boot(t, lab.Options{Release: release, BeforeBoot: writeSleepers})
			asHacluster(c, sleepers...)
			original := configuration(c)

			said := migrateQuietly(t, c, c.Node("n1"), "", sleepers...)
			assert.Contains(t, said, `"json_resources": "{\"res_k8s_nginx\":\"ocf:k8s:systemd\"`)
			assert.Regexp(t, "ocf-k8s apply --vip "+lab.VIP+` \S+$`, said)
			assert.NotContains(t, c.Run("cibadmin --query"), `class="systemd"`)
			assert.Equal(t, "700\n600", c.Run("stat -c %%a /var/lib/ocf-k8s/backups{,/*}"))
			editQuietly(t, c, haclusterID("nginx.service"), "nginx.service")
			rebootCleanly(t, c, c.Node("n3"))

			migrateQuietly(t, c, c.Node("n2"), "--revert", sleepers...)
			assert.Equal(t, original, configuration(c))
			assert.NotContains(t, c.Run("cibadmin --query"), `provider="k8s"`)
			c.Each(func(n *lab.Node) {
				for _, unit := range sleepers {
					assert.Equal(t, "/run/systemd/system/"+unit+".d/50-pacemaker.conf", n.Property(unit, "DropInPaths"))
					assert.Equal(t, "no", n.Property(unit, "Restart"))
					assert.Contains(t, n.Property(unit, "Before"), "pacemaker.service")
				}
			})
			rebootCleanly(t, c, c.Node("n3"))
			overwriteAsHacluster(t, c)
		})
	}
}

// overwriteAsHacluster does what the charm does to a primitive whose relation data it has no checksum of.
func overwriteAsHacluster(t *testing.T, c *lab.Cluster) {
	migrateQuietly(t, c, c.Node("n1"), "nginx", sleepers...)
	since := time.Now()
	c.Run("crm configure load update - <<<%s", lab.Quote(haclusterPrimitive("nginx.service")))
	c.Run("crm_resource --wait --timeout 60s")
	c.AwaitHealthy()
	assert.NotContains(t, configuration(c), `provider="k8s"`)
	assert.Empty(t, c.FailedOperations(since))
	rebootCleanly(t, c, c.Node("n3"))
}

// runningOutsideTheCluster boots a control plane that systemd alone runs.
func runningOutsideTheCluster(t *testing.T, release lab.Release) *lab.Cluster {
	c := lab.Boot(t, lab.Options{Kubernetes: true, Release: release})
	c.Each(func(n *lab.Node) { n.Run("systemctl start %s", lab.APIServer) })
	c.AwaitServing()
	c.Each(func(n *lab.Node) { n.Run("systemctl start %s", strings.Join(lab.Components(), " ")) })
	return c
}

func TestSoakApplyAdoptsARealControlPlane(t *testing.T) {
	c := runningOutsideTheCluster(t, lab.Trixie)
	before, since := c.PIDs(lab.Components()...), time.Now()
	// One action at a time spreads the probes over as many transitions as can be.
	c.Run("crm_attribute --name batch-limit --update 1")
	t.Log(c.Run("ocf-k8s apply --yes --vip %s/24", lab.VIP))
	assert.Contains(t, c.Node("n2").Run("ocf-k8s apply --vip %s/24", lab.VIP), "nothing to change")
	c.AwaitHealthy()
	assert.NoError(t, c.Get(lab.API(lab.VIP, lab.Read)))
	editQuietly(t, c, c.ResourceOf(lab.APIServer), lab.APIServer)
	assert.Equal(t, before, c.PIDs(lab.Components()...))
	assertNothingStopped(t, c, since)
}

func TestMigrateAndApplyUnderRealTraffic(t *testing.T) {
	c, units := runningOutsideTheCluster(t, lab.Scale(lab.Bookworm, lab.Bullseye)), lab.Components()
	asHacluster(c, units...)
	before, traffic := c.PIDs(units...), c.AskVIP()

	said := migrateQuietly(t, c, c.Node("n1"), "", units...)
	advised := said[strings.LastIndex(said, "ocf-k8s apply"):]
	t.Log(c.Run("%s --yes", advised))
	assert.Contains(t, c.Run("%s", advised), "nothing to change")
	assert.Len(t, strings.Split(c.Run("cibadmin --query --scope resources | grep '<primitive'"), "\n"), len(units)+2)
	migrateQuietly(t, c, c.Node("n3"), "--revert", units...)

	traffic.AwaitAnswers()
	report := traffic.Stop()
	assert.Zero(t, report.Failed, report)
	assert.Equal(t, before, c.PIDs(units...))
}
