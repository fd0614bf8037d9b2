package rolling

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/view"
	"ocf-k8s/internal/view/viewtest"
)

type edits = []viewtest.Edit

func TestDrainLeavesTheAddressAHome(t *testing.T) {
	unready := func(node int) viewtest.Edit { return viewtest.Readiness(node, spec.Unready) }
	standby := viewtest.Edit{Old: `<nvpair id="ready-3"`, New: `<nvpair id="s" name="standby" value="on"/><nvpair id="ready-3"`}
	barred := viewtest.Constraint(`<rsc_location id="never" rsc="k8s-vip" node="n3" score="-INFINITY"/>`)
	for name, test := range map[string]struct {
		edits         edits
		node, refusal string
	}{
		"the holder":                {nil, "n1", ""},
		"one ready peer":            {edits{unready(2)}, "n1", ""},
		"a doubtful peer":           {edits{unready(2), viewtest.Readiness(3, spec.Doubtful)}, "n1", "last ready node"},
		"an offline peer":           {edits{unready(2), viewtest.Offline(3)}, "n1", "last ready node"},
		"a peer in standby":         {edits{unready(2), standby}, "n1", "last ready node"},
		"a barred peer":             {edits{unready(2), barred}, "n1", "last ready node"},
		"last ready, not holding":   {edits{unready(1), unready(2)}, "n3", "last ready node"},
		"nobody ready, the holder":  {edits{unready(1), unready(2), unready(3)}, "n1", "no other node is ready"},
		"nobody ready, a bystander": {edits{unready(1), unready(2), unready(3)}, "n2", ""},
		"maintenance":               {edits{viewtest.Property("maintenance-mode", "true")}, "n1", "maintenance"},
		"no quorum":                 {edits{{Old: `have-quorum="1"`, New: `have-quorum="0"`}}, "n1", "no quorum"},
	} {
		t.Run(name, func(t *testing.T) {
			c := viewtest.Read(t, viewtest.ControlPlane(), test.edits...)
			bans, err := drainBans(c, cib.ByDrain, test.node, time.Time{})
			if test.refusal != "" {
				assert.ErrorContains(t, err, test.refusal)
				return
			}
			require.NoError(t, err)
			assert.True(t, view.Of(c.CIB.WithBans(bans...), c.At).Drained(test.node))
		})
	}
}

func TestABanIsRenewedInPlaceAndRunsOut(t *testing.T) {
	c := viewtest.Read(t, viewtest.ControlPlane()).CIB
	end := viewtest.Now.Add(time.Hour).UTC()
	ban := cib.NewBan(cib.ByRestart, "k8s-vip", "n2", end)
	c = c.WithBans(cib.NewBan(cib.ByRestart, "k8s-vip", "n2", viewtest.Now)).WithBans(ban)
	assert.Equal(t, []cib.Ban{ban}, c.Bans())
	assert.True(t, view.Of(c, end.Add(-time.Second)).Bars("n2", c.Resource("k8s-vip")))
	assert.False(t, view.Of(c, end).Bars("n2", c.Resource("k8s-vip")))
}

func TestRestartPlans(t *testing.T) {
	killed := viewtest.Constraint(`<rsc_location id="ocf-k8s-restart-kube-apiserver-clone-on-n3" rsc="kube-apiserver-clone" node="n3" score="-INFINITY"/>`)
	for name, test := range map[string]struct {
		edits          edits
		resource       string
		clone, refusal string
		nodes          []string
	}{
		"the holder last":      {clone: "kube-apiserver-clone", nodes: []string{"n2", "n3", "n1"}},
		"the unready first":    {edits: edits{viewtest.Readiness(3, spec.Unready)}, clone: "kube-apiserver-clone", nodes: []string{"n3", "n2", "n1"}},
		"after a killed run":   {edits: edits{killed}, clone: "kube-apiserver-clone", nodes: []string{"n3", "n2", "n1"}},
		"by unit":              {edits: edits{viewtest.Offline(2)}, resource: "kube-scheduler.service", clone: "kube-scheduler-clone", nodes: []string{"n3", "n1"}},
		"unknown":              {resource: "nope", refusal: "name one of kube-apiserver-clone"},
		"not a clone":          {resource: "k8s-vip", refusal: "not a clone"},
		"one instance":         {edits: edits{viewtest.Offline(2), viewtest.Offline(3)}, refusal: "takes two running instances"},
		"maintenance":          {edits: edits{viewtest.Property("maintenance-mode", "true")}, refusal: "maintenance"},
		"one instance is down": {edits: edits{viewtest.Failure("kube-apiserver", "n2", "exited", "stop")}, refusal: "is down on n2"},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := PlanRestart(viewtest.Read(t, viewtest.ControlPlane(), test.edits...), test.resource)
			if test.refusal != "" {
				assert.ErrorContains(t, err, test.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.clone, plan.Clone.ID)
			assert.Equal(t, test.nodes, plan.Nodes)
		})
	}
}
