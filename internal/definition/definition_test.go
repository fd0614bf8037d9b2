package definition

import (
	"net/netip"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

func request(t testing.TB, vip string, names ...string) Request {
	var r Request
	if vip != "" {
		r.VIP = VIP{Addr: netip.MustParseAddr(vip)}
	}
	for _, name := range names {
		unit, err := spec.ParseUnit(name)
		require.NoError(t, err)
		r.Units = append(r.Units, unit)
	}
	return r
}

func cluster(t testing.TB, resources string) *cib.CIB {
	c, err := cib.Parse([]byte("<configuration><resources>" + resources + "</resources><constraints/></configuration>"))
	require.NoError(t, err)
	return c
}

func TestControlPlane(t *testing.T) {
	text, err := Generate(request(t, "10.0.0.9", "snap.kube-scheduler.daemon", "snap.kube-apiserver.daemon"), cib.Empty(), CRM)
	require.NoError(t, err)
	for _, want := range []string{
		"op stop interval=0s timeout=40s",
		"primitive k8s-ready ocf:k8s:ready \\\n    params unit=snap.kube-apiserver.daemon \\",
		"Optional: snap.kube-apiserver.daemon-clone:start snap.kube-scheduler.daemon-clone:start\n",
		"inf: snap.kube-scheduler.daemon-clone snap.kube-apiserver.daemon-clone\n",
		"Optional: k8s-vip:start snap.kube-apiserver.daemon-clone:stop symmetrical=false\n",
		"k8s-vip rule 1500: k8s-ready eq ready\n",
		"k8s-vip rule 750: not_defined k8s-ready or k8s-ready eq doubtful\n",
	} {
		assert.Contains(t, text, want)
	}
}

func TestObserveManagesNothing(t *testing.T) {
	for want, r := range map[cib.Attribute]Request{
		{Name: "unit", Value: "k3s"}:               request(t, "10.0.0.9", "k3s"),
		{Name: "profile", Value: "kube-apiserver"}: request(t, "10.0.0.9"),
	} {
		r.Observe = true
		entries := Build(r, cib.Empty()).Entries
		require.Len(t, entries, 2)
		assert.Equal(t, cib.ReadyAgent(), entries[0].Agent)
		assert.Equal(t, cib.Attributes{want}, entries[0].Params)
	}
}

func TestTimeoutsCoverTheUnits(t *testing.T) {
	r := request(t, "", "slow", "quick")
	r.Timeouts = map[spec.Unit]UnitTimeouts{"slow.service": {5 * time.Minute, 2 * time.Minute}, "quick.service": {time.Second, time.Second}}
	c := cib.Empty().With(Build(r, cib.Empty()).Definition)
	assert.Equal(t, 310*time.Second, c.Resource("slow").Timeout(spec.Start))
	assert.Equal(t, 130*time.Second, c.Resource("slow").Timeout(spec.Stop))
	assert.Equal(t, 20*time.Second, c.Resource("quick").Timeout(spec.Stop))
}

const twoAddresses = `<group id="g">
<meta_attributes id="m"><nvpair id="s" name="resource-stickiness" value="100"/></meta_attributes>
<primitive id="v4" class="ocf" provider="heartbeat" type="IPaddr2"><instance_attributes id="a"><nvpair id="b" name="ip" value="10.0.0.9"/></instance_attributes></primitive>
<primitive id="v6" class="ocf" provider="heartbeat" type="IPv6addr"><instance_attributes id="c"><nvpair id="d" name="ipv6addr" value="FD00:0::9"/></instance_attributes></primitive>
</group>`

func TestAnExistingAddressIsSteeredNotRedefined(t *testing.T) {
	c := cluster(t, twoAddresses)
	text, err := Generate(request(t, "fd00::9", "web"), c, CRM)
	require.NoError(t, err)
	assert.NotContains(t, text, "heartbeat")
	assert.Contains(t, text, "v6 rule 300: k8s-ready eq ready")

	for _, address := range []string{"fd00::9", "10.0.0.9"} {
		c = c.With(Build(request(t, address, "web"), c).Definition)
	}
	assert.Len(t, c.Locations(), 2, "the group is scored once")
	assert.Len(t, c.Primitives(), 4)
}

func TestGenerateNeitherRepeatsNorReplaces(t *testing.T) {
	generated := func(r Request, c *cib.CIB) string {
		text, err := Generate(r, c, CRM)
		require.NoError(t, err)
		return text
	}
	web := request(t, "10.0.0.1", "web")
	loaded := cib.Empty().With(Build(web, cib.Empty()).Definition)
	assert.Equal(t, generated(web, cib.Empty()), generated(web, loaded))
	assert.NotRegexp(t, "primitive k8s-(vip|ready) ", generated(request(t, "10.0.0.2", "db"), loaded))

	class := cluster(t, `<primitive id="res_web" class="systemd" type="web"/>`)
	_, err := Generate(request(t, "", "web"), class, CRM)
	require.ErrorContains(t, err, "ocf-k8s migrate res_web")
	migrated, err := class.Convert(cib.ToAgent, nil)
	require.NoError(t, err)
	assert.Contains(t, generated(request(t, "", "web"), migrated.Result), "primitive res_web ")
}

func TestASecondServiceGetsItsOwnAttribute(t *testing.T) {
	c := cib.Empty()
	for _, r := range []Request{request(t, "10.0.0.1", "web"), request(t, "10.0.0.2", "db")} {
		c = c.With(Build(r, c).Definition)
		assert.Empty(t, cib.Compare(c, c.With(Build(r, c).Definition)))
	}
	assert.Equal(t, "web", c.Resource("k8s-vip").SteeredBy().Param("unit"))
	assert.Equal(t, "db", c.Resource("k8s-vip-2").SteeredBy().Param("unit"))
}

func TestParseVIP(t *testing.T) {
	for text, want := range map[string]VIP{
		"10.0.0.9": {netip.MustParseAddr("10.0.0.9"), 0}, "[FD00::9]/64": {netip.MustParseAddr("fd00::9"), 64},
	} {
		vip, err := ParseVIP(text)
		require.NoError(t, err)
		assert.Equal(t, want, vip)
	}
	for _, text := range []string{"", "host", "10.0.0", "10.0.0.9/33", "10.0.0.9/0", "10.0.0.9/", "127.0.0.1", "0.0.0.0", "224.0.0.1", "fe80::1", "fd00::1%eth0"} {
		_, err := ParseVIP(text)
		assert.Error(t, err, text)
	}
}

func TestQuoteSurvivesAShell(t *testing.T) {
	for _, text := range []string{"", "plain", `a\x2db`, "it's", "$HOME `id` *", "a b\nc", `"`} {
		out, err := exec.Command("sh", "-c", "printf %s "+Quote(text)).Output()
		require.NoError(t, err)
		assert.Equal(t, text, string(out))
	}
}

func TestRelationDataRefusesWhatTheCharmWouldMangle(t *testing.T) {
	for _, value := range []string{"/a b", "/café"} {
		_, err := RelationData(cib.Definition{Entries: []cib.Entry{{ID: "a", Params: cib.Attributes{{Name: "ca_file", Value: value}}}}})
		assert.ErrorContains(t, err, "cannot carry ca_file of a")
	}
}

func FuzzIDs(f *testing.F) {
	for _, pair := range [][2]string{
		{"a@b", "a-b"}, {"a", "a-clone"}, {"a-clone", "a"}, {"k8s-vip", "k8s-ready"}, {"0", "-.mount"}, {"meta", "op"},
		{"a", "a-instance_attributes"}, {"a.timer", "a.timer.service"}, {"a-b", "a_b"}, {"k8s-vip-on-ready", "k8s-vip-on-ready-rule"},
	} {
		f.Add(pair[0], pair[1])
	}
	ids := regexp.MustCompile(` id="([^"]*)"`)
	f.Fuzz(func(t *testing.T, first, second string) {
		a, errA := spec.ParseUnit(first)
		b, errB := spec.ParseUnit(second)
		if errA != nil || errB != nil || a == b {
			return
		}
		for _, hacluster := range []bool{false, true} {
			r := request(t, "10.0.0.9", first, second)
			r.ForHacluster = hacluster
			design := Build(r, cib.Empty())
			seen := map[string]bool{}
			for _, match := range ids.FindAllStringSubmatch(string(design.XML()), -1) {
				require.Regexp(t, `^[A-Za-z_][A-Za-z0-9_.-]*$`, match[1])
				require.False(t, seen[match[1]], "%s is used twice", match[1])
				seen[match[1]] = true
			}
			c := cib.Empty().With(design.Definition)
			for i, unit := range []spec.Unit{a, b} {
				require.Equal(t, unit, c.Resource(design.Entries[i].ID).Unit())
			}
			require.Empty(t, cib.Compare(c, c.With(Build(r, c).Definition)), "a second run must change nothing")
		}
	})
}
