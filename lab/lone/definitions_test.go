//go:build lab

package lone

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// savedCluster is a three-node CIB in a file, which Pacemaker's tools take for a live one.
type savedCluster struct {
	*lab.Node
	path string
}

// save writes a cluster with that content of <configuration>, and lets the scheduler have its way.
func save(n *lab.Node, name, properties, resources, constraints string) savedCluster {
	var nodes, states string
	for i := 1; i <= 3; i++ {
		nodes += fmt.Sprintf(`<node id="%d" uname="n%[1]d"/>`, i)
		states += fmt.Sprintf(`<node_state id="%d" uname="n%[1]d" in_ccm="true" crmd="online" join="member" expected="member"/>`, i)
	}
	s := savedCluster{n, "/root/" + name + ".xml"}
	n.Write(s.path, `<cib validate-with="pacemaker-3.2" crm_feature_set="3.2.0" admin_epoch="0" epoch="1" num_updates="0" have-quorum="1" dc-uuid="1">
<configuration><crm_config><cluster_property_set id="cib-bootstrap-options">`+
		properties+`<nvpair id="fencing" name="stonith-enabled" value="false"/></cluster_property_set></crm_config><nodes>`+nodes+`</nodes><resources>`+resources+`</resources><constraints>`+
		constraints+`</constraints></configuration><status>`+states+`</status></cib>`)
	s.settle()
	return s
}

func (s savedCluster) try(format string, args ...any) lab.Result {
	return s.Try("export CIB_file=%s; %s", s.path, fmt.Sprintf(format, args...))
}

func (s savedCluster) settle() {
	s.Run("crm_simulate --quiet --xml-file %[1]s --simulate --save-output %[1]s.next; mv %[1]s.next %[1]s", s.path)
}

const loadXML = "cibadmin --modify --allow-create --scope configuration --xml-pipe"

// charmCommands are those that hacluster runs for relation data, in its order and split as it splits them.
func charmCommands(t *testing.T, relation string) string {
	var keys map[string]string
	require.NoError(t, json.Unmarshal([]byte(relation), &keys))
	section := func(name string) (values map[string]string) {
		require.NoError(t, json.Unmarshal([]byte(keys["json_"+name]), &values))
		return values
	}
	var script, loaded string
	for _, step := range [][2]string{
		{"resources", "primitive"}, {"orders", "order"}, {"clones", "clone"}, {"colocations", "colocation"}, {"locations", "location"},
	} {
		values := section(step[0])
		for _, id := range slices.Sorted(maps.Keys(values)) {
			assert.NotContains(t, loaded, id, "the charm would take it for loaded")
			command := fmt.Sprintf("crm -F configure %s %s %s %s", step[1], id, values[id], section("resource_params")[id])
			for _, word := range strings.Fields(command) {
				script += lab.Quote(word) + " "
			}
			script, loaded = script+"\n", loaded+command
		}
	}
	return script
}

func TestEachFormatLoadsAsTheSameDefinition(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		arguments := `--vip fd00::100/64 kube-apiserver kube-scheduler 'odd\x2dname@a:b.service'`
		// pcs has each agent check its resource on this node.
		for _, name := range []string{"kube-apiserver.service", "kube-scheduler.service", `odd\x2dname@.service`} {
			n.WriteUnit(name, lab.Sleeper)
		}
		n.Run("ip link add vip0 type veth; ip link set vip0 up; ip link set veth0 up; ip address add fd00::1/64 dev vip0 nodad")
		for _, format := range []string{"xml", "crm", "pcs", "hacluster"} {
			s := save(n, format, "", "", "")
			text := n.Run("ocf-k8s generate --format %s %s", format, arguments)
			n.Write("/root/definition", text+"\n")
			load := map[string]string{
				"xml": loadXML + " </root/definition",
				"crm": "crm configure load update /root/definition",
				"pcs": "sh /root/definition",
			}[format]
			if format == "hacluster" {
				load = charmCommands(t, text)
			}
			loaded := s.try("%s", load)
			require.Zero(t, loaded.Code, "%s: %s", format, loaded.Output())
			for line := range strings.Lines(loaded.Output() + "\n" + n.Run("crm_verify -V --xml-file %s 2>&1", s.path)) {
				if !strings.Contains(line, "not fencing unseen nodes") {
					assert.NotRegexp(t, `(?i)warning|error|deprecat`, line, format)
				}
			}

			s.settle()
			compared := s.try("ocf-k8s apply --dry-run %s", arguments)
			assert.Zero(t, compared.Code, compared.Output())
			assert.Contains(t, compared.Stdout, "already matches", format)
		}
	})
}

func TestConstraintsBounceNothing(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		s := save(n, "plane", "", "", "")
		require.Zero(t, s.try("ocf-k8s generate --vip 10.0.0.9 etcd kube-apiserver kube-scheduler | %s", loadXML).Code)
		s.settle()
		holder := strings.Fields(strings.TrimPrefix(s.try("crm_resource --resource k8s-vip --locate").Stdout, "resource k8s-vip is running on:"))[0]
		stops := func(injections string) string {
			return n.Run(`crm_simulate --xml-file %s --simulate %s | sed -nE 's/.*Resource action: (\S+) +(stop|start) on (\S+)/\2 \1 \3/p'`, s.path, injections)
		}
		assert.Equal(t, "stop kube-apiserver n2\nstart kube-apiserver n2", stops("-i kube-apiserver_monitor_1000@n2=1"))
		assert.Equal(t, "stop etcd n2", stops("-i etcd_start_0@n2=5"))
		assert.Equal(t, "stop kube-scheduler n2", stops("-i kube-scheduler_start_0@n2=5"))
		assert.Equal(t, "stop kube-scheduler n2\nstop kube-apiserver n2", stops("-i kube-apiserver_start_0@n2=5"))

		require.Zero(t, s.try("crm_attribute --node %s --name standby --update on", holder).Code)
		assert.Regexp(t, `(?s)start k8s-vip .*stop kube-apiserver `+holder+`.*stop etcd`, stops(""))
		assert.Regexp(t, `(?s)start k8s-vip .*stop k8s-ready `+holder, stops(""))
	})
}

func existingVIP(id, address, stickiness string) string {
	return fmt.Sprintf(`<primitive id="%s" class="ocf" provider="heartbeat" type="IPaddr2">
<instance_attributes id="%[1]s-p"><nvpair id="%[1]s-ip" name="ip" value="%s"/></instance_attributes>
<meta_attributes id="%[1]s-m"><nvpair id="%[1]s-s" name="resource-stickiness" value="%[3]s"/></meta_attributes></primitive>`, id, address, stickiness)
}

func TestApplyProvesSteeringOrNamesTheObstacle(t *testing.T) {
	vip := existingVIP("vip", "10.0.0.9", "100")
	const (
		other  = `<primitive id="other" class="ocf" provider="pacemaker" type="Dummy"/>`
		legacy = `<clone id="web-clone"><primitive id="old-web" class="systemd" type="web.service"/></clone>`
		ours   = `<clone id="web-clone"><primitive id="web" class="ocf" provider="k8s" type="systemd">
<instance_attributes id="p"><nvpair id="u" name="unit" value="web.service"/></instance_attributes></primitive></clone>`
	)
	property := func(name, value string) string {
		return `<nvpair id="property" name="` + name + `" value="` + value + `"/>`
	}
	cases := []struct {
		name, properties, resources, constraints string
		code                                     int
		says                                     string
	}{
		{"new", "", "", "", 0, `(?s)start k8s-vip on n\d.*would stop web.service, 10.0.0.9 .*Nothing else moves.*this node only`},
		{"group", "", `<group id="g">` + existingVIP("first", "10.0.0.8", "300") + vip + `</group>`, "", 0, `(?s)score=600.*with it: first\.`},
		{"follower", "", vip + other, `<rsc_colocation id="c" rsc="other" with-rsc="vip" score="INFINITY"/>`, 0, `with it: other\.`},
		{"barely sticky", "", existingVIP("vip", "10.0.0.9", "1"), "", 0, `does not fail back`},
		{"migrated", "", vip + ours, "", 0, `(?s)  clone web-clone\n.*start k8s-ready on n1, n2, n3\nA node`},
		{"opt-in", property("symmetric-cluster", "false"), "", "", 0, `start web on n1, n2, n3`},
		{"maintenance", property("maintenance-mode", "true"), "", "", 0, `(?s)move nothing.*does not fail back`},
		{"no fence device", property("stonith-enabled", "true"), "", "", 1, `no fence device`},
		{"not sticky", "", existingVIP("vip", "10.0.0.9", "0"), "", 1, `vip has no resource-stickiness`},
		{"glued", "", existingVIP("vip", "10.0.0.9", "INFINITY"), "", 1, `INFINITY.* pins vip`},
		{"moved", "", vip, `<rsc_location id="cli-prefer-vip" rsc="vip" node="n2" score="INFINITY"/>`, 1, `cli-prefer-vip .*--clear`},
		{"preference", "", vip, `<rsc_location id="likes" rsc="vip" node="n2" score="60"/>`, 1, `would not .*location likes`},
		{"tied", "", vip + other, `<rsc_colocation id="tie" rsc="vip" with-rsc="other" score="INFINITY"/>
<rsc_location id="home" rsc="other" node="n1" score="INFINITY"/>`, 1, `would not leave.*colocation tie`},
		{"ordered", "", vip + ours, `<rsc_order id="late" first="web-clone" then="vip"/>`, 1, `order late`},
		{"unmigrated", "", legacy, "", 1, "ocf-k8s migrate old-web"},
	}
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		for _, c := range cases {
			s := save(n, "case", c.properties, c.resources, c.constraints)
			before := n.Read(s.path)
			result := s.try("ocf-k8s apply --dry-run --vip 10.0.0.9 web")
			assert.Equal(t, c.code, result.Code, "%s: %s", c.name, result.Output())
			assert.Regexp(t, c.says, result.Output(), c.name)
			assert.Equal(t, before, n.Read(s.path), c.name)
		}
		assert.False(t, n.Exists("/var/lib/ocf-k8s"))
	})
}

func TestGenerateLooksAtThisNode(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	generate := func() lab.Result { return n.Try("ocf-k8s generate --format crm --vip 10.0.0.9") }
	assert.Equal(t, "ocf-k8s: found no Kubernetes API server on this node; name the units", generate().Output())
	assert.Contains(t, n.Run("setpriv --reuid nobody ocf-k8s generate --vip 10.0.0.9 web"), `id="web-clone"`)

	for _, name := range []string{"apiserver", "scheduler", "proxy"} {
		n.WriteUnit("snap.kube-"+name+".daemon.service", lab.Sleeper+"TimeoutStopSec=65\nTimeoutStartSec=infinity\n")
	}
	n.Run("systemctl daemon-reload")
	managed := generate()
	assert.Empty(t, managed.Stderr)
	assert.Equal(t, 2, strings.Count(managed.Stdout, "ocf:k8s:systemd"), "kube-proxy is managed only when named")
	assert.Contains(t, managed.Stdout, "op start interval=0s timeout=100s \\\n    op stop interval=0s timeout=75s")

	n.Write("/var/lib/juju/agents/unit-kubernetes-master-0/charm/metadata.yaml", "name: kubernetes-control-plane\n")
	observed := generate()
	assert.Contains(t, observed.Stderr, "observing only, because the kubernetes-control-plane charm")
	assert.NotContains(t, observed.Stdout, "ocf:k8s:systemd")
	assert.Contains(t, observed.Stdout, "ocf:k8s:ready \\\n    params unit=snap.kube-apiserver.daemon")
}
