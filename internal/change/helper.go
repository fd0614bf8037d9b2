package change

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/pacemaker"
)

// Helpers lists the helper resources, which outlast only a run that was killed.
func Helpers(c *cib.CIB) []*cib.Resource {
	return slices.DeleteFunc(c.Primitives(), func(r *cib.Resource) bool { return !r.IsHelper() || r.Parent != nil })
}

// RemoveHelpers deletes every helper. Pacemaker then forgets their history by itself.
//
// It first stops a deleted resource that it does not know to be stopped, and fences the node if
// that fails, as it would with a broken agent. So any such history is erased beforehand.
func (s Session) RemoveHelpers(ctx context.Context) error {
	var doubtful []*cib.Resource
	err := pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		nodes := c.Nodes()
		doubtful = slices.DeleteFunc(Helpers(c), func(r *cib.Resource) bool {
			return !slices.ContainsFunc(nodes, func(n cib.Node) bool { return n.Online && n.Resource(r.ID).State() != cib.Stopped })
		})
		if len(doubtful) > 0 {
			return c.WithoutProbes(doubtful), nil
		}
		return c.Without(Helpers(c)), nil
	})
	if err != nil || len(doubtful) == 0 {
		return err
	}
	if _, err := s.Settle(ctx); err != nil {
		return err
	}
	for _, r := range doubtful {
		if err := pacemaker.Refresh(ctx, r, ""); err != nil {
			return err
		}
	}
	if _, err := s.Settle(ctx); err != nil {
		return err
	}
	return pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		for _, r := range Helpers(c) {
			if nodes := cib.ActiveOn(c.Nodes(), r.ID); len(nodes) > 0 {
				return nil, fmt.Errorf("cannot delete helper %s while %s takes it for running; run the command again", r.ID, List(nodes))
			}
		}
		return c.Without(Helpers(c)), nil
	})
}

// CheckAgent proves that the agent runs and reaches systemd on those nodes.
func (s Session) CheckAgent(ctx context.Context, nodes []string) error {
	s.Sayf("Checking the agent on %s", List(nodes))
	return s.runHelper(ctx, nodes, cib.Attributes{{Name: spec.MetaTask, Value: string(spec.TaskCheck)}})
}

// CheckAgentHere is as much of CheckAgent as can be done with no write.
func (s Session) CheckAgentHere() error {
	path := "/usr/lib/ocf/resource.d/" + spec.Provider + "/" + spec.Systemd().Name
	if _, err := exec.LookPath(path); err != nil {
		return fmt.Errorf("the agent is not installed on this node, as %s; install ocf-k8s on every node", path)
	}
	s.Say("Dry run: nothing was written. The agent was checked on this node only; a real run checks every node.")
	return nil
}

// Release leaves units on those nodes as the systemd class would have.
func (s Session) Release(ctx context.Context, nodes, units []string) error {
	// The list reaches the agent as one environment variable, which Linux limits to 128 KiB.
	const mostUnits = 128 << 10 / (spec.MaxUnitLength + 2)
	for some := range slices.Chunk(units, mostUnits-1) {
		meta := cib.Attributes{{Name: spec.MetaTask, Value: string(spec.TaskRelease)}, {Name: spec.MetaUnits, Value: strings.Join(some, " ")}}
		if err := s.runHelper(ctx, nodes, meta); err != nil {
			return err
		}
	}
	return nil
}

// runHelper has every node do a job, by way of the probe of a resource that never starts.
func (s Session) runHelper(ctx context.Context, nodes []string, meta cib.Attributes) (err error) {
	if err := s.RemoveHelpers(ctx); err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
		defer cancel()
		if removal := s.RemoveHelpers(ctx); err == nil {
			err = removal
		} else if removal != nil {
			err = fmt.Errorf("%w; the helper resource stays until the next run: %w", err, removal)
		}
	}()
	var id string
	err = pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		// With the epoch in the id, no earlier run's result can be taken for this one's.
		id = cib.FreeID(fmt.Sprintf("ocf-k8s-%s-%d", meta.Get(spec.MetaTask), c.Version().Epoch), c.HasID)
		return c.With(cib.Definition{Entries: []cib.Entry{helper(id, meta)}}), nil
	})
	if err != nil {
		return err
	}
	c, err := s.Settle(ctx)
	if err != nil {
		return err
	}
	if c.Resource(id) == nil {
		return fmt.Errorf("somebody deleted %s before it had done its job; is another ocf-k8s running?", id)
	}
	return verdict(c, id, nodes)
}

func helper(id string, meta cib.Attributes) cib.Entry {
	const timeout = time.Minute
	return cib.Entry{
		ID: id, Agent: cib.SystemdAgent(),
		Params: cib.Attributes{{Name: string(spec.ParamUnit), Value: "ocf-k8s-helper"}},
		// Unmanaged, it is probed but never stopped, whatever comes of the probe.
		Meta: cib.Attributes{{Name: "target-role", Value: "Stopped"}, {Name: "is-managed", Value: "false"}},
		Ops:  []cib.Op{{Name: "monitor", Timeout: timeout, Meta: meta}},
	}
}

func verdict(c *cib.CIB, id string, wanted []string) error {
	var missing, faults []string
	for _, node := range c.Nodes() {
		if !slices.Contains(wanted, node.Name) {
			continue
		}
		history := node.Resource(id)
		failure, failed := history.LastFailure()
		_, notInstalled := history.NotInstalled()
		switch {
		case notInstalled:
			missing = append(missing, node.Name)
		case failed:
			faults = append(faults, fmt.Sprintf("the agent does not work on %s: %s", node.Name, failure.Reason()))
		case history.State() != cib.Stopped:
			faults = append(faults, "Pacemaker did not run the agent on "+node.Name)
		}
	}
	if len(missing) > 0 {
		faults = append(faults, fmt.Sprintf("the agent is not installed on %s; install ocf-k8s there first", List(missing)))
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, "; "))
	}
	return nil
}
