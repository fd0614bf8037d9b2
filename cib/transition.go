package cib

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/beevik/etree"
)

// Action is one thing that Pacemaker's scheduler wants done on a node.
type Action struct {
	// Operation is an agent's action, "probe", "cancel", "delete" or "fence".
	Operation string
	// Resource is a primitive's id, or "" for fencing.
	Resource string
	Node     string
}

func (a Action) String() string {
	if a.Resource == "" {
		return a.Operation + " " + a.Node
	}
	return a.Operation + " " + a.Resource + " on " + a.Node
}

// Disrupts tells whether the action takes something that runs away from its node.
func (a Action) Disrupts() bool {
	return slices.Contains([]string{"stop", "demote", "migrate_to", "fence"}, a.Operation)
}

// Transition is all that the scheduler wants done. An empty one means that the cluster has settled.
type Transition []Action

// ParseTransition reads the graph that crm_simulate saves.
func ParseTransition(graph []byte) (Transition, error) {
	doc := etree.NewDocument()
	if err := doc.ReadFromBytes(graph); err != nil {
		return nil, fmt.Errorf("cannot read the transition graph: %w", err)
	}
	var transition Transition
	for _, synapse := range children(doc.Root(), "synapse") {
		set := synapse.SelectElement("action_set")
		for _, e := range children(set, "rsc_op") {
			action := Action{attr(e, "operation"), withoutInstance(attr(e.SelectElement("primitive"), "id")), attr(e, "on_node")}
			if action.Operation == "monitor" && number(e.SelectElement("attributes"), "CRM_meta_interval") == 0 {
				action.Operation = "probe"
			}
			transition = append(transition, action)
		}
		for _, e := range children(set, "crm_event") {
			if attr(e, "operation") == "stonith" {
				transition = append(transition, Action{Operation: "fence", Node: attr(e, "on_node")})
			}
		}
	}
	slices.SortStableFunc(transition, func(a, b Action) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Node, b.Node))
	})
	return transition, nil
}

// Disruptions keeps the actions that disrupt.
func (t Transition) Disruptions() Transition {
	return slices.DeleteFunc(slices.Clone(t), func(a Action) bool { return !a.Disrupts() })
}

// Nodes names the nodes on which the transition runs one operation of one primitive.
func (t Transition) Nodes(operation, resource string) []string {
	var nodes []string
	for _, action := range t {
		if action.Operation == operation && action.Resource == resource {
			nodes = append(nodes, action.Node)
		}
	}
	return nodes
}
