package apply

import (
	"cmp"
	"context"
	"slices"

	"ocf-k8s/cib"
	"ocf-k8s/internal/change"
	"ocf-k8s/internal/pacemaker"
)

// show tells the operator all that the change means, and returns the actions that it announced.
func (p plan) show(ctx context.Context, s change.Session) (cib.Transition, error) {
	steering, err := proveSteering(ctx, p.next, p.design)
	if err != nil {
		return nil, err
	}
	transition, err := pacemaker.Simulate(ctx, p.next)
	if err != nil {
		return nil, err
	}
	s.Say("The change:")
	for _, line := range p.lines {
		s.Say("  " + line)
	}
	actions := append(change.Describe(transition), p.possibleStops(transition)...)
	if len(actions) == 0 {
		s.Say("Pacemaker would start, stop and move nothing.")
	} else {
		s.Say("Pacemaker would:")
	}
	for _, action := range actions {
		s.Say("  " + action)
	}
	if len(p.newUnits()) > 0 {
		s.Say("A unit that already runs is adopted as it is, not started again.")
	}
	s.Say(p.quorumLoss())
	for _, line := range steering {
		s.Say(line)
	}
	if slices.ContainsFunc(p.ours(), func(id string) bool { return p.old.Resource(id) != nil && p.old.Resource(id).FromHacluster() }) {
		s.Say("hacluster may load its own definitions over these; `ocf-k8s generate --format hacluster`, " +
			"with the same arguments, prints the relation data that makes them last.")
	}
	return transition, nil
}

// newUnits lists the primitives that bring a unit under the cluster.
func (p plan) newUnits() []*cib.Resource {
	var added []*cib.Resource
	for _, id := range p.ours() {
		if r := p.next.Resource(id); r.Unit() != "" && p.old.Resource(id) == nil {
			added = append(added, r)
		}
	}
	return added
}

// possibleStops covers what a simulation cannot know: it takes every new resource for stopped.
func (p plan) possibleStops(transition cib.Transition) []string {
	var lines []string
	for _, r := range p.newUnits() {
		barred := slices.DeleteFunc(transition.Nodes("probe", r.ID), func(node string) bool {
			return slices.Contains(transition.Nodes("start", r.ID), node)
		})
		if len(barred) > 0 && r.Managed() {
			lines = append(lines, "stop "+r.ID+" if it runs on "+change.List(barred)+", where the cluster would not place it")
		}
	}
	return lines
}

func (p plan) quorumLoss() string {
	policy := cmp.Or(p.next.Property("no-quorum-policy"), "stop")
	var stopped []string
	for _, id := range p.all() {
		r := p.next.Resource(id)
		if r.Unit() != "" {
			stopped = append(stopped, string(r.Unit()))
		} else if r.Address().IsValid() {
			stopped = append(stopped, r.Address().String())
		}
	}
	if policy == "ignore" || policy == "freeze" || len(stopped) == 0 {
		return "A loss of quorum would stop no service of these (no-quorum-policy=" + policy + ")."
	}
	return "A node that loses quorum would stop " + change.List(stopped) + " (no-quorum-policy=" + policy + ")."
}
