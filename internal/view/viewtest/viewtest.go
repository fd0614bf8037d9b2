// Package viewtest makes CIBs of running clusters, of any size, for tests and benchmarks.
package viewtest

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/definition"
	"ocf-k8s/internal/view"
)

// Now is when every made-up cluster is read.
var Now = time.Unix(1_800_000_000, 0)

// ControlPlane is three healthy nodes under the generated definition, with the address on n1.
func ControlPlane() string {
	return Running(3, "kube-apiserver.service", "kube-controller-manager.service", "kube-scheduler.service")
}

// Running is a healthy cluster with fencing, under the generated definition of the units.
func Running(nodes int, units ...spec.Unit) string {
	request := definition.Request{Units: units, VIP: definition.VIP{Addr: netip.MustParseAddr("192.0.2.100")}}
	design := definition.Build(request, cib.Empty())
	var members, states strings.Builder
	for n := 1; n <= nodes; n++ {
		fmt.Fprintf(&members, `<node id="%d" uname="n%[1]d"/>`, n)
		fmt.Fprintf(&states, `<node_state id="%d" uname="n%[1]d" in_ccm="true" crmd="online" join="member" expected="member">
<transient_attributes id="%[1]d"><instance_attributes id="status-%[1]d"><nvpair id="ready-%[1]d" name="k8s-ready" value="ready"/></instance_attributes></transient_attributes>
<lrm id="%[1]d"><lrm_resources>`, n)
		for _, entry := range design.Entries {
			operation, code := "start", cib.CodeOK
			if entry.CloneID == "" && n > 1 {
				operation, code = "monitor", cib.CodeNotRunning
			}
			fmt.Fprintf(&states, `<lrm_resource id=%q class=%q provider=%q type=%q>%s<!--%[1]s on n%[6]d--></lrm_resource>`+"\n",
				entry.ID, entry.Agent.Class, entry.Agent.Provider, entry.Agent.Type, result(entry.ID+"_last_0", operation, 1, code, code, ""), n)
		}
		states.WriteString("</lrm_resources></lrm></node_state>\n")
	}
	configuration := strings.Replace(string(design.XML()), "<configuration>", `<configuration><crm_config><cluster_property_set id="cib-bootstrap-options">`+
		`<nvpair id="version" name="dc-version" value="2.1.5"/></cluster_property_set></crm_config><nodes>`+members.String()+"</nodes>", 1)
	return `<cib validate-with="pacemaker-3.2" admin_epoch="0" epoch="1" num_updates="0" have-quorum="1" dc-uuid="1">` +
		configuration + "<status>" + states.String() + "</status></cib>"
}

func result(id, operation string, call, code, expected int, reason string) string {
	return fmt.Sprintf(`<lrm_rsc_op id=%q operation=%q interval="0" call-id="%d" rc-code="%d" op-status="0" transition-key="1:1:%d:%s" `+
		`transition-magic="0:%[4]d;1:1:%[5]d:%[6]s" exit-reason=%q last-rc-change="%d" exec-time="10" queue-time="0"/>`,
		id, operation, call, code, expected, "00000000-0000-0000-0000-000000000000", reason, Now.Unix()-75)
}

// Edit replaces the first occurrence of some text in a CIB.
type Edit struct{ Old, New string }

// Constraint adds a constraint.
func Constraint(xml string) Edit { return Edit{"</constraints>", xml + "</constraints>"} }

// Property sets a cluster option.
func Property(name, value string) Edit {
	return Edit{"</cluster_property_set>", fmt.Sprintf(`<nvpair id=%q name=%[1]q value=%q/></cluster_property_set>`, name, value)}
}

// Readiness changes what a node, given by its number, publishes.
func Readiness(node int, value spec.Readiness) Edit {
	prefix := fmt.Sprintf(`id="ready-%d" name="k8s-ready" value=`, node)
	return Edit{prefix + `"ready"`, fmt.Sprintf("%s%q", prefix, value)}
}

// Offline takes a node, given by its number, out of the cluster in good order.
func Offline(node int) Edit {
	prefix := fmt.Sprintf(`uname="n%d" in_ccm=`, node)
	return Edit{prefix + `"true" crmd="online" join="member" expected="member"`, prefix + `"false" crmd="offline" join="down" expected="down"`}
}

// Failure records a failed start, and the operation that then succeeded.
func Failure(resource, node, reason, then string) Edit {
	mark := fmt.Sprintf("<!--%s on %s-->", resource, node)
	return Edit{mark, result(resource+"_last_failure_0", "start", 2, 1, 0, reason) + result(resource+"_then", then, 3, 0, 0, "")}
}

// MissingAgent records the probe of a node that lacks the package.
func MissingAgent(resource, node string) Edit {
	return Edit{fmt.Sprintf("<!--%s on %s-->", resource, node), result(resource+"_last_failure_0", "monitor", 2, cib.CodeNotInstalled, cib.CodeNotRunning, "")}
}

// Adoption records that a probe found a resource running, where it was expected to be stopped.
func Adoption(resource, node string) Edit {
	return Edit{fmt.Sprintf("<!--%s on %s-->", resource, node), result(resource+"_last_failure_0", "monitor", 2, cib.CodeOK, cib.CodeNotRunning, "")}
}

// Read applies the edits, each of which must find its text.
func Read(t testing.TB, xml string, edits ...Edit) *view.Cluster {
	t.Helper()
	for _, edit := range edits {
		require.True(t, strings.Contains(xml, edit.Old), "the CIB lacks %s", edit.Old)
		xml = strings.Replace(xml, edit.Old, edit.New, 1)
	}
	c, err := cib.Parse([]byte(xml))
	require.NoError(t, err)
	return view.Of(c, Now)
}
