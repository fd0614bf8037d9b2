package cib

import (
	"cmp"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// Node is a cluster or remote node, with what the status section says of it.
type Node struct {
	ID, Name string
	Remote   bool
	// Online means that the node has joined and takes resources, standby aside.
	Online bool
	// Unclean means that the node left without having been asked to, and is not yet known to be down.
	Unclean bool
	// Coordinator marks the designated controller.
	Coordinator bool
	// Attributes lists the transient attributes, then the permanent ones.
	Attributes Attributes
	// History has an entry for each resource that the node has probed, deleted resources included.
	History []History
}

// Standby tells whether the node is barred from running resources.
func (n Node) Standby() bool { return IsTrue(n.Attributes.Get("standby")) }

// Maintenance tells whether Pacemaker leaves the node's resources alone.
func (n Node) Maintenance() bool { return IsTrue(n.Attributes.Get("maintenance")) }

// Resource is the node's history of one primitive. Its State is Unknown where there is none.
func (n Node) Resource(id string) History {
	found := History{Resource: id}
	for _, history := range n.History {
		if history.Resource == id && !found.Active() {
			found = history
		}
	}
	return found
}

// FailCounts gives the fail count of each primitive that has one on this node.
func (n Node) FailCounts() map[string]Score {
	counts := map[string]Score{}
	for _, attribute := range n.Attributes {
		if key, ok := strings.CutPrefix(attribute.Name, "fail-count-"); ok && ParseScore(attribute.Value) > 0 {
			id, _, _ := strings.Cut(key, "#")
			id = withoutInstance(id)
			counts[id] = min(counts[id]+ParseScore(attribute.Value), Infinity)
		}
	}
	return counts
}

// Nodes lists the configured nodes, then the remote nodes that only the status section knows.
// It reads the whole status section, so keep the result.
func (c *CIB) Nodes() []Node {
	var nodes []Node
	states := c.nodeStates()
	for _, e := range children(c.section("nodes"), "node") {
		var state *etree.Element
		if i := slices.IndexFunc(states, func(s *etree.Element) bool { return attr(s, "id") == attr(e, "id") }); i >= 0 {
			state = states[i]
			states = slices.Delete(states, i, i+1)
		}
		nodes = append(nodes, c.node(e, state))
	}
	for _, state := range states {
		// The state of a remote node outlives its definition.
		if node := c.node(nil, state); node.Remote && (node.Online || c.Resource(node.ID) != nil) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (c *CIB) node(e, state *etree.Element) Node {
	node := Node{
		ID:     cmp.Or(attr(e, "id"), attr(state, "id")),
		Name:   cmp.Or(attr(e, "uname"), attr(state, "uname"), attr(state, "id")),
		Remote: attr(e, "type") == "remote" || IsTrue(attr(state, "remote_node")),
	}
	node.Coordinator = node.ID == attr(c.doc.Root(), "dc-uuid")
	// Since Pacemaker 2.1.7 these two hold the time at which they became true.
	member := IsTrue(attr(state, "in_ccm")) || number(state, "in_ccm") > 0
	controller := attr(state, "crmd") == "online" || number(state, "crmd") > 0
	node.Online = member && (node.Remote || controller && attr(state, "join") == "member")
	node.Unclean = !node.Remote && (!member || !controller) && attr(state, "expected") == "member"
	for _, transient := range children(state, "transient_attributes") {
		node.Attributes = append(node.Attributes, c.attributes(transient, "instance_attributes")...)
	}
	node.Attributes = append(node.Attributes, c.attributes(e, "instance_attributes")...)
	for _, entry := range historyElements(state) {
		node.History = append(node.History, historyOf(entry))
	}
	return node
}

// ActiveOn names the online nodes on which a primitive is, or may be, active.
func ActiveOn(nodes []Node, id string) []string {
	var names []string
	for _, node := range nodes {
		if node.Online && node.Resource(id).Active() {
			names = append(names, node.Name)
		}
	}
	return names
}
