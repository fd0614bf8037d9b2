package change

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"ocf-k8s/cib"
	"ocf-k8s/internal/pacemaker"
)

// OfferTidy is for a run with nothing else to do. It asks only if Tidy has work.
func (s Session) OfferTidy(ctx context.Context) error {
	read := s.Settle
	if s.DryRun {
		read = pacemaker.Query
	}
	c, err := read(ctx)
	if err != nil {
		return err
	}
	var lines []string
	if len(Helpers(c)) > 0 || slices.ContainsFunc(c.Resources(), (*cib.Resource).Expiring) {
		lines = append(lines, "This removes what an interrupted run left in the configuration.")
	}
	if ids := adopted(c.Adoptions(c.Nodes())); len(ids) > 0 {
		lines = append(lines, fmt.Sprintf("Editing a parameter of %s would restart it, because a probe found it running; this puts that right.", List(ids)))
	}
	for _, line := range lines {
		s.Say(line)
	}
	if len(lines) == 0 || s.DryRun {
		return nil
	}
	if err := s.Confirm(); err != nil {
		return err
	}
	if err := s.Backup(c, "tidy"); err != nil {
		return err
	}
	return s.Tidy(ctx)
}

func adopted(adoptions []cib.Adoption) []string {
	var ids []string
	for _, adoption := range adoptions {
		ids = append(ids, adoption.Resource.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Tidy ends every change: it removes our temporary configuration, and has Pacemaker forget each
// cib.Adoption, so that editing a parameter reloads.
//
// Pacemaker drops such a record, with no stop and no new probe, only when a fail count expires.
// So each instance is given a fail count that does so at once. That leaves the node's controller
// with no memory of how the instance came to run, and the next election would erase it from the
// CIB too. A reload, which is recorded as a start, fills the gap.
func (s Session) Tidy(ctx context.Context) error {
	if err := s.RemoveHelpers(ctx); err != nil {
		return err
	}
	var adoptions []cib.Adoption
	err := s.updateGently(ctx, func(c *cib.CIB) *cib.CIB {
		adoptions = c.Adoptions(c.Nodes())
		return c.WithExpiry(adopted(adoptions))
	})
	if err != nil {
		return err
	}
	if len(adoptions) > 0 {
		s.Say("Clearing the probes' records, so that editing a parameter restarts nothing")
		if err := s.expire(ctx, adoptions); err != nil {
			return err
		}
	}
	err = s.updateGently(ctx, func(c *cib.CIB) *cib.CIB {
		cleared := slices.DeleteFunc(c.Primitives(), func(r *cib.Resource) bool { return !r.Expiring() || r.Agent != cib.SystemdAgent() })
		return c.WithReload(without(cib.IDs(cleared), adopted(c.Adoptions(c.Nodes()))))
	})
	if err != nil {
		return err
	}
	return s.updateGently(ctx, (*cib.CIB).WithoutExpiry)
}

// updateGently makes an edit, provided that it adds no stop to those already due, and awaits its effect.
func (s Session) updateGently(ctx context.Context, edit func(*cib.CIB) *cib.CIB) error {
	changed := false
	err := pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		next := edit(c)
		if changed = len(cib.Compare(c, next)) > 0; !changed {
			return next, nil
		}
		due, err := pacemaker.Simulate(ctx, c)
		if err != nil {
			return nil, err
		}
		return next, Prove(ctx, next, due)
	})
	if err == nil && changed {
		_, err = s.Settle(ctx)
	}
	return err
}

func (s Session) expire(ctx context.Context, adoptions []cib.Adoption) error {
	for _, a := range adoptions {
		// The time goes first: without it, the count would never expire.
		if err := setProbeAttribute(ctx, a, "last-failure", "--update", strconv.FormatInt(a.At.Unix(), 10)); err != nil {
			return err
		}
		if err := setProbeAttribute(ctx, a, "fail-count", "--update", "1"); err != nil {
			return err
		}
	}
	const patience, pause = 30 * time.Second, 200 * time.Millisecond
	for began := time.Now(); ; time.Sleep(pause) {
		c, err := s.Settle(ctx)
		if err != nil {
			return err
		}
		nodes := c.Nodes()
		counted := slices.DeleteFunc(slices.Clone(adoptions), func(a cib.Adoption) bool {
			return !slices.ContainsFunc(nodes, func(n cib.Node) bool { return n.Name == a.Node && n.FailCounts()[a.Resource.ID] > 0 })
		})
		remaining := c.Adoptions(nodes)
		if len(remaining) == 0 && len(counted) == 0 {
			return nil
		}
		if time.Since(began) > min(patience, s.Patience) {
			return s.giveUp(ctx, counted, remaining)
		}
	}
}

// giveUp is no failure: the services run as they should.
func (s Session) giveUp(ctx context.Context, counted, remaining []cib.Adoption) error {
	for _, a := range counted {
		if err := setProbeAttribute(ctx, a, "fail-count", "--delete"); err != nil {
			return err
		}
	}
	if len(remaining) > 0 {
		s.Sayf("Pacemaker kept the records of %s, so the next edit of a parameter restarts them; check that the nodes' clocks agree.",
			List(adopted(remaining)))
	}
	return nil
}

func setProbeAttribute(ctx context.Context, a cib.Adoption, kind string, operation ...string) error {
	args := []string{"--node", a.Node, "--lifetime", "reboot", "--name", kind + "-" + a.Resource.ID + "#monitor_0"}
	_, err := pacemaker.Run(ctx, "crm_attribute", append(args, operation...)...)
	return err
}
