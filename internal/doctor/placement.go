package doctor

import (
	"slices"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/view"
)

func vipHealth(f *Facts) (findings []Finding) {
	tied := tiedToServices(f.Cluster.CIB)
	for _, vip := range f.Cluster.VIPs {
		switch {
		case vip.Ready != nil && vip.Ready.Disabled():
			findings = append(findings, warning(command("crm resource start %s", vip.Ready.Top().ID),
				"%s follows %s, which is disabled", vip.Address(), vip.Ready.ID))
		case vip.Ready == nil && !tied[vip.Top()]:
			findings = append(findings, warning(command("ocf-k8s apply --vip %s", vip.Address().String()),
				"%s (%s) is tied to no health: it stays on a node whose service has failed", vip.Address(), vip.ID))
		}
	}
	return findings
}

// tiedToServices marks the outermost resources that hold a service, or move with one.
func tiedToServices(c *cib.CIB) map[*cib.Resource]bool {
	tied := map[*cib.Resource]bool{}
	for _, r := range c.Resources() {
		tied[r.Top()] = tied[r.Top()] || r.Kind == cib.Bundle || r.Kind == cib.Primitive && !r.Address().IsValid()
	}
	for _, colocation := range c.Colocations() {
		follower, leader := c.Resource(colocation.Resource), c.Resource(colocation.With)
		if colocation.Score < cib.Infinity || follower == nil || leader == nil {
			continue
		}
		// A clone that follows an address runs wherever that is, and never pulls it away.
		either := tied[leader.Top()] || tied[follower.Top()] && !follower.Cloned()
		tied[follower.Top()], tied[leader.Top()] = tied[follower.Top()] || either, either
	}
	return tied
}

// vipPinned sets what holds an address to a node against what readiness can offer to move it.
func vipPinned(f *Facts) (findings []Finding) {
	for _, vip := range f.Cluster.VIPs {
		locations := f.Cluster.Locations(vip.Resource)
		pull, hold := cib.Infinity, cib.Score(0)
		if vip.Ready != nil {
			pull, hold = advantage(locations, vip.Ready.ReadinessAttribute()), vip.Stickiness()
		}
		if hold >= pull {
			findings = append(findings, failure(rescore(vip),
				"%s cannot leave an unready node: its stickiness is %s, and a ready node is worth only %s", vip.Address(), hold, pull))
			continue
		}
		for _, location := range locations {
			if location.OnlyNode() != "" && location.Score > 0 && hold+location.Score >= pull {
				findings = append(findings, warning(deleteLocation(location.ID),
					"%s pins %s to %s, ready or not", location.ID, vip.Address(), location.OnlyNode()))
			}
		}
	}
	return findings
}

// rescore is the command that works the scores out again, and changes nothing else.
func rescore(vip view.VIP) string {
	remedy := command("ocf-k8s apply --observe --vip %s", vip.Address().String())
	if config, _ := vip.Ready.Config(); config.Unit != "" {
		remedy += command(" %s", config.Unit)
	}
	return remedy
}

// advantage is by how much the rules prefer a ready node to an unready one.
func advantage(locations []cib.Location, attribute string) (total cib.Score) {
	for _, location := range locations {
		if !location.Tests(attribute) {
			continue
		}
		if matches(*location.Rule, attribute, spec.IsReady) {
			total += location.Score
		}
		if matches(*location.Rule, attribute, spec.Unready) {
			total -= location.Score
		}
	}
	return min(total, cib.Infinity)
}

func matches(rule cib.Rule, attribute string, value spec.Readiness) bool {
	holds := func(e cib.Expression) bool {
		if e.Attribute != attribute {
			return !rule.Any // so that it decides nothing
		}
		return e.Operation == "defined" || e.Operation == "eq" && e.Value == string(value) || e.Operation == "ne" && e.Value != string(value)
	}
	if rule.Any {
		return slices.ContainsFunc(rule.Expressions, holds)
	}
	return !slices.ContainsFunc(rule.Expressions, func(e cib.Expression) bool { return !holds(e) })
}

func ordering(f *Facts) (findings []Finding) {
	c := f.Cluster
	orders := c.CIB.Orders()
	for _, pair := range [][2]spec.Profile{
		{spec.Etcd, spec.APIServer}, {spec.APIServer, spec.ControllerManager}, {spec.APIServer, spec.Scheduler}, {spec.APIServer, spec.Proxy},
	} {
		firsts := c.Managing(pair[0])
		for _, then := range c.Managing(pair[1]) {
			if len(firsts) > 0 && !slices.ContainsFunc(firsts, func(first *cib.Resource) bool { return startsAfter(c.CIB, orders, first, then) }) {
				findings = append(findings, warning(migrateFirst(then)+command("ocf-k8s apply %s %s", firsts[0].Unit(), then.Unit()),
					"nothing orders %s after %s, so it can start too early and exit", then.ID, firsts[0].ID))
			}
		}
	}
	for _, vip := range c.Steered() {
		config, _ := vip.Ready.Config()
		for _, service := range c.CIB.Primitives() {
			if config.Unit != "" && service.Unit() == config.Unit && !leavesBefore(c.CIB, orders, vip.Resource, service) {
				findings = append(findings, warning(migrateFirst(service)+command("ocf-k8s apply --vip %s %s", vip.Address().String(), string(config.Unit)),
					"nothing moves %s before %s stops, so a standby or reboot refuses connections", vip.Address(), service.ID))
			}
		}
	}
	return findings
}

func migrateFirst(r *cib.Resource) string {
	if usesClass(r) {
		return "ocf-k8s migrate && "
	}
	return ""
}

// startsAfter follows chains of orders, and the order within a group.
func startsAfter(c *cib.CIB, orders []cib.Order, first, then *cib.Resource) bool {
	if members := first.Top().Primitives(); first.Top() == then.Top() {
		return slices.Index(members, first) < slices.Index(members, then)
	}
	reached := []*cib.Resource{first.Top()}
	for i := 0; i < len(reached); i++ {
		for _, order := range orders {
			next := c.Resource(order.Then)
			if order.ThenAction == "start" && within(c, order.First, reached[i]) && next != nil && !slices.Contains(reached, next.Top()) {
				reached = append(reached, next.Top())
			}
		}
	}
	return slices.Contains(reached, then.Top())
}

func leavesBefore(c *cib.CIB, orders []cib.Order, vip, service *cib.Resource) bool {
	return slices.ContainsFunc(orders, func(order cib.Order) bool {
		return order.FirstAction == "start" && order.ThenAction == "stop" && within(c, order.First, vip.Top()) && within(c, order.Then, service.Top())
	})
}

func within(c *cib.CIB, id string, top *cib.Resource) bool {
	r := c.Resource(id)
	return r != nil && r.Top() == top
}
