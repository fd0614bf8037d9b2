package view

import (
	"fmt"
	"slices"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

// Outage is a primitive that should run and does not.
type Outage struct {
	Resource *cib.Resource
	// Node is where it failed, or "" for one that runs nowhere with no failure to blame.
	Node   string
	Reason string
}

func (o Outage) String() string {
	if o.Node == "" {
		return o.Resource.ID + " runs nowhere"
	}
	return fmt.Sprintf("%s is down on %s: %s", o.Resource.ID, o.Node, o.Reason)
}

// Outages goes by evidence, not by a model of the scheduler: an instance that a constraint keeps
// off one node is no outage.
func (c *Cluster) Outages() []Outage {
	var outages []Outage
	for _, r := range c.CIB.Primitives() {
		// A bundle's history is kept on its own guest nodes.
		if !r.Disabled() && r.Top().Kind != cib.Bundle {
			outages = append(outages, c.outagesOf(r)...)
		}
	}
	return outages
}

func (c *Cluster) outagesOf(r *cib.Resource) []Outage {
	var outages []Outage
	runs := len(c.StartedOn(r)) > 0
	for _, node := range c.Nodes {
		failure, failed := node.LastFailure(r)
		state := node.State(r)
		gaveUp := state == cib.Stopped && (r.Cloned() || !runs) && c.Allows(node, r)
		if failed && (state == cib.Failed || gaveUp) {
			outages = append(outages, Outage{r, node.Name, failure.Reason()})
		} else if probe, missing := node.histories[r.ID].NotInstalled(); missing && c.belongsOn(node, r) {
			outages = append(outages, Outage{r, node.Name, probe.Reason()})
		}
	}
	if len(outages) == 0 && !runs {
		return []Outage{{Resource: r}}
	}
	return outages
}

// belongsOn tells whether a clone of ours is meant to run on a node, beyond any doubt.
func (c *Cluster) belongsOn(node Node, r *cib.Resource) bool {
	mayBar := func(l cib.Location) bool { return l.Score < 0 && l.OnlyNode() == "" && !l.Tests("#kind") }
	return r.Agent.Provider == spec.Provider && r.Cloned() && node.State(r) == cib.Stopped && c.Allows(node, r) && !node.Remote &&
		!c.CIB.OptIn() && r.Meta("clone-max") == "" && !slices.ContainsFunc(c.Locations(r), mayBar)
}

// NotReady describes each node that should be ready to hold an address and is not.
func (c *Cluster) NotReady() []string {
	var lines []string
	for _, ready := range c.Publishers() {
		for _, node := range c.Nodes {
			readiness := node.Readiness(ready.ReadinessAttribute())
			if node.State(ready) == cib.Started && readiness != spec.IsReady && !c.Drained(node.Name) && !node.Maintenance() {
				lines = append(lines, fmt.Sprintf("%s is %s (%s)", node.Name, readiness, ready.ReadinessAttribute()))
			}
		}
	}
	return lines
}
