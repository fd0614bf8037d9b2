package view

import (
	"slices"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

// VIP is a virtual IP address.
type VIP struct {
	*cib.Resource
	// Ready is the ocf:k8s:ready primitive that steers it, or nil.
	Ready *cib.Resource
	// Holder is the node on which it is started, or "".
	Holder string
}

func (c *Cluster) findVIPs() {
	publishers := c.Publishers()
	for _, r := range c.CIB.VIPs() {
		vip := VIP{Resource: r}
		for _, ready := range publishers {
			if slices.ContainsFunc(c.Locations(r), func(l cib.Location) bool { return l.Tests(ready.ReadinessAttribute()) }) {
				vip.Ready = ready
			}
		}
		if holders := c.StartedOn(r); len(holders) > 0 {
			vip.Holder = holders[0]
		}
		c.VIPs = append(c.VIPs, vip)
	}
}

// Publishers lists the ocf:k8s:ready primitives.
func (c *Cluster) Publishers() []*cib.Resource {
	return slices.DeleteFunc(c.CIB.Primitives(), func(r *cib.Resource) bool { return r.Agent != cib.ReadyAgent() })
}

// Steered lists the addresses that follow readiness.
func (c *Cluster) Steered() []VIP {
	return slices.DeleteFunc(slices.Clone(c.VIPs), func(vip VIP) bool { return vip.Ready == nil })
}

// ReadyOn tells whether a node publishes the readiness that a steered address follows.
func (v VIP) ReadyOn(node Node) bool {
	return node.Online && node.Readiness(v.Ready.ReadinessAttribute()) == spec.IsReady
}

// Drained tells whether drain or restart keeps an address off the node.
func (c *Cluster) Drained(node string) bool {
	return slices.ContainsFunc(c.Bans, func(ban cib.Ban) bool {
		return ban.Node == node && ban.Origin != cib.ByBan && ban.InForce(c.At) &&
			slices.ContainsFunc(c.VIPs, func(vip VIP) bool { return vip.Top().ID == ban.Resource })
	})
}
