// Package migrate moves resources between the systemd class and ocf:k8s:systemd with no restart.
//
// Pacemaker restarts a resource whose agent differs from the one in its history. So a migration
// holds the resources in maintenance, changes their agent, has every node forget and probe them,
// and lifts the hold once a simulation shows that nothing would stop. Each step reads its work
// from the CIB, which is what lets a later run on any node finish or undo a killed one.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ocf-k8s/cib"
	"ocf-k8s/internal/change"
	"ocf-k8s/internal/pacemaker"
)

// Request names the resources to convert. With no names it means all.
type Request struct {
	Direction cib.Direction
	Names     []string
}

type migration struct {
	change.Session
	Request
	// planned and shown are what the operator agreed to.
	planned cib.Conversion
	shown   cib.Transition
}

// Run shows the conversion, asks, and carries it out on the live cluster.
func Run(ctx context.Context, s change.Session, request Request) (err error) {
	m := migration{Session: s, Request: request}
	c, err := pacemaker.Query(ctx)
	if err != nil {
		return err
	}
	if len(c.Held()) > 0 {
		s.Sayf("An interrupted migration left %s unmanaged; this run takes it over.", change.List(cib.IDs(c.Held())))
	}
	defer func() {
		if err != nil {
			err = withHeld(ctx, err)
		}
	}()
	if m.planned, err = c.Convert(m.Direction, m.Names); err != nil {
		return err
	}
	if len(m.planned.Converted) == 0 && len(c.Held()) == 0 {
		describe(s.Say, m.planned, m.Direction)
		if err := s.OfferTidy(ctx); err != nil {
			return err
		}
		return m.checkNamed(m.planned)
	}
	if c, err = m.plan(ctx, c); err != nil {
		return err
	}
	if s.DryRun {
		return s.CheckAgentHere()
	}
	if err := s.Confirm(); err != nil {
		return err
	}
	if err := s.Backup(c, map[cib.Direction]string{cib.ToAgent: "migrate", cib.ToClass: "revert"}[m.Direction]); err != nil {
		return err
	}
	if err := m.carryOut(ctx, c); err != nil {
		return err
	}
	return m.checkNamed(m.planned)
}

// plan works out and shows what will happen, and returns the CIB that it went by.
func (m *migration) plan(ctx context.Context, c *cib.CIB) (_ *cib.CIB, err error) {
	// Whatever has gone wrong since an interruption, it is better to finish than to stay unmanaged.
	if len(c.Held()) == 0 {
		if err := change.CheckHealthy(c); err != nil {
			return nil, err
		}
	}
	if c, err = m.Settle(ctx); err != nil {
		return nil, err
	}
	if m.planned, err = c.Convert(m.Direction, m.Names); err != nil {
		return nil, err
	}
	// While some history is of the other agent, a simulation would show the very restarts that are to be avoided.
	if len(c.Held()) > 0 && len(outdated(c, c.Nodes())) == 0 {
		if m.shown, err = pacemaker.Simulate(ctx, c.Release()); err != nil {
			return nil, err
		}
	}
	describe(m.Say, m.planned, m.Direction)
	if len(m.planned.Converted) > 0 {
		held, err := m.withHolds(ctx, c)
		if err != nil {
			return nil, err
		}
		m.Sayf("Unmanaged for the few seconds that this takes: %s.", change.List(cib.IDs(held.Held())))
	}
	if actions := change.Describe(m.shown); len(actions) > 0 {
		m.Sayf("Once it manages them again, Pacemaker would %s.", change.List(actions))
	} else {
		m.Say("Pacemaker would stop and restart nothing.")
	}
	return c, nil
}

func (m *migration) carryOut(ctx context.Context, c *cib.CIB) error {
	if len(m.planned.Converted) > 0 {
		if err := m.changeAgents(ctx, c); err != nil {
			return err
		}
	}
	c, err := m.reprobe(ctx)
	if err != nil {
		return err
	}
	converted := converting(c)
	if err := m.handBack(ctx, c, converted); err != nil {
		return err
	}
	if err := m.release(ctx); err != nil {
		return err
	}
	if c, err = m.Settle(ctx); err == nil {
		err = m.Tidy(ctx)
	}
	if err != nil {
		return fmt.Errorf("the conversion is done, but %w", err)
	}
	conclude(m.Say, c.WithoutExpiry(), cib.IDs(converted), m.Direction)
	return nil
}

// checkNamed makes it a failure to leave a resource that was asked for by name.
func (r Request) checkNamed(conversion cib.Conversion) error {
	if len(r.Names) == 0 || len(conversion.Left) == 0 {
		return nil
	}
	return errors.New("not every resource that was named could be converted")
}

// withHeld adds to an error what is left unmanaged. It asks even after an interrupt.
func withHeld(ctx context.Context, cause error) error {
	const remedy = "run the same command again to finish, or the opposite one (with or without --revert) to go back"
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	c, err := pacemaker.Query(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("%w; resources may be left unmanaged: %s", cause, remedy)
	case len(c.Held()) > 0:
		return fmt.Errorf("%w; left unmanaged: %s; %s", cause, change.List(cib.IDs(c.Held())), remedy)
	}
	return cause
}
