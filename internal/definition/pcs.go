package definition

import (
	"fmt"
	"strings"

	"ocf-k8s/cib"
)

// pcsScript edits a copy of the CIB and pushes the difference, so that Pacemaker sees one change.
// The parentheses keep `set -e` out of a shell that the text is pasted into.
func pcsScript(d cib.Definition) string {
	var out strings.Builder
	out.WriteString(`(
set -e
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
pcs cluster cib "$work/old.xml"
cp "$work/old.xml" "$work/new.xml"
`)
	pcs := func(format string, args ...any) { fmt.Fprintf(&out, `pcs -f "$work/new.xml" `+format+"\n", args...) }
	for _, entry := range d.Entries {
		pcs("resource create --no-default-ops %s %s%s%s", entry.ID, entry.Agent, continued, strings.Join(clauses(entry, ""), continued))
		if entry.CloneID != "" {
			pcs("resource clone %s", crmClone(entry))
		}
	}
	for _, o := range d.Orders {
		pcs("constraint order %s %s then %s %s%skind=%s symmetrical=%t id=%s",
			o.FirstAction, o.First, o.ThenAction, o.Then, continued, o.Kind, o.Symmetrical, o.ID)
	}
	for _, c := range d.Colocations {
		pcs("constraint colocation add %s with %s%sscore=%s id=%s", c.Resource, c.With, continued, c.Score, c.ID)
	}
	if len(d.Locations) > 0 {
		out.WriteString(`# Before 0.12, pcs takes a rule word by word.
case $(pcs --version) in 0.10.* | 0.11.*) IFS=' ' ;; *) IFS= ;; esac
`)
	}
	for _, l := range d.Locations {
		fmt.Fprintf(&out, "rule=%s\n", Quote(ruleText(l.Rule)))
		pcs("constraint location %s rule constraint-id=%s score=%s $rule", l.Resource, l.ID, l.Score)
	}
	out.WriteString(`pcs cluster cib-push "$work/new.xml" diff-against="$work/old.xml"
)
`)
	return out.String()
}
