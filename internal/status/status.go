// Package status sets the cluster's state, and this node's own view of it, on one screen.
package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/local"
	"ocf-k8s/internal/view"
)

// Report is what status shows.
type Report struct {
	Node        string     `json:"node"`
	Quorum      bool       `json:"quorum"`
	Maintenance bool       `json:"maintenance"`
	Nodes       []Node     `json:"nodes"`
	Resources   []Resource `json:"resources"`
	Local       []Service  `json:"local"`
	// Failures are newest first.
	Failures []Failure `json:"failures"`
	// Problems are what is wrong now, each as a sentence.
	Problems []string `json:"problems"`
	// NotChecked says why Local is empty, if it should not be.
	NotChecked string `json:"not_checked,omitempty"`
}

// NodeState is a node's part in the cluster.
type NodeState string

// The states of a node.
const (
	Online      NodeState = "online"
	Standby     NodeState = "standby"
	Maintenance NodeState = "maintenance"
	Offline     NodeState = "offline"
	Unclean     NodeState = "unclean"
)

// Node is one node of the cluster.
type Node struct {
	Name    string    `json:"name"`
	State   NodeState `json:"state"`
	Drained bool      `json:"drained"`
	// Readiness is by attribute, and lacks those that the node does not publish.
	Readiness map[string]spec.Readiness `json:"readiness"`
}

// Resource is one primitive.
type Resource struct {
	ID        string    `json:"id"`
	Agent     string    `json:"agent"`
	Unit      spec.Unit `json:"unit,omitempty"`
	Address   string    `json:"address,omitempty"`
	Attribute string    `json:"attribute,omitempty"`
	Managed   bool      `json:"managed"`
	Disabled  bool      `json:"disabled"`
	// States is by node, and lacks the nodes on which it is stopped or unknown.
	States map[string]cib.State `json:"states"`
	Down   bool                 `json:"down"`
}

// Service is one of this node's services, as Pacemaker, systemd and its health endpoint see it.
type Service struct {
	Name     string `json:"name"`
	Resource string `json:"resource,omitempty"`
	// Pacemaker is empty for a service that the cluster does not manage, Systemd for one with no
	// unit, and Health for one that was not asked.
	Pacemaker cib.State      `json:"pacemaker,omitempty"`
	Systemd   string         `json:"systemd,omitempty"`
	Health    health.Outcome `json:"health,omitempty"`
	Detail    string         `json:"detail,omitempty"`
	Disagrees bool           `json:"disagrees"`
}

// Failure is a failed action that Pacemaker still counts.
type Failure struct {
	Resource   string    `json:"resource"`
	Node       string    `json:"node"`
	Action     string    `json:"action"`
	Reason     string    `json:"reason"`
	At         time.Time `json:"at"`
	AgeSeconds int       `json:"age_seconds"`
	Recovered  bool      `json:"recovered"`
}

// A probe gets half of nodePatience.
const nodePatience = 4 * time.Second

// Gather fails only where the cluster cannot be read.
func Gather(ctx context.Context) (Report, error) {
	c, here, err := view.ReadHere(ctx)
	if err != nil {
		return Report{}, err
	}
	inspecting, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	services := local.Services(inspecting, c.CIB)
	if err := local.Inspect(inspecting, services, false); err != nil {
		report := Of(c, here, nil)
		report.NotChecked = "cannot read this node's services: " + err.Error()
		return report, context.Cause(ctx)
	}
	return Of(c, here, services), context.Cause(ctx)
}

// Of builds the report from what has been read.
func Of(c *view.Cluster, here string, services []local.Service) Report {
	r := Report{
		Node: here, Quorum: c.CIB.HasQuorum(), Maintenance: cib.IsTrue(c.CIB.Property("maintenance-mode")),
		Nodes: []Node{}, Resources: []Resource{}, Local: []Service{}, Failures: []Failure{}, Problems: []string{},
	}
	if !r.Quorum {
		r.problem("this node's partition has no quorum")
	}
	r.addNodes(c)
	down := map[*cib.Resource]bool{}
	for _, outage := range c.Outages() {
		down[outage.Resource] = true
		r.problem("%s", outage)
	}
	r.Problems = append(r.Problems, c.NotReady()...)
	for _, primitive := range c.CIB.Primitives() {
		r.addResource(c, primitive, down[primitive])
	}
	slices.SortStableFunc(r.Failures, func(a, b Failure) int { return b.At.Compare(a.At) })
	node, _ := c.Node(here)
	for _, service := range services {
		r.addService(node, service)
	}
	return r
}

func (r *Report) problem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

func (r *Report) addNodes(c *view.Cluster) {
	publishers := c.Publishers()
	for _, source := range c.Nodes {
		node := Node{source.Name, stateOf(source), c.Drained(source.Name), map[string]spec.Readiness{}}
		for _, ready := range publishers {
			if source.State(ready) == cib.Started {
				node.Readiness[ready.ReadinessAttribute()] = source.Readiness(ready.ReadinessAttribute())
			}
		}
		if !source.Online {
			r.problem("%s is %s", node.Name, node.State)
		}
		r.Nodes = append(r.Nodes, node)
	}
}

func stateOf(node view.Node) NodeState {
	switch {
	case node.Unclean:
		return Unclean
	case !node.Online:
		return Offline
	case node.Maintenance():
		return Maintenance
	case node.Standby():
		return Standby
	}
	return Online
}

func (r *Report) addResource(c *view.Cluster, source *cib.Resource, down bool) {
	resource := Resource{
		ID: source.ID, Agent: source.Agent.String(), Unit: source.Unit(), Attribute: source.ReadinessAttribute(),
		Managed: source.Managed(), Disabled: source.Disabled(), States: map[string]cib.State{}, Down: down,
	}
	if address := source.Address(); address.IsValid() {
		resource.Address = address.String()
	}
	for _, node := range c.Nodes {
		state := node.State(source)
		if state != cib.Stopped && state != cib.Unknown {
			resource.States[node.Name] = state
		}
		if failure, failed := node.LastFailure(source); failed {
			age := max(int(c.At.Sub(failure.At).Seconds()), 0)
			r.Failures = append(r.Failures, Failure{source.ID, node.Name, failure.Operation, failure.Reason(), failure.At.UTC(), age, state == cib.Started})
		}
	}
	r.Resources = append(r.Resources, resource)
}

func (r *Report) addService(node view.Node, source local.Service) {
	service := Service{Name: source.Name(), Health: source.Live.Outcome}
	if source.Resource != nil {
		service.Resource = source.Resource.ID
	}
	if source.Managed() {
		service.Pacemaker = node.State(source.Resource)
	}
	if source.Unit.Active != "" {
		service.Systemd = source.Unit.String()
	}
	if service.Health != "" && service.Health != health.Pass {
		service.Detail = cmp.Or(source.Blind(), source.Answer())
	}
	if stranger := source.Listener.Stranger; stranger != "" && service.Health == "" {
		service.Health, service.Detail = health.Unusable, source.Plan.Endpoint.Address()+" is held by "+stranger
	}
	switch {
	case source.Contradicts(service.Pacemaker):
		service.Disagrees = true
		r.problem("Pacemaker has %s %s here, but %s is %s", service.Resource, service.Pacemaker, service.Name, service.Systemd)
	case source.Unhealthy():
		service.Disagrees = service.Pacemaker == cib.Started || source.Unit.Running()
		r.problem("%s is unhealthy: %s", service.Name, service.Detail)
	}
	r.Local = append(r.Local, service)
}
