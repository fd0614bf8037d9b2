package doctor

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/agent"
	"ocf-k8s/agent/health"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
	"ocf-k8s/internal/local"
	"ocf-k8s/internal/screen"
	"ocf-k8s/internal/view/viewtest"
)

type edits = []viewtest.Edit

func swap(old, replacement string) viewtest.Edit { return viewtest.Edit{Old: old, New: replacement} }

func factsOf(t *testing.T, changes ...viewtest.Edit) *Facts {
	return &Facts{Here: "n1", Now: viewtest.Now, Members: []string{"n1", "1", "n2", "2", "n3", "3"}, Cluster: viewtest.Read(t, viewtest.ControlPlane(), changes...)}
}

// assertNamed expects one finding, written as "severity check: evidence", or with "", none.
func assertNamed(t *testing.T, facts *Facts, want string) {
	t.Helper()
	findings := Examine(facts).Findings
	if want == "" {
		assert.Empty(t, findings)
		return
	}
	require.Len(t, findings, 1)
	assert.Regexp(t, "^"+want, fmt.Sprintf("%s %s: %s", findings[0].Severity, findings[0].Check, findings[0].Evidence))
	assert.NoError(t, exec.Command("sh", "-nc", findings[0].Remedy).Run(), findings[0].Remedy)
}

func TestFaultsInTheCIBAreNamed(t *testing.T) {
	class := swap(`<primitive id="kube-scheduler" class="ocf" provider="k8s" type="systemd">`, `<primitive id="kube-scheduler" class="systemd" type="kube-scheduler">`)
	old := swap(`value="2.1.5"`, `value="2.0.3-4b1f869f0f"`)
	node1 := swap("</nodes>", `<node id="7" uname="node1"/></nodes>`)
	unsteered := edits{swap(`attribute="k8s-ready"`, `attribute="a"`), swap(`attribute="k8s-ready"`, `attribute="a"`), swap(`attribute="k8s-ready"`, `attribute="a"`)}
	meta := func(id, name, value string) viewtest.Edit {
		set := `<meta_attributes id="` + id + `-meta_attributes">`
		return swap(set, set+`<nvpair id="planted" name="`+name+`" value="`+value+`"/>`)
	}
	banUntil := func(end string) viewtest.Edit {
		return viewtest.Constraint(`<rsc_location id="cli-ban-k8s-vip-on-n2" rsc="k8s-vip"><rule id="r" score="-INFINITY">` +
			`<expression id="e" attribute="#uname" operation="eq" value="n2"/><date_expression id="d" operation="lt" end="` + end + `"/></rule></rsc_location>`)
	}
	prefer := func(score string) viewtest.Edit {
		return viewtest.Constraint(`<rsc_location id="cli-prefer-k8s-vip" rsc="k8s-vip" node="n1" score="` + score + `"/>`)
	}
	for name, test := range map[string]struct {
		edits edits
		want  string
	}{
		"healthy":                  {nil, ""},
		"no quorum":                {edits{swap(`have-quorum="1"`, `have-quorum="0"`)}, "error quorum"},
		"offline node":             {edits{viewtest.Offline(3)}, "warning node-offline: n3"},
		"lost node":                {edits{swap(`uname="n3" in_ccm="true"`, `uname="n3" in_ccm="false"`)}, "error node-offline: n3"},
		"phantom":                  {edits{node1}, "warning phantom-node: node1"},
		"a real node1":             {edits{viewtest.Offline(3), swap(`uname="n3"`, `uname="node1"`)}, "warning node-offline: node1"},
		"failed start":             {edits{viewtest.Failure("kube-scheduler", "n2", "exited 1", "stop")}, "error resource-down: kube-scheduler is down on n2: exited 1"},
		"no package":               {edits{viewtest.MissingAgent("k8s-ready", "n2")}, "error resource-down: k8s-ready is down on n2: not installed"},
		"recovered":                {edits{viewtest.Failure("kube-scheduler", "n2", "exited 1", "start")}, ""},
		"2.0.3":                    {edits{class, old}, "warning timer-bug: .* no sign"},
		"2.0.3 with no class":      {edits{old, swap(`exec-time="10"`, `exec-time="-475"`)}, ""},
		"negative time":            {edits{class, swap(`queue-time="0"`, `queue-time="-475"`)}, "error timer-bug: .*-475ms"},
		"huge time":                {edits{class, swap(`exec-time="10"`, `exec-time="803000"`)}, "error timer-bug: .*13m23s"},
		"slow but possible":        {edits{class, swap(`exec-time="10"`, `exec-time="95000"`)}, ""},
		"no fencing":               {edits{viewtest.Property("stonith-enabled", "false")}, "warning fencing"},
		"bad parameter":            {edits{swap(`value="kube-scheduler"/>`, `value="a/b"/>`)}, "error definition: kube-scheduler cannot start"},
		"one unit twice":           {edits{swap(`value="kube-scheduler"/>`, `value="kube-controller-manager"/>`)}, "error definition: .* both manage"},
		"untied address":           {unsteered, "warning vip-health: 192.0.2.100"},
		"colocated address":        {append(edits{viewtest.Constraint(`<rsc_colocation id="c" score="INFINITY" rsc="k8s-vip" with-rsc="kube-apiserver-clone"/>`)}, unsteered...), ""},
		"clone after the address":  {append(edits{viewtest.Constraint(`<rsc_colocation id="c" score="INFINITY" with-rsc="k8s-vip" rsc="kube-apiserver-clone"/>`)}, unsteered...), "warning vip-health"},
		"readiness disabled":       {edits{meta("k8s-ready", "target-role", "Stopped")}, "warning vip-health: .* disabled"},
		"moved and never cleared":  {edits{prefer("INFINITY")}, "warning vip-pinned: cli-prefer-k8s-vip pins"},
		"a preference that pins":   {edits{prefer("500")}, "warning vip-pinned"},
		"a preference that yields": {edits{prefer("100")}, ""},
		"too sticky":               {edits{swap(`value="1000"`, `value="INFINITY"`)}, "error vip-pinned: .* INFINITY"},
		"no order":                 {edits{swap(`then="kube-scheduler-clone"`, `then="k8s-ready-clone"`)}, "warning ordering: nothing orders kube-scheduler after kube-apiserver"},
		"chained order": {edits{swap(`first="kube-apiserver-clone" first-action="start" then="kube-scheduler-clone"`,
			`first="kube-controller-manager-clone" then="kube-scheduler-clone"`)}, ""},
		"no hand-over":         {edits{swap(`then="kube-apiserver-clone" then-action="stop"`, `then="k8s-ready-clone" then-action="stop"`)}, "warning ordering: nothing moves"},
		"drained":              {edits{viewtest.Constraint(`<rsc_location id="ocf-k8s-drain-k8s-vip-on-n2" rsc="k8s-vip" node="n2" score="-INFINITY"/>`)}, "warning ban: a drain keeps k8s-vip off n2"},
		"ban with time left":   {edits{banUntil("2027-01-15 09:30:00 +01:00")}, "warning ban: cli-ban"},
		"ban that has run out": {edits{banUntil("2027-01-15 08:30:00 +01:00")}, ""},
		"cluster maintenance":  {edits{viewtest.Property("maintenance-mode", "true")}, "warning maintenance: the cluster"},
		"node maintenance":     {edits{swap(`<nvpair id="ready-2"`, `<nvpair id="m" name="maintenance" value="on"/><nvpair id="ready-2"`)}, "warning maintenance: n2"},
		"unmanaged":            {edits{meta("kube-scheduler-clone", "is-managed", "false")}, "warning maintenance: kube-scheduler-clone has is-managed=false"},
		"adopted on one node":  {edits{viewtest.Adoption("kube-scheduler", "n1")}, ""},
		"adopted on all": {edits{viewtest.Adoption("kube-scheduler", "n1"), viewtest.Adoption("kube-scheduler", "n2"), viewtest.Adoption("kube-scheduler", "n3")},
			"warning adopted: a probe found kube-scheduler running"},
		"hacluster came back": {edits{swap("</resources>", `<primitive id="res_nginx" class="systemd" type="nginx"/></resources>`),
			swap("<lrm_resources>", `<lrm_resources><lrm_resource id="res_nginx" class="ocf" provider="k8s" type="systemd"><lrm_rsc_op operation="start"/></lrm_resource>`)},
			"warning migration-reverted: res_nginx"},
	} {
		t.Run(name, func(t *testing.T) { assertNamed(t, factsOf(t, test.edits...), test.want) })
	}
}

func TestAnInterruptedMigrationIsNamedOnce(t *testing.T) {
	held := viewtest.Read(t, viewtest.ControlPlane()).CIB.Hold([]string{"kube-scheduler"}, nil)
	assertNamed(t, &Facts{Cluster: viewtest.Read(t, string(held.Bytes()))}, "warning maintenance: an interrupted migration left kube-scheduler-clone")
}

func TestProbeResultsAreJudged(t *testing.T) {
	etcd := func(outcomes ...health.Outcome) func(*Unit) {
		return func(u *Unit) {
			for i, outcome := range outcomes {
				endpoint := health.Endpoint{Scheme: health.HTTPS, Host: fmt.Sprint("192.0.2.", i+1), Port: "2379"}
				u.Plan.Etcd = append(u.Plan.Etcd, endpoint)
				u.Etcd = append(u.Etcd, agent.EtcdMember{URL: endpoint.String(), Result: health.Result{Outcome: outcome}})
			}
		}
	}
	for name, test := range map[string]struct {
		plant func(*Unit)
		want  string
	}{
		"healthy":             {etcd(health.Pass, health.Pass), ""},
		"hung":                {func(u *Unit) { u.Live = health.Result{Outcome: health.Silent, Detail: "does not answer"} }, "error health: .*/livez does not answer"},
		"rejected":            {func(u *Unit) { u.Live = health.Result{Outcome: health.Unusable, Detail: "answers 401"} }, "warning probe-fallback: .*401"},
		"wrong guess":         {func(u *Unit) { u.Live.Outcome, u.Fallback = health.Refused, "never has answered" }, "warning probe-fallback: .*never"},
		"expiring":            {func(u *Unit) { u.Live.ServerExpiry = viewtest.Now.Add(renewWithin) }, "warning certificate: the serving"},
		"expired":             {func(u *Unit) { u.Live.ClientExpiry = viewtest.Now.Add(-time.Second) }, "error certificate: the client"},
		"one member down":     {etcd(health.Pass, health.Silent, health.Pass), "error etcd-endpoint: etcd at https://192.0.2.2:2379"},
		"etcd cannot be read": {etcd(health.Unusable), "error etcd-endpoint"},
		"long shutdown delay": {func(u *Unit) { u.Plan.Drain = 2 * time.Minute }, "warning stop-timeout: .* may take 2m0s"},
		"no stop limit":       {func(u *Unit) { u.StopTimeout = systemd.Forever }, ""},
		"missing":             {func(u *Unit) { u.Unit.Load = systemd.NotFound }, "warning unit-file: .* not installed"},
		"pulled in":           {func(u *Unit) { u.WantedBy = []spec.Unit{"kubelet.service"} }, "warning unit-enabled: kubelet.service wants"},
	} {
		t.Run(name, func(t *testing.T) {
			facts := factsOf(t)
			unit := Unit{Service: local.Services(t.Context(), facts.Cluster.CIB)[0]}
			unit.Unit.State = systemd.State{Load: systemd.Loaded, Active: systemd.Active}
			unit.Plan = profile.Plan{Endpoint: health.Endpoint{Scheme: health.HTTPS, Host: "127.0.0.1", Port: "6443"}, Live: "/livez"}
			test.plant(&unit)
			facts.Services, facts.Managed = []local.Service{unit.Service}, []Unit{unit}
			assertNamed(t, facts, test.want)
		})
	}
}

func TestEveryCheckPassesOrIsReportedAsNotRun(t *testing.T) {
	down := errors.New("down")
	saved := factsOf(t)
	saved.ClusterErr = down
	for _, facts := range []*Facts{saved, {ClusterErr: down}, {ClusterErr: down, NodeErr: down}} {
		report := Examine(facts)
		require.Len(t, report.Gaps, 1)
		assert.Len(t, checks(), len(report.Passed)+len(report.Gaps[0].Checks))
		assert.Contains(t, report.Gaps[0].Checks, "unit-state")
	}
	assert.Contains(t, Examine(saved).Passed, "fencing")
}

func TestEtcdIsNotPassedUnasked(t *testing.T) {
	facts := factsOf(t)
	facts.Services = local.Services(t.Context(), facts.Cluster.CIB)
	facts.Services[0].Unit.Active = systemd.Failed
	gaps := Examine(facts).Gaps
	require.Len(t, gaps, 1)
	assert.Equal(t, []string{"etcd-endpoint", "etcd-quorum"}, gaps[0].Checks)
}

func TestMembersAreReadFromTheNodeList(t *testing.T) {
	conf := "totem {\r\n\tcluster_name: a\r\n}\r\nnodelist {\r\n node {\r\n  # name: node1\r\n  ring0_addr: fd00::1\r\n  nodeid:1000\r\n }\r\n}\r\n"
	assert.Equal(t, []string{"fd00::1", "1000"}, members(conf))
}

func TestRemediesKeepNamesAsText(t *testing.T) {
	const name = `a\x2db'; $(false) %s`
	out, err := exec.Command("sh", "-c", command("printf %%s %s", name)).Output()
	require.NoError(t, err)
	assert.Equal(t, name, string(out))
}

func TestTextShowsTheFirstFewOfEachCheck(t *testing.T) {
	var report Report
	for range 1000 {
		report.Findings = append(report.Findings, Finding{"unit-enabled", Warning, "evidence", "remedy"})
	}
	var s screen.Screen
	var out strings.Builder
	report.Draw(&s)
	_, _ = s.WriteTo(&out)
	assert.Equal(t, 10, strings.Count(out.String(), "fix: remedy"))
	assert.Contains(t, out.String(), "990 more of unit-enabled")
}
