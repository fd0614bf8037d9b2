package migrate

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"ocf-k8s/cib"
	"ocf-k8s/internal/change"
	"ocf-k8s/internal/pacemaker"
)

var errEdited = errors.New("somebody has edited these resources since the plan was shown")

func (m *migration) changeAgents(ctx context.Context, c *cib.CIB) error {
	if err := m.CheckAgent(ctx, c.PossibleNodes(m.planned.Primitives())); err != nil {
		return err
	}
	m.Say("Putting them in maintenance; if this is interrupted they stay unmanaged until migrate is run again")
	err := pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		if _, err := m.convertAsPlanned(c); err != nil {
			return nil, err
		}
		return m.withHolds(ctx, c)
	})
	if err != nil {
		return err
	}
	// The monitors have to be cancelled while Pacemaker still knows them by their agent.
	if _, err := m.Settle(ctx); err != nil {
		return err
	}
	m.Say("Changing their agent")
	return pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		next, err := m.convertAsPlanned(c)
		if err != nil {
			return nil, err
		}
		for _, id := range m.planned.Primitives() {
			if r := c.Resource(id); !r.Converting() || r.Managed() {
				return nil, fmt.Errorf("somebody has taken %s out of maintenance", id)
			}
		}
		return next, change.Prove(ctx, next, m.shown)
	})
}

func (m *migration) convertAsPlanned(c *cib.CIB) (*cib.CIB, error) {
	conversion, err := c.Convert(m.Direction, m.Names)
	if err != nil || !reflect.DeepEqual(conversion.Converted, m.planned.Converted) {
		return nil, errEdited
	}
	// The class cannot reload, so a killed run's temporary parameter has to go before it probes.
	return conversion.Result.WithoutExpiry(), nil
}

// withHolds holds the resources to convert, and whatever would not sit still while Pacemaker has
// forgotten them. The constraints give most of those, and the scheduler is asked for the rest.
func (m *migration) withHolds(ctx context.Context, c *cib.CIB) (*cib.CIB, error) {
	const rounds = 3
	primitives := m.planned.Primitives()
	bystanders := c.Entangled(primitives)
	for range rounds {
		c = c.Hold(primitives, bystanders)
		unshown, err := change.Unshown(ctx, c.SupposeForgotten(primitives), m.shown)
		if err != nil || len(unshown) == 0 {
			return c, err
		}
		for _, action := range unshown {
			bystanders = append(bystanders, action.Resource)
		}
	}
	return c, change.Prove(ctx, c.SupposeForgotten(primitives), m.shown)
}

func converting(c *cib.CIB) []*cib.Resource {
	return slices.DeleteFunc(c.Primitives(), func(r *cib.Resource) bool { return !r.Converting() })
}

// sighting is a primitive on a node, or with no node, on all.
type sighting struct {
	resource *cib.Resource
	node     string
}

func sightings(c *cib.CIB, nodes []cib.Node, match func(*cib.Resource, cib.History) bool) []sighting {
	var found []sighting
	for _, node := range nodes {
		for _, history := range node.History {
			if r := c.Resource(history.Resource); node.Online && r != nil && match(r, history) && r.Converting() {
				found = append(found, sighting{r, node.Name})
			}
		}
	}
	return found
}

// outdated finds the history that would make Pacemaker restart a converted primitive.
func outdated(c *cib.CIB, nodes []cib.Node) []sighting {
	return sightings(c, nodes, func(r *cib.Resource, h cib.History) bool { return h.Agent != r.Agent })
}

// reprobe replaces the old agent's history with the new one's. A probe that fails is tried again,
// since a service may be caught at a bad moment.
func (m *migration) reprobe(ctx context.Context) (*cib.CIB, error) {
	const rounds = 3
	c, err := m.Settle(ctx)
	for round := 0; err == nil; round++ {
		nodes := c.Nodes()
		stale := outdated(c, nodes)
		failed := sightings(c, nodes, func(_ *cib.Resource, h cib.History) bool { return h.State() == cib.Failed })
		switch {
		case len(stale) == 0 && (len(failed) == 0 || round == rounds):
			for _, s := range failed {
				i := slices.IndexFunc(nodes, func(n cib.Node) bool { return n.Name == s.node })
				m.Say(change.Failure(nodes[i], nodes[i].Resource(s.resource.ID)))
			}
			return c, nil
		case round == rounds:
			return nil, fmt.Errorf("%s still knows %s by its old agent", stale[0].node, stale[0].resource.ID)
		case round == 0:
			m.Say("Having every node probe them again")
		}
		if err = m.refresh(ctx, append(stale, failed...), round == 0); err == nil {
			c, err = m.Settle(ctx)
		}
	}
	return nil, err
}

// refresh goes one at a time: a controller that is asked twice at once stalls for a second.
func (m *migration) refresh(ctx context.Context, sightings []sighting, everywhere bool) error {
	const reportEvery = 20
	asked := map[sighting]bool{}
	for _, s := range sightings {
		if s.resource.Cloned() {
			s.resource = s.resource.Top()
		}
		if everywhere {
			s.node = ""
		}
		if asked[s] {
			continue
		}
		if err := pacemaker.Refresh(ctx, s.resource, s.node); err != nil {
			return err
		}
		if asked[s] = true; len(asked)%reportEvery == 0 {
			m.Sayf("  %d done", len(asked))
		}
	}
	return nil
}

// handBack does for the units that are now the systemd class's what a stop of ours would have.
func (m *migration) handBack(ctx context.Context, c *cib.CIB, converted []*cib.Resource) error {
	var ids, units []string
	for _, r := range converted {
		if r.Agent.Class == cib.SystemdClass {
			ids, units = append(ids, r.ID), append(units, r.Agent.Type)
		}
	}
	if len(units) == 0 {
		return nil
	}
	m.Say("Leaving the units as the systemd class would have")
	return m.Release(ctx, c.PossibleNodes(ids), units)
}

func (m *migration) release(ctx context.Context) error {
	m.Say("Taking them out of maintenance")
	return pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		// Under a maintenance setting of the operator's own, the simulation could not show this.
		if stale := outdated(c, c.Nodes()); len(stale) > 0 {
			return nil, fmt.Errorf("somebody has changed the agent of %s again", stale[0].resource.ID)
		}
		next := c.Release()
		return next, change.Prove(ctx, next, m.shown)
	})
}
