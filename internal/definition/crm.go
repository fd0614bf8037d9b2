package definition

import (
	"fmt"
	"strings"

	"ocf-k8s/cib"
)

// crmText is for `crm configure load update`.
func crmText(d cib.Definition) string {
	var out strings.Builder
	for _, entry := range d.Entries {
		fmt.Fprintf(&out, "primitive %s %s%s%s\n", entry.ID, entry.Agent, continued, strings.Join(clauses(entry, "params"), continued))
		if entry.CloneID != "" {
			fmt.Fprintf(&out, "clone %s %s\n", entry.CloneID, crmClone(entry))
		}
	}
	for _, order := range d.Orders {
		fmt.Fprintf(&out, "order %s %s\n", order.ID, crmOrder(order))
	}
	for _, colocation := range d.Colocations {
		fmt.Fprintf(&out, "colocation %s %s\n", colocation.ID, crmColocation(colocation))
	}
	for _, location := range d.Locations {
		fmt.Fprintf(&out, "location %s %s\n", location.ID, crmLocation(location))
	}
	return out.String()
}

func crmClone(entry cib.Entry) string {
	return strings.Join(append([]string{entry.ID}, pairs("meta", entry.CloneMeta)...), " ")
}

func crmOrder(o cib.Order) string {
	text := fmt.Sprintf("%s: %s:%s %s:%s", o.Kind, o.First, o.FirstAction, o.Then, o.ThenAction)
	if !o.Symmetrical {
		text += " symmetrical=false"
	}
	return text
}

func crmColocation(c cib.Colocation) string {
	return fmt.Sprintf("%s: %s %s", crmScore(c.Score), c.Resource, c.With)
}

func crmLocation(l cib.Location) string {
	return fmt.Sprintf("%s rule %s: %s", l.Resource, crmScore(l.Score), ruleText(l.Rule))
}

func crmScore(score cib.Score) string { return strings.Replace(score.String(), "INFINITY", "inf", 1) }
