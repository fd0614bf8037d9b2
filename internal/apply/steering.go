package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/change"
	"ocf-k8s/internal/definition"
	"ocf-k8s/internal/pacemaker"
)

// steering puts questions about one address to the scheduler.
type steering struct {
	vip       *cib.Resource
	attribute string
	// nodes are those that could take the address now.
	nodes []string
	// disturbed lists the other resources that a move stops.
	disturbed []string
}

// proveSteering fails unless the address leaves an unready node for a ready one and otherwise
// stays. It returns what to tell the operator.
func proveSteering(ctx context.Context, next *cib.CIB, design definition.Design) ([]string, error) {
	if design.VIP == "" {
		return nil, nil
	}
	c, err := pacemaker.Outcome(ctx, next.SupposeUnrestrained())
	if err != nil {
		return nil, err
	}
	s := steering{vip: c.Resource(design.VIP), attribute: design.Attribute}
	for _, node := range c.Nodes() {
		if node.Online && !node.Standby() && !node.Remote {
			s.nodes = append(s.nodes, node.Name)
		}
	}
	// The second round starts where the first one's move ended, which is what shows a failback.
	for range min(2, len(s.nodes)) {
		if c, err = s.round(ctx, c); err != nil {
			return nil, err
		}
	}
	address := s.vip.Address()
	if len(s.nodes) < 2 {
		return []string{fmt.Sprintf("%s has no other node to go to now, so its moves could not be simulated.", address)}, nil
	}
	lines := []string{fmt.Sprintf("Simulated: %s leaves an unready node, stays when none is ready, and does not fail back.", address)}
	if slices.Sort(s.disturbed); len(s.disturbed) > 0 {
		return append(lines, "These move or restart with it: "+change.List(slices.Compact(s.disturbed))+"."), nil
	}
	return append(lines, "Nothing else moves with it."), nil
}

// round checks the present holder, and returns the cluster after the address has left it.
func (s *steering) round(ctx context.Context, c *cib.CIB) (*cib.CIB, error) {
	holders := cib.ActiveOn(c.Nodes(), s.vip.ID)
	if len(holders) != 1 {
		return nil, s.refusal("run on one node")
	}
	holder := holders[0]
	for _, stay := range []struct {
		holder, others spec.Readiness
		claim          string
	}{
		{spec.Unready, spec.Unready, "stay on %s when no node is ready"},
		{spec.IsReady, spec.IsReady, "stay on %s when the other nodes are ready too"},
		{spec.Doubtful, spec.IsReady, "stay on %s while that is only doubtful"},
		{spec.Unready, spec.Doubtful, "stay on %s when the other nodes are only doubtful"},
	} {
		transition, err := pacemaker.Simulate(ctx, s.suppose(c, holder, stay.holder, stay.others))
		if err != nil {
			return nil, err
		}
		if len(transition.Nodes("stop", s.vip.ID)) > 0 {
			return nil, s.refusal(fmt.Sprintf(stay.claim, holder))
		}
	}
	if len(s.nodes) < 2 {
		return c, nil
	}
	c = s.suppose(c, holder, spec.Unready, spec.IsReady)
	transition, err := pacemaker.Simulate(ctx, c)
	if err != nil {
		return nil, err
	}
	if targets := transition.Nodes("start", s.vip.ID); len(targets) != 1 || targets[0] == holder {
		return nil, s.refusal("leave " + holder + " when that is unready")
	}
	for _, action := range transition.Disruptions() {
		if action.Resource != s.vip.ID {
			s.disturbed = append(s.disturbed, action.Resource)
		}
	}
	return pacemaker.Outcome(ctx, c)
}

func (s *steering) suppose(c *cib.CIB, holder string, its, others spec.Readiness) *cib.CIB {
	values := map[string]string{}
	for _, node := range s.nodes {
		values[node] = string(others)
	}
	values[holder] = string(its)
	return c.SupposeAttribute(s.attribute, values)
}

func (s *steering) refusal(claim string) error {
	obstacles := s.vip.Restraints(s.attribute)
	if len(obstacles) == 0 {
		obstacles = []string{"`crm_simulate --live-check --show-scores` shows what else places it"}
	}
	return fmt.Errorf("%s would not %s: %s", s.vip.ID, claim, strings.Join(obstacles, "; "))
}
