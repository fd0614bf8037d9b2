// Package view answers what operators ask of a running cluster: what runs where, who is ready,
// and what is down. It reads one CIB, so its answers agree with each other.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

// Cluster is a CIB, indexed, at the time when it was read.
type Cluster struct {
	CIB   *cib.CIB
	At    time.Time
	Nodes []Node
	VIPs  []VIP
	Bans  []cib.Ban

	locations map[*cib.Resource][]cib.Location
}

// Node is a node with its history indexed.
type Node struct {
	cib.Node
	FailCounts map[string]cib.Score

	histories map[string]cib.History
}

// Of indexes a CIB.
func Of(c *cib.CIB, now time.Time) *Cluster {
	cluster := &Cluster{CIB: c, At: now, Bans: c.Bans(), locations: map[*cib.Resource][]cib.Location{}}
	for _, source := range c.Nodes() {
		node := Node{source, source.FailCounts(), make(map[string]cib.History, len(source.History))}
		for _, history := range source.History {
			if !node.histories[history.Resource].Active() {
				node.histories[history.Resource] = history
			}
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	slices.SortStableFunc(cluster.Nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name)) // n2 before n10
	})
	for _, location := range c.Locations() {
		if r, end := c.Resource(location.Resource), c.End(location); r != nil && (end.IsZero() || now.Before(end)) {
			cluster.locations[r.Top()] = append(cluster.locations[r.Top()], location)
		}
	}
	cluster.findVIPs()
	return cluster
}

// Node finds a node by name.
func (c *Cluster) Node(name string) (Node, error) {
	var names []string
	for _, node := range c.Nodes {
		if node.Name == name {
			return node, nil
		}
		names = append(names, node.Name)
	}
	return Node{}, fmt.Errorf("the cluster has no node %q; it has %s", name, List(names))
}

// Locations lists the constraints in force on the resource and on all that shares its Top.
func (c *Cluster) Locations(r *cib.Resource) []cib.Location { return c.locations[r.Top()] }

// Bars tells whether a constraint names the node to keep the resource off it.
func (c *Cluster) Bars(node string, r *cib.Resource) bool {
	return slices.ContainsFunc(c.Locations(r), func(l cib.Location) bool { return l.Score <= -cib.Infinity && l.OnlyNode() == node })
}

// Allows tells whether the node takes resources, and is not barred from this one.
func (c *Cluster) Allows(node Node, r *cib.Resource) bool {
	return node.Online && !node.Standby() && !c.Bars(node.Name, r)
}

// StartedOn names the nodes on which a primitive is started.
func (c *Cluster) StartedOn(r *cib.Resource) []string {
	var names []string
	for _, node := range c.Nodes {
		if node.State(r) == cib.Started {
			names = append(names, node.Name)
		}
	}
	return names
}

// State is Pacemaker's belief about a primitive on this node. An offline node keeps its history,
// which then says nothing.
func (n Node) State(r *cib.Resource) cib.State {
	if !n.Online {
		return cib.Unknown
	}
	return n.histories[r.ID].State()
}

// LastFailure is the newest failure of a primitive on this node that Pacemaker still counts.
func (n Node) LastFailure(r *cib.Resource) (cib.Result, bool) {
	failure, found := n.histories[r.ID].LastFailure()
	return failure, found && n.Online
}

// RanWith is the agent in a primitive's history, which may no longer be the configured one.
func (n Node) RanWith(r *cib.Resource) cib.Agent { return n.histories[r.ID].Agent }

// Readiness is what the node publishes in an attribute.
func (n Node) Readiness(attribute string) spec.Readiness {
	return spec.Readiness(cmp.Or(n.Attributes.Get(attribute), string(spec.Doubtful)))
}

// Component is the part of Kubernetes that one of our resources or a systemd one runs or observes.
func Component(r *cib.Resource) spec.Profile {
	unit := r.Unit()
	if r.Agent == cib.SystemdAgent() || r.Agent == cib.ReadyAgent() {
		config, _ := r.Config()
		if slices.Contains(spec.Components(), config.Profile) {
			return config.Profile
		}
		unit = config.Unit
	}
	return profile.Identify(unit).Component
}

// Managing lists the primitives that start and stop a component.
func (c *Cluster) Managing(component spec.Profile) []*cib.Resource {
	return slices.DeleteFunc(c.CIB.Primitives(), func(r *cib.Resource) bool { return r.Unit() == "" || Component(r) != component })
}

// List joins names for a sentence, and only counts those past the first few.
func List(names []string) string {
	const most = 5
	if len(names) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
