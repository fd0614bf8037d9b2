package rolling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/pacemaker"
	"ocf-k8s/internal/view"
)

// Plan is a rolling restart that has yet to begin.
type Plan struct {
	Clone *cib.Resource
	// Nodes are in the order of their restarts.
	Nodes []string
	// Leftovers are the bans of an earlier restart that was killed.
	Leftovers []cib.Ban
	// Unsteered are the addresses that will stay on a node while it restarts.
	Unsteered []view.VIP
	// KnowsReadiness is false where a node can only be seen to have started.
	KnowsReadiness bool
}

// PlanRestart plans for the clone that name stands for: by its id, a primitive's or a unit's name.
// With no name it takes the API server's.
func PlanRestart(c *view.Cluster, name string) (Plan, error) {
	r, err := find(c, name)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Clone: r.Top(), KnowsReadiness: len(c.Publishers()) > 0}
	if err := checkRestartable(c, plan.Clone); err != nil {
		return Plan{}, fmt.Errorf("cannot restart %s: %w", plan.Clone.ID, err)
	}
	plan.Leftovers = slices.DeleteFunc(slices.Clone(c.Bans), func(ban cib.Ban) bool { return ban.Origin != cib.ByRestart })
	plan.Unsteered = slices.DeleteFunc(slices.Clone(c.VIPs), func(vip view.VIP) bool { return vip.Ready != nil })

	nodes := slices.DeleteFunc(slices.Clone(c.Nodes), func(node view.Node) bool {
		return !runs(node, plan.Clone) && (!plan.leftOn(node.Name) || !node.Online || node.Standby())
	})
	slices.SortStableFunc(nodes, func(a, b view.Node) int { return cmp.Compare(plan.turn(c, a), plan.turn(c, b)) })
	for _, node := range nodes {
		if node.Maintenance() {
			return Plan{}, fmt.Errorf("cannot restart %s: %s is in maintenance", plan.Clone.ID, node.Name)
		}
		plan.Nodes = append(plan.Nodes, node.Name)
	}
	if len(nodes) < 2 {
		return Plan{}, fmt.Errorf("cannot roll %s: that takes two running instances, and it has %d; `crm resource restart %[1]s` restarts it with an outage",
			plan.Clone.ID, len(nodes))
	}
	return plan, nil
}

// Bystanders asks the scheduler what else stops in a turn: on that node, and on the others.
func (p Plan) Bystanders(ctx context.Context, c *view.Cluster) (beside, elsewhere []string, err error) {
	for _, node := range p.Nodes {
		planned, err := pacemaker.Simulate(ctx, c.CIB.WithBans(cib.NewBan(cib.ByRestart, p.Clone.ID, node, time.Time{})))
		if err != nil {
			return nil, nil, err
		}
		for _, action := range planned.Disruptions() {
			switch r := c.CIB.Resource(action.Resource); {
			case r == nil:
			case action.Node != node:
				elsewhere = append(elsewhere, r.ID)
			case r.Top() != p.Clone && !r.Address().IsValid():
				beside = append(beside, r.ID)
			}
		}
	}
	slices.Sort(beside)
	slices.Sort(elsewhere)
	return slices.Compact(beside), slices.Compact(elsewhere), nil
}

// turn puts first the nodes that serve nobody, and last the holder, so that the address moves once.
func (p Plan) turn(c *view.Cluster, node view.Node) int {
	switch {
	case p.leftOn(node.Name):
		return 0
	case !ready(c, node):
		return 1
	case slices.ContainsFunc(c.VIPs, func(vip view.VIP) bool { return vip.Holder == node.Name }):
		return 3
	}
	return 2
}

func (p Plan) leftOn(node string) bool {
	return slices.ContainsFunc(p.Leftovers, func(ban cib.Ban) bool { return ban.Node == node })
}

func runs(node view.Node, clone *cib.Resource) bool {
	return !slices.ContainsFunc(clone.Primitives(), func(r *cib.Resource) bool { return node.State(r) != cib.Started })
}

// ready is true of a node on which nothing publishes readiness.
func ready(c *view.Cluster, node view.Node) bool {
	return !slices.ContainsFunc(c.Publishers(), func(r *cib.Resource) bool {
		return c.Allows(node, r) && !r.Disabled() && node.Readiness(r.ReadinessAttribute()) != spec.IsReady
	})
}

func find(c *view.Cluster, name string) (*cib.Resource, error) {
	if r := c.CIB.Resource(name); r != nil {
		return r, nil
	}
	var clones []string
	unit, _ := spec.ParseUnit(name)
	for _, r := range c.CIB.Primitives() {
		if r.Unit() == "" {
			continue
		}
		if r.Unit() == unit || view.Component(r) == cmp.Or(spec.Profile(name), spec.APIServer) {
			return r, nil
		}
		if r.Cloned() && !slices.Contains(clones, r.Top().ID) {
			clones = append(clones, r.Top().ID)
		}
	}
	switch {
	case len(clones) == 0:
		return nil, errors.New("the cluster manages no cloned unit; on each node in turn, use `ocf-k8s drain`, `systemctl restart` and `ocf-k8s undrain`")
	case name == "":
		return nil, fmt.Errorf("the cluster manages no API server; name one of %s", view.List(clones))
	}
	return nil, fmt.Errorf("the cluster has no resource %q; name one of %s", name, view.List(clones))
}

func checkRestartable(c *view.Cluster, clone *cib.Resource) error {
	switch {
	case clone.Kind != cib.Clone:
		return fmt.Errorf("it is not a clone; use `crm resource restart %s`", clone.ID)
	case !c.CIB.HasQuorum():
		return errors.New("the cluster has no quorum")
	case slices.ContainsFunc(clone.Primitives(), func(r *cib.Resource) bool { return !r.Managed() }):
		return errors.New("it is unmanaged or in maintenance")
	}
	for _, outage := range c.Outages() {
		if outage.Resource.Top() == clone && outage.Node != "" {
			return fmt.Errorf("%s; cure that, then run `crm_resource --cleanup --resource %s`", outage, outage.Resource.ID)
		}
	}
	return nil
}
