//go:build lab

package scenarios

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// The unit starts once /run/hold is gone, and fails while /run/broken is there.
const webUnit = `[Service]
ExecStartPre=/bin/sh -c 'while [ -e /run/hold ]; do sleep 0.1; done; [ ! -e /run/broken ]'
ExecStart=/bin/sleep infinity
`

// TestOperatingAService needs no Kubernetes, so a soak can afford it on every release.
func TestOperatingAService(t *testing.T) {
	for _, release := range lab.Scale([]lab.Release{lab.Trixie}, lab.Releases()) {
		t.Run(string(release), func(t *testing.T) {
			c := lab.Boot(t, lab.Options{Release: release, BeforeBoot: func(n *lab.Node) { n.WriteUnit("web.service", webUnit) }})
			c.Generate("--vip " + lab.VIP + "/24 web")
			for _, step := range []struct {
				name string
				run  func(*testing.T, *lab.Cluster)
			}{
				{"last ready node", keepsTheLastReadyNode},
				{"interrupted restart", restartSurvivesSignals},
				{"failed restart", restartHaltsAtAFailure},
				{"faults", doctorNamesAndCuresFaults},
				{"removal", removalWaitsForTheRevert},
				{"no cluster", explainsAMissingCluster},
			} {
				if step.name != "no cluster" {
					c.AwaitIdle()
					c.Run("ocf-k8s wait --timeout 60s")
				}
				require.True(t, t.Run(step.name, func(t *testing.T) { step.run(t, c.For(t)) }))
			}
		})
	}
}

func keepsTheLastReadyNode(t *testing.T, c *lab.Cluster) {
	n1 := c.Nodes[0]
	assertRefused(t, n1, 1, "ocf-k8s drain n9", `no node "n9"; it has n1, n2, n3`)
	holder := c.VIPHolder().Name
	c.Configure("location only k8s-vip rule -inf: #uname ne %s", holder)
	assertRefused(t, n1, 1, "ocf-k8s drain "+holder, "on no other ready node")
	c.Run(`cibadmin --delete --xml-text '<rsc_location id="only"/>'`)
	c.Run("ocf-k8s drain n1; ocf-k8s drain n1")
	assert.True(t, statusOf(t, n1, 0).Nodes[0].Drained)

	second, third := c.Nodes[1].Go("ocf-k8s drain n2"), c.Nodes[2].Go("ocf-k8s drain n3")
	outputs := second.Wait().Output() + third.Wait().Output()
	assert.Equal(t, 1, second.Wait().Code+third.Wait().Code, "exactly one of two drains at once may pass: %s", outputs)
	assert.Contains(t, outputs, "it is the last ready node")
	assert.NotEqual(t, "n1", c.VIPHolder().Name)

	assert.Equal(t, "n1 is no longer drained\nn1 was not drained", c.Run("ocf-k8s undrain n1; ocf-k8s undrain n1"))
	c.Run("ocf-k8s undrain n2; ocf-k8s undrain n3")
	assertNoBan(t, c)
}

func restartSurvivesSignals(t *testing.T, c *lab.Cluster) {
	c.Configure("primitive follower ocf:pacemaker:Dummy\norder follows Mandatory: web-clone follower")
	c.AwaitHealthy()
	assert.Regexp(t, "on other nodes too.*follower", c.Nodes[0].Try("ocf-k8s restart web").Stdout)
	c.Run(`cibadmin --delete --xml-text '<rsc_order id="follows"/>'; cibadmin --delete --xml-text '<primitive id="follower"/>'`)
	assertRefused(t, c.Nodes[0], 1, "ocf-k8s restart web", "no terminal")
	const signalled = `ocf-k8s restart --yes web >/run/restart.log 2>&1 &
		until grep -q 'to start' /run/restart.log; do kill -0 $!; sleep 0.05; done; kill -%s $!; wait $! || cat /run/restart.log`
	holdStarts := func(verb string) { c.Each(func(n *lab.Node) { n.Run("%s /run/hold", verb) }) }

	holdStarts("touch")
	assert.Contains(t, c.Run(signalled, "TERM"), "interrupted while waiting for")
	assertNoBan(t, c)
	holdStarts("rm")
	c.Run("rm /run/restart.log; ocf-k8s wait")

	holdStarts("touch")
	c.Run(signalled, "KILL")
	holdStarts("rm")
	assert.Contains(t, c.Run("cibadmin --query --scope constraints"), "date_expression", "a killed restart's ban must run out")
	diagnose(t, c.Nodes[0]).expect(t, "ban", "a restart")
	c.Run("ocf-k8s wait")
	before := c.PIDs("web.service")
	assert.Contains(t, c.Nodes[1].Run("ocf-k8s restart --yes web"), "takes over")
	assertRestarted(t, before, c.PIDs("web.service"))
	assertNoBan(t, c)
}

func restartHaltsAtAFailure(t *testing.T, c *lab.Cluster) {
	holder := c.VIPHolder()
	broken, before := c.Except(holder)[0], c.PIDs("web.service")
	broken.Run("touch /run/broken")
	assertRefused(t, holder, 1, "ocf-k8s restart --yes web", "halted at "+broken.Name+": the start of")
	before[broken.Name+" web.service"] = 0
	assert.Equal(t, before, c.PIDs("web.service"))
	assertNoBan(t, c)

	c.AwaitIdle()
	shown := holder.Try("ocf-k8s status")
	t.Log(shown.Output())
	assert.Equal(t, 1, shown.Code)
	assert.Regexp(t, `\ds ago on `+broken.Name+`, start of \S+: web.service`, shown.Stdout)
	assertRefused(t, holder, 1, "ocf-k8s restart --yes web", "is down on "+broken.Name)
	assert.Contains(t, holder.Try("ocf-k8s wait --timeout 2").Stderr, "timed out waiting for a recovery")
	broken.Run("rm /run/broken")
	holder.Run("%s", diagnose(t, holder).expect(t, "resource-down", "is down on "+broken.Name).Remedy)
}

func serveStatus(t testing.TB, n *lab.Node, address string, status int) {
	listener, err := n.Listen(address)
	require.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

// plantFaults gives n1 one resource for each fault of a unit.
func plantFaults(t *testing.T, c *lab.Cluster) (ids []string) {
	n := c.Nodes[0]
	ids = strings.Fields("masked enabled activated eager slow dead squatted rejected res_charm forgotten")
	for _, id := range ids {
		n.WriteUnit(id+".service", lab.Sleeper+"TimeoutStopSec=5\n[Install]\nWantedBy=multi-user.target\n")
	}
	n.WriteUnit("activated.socket", "[Socket]\nListenStream=/run/activated.sock\n")
	n.WriteUnit("slow.service.d/slow.conf", "[Service]\nTimeoutStopSec=60\n")
	n.Run("systemctl enable --quiet enabled; systemctl start activated.socket")
	var definitions strings.Builder
	for _, id := range ids {
		agent := map[string]string{
			"slow": "systemd:slow", "dead": "systemd:dead",
			"squatted": "ocf:k8s:systemd params unit=squatted health_url=http://127.0.0.1:8080/",
			"rejected": "ocf:k8s:systemd params unit=rejected health_url=http://127.0.0.1:8081/ op monitor interval=1s",
		}[id]
		if agent == "" {
			agent = "ocf:k8s:systemd params unit=" + id
		}
		fmt.Fprintf(&definitions, "primitive %[1]s %[2]s op stop timeout=20s\nlocation %[1]s-on-n1 %[1]s resource-discovery=exclusive inf: n1\n", id, agent)
	}
	n.Run("systemd-run --quiet --unit squatter python3 -m http.server --bind 127.0.0.1 8080; systemctl start squatted rejected")
	serveStatus(t, n, "127.0.0.1:8081", http.StatusUnauthorized)
	c.Configure("%s", &definitions)
	c.AwaitHealthy()

	n.WriteUnit("eager.service.d/~eager.conf", "[Service]\nRestart=always\n")
	n.Run("mv /etc/systemd/system/masked.service /lib/systemd/system/; systemctl mask --quiet masked; systemctl stop dead")
	n.Run("crm_resource --resource forgotten --meta --set-parameter is-managed --parameter-value false")
	c.AwaitIdle()
	n.Run("crm_attribute --name stop-orphan-resources --update false; crm --force configure delete forgotten")
	n.Run("crm_resource --ban --resource enabled --node n2")
	n.Run("crm_resource --resource res_charm --meta --set-parameter maintenance --parameter-value true")
	n.Run(`cibadmin --query --xpath '//primitive[@id="res_charm"]' | sed '1s/ class="ocf"/ class="systemd"/; 1s/ provider="k8s"//; 1s/type="systemd"/type="res_charm"/' |
		cibadmin --replace --scope resources --xml-pipe`)
	n.Run(`cibadmin --create --scope nodes --xml-text '<node id="99" uname="node1"/>'`)
	c.AwaitIdle()
	return ids
}

func doctorNamesAndCuresFaults(t *testing.T, c *lab.Cluster) {
	n, pristine := c.Nodes[0], c.Run("cibadmin --query --scope configuration")
	assert.Equal(t, []string{"fencing"}, diagnose(t, n).checks())
	ids := plantFaults(t, c)

	shown := n.Try("ocf-k8s status")
	t.Logf("%s\n%s", shown.Output(), n.Try("ocf-k8s doctor").Output())
	assert.Regexp(t, `dead.service +started +inactive \(dead\) .*disagree`, shown.Stdout)
	found := diagnose(t, n)
	found.expect(t, "stop-timeout", "slow allows a stop 20s, but slow.service may take 1m0s")
	found.expect(t, "migration-reverted", "res_charm is systemd:res_charm again")
	found.expect(t, "port", "127.0.0.1:8080, the address of squatted.service, is held by python3")
	found.expect(t, "probe-fallback", "rejected is monitored by unit state alone: 127.0.0.1:8081/ answers 401")

	// These remedies need no thought, so they are run as printed.
	cured := map[string]string{
		"unit-file": "masked.service is masked", "unit-enabled": "enabled.service is enabled",
		"unit-activation": "activated.socket activates activated.service", "unit-restart": "eager.service has Restart=always",
		"unit-state": "Pacemaker has dead started here", "stale-drop-in": "no resource manages forgotten.service",
		"ban": "keeps enabled off n2", "phantom-node": "node1", "maintenance": "res_charm has maintenance=true",
	}
	for check, evidence := range cured {
		n.Run("%s", found.expect(t, check, evidence).Remedy)
	}
	lab.Await(t, 30*time.Second, "the remedies to work", func() error {
		found = diagnose(t, n)
		for check := range cured {
			if left := found.of(check); len(left) > 0 {
				return fmt.Errorf("%+v", left)
			}
		}
		return nil
	})
	n.Run("systemctl stop forgotten squatter")
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == "forgotten" }) {
		n.Run("crm_resource --resource %s --meta --set-parameter target-role --parameter-value Stopped", id)
	}
	c.AwaitIdle()
	c.Run("cibadmin --replace --scope configuration --xml-pipe <<<%s", lab.Quote(pristine))
}

func removalWaitsForTheRevert(t *testing.T, c *lab.Cluster) {
	n, pids := c.Nodes[0], c.PIDs("web.service")
	refusal := n.Try("dpkg --remove ocf-k8s")
	assert.NotZero(t, refusal.Code)
	assert.Contains(t, refusal.Stderr, "ocf-k8s migrate --revert")
	assert.Contains(t, n.Run("dpkg --status ocf-k8s"), " installed")
	n.Run("/usr/lib/ocf/resource.d/k8s/systemd meta-data")

	t.Log(n.Run("ocf-k8s migrate --revert --yes"))
	n.Run("crm --wait resource stop k8s-ready-clone; crm configure delete k8s-ready")
	c.AwaitIdle()
	c.Each(func(n *lab.Node) {
		n.Run("dpkg --purge ocf-k8s")
		assert.Empty(t, n.Run(`find /etc /run /usr /var \( -name '*ocf[-_]k8s*' -o -path '*/resource.d/k8s' \)`))
		assert.Empty(t, n.Run("systemctl list-units --all --no-legend 'ocf-k8s*'"))
		assert.Equal(t, "no", n.Property("web.service", "Restart"))
	})
	assert.Equal(t, pids, c.PIDs("web.service"))
	assert.Empty(t, c.Status().Failures)
}

func explainsAMissingCluster(t *testing.T, c *lab.Cluster) {
	n := c.Nodes[2]
	n.Install()
	commands := map[string]int{"status": 2, "wait": 2, "doctor": 2, "drain n1": 1, "undrain n1": 1, "restart --yes": 1}
	for command, code := range commands {
		assertRefused(t, n, code, "setpriv --reuid=nobody --regid=nogroup --clear-groups ocf-k8s "+command, "as root")
		assertRefused(t, n, code, "ocf-k8s "+command+" --tiemout 1", "unknown flag: --tiemout")
	}
	n.Run("systemctl stop pacemaker")
	found := diagnose(t, n)
	found.expect(t, "fencing", "fencing is off")
	require.Len(t, found.NotChecked, 1)
	assert.Contains(t, found.NotChecked[0].Reason, "the cluster is not running")
	assert.Contains(t, n.Try("ocf-k8s wait --timeout 1").Stderr, "timed out waiting for Pacemaker")

	delete(commands, "doctor")
	for command, code := range commands {
		if command != "wait" {
			assertRefused(t, n, code, "ocf-k8s "+command, "the cluster is not running")
		}
	}
	n.Run("rm /usr/sbin/cibadmin")
	for command, code := range commands {
		assertRefused(t, n, code, "ocf-k8s "+command, "cannot find cibadmin")
	}
}
