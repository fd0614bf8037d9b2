package cib

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"ocf-k8s/agent/spec"
)

// Address is the IP address that a primitive holds. It is invalid for any other resource.
func (r *Resource) Address() netip.Addr {
	if r.Kind != Primitive || !slices.Contains([]string{"IPaddr2", "IPaddr", "IPv6addr"}, r.Agent.Type) {
		return netip.Addr{}
	}
	text, _, _ := strings.Cut(cmp.Or(r.Param("ip"), r.Param("ipv6addr")), "/")
	address, _ := netip.ParseAddr(strings.TrimSpace(text))
	return address
}

// VIPs lists the primitives that hold an IP address.
func (c *CIB) VIPs() []*Resource {
	return slices.DeleteFunc(c.Primitives(), func(r *Resource) bool { return !r.Address().IsValid() })
}

// ReadinessAttribute is the node attribute that an ocf:k8s:ready primitive publishes, or "".
func (r *Resource) ReadinessAttribute() string {
	if r.Kind != Primitive || r.Agent != ReadyAgent() {
		return ""
	}
	return cmp.Or(r.Param(string(spec.ParamAttribute)), spec.DefaultAttribute)
}

// SteeredBy is the ocf:k8s:ready primitive whose attribute places the resource or its group, or nil.
func (r *Resource) SteeredBy() *Resource {
	locations := r.Locations()
	for _, ready := range r.cib.resources {
		attribute := ready.ReadinessAttribute()
		if attribute != "" && slices.ContainsFunc(locations, func(l Location) bool { return l.Tests(attribute) }) {
			return ready
		}
	}
	return nil
}

// Locations lists the location constraints on the resource and on all that shares its Top.
func (r *Resource) Locations() []Location {
	return slices.DeleteFunc(r.cib.Locations(), func(l Location) bool {
		located := r.cib.Resource(l.Resource)
		return located == nil || located.Top() != r.Top()
	})
}

// Companions lists the other primitives that must move when this one does: its group's members,
// and the uncloned resources that mandatory colocations tie to them.
func (r *Resource) Companions() []*Resource {
	followers := map[*Resource][]*Resource{}
	for _, colocation := range r.cib.Colocations() {
		follower, leader := r.cib.Resource(colocation.Resource), r.cib.Resource(colocation.With)
		if colocation.Score >= Infinity && follower != nil && leader != nil && !follower.Cloned() {
			followers[leader.Top()] = append(followers[leader.Top()], follower.Top())
		}
	}
	var companions []*Resource
	for _, top := range reach([]*Resource{r.Top()}, followers) {
		companions = append(companions, top.Primitives()...)
	}
	return slices.DeleteFunc(companions, func(other *Resource) bool { return other == r })
}

// Stickiness is how strongly the primitive holds to its node, its companions' share included.
func (r *Resource) Stickiness() Score {
	total := r.ownStickiness()
	for _, companion := range r.Companions() {
		total += companion.ownStickiness()
	}
	return min(total, Infinity)
}

func (r *Resource) ownStickiness() Score { return ParseScore(r.Meta("resource-stickiness")) }

// reach lists the starting resources and all that the edges lead to from them.
func reach(start []*Resource, edges map[*Resource][]*Resource) []*Resource {
	var reached []*Resource
	seen := map[*Resource]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !seen[next] {
			seen[next] = true
			reached = append(reached, next)
			queue = append(queue, edges[next]...)
		}
	}
	return reached
}
