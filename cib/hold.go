package cib

import (
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// A hold's id is the record from which an interrupted migration resumes.
const (
	holdPrefix    = "ocf-k8s-hold-"
	convertPrefix = "ocf-k8s-convert-"
)

// override adds a set of meta attributes of our own, which outranks the resource's others and
// leaves them as they are.
func (r *Resource) override(prefix string, attributes ...Attribute) {
	set := r.cib.add(r.element, "meta_attributes", prefix+r.ID, Attribute{"score", Infinity.String()})
	for _, attribute := range attributes {
		r.cib.addPair(set, attribute)
	}
}

func (r *Resource) overrides(prefix string) []*etree.Element {
	return slices.DeleteFunc(r.element.ChildElements(), func(set *etree.Element) bool {
		return !strings.HasSuffix(set.Tag, "_attributes") || !strings.HasPrefix(attr(set, "id"), prefix)
	})
}

func (c *CIB) withoutOverrides(prefixes ...string) *CIB {
	return c.edit(func(c *CIB) {
		for _, r := range c.resources {
			for _, prefix := range prefixes {
				for _, set := range r.overrides(prefix) {
					c.remove(set)
				}
			}
		}
	})
}

// Held tells whether a migration has put the resource in maintenance and not yet taken it out.
func (r *Resource) Held() bool { return len(r.overrides(holdPrefix)) > 0 || r.Converting() }

// Converting tells whether the primitive is held so that its own agent can change.
func (r *Resource) Converting() bool { return len(r.overrides(convertPrefix)) > 0 }

// Held lists the top-level resources that are held.
func (c *CIB) Held() []*Resource {
	var held []*Resource
	for _, r := range c.resources {
		if r.Held() && (len(held) == 0 || held[len(held)-1] != r.Top()) {
			held = append(held, r.Top())
		}
	}
	return held
}

// Hold puts the primitives to convert and the bystanders in maintenance, with all that shares
// their Top. Each level gets its own hold, since a member's setting overrides its parent's.
func (c *CIB) Hold(converting, bystanders []string) *CIB {
	return c.edit(func(c *CIB) {
		maintenance := Attribute{"maintenance", "true"}
		tops := map[*Resource]bool{}
		for _, r := range c.named(converting) {
			if tops[r.Top()] = true; !r.Converting() {
				r.override(convertPrefix, maintenance)
			}
		}
		for _, r := range c.named(bystanders) {
			tops[r.Top()] = true
		}
		for _, r := range c.resources {
			if tops[r.Top()] && !r.Held() {
				r.override(holdPrefix, maintenance)
			}
		}
	})
}

// Release lifts every hold.
func (c *CIB) Release() *CIB { return c.withoutOverrides(holdPrefix, convertPrefix) }

// named skips the ids that name no resource.
func (c *CIB) named(ids []string) []*Resource {
	var resources []*Resource
	for _, id := range ids {
		if r := c.Resource(id); r != nil {
			resources = append(resources, r)
		}
	}
	return resources
}

// Entangled lists the top-level resources that Pacemaker might stop or move while it has forgotten
// where some primitives run: those tied to them by constraints, and those placed by load alone.
func (c *CIB) Entangled(primitives []string) []string {
	ties := map[*Resource][]*Resource{}
	tie := func(first, second string) {
		if a, b := c.Resource(first), c.Resource(second); a != nil && b != nil {
			ties[a.Top()], ties[b.Top()] = append(ties[a.Top()], b.Top()), append(ties[b.Top()], a.Top())
		}
	}
	for _, order := range c.Orders() {
		tie(order.First, order.Then)
	}
	for _, colocation := range c.Colocations() {
		tie(colocation.Resource, colocation.With)
	}
	var start []*Resource
	for _, r := range c.named(primitives) {
		start = append(start, r.Top())
	}
	for _, r := range c.Primitives() {
		placedByLoad := !r.Cloned() && r.Top().Kind != Bundle && r.ownStickiness() <= 0
		if len(primitives) > 0 && placedByLoad && r.Agent.Class != "stonith" && !r.IsHelper() {
			start = append(start, r.Top())
		}
	}
	return IDs(reach(start, ties))
}

// IDs lists the resources' ids.
func IDs(resources []*Resource) []string {
	var ids []string
	for _, r := range resources {
		ids = append(ids, r.ID)
	}
	return ids
}
