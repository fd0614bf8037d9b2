package cib

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Disabled tells whether the resource is configured to stay stopped.
func (r *Resource) Disabled() bool { return strings.EqualFold(r.Meta("target-role"), "Stopped") }

// OptIn tells whether resources run only where a location constraint lets them.
func (c *CIB) OptIn() bool { return IsFalse(c.Property("symmetric-cluster")) }

// PossibleNodes names the online nodes that could come to run any of the primitives. It errs on
// the side of too many: standby and the bans that commands make do not last, and rules are not read.
func (c *CIB) PossibleNodes(primitives []string) []string {
	temporary := map[string]bool{}
	for _, ban := range c.Bans() {
		temporary[ban.ID] = true
	}
	locations := map[*Resource][]Location{}
	for _, location := range c.Locations() {
		if r := c.Resource(location.Resource); r != nil && !temporary[location.ID] {
			locations[r.Top()] = append(locations[r.Top()], location)
		}
	}
	var names []string
	resources, optIn := c.named(primitives), c.OptIn()
	for _, node := range c.Nodes() {
		possible := func(r *Resource) bool {
			// Pacemaker has probed every remote node that it would consider.
			return allows(locations[r.Top()], node.Name, optIn) && (!node.Remote || node.Resource(r.ID).State() != Unknown)
		}
		if node.Online && slices.ContainsFunc(resources, possible) {
			names = append(names, node.Name)
		}
	}
	return names
}

func allows(locations []Location, node string, optIn bool) bool {
	allowed := !optIn
	for _, location := range locations {
		if location.Node == node && location.Score <= -Infinity {
			return false
		}
		allowed = allowed || location.Score >= 0 && (location.Node == node || location.Rule != nil)
	}
	return allowed
}

// Restraints words all that bears on where a primitive runs, apart from the rules on one attribute.
func (r *Resource) Restraints(attribute string) []string {
	var restraints []string
	for _, member := range append(r.Companions(), r) {
		if !member.Managed() {
			restraints = append(restraints, member.ID+" is unmanaged")
		}
	}
	if r.Disabled() {
		restraints = append(restraints, r.ID+" is disabled (target-role=Stopped)")
	}
	tops := map[*Resource]bool{r.Top(): true}
	for _, companion := range r.Companions() {
		tops[companion.Top()] = true
	}
	tied := func(id string) bool { return r.cib.Resource(id) != nil && tops[r.cib.Resource(id).Top()] }
	for _, l := range r.cib.Locations() {
		switch {
		case !tied(l.Resource) || l.Tests(attribute) || l.Tests("#kind") || l.Score == 0:
		case strings.HasPrefix(l.ID, "cli-"):
			restraints = append(restraints, fmt.Sprintf("%s is left from a move or ban; remove it with `crm_resource --clear --resource %s`", l.ID, l.Resource))
		default:
			restraints = append(restraints, fmt.Sprintf("location %s scores %s %s on %s", l.ID, l.Resource, l.Score, cmp.Or(l.OnlyNode(), "some nodes")))
		}
	}
	for _, l := range r.cib.Colocations() {
		if tied(l.Resource) != tied(l.With) {
			restraints = append(restraints, fmt.Sprintf("colocation %s ties %s to %s with score %s", l.ID, l.Resource, l.With, l.Score))
		}
	}
	return restraints
}
