package cib

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWithKeepsWhatItDoesNotMention(t *testing.T) {
	old := configured(t, `
<clone id="c"><primitive id="a" class="ocf" provider="k8s" type="systemd">
  <instance_attributes id="i"><nvpair id="u" name="unit" value="a"/><nvpair id="h" name="health_url" value="tcp://localhost:1"/></instance_attributes>
  <meta_attributes id="shared"><nvpair id="f" name="failure-timeout" value="5s"/></meta_attributes>
  <operations><op id="m" name="monitor" interval="5" timeout="1min"/><op id="s" name="stop" interval="0" timeout="9s"/></operations>
</primitive></clone>
<primitive id="b" class="lsb" type="b"><meta_attributes id-ref="shared"/></primitive>`, "<constraints/>")
	d := Definition{Entries: []Entry{{
		ID: "a", Meta: Attributes{{"failure-timeout", "15s"}}, CloneMeta: Attributes{{"interleave", "true"}},
		Ops: []Op{{Name: "monitor", Interval: time.Second, Timeout: 20 * time.Second}, {Name: "stop", Timeout: 40 * time.Second}},
	}}}
	next := old.With(d)
	assert.Equal(t, []string{
		"  clone c",
		"+   meta interleave=true",
		"    primitive a class=ocf provider=k8s type=systemd",
		"-     op name=monitor interval=5 timeout=1min",
		"-     op name=stop interval=0 timeout=9s",
		"+     op name=monitor interval=1s timeout=1min",
		"+     op name=stop interval=0 timeout=40s",
		"+     meta failure-timeout=15s",
	}, Compare(old, next).Lines())
	assert.Equal(t, "15s", next.Resource("a").Meta("failure-timeout"))
	assert.Equal(t, "5s", next.Resource("b").Meta("failure-timeout"))
	assert.Empty(t, Compare(next, next.With(d)))
	requireUniqueIDs(t, next)
}

func TestWithShortensNoInheritedTimeout(t *testing.T) {
	ops := []Op{{Name: "stop", Timeout: time.Minute}}
	next := configured(t, `<primitive id="old"/>`, `<constraints/><op_defaults><meta_attributes id="d"><nvpair id="t" name="timeout" value="600"/></meta_attributes></op_defaults>`).
		With(Definition{Entries: []Entry{{ID: "old", Ops: ops}, {ID: "new", Ops: ops}}})
	assert.Equal(t, 10*time.Minute, next.Resource("old").Timeout("stop"))
	assert.Equal(t, time.Minute, next.Resource("new").Timeout("stop"))
}

func TestPatchNamesItsVersionAndCountsComments(t *testing.T) {
	old := configured(t, `<primitive id="gone"/><!-- note --><primitive id="kept"/>`, "")
	next := old.Without([]*Resource{old.Resource("gone")}).With(Definition{Entries: []Entry{{ID: "new"}}})
	assert.Equal(t, `<diff format="2"><version><source admin_epoch="1" epoch="2" num_updates="3"/>`+
		`<target admin_epoch="1" epoch="3" num_updates="0"/></version>`+
		`<change operation="delete" path="/cib/configuration/resources/primitive[@id='gone']"/>`+
		`<change operation="create" path="/cib/configuration/resources" position="2"><primitive id="new"/></change></diff>`,
		string(Compare(old, next).Patch(Version{1, 2, 3})))
}
