// Package apply makes a live cluster match a definition, in one write that stops nothing unannounced.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ocf-k8s/cib"
	"ocf-k8s/internal/change"
	"ocf-k8s/internal/definition"
	"ocf-k8s/internal/pacemaker"
)

// plan is what a request means for one CIB. A dry run and a real run share it.
type plan struct {
	design    definition.Design
	old, next *cib.CIB
	lines     []string
}

func makePlan(request definition.Request, c *cib.CIB) (plan, error) {
	if held := c.Held(); len(held) > 0 {
		return plan{}, fmt.Errorf("a migration was interrupted and left %s unmanaged; finish it with `ocf-k8s migrate`, "+
			"or undo it with `ocf-k8s migrate --revert`", change.List(cib.IDs(held)))
	}
	isFenceDevice := func(r *cib.Resource) bool { return r.Agent.Class == "stonith" }
	if c.Fences() && !cib.IsTrue(c.Property("have-watchdog")) && !slices.ContainsFunc(c.Primitives(), isFenceDevice) {
		return plan{}, errors.New("fencing is on and there is no fence device, so Pacemaker would start nothing; " +
			"define one, or decide to go without with `crm_attribute --name stonith-enabled --update false`")
	}
	p := plan{old: c.Without(change.Helpers(c)).WithoutExpiry()}
	if p.design = definition.Build(request, p.old); len(p.design.Conflicts) > 0 {
		return plan{}, errors.New(strings.Join(p.design.Conflicts, "; "))
	}
	p.next = p.old.With(p.design.Definition)
	p.lines = cib.Compare(p.old, p.next).Lines()
	return p, nil
}

// Run shows the change, asks, makes it and waits for the cluster to settle.
func Run(ctx context.Context, s change.Session, request definition.Request) error {
	c, err := pacemaker.Query(ctx)
	if err != nil {
		return err
	}
	p, err := makePlan(request, c)
	if err != nil {
		return err
	}
	if len(p.lines) == 0 {
		return confirmMatch(ctx, s, p)
	}
	if err := change.CheckHealthy(c); err != nil {
		return err
	}
	if c, err = s.Settle(ctx); err != nil {
		return err
	}
	if p, err = makePlan(request, c); err != nil {
		return err
	}
	shown, err := p.show(ctx, s)
	if err != nil {
		return err
	}
	if s.DryRun {
		return s.CheckAgentHere()
	}
	if err := s.Confirm(); err != nil {
		return err
	}
	if err := s.Backup(c, "apply"); err != nil {
		return err
	}
	if err := s.CheckAgent(ctx, p.next.PossibleNodes(p.ours())); err != nil {
		return err
	}
	s.Say("Writing the change")
	if err := pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) { return p.renew(ctx, request, c, shown) }); err != nil {
		return err
	}
	if _, err := s.Settle(ctx); err != nil {
		return fmt.Errorf("the definition is in place, but %w", err)
	}
	if err := s.Tidy(ctx); err != nil {
		return err
	}
	return p.await(ctx, s)
}

// renew makes the same change to a newer CIB, provided that it still has the effect that was shown.
func (p plan) renew(ctx context.Context, request definition.Request, c *cib.CIB, shown cib.Transition) (*cib.CIB, error) {
	fresh, err := makePlan(request, c)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(fresh.lines, p.lines) || len(change.Helpers(c)) > 0 {
		return nil, errors.New("nothing was applied: somebody has edited these resources since the change was shown; run the command again")
	}
	if len(cib.Compare(p.old, fresh.old)) > 0 {
		if _, err := proveSteering(ctx, fresh.next, fresh.design); err != nil {
			return nil, err
		}
	}
	return fresh.next, change.Prove(ctx, fresh.next, shown)
}

// confirmMatch does what may be left when the definition is in place, as after a killed run.
func confirmMatch(ctx context.Context, s change.Session, p plan) error {
	s.Say("The cluster already matches the definition; nothing to change.")
	if _, err := proveSteering(ctx, p.next, p.design); err != nil {
		return err
	}
	if err := s.OfferTidy(ctx); err != nil || s.DryRun {
		return err
	}
	return p.await(ctx, s)
}

// ours lists the primitives that need this package's agents.
func (p plan) ours() []string {
	var ids []string
	for _, entry := range p.design.Entries {
		if entry.ID != p.design.VIP {
			ids = append(ids, entry.ID)
		}
	}
	return ids
}

// all adds the address, which has no entry where the cluster already had it.
func (p plan) all() []string {
	if p.design.VIP == "" {
		return p.ours()
	}
	return append(p.ours(), p.design.VIP)
}

// await says where each resource ends up, or why it does not run.
func (p plan) await(ctx context.Context, s change.Session) error {
	c, err := s.Settle(ctx)
	if err != nil {
		return fmt.Errorf("the definition is in place, but %w", err)
	}
	var faults []string
	nodes := c.Nodes()
	for _, id := range p.all() {
		r, active := c.Resource(id), cib.ActiveOn(nodes, id)
		for _, node := range nodes {
			history := node.Resource(id)
			if _, failed := history.LastFailure(); failed && history.State() != cib.Started {
				faults = append(faults, change.Failure(node, history))
			} else if result, missing := history.NotInstalled(); missing {
				s.Sayf("%s cannot run on %s: %s", id, node.Name, result.Reason())
			}
		}
		switch {
		case r == nil:
			faults = append(faults, "somebody has deleted "+id)
		case !r.Managed():
			s.Sayf("%s is unmanaged, because of a maintenance or is-managed setting that was there before", id)
		case len(active) > 0:
			s.Sayf("%s runs on %s", id, change.List(active))
		case r.Disabled():
			s.Sayf("%s is disabled", id)
		default:
			faults = append(faults, id+" runs nowhere")
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("the definition is in place, but %s; see `ocf-k8s status`", change.List(faults))
	}
	return nil
}
