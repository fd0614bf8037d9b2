package cib

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNodesAndHistory(t *testing.T) {
	nodes := mustParse(t, sampleText(t)).Nodes()
	require.Len(t, nodes, 3)
	n1, n2, n3 := nodes[0], nodes[1], nodes[2]
	assert.True(t, n1.Online && n1.Coordinator && !n1.Standby())
	assert.True(t, n2.Online && n2.Standby(), "membership written as a time")
	assert.True(t, !n3.Online && n3.Unclean)

	assert.Equal(t, Started, n1.Resource("web").State())
	failure, failed := n1.Resource("web").LastFailure()
	assert.True(t, failed)
	assert.Equal(t, "it died", failure.Reason())
	assert.Equal(t, map[string]Score{"web": 2}, n1.FailCounts())
	_, failed = n1.Resource("vip").LastFailure()
	assert.False(t, failed, "a probe that finds its resource running")
	assert.Equal(t, Stopping, n2.Resource("web").State())
	assert.Equal(t, Unknown, n2.Resource("vip").State())
	assert.Equal(t, []string{"n1"}, ActiveOn(nodes, "vip"))
}

func TestEffectiveAttributes(t *testing.T) {
	c := configured(t, `
<template id="tpl" class="systemd" type="a">
  <meta_attributes id="tm"><nvpair id="t1" name="own" value="template"/><nvpair id="t2" name="templated" value="template"/></meta_attributes>
  <operations><op id="o1" name="start" interval="0" timeout="1min"/><op id="o2" name="stop" interval="0" timeout="1"/></operations>
</template>
<group id="g">
  <meta_attributes id="gm"><nvpair id="g1" name="templated" value="group"/><nvpair id="g2" name="inherited" value="group"/></meta_attributes>
  <primitive id="a" template="tpl">
    <meta_attributes id="m1" score="5"><nvpair id="p1" name="scored" value="high"/></meta_attributes>
    <meta_attributes id="m2"><nvpair id="p2" name="own" value="first"/><nvpair id="p3" name="scored" value="low"/></meta_attributes>
    <meta_attributes id="m3"><nvpair id="p4" name="own" value="last"/><nvpair id-ref="g2" name="borrowed"/></meta_attributes>
    <meta_attributes id="m4"><rule id="r" score="0"/><nvpair id="p5" name="own" value="ruled"/></meta_attributes>
    <operations><op id="o3" name="stop" interval="0" timeout="PT45S"/></operations>
  </primitive>
</group>`, `
<rsc_defaults><meta_attributes id="d"><nvpair id="d1" name="default" value="default"/></meta_attributes></rsc_defaults>
<op_defaults><meta_attributes id="e"><nvpair id="e1" name="timeout" value="7000ms"/></meta_attributes></op_defaults>`)
	r := c.Resource("a")
	for name, want := range map[string]string{
		"own": "last", "scored": "high", "templated": "template", "inherited": "group", "borrowed": "group", "default": "default", "unset": "",
	} {
		assert.Equal(t, want, r.Meta(name), name)
	}
	assert.EqualValues(t, "a.service", r.Unit())
	assert.Equal(t, []time.Duration{time.Minute, 45 * time.Second, 7 * time.Second},
		[]time.Duration{r.Timeout("start"), r.Timeout("stop"), r.Timeout("monitor")})
}

func TestConstraintsExpandSetsAndTags(t *testing.T) {
	c := configured(t, `<primitive id="a"/><primitive id="b"/><primitive id="c"/><primitive id="d"/><primitive id="alone"/>`, `
<tags><tag id="both"><obj_ref id="c"/><obj_ref id="d"/></tag></tags>
<constraints>
  <rsc_order id="o"><resource_set id="s"><resource_ref id="a"/><resource_ref id="b"/></resource_set></rsc_order>
  <rsc_colocation id="l" rsc="both" with-rsc="b" score="+INFINITY"/>
  <rsc_location id="p" rsc-pattern="^[cd]$" node="n1" score="-INFINITY"/>
</constraints>
<rsc_defaults><meta_attributes id="m"><nvpair id="n" name="resource-stickiness" value="100"/></meta_attributes></rsc_defaults>`)
	assert.Equal(t, []Order{{"o", "a", "start", "b", "start", Mandatory, true}}, c.Orders())
	assert.Equal(t, []Colocation{{"l", "c", "b", Infinity}, {"l", "d", "b", Infinity}}, c.Colocations())
	assert.Equal(t, []Location{{"p", "c", "n1", -Infinity, nil}, {"p", "d", "n1", -Infinity, nil}}, c.Locations())
	assert.Equal(t, Score(300), c.Resource("b").Stickiness())
	assert.ElementsMatch(t, []string{"a", "b", "c", "d"}, c.Entangled([]string{"a"}))
}

func TestPossibleNodes(t *testing.T) {
	c := mustParse(t, sampleText(t))
	assert.Equal(t, []string{"n1", "n2"}, c.PossibleNodes([]string{"web"}), "standby does not last")
	ban := func(id string) *CIB {
		return c.With(Definition{Locations: []Location{{ID: id, Resource: "web-clone", Node: "n2", Score: -Infinity}}})
	}
	assert.Equal(t, []string{"n1"}, ban("never").PossibleNodes([]string{"web"}))
	assert.Equal(t, []string{"n1", "n2"}, ban("cli-ban-web-clone-on-n2").PossibleNodes([]string{"web"}))
}

func TestAdoptions(t *testing.T) {
	counted := strings.NewReplacer(
		`operation="start" call-id="9"`, `operation="monitor" call-id="7"`,
		`rc-code="7" op-status="0" interval="5000" transition-key="2:1:0:x"`, `rc-code="0" op-status="0" interval="0" transition-key="2:1:7:x"`,
	).Replace(sampleText(t))
	adopted := strings.Replace(counted, "fail-count-web", "other", 1)
	c := convert(t, mustParse(t, adopted), ToAgent).Result
	adoptions := c.Adoptions(c.Nodes())
	require.Len(t, adoptions, 1)
	assert.Equal(t, []string{"web", "n1"}, []string{adoptions[0].Resource.ID, adoptions[0].Node})
	assert.Equal(t, c.Bytes(), c.WithExpiry([]string{"web"}).WithReload([]string{"web"}).WithoutExpiry().Bytes())

	for name, other := range map[string]*CIB{
		"the class":      mustParse(t, adopted),
		"a real failure": convert(t, mustParse(t, sampleText(t)), ToAgent).Result,
		"a fail count":   convert(t, mustParse(t, counted), ToAgent).Result,
		"unmanaged":      c.Hold([]string{"web"}, nil),
	} {
		assert.Empty(t, other.Adoptions(other.Nodes()), name)
	}
}
