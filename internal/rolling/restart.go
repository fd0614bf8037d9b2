package rolling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/local"
	"ocf-k8s/internal/view"
)

const (
	// Bans outlast a node's time limit by this, which allows for clocks that disagree.
	banMargin   = time.Minute
	cleanUpTime = 30 * time.Second
)

// Run halts at the first node that does not come back. However it ends, it lifts its bans; should
// it be killed, they run out by themselves.
func (p Plan) Run(ctx context.Context, nodeLimit time.Duration, progress Progress) error {
	// A ban that holds an instance of this clone down is lifted in that node's turn, which comes first.
	if err := lift(ctx, slices.DeleteFunc(slices.Clone(p.Leftovers), func(ban cib.Ban) bool { return ban.Node == p.Nodes[0] })); err != nil {
		return err
	}
	for i, node := range p.Nodes {
		t := turn{Plan: p, node: node}
		t.progress = func(line string) { progress(fmt.Sprintf("[%d/%d] %s: %s", i+1, len(p.Nodes), node, line)) }
		if err := t.take(ctx, nodeLimit); err != nil {
			return fmt.Errorf("halted at %s: %w; not restarted after it: %s", node, err, view.List(p.Nodes[i+1:]))
		}
	}
	return nil
}

// turn is one node's part of a restart.
type turn struct {
	Plan
	node     string
	progress Progress
	// before is the cluster just before the node was drained.
	before *view.Cluster
	bans   []cib.Ban
}

func (t *turn) take(ctx context.Context, limit time.Duration) (err error) {
	t.bans = slices.DeleteFunc(slices.Clone(t.Leftovers), func(ban cib.Ban) bool { return ban.Node != t.node })
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
		defer cancel()
		if failure := lift(ctx, t.bans); failure != nil {
			err = errors.Join(err, fmt.Errorf("%w; run `ocf-k8s undrain %s`", failure, t.node))
		}
	}()
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	until := began.Add(limit + banMargin)
	if err := t.drain(ctx, until); err != nil {
		return err
	}
	if err := t.stop(ctx, until); err != nil {
		return err
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	t.progress(fmt.Sprintf("back after %v", time.Since(began).Round(100*time.Millisecond)))
	return nil
}

func (t *turn) drain(ctx context.Context, until time.Time) error {
	if _, err := await(ctx, t.progress, func(c *view.Cluster) (string, error) { return t.awaitedPeer(ctx, c), nil }); err != nil {
		return err
	}
	err := t.impose(ctx, func(c *view.Cluster) ([]cib.Ban, error) {
		t.before = c
		return drainBans(c, cib.ByRestart, t.node, until)
	})
	if err == nil {
		_, err = await(ctx, t.progress, func(c *view.Cluster) (string, error) { return awaitedMove(c, t.node), nil })
	}
	return err
}

// awaitedPeer keeps a second instance from going down while one already is.
func (t *turn) awaitedPeer(ctx context.Context, c *view.Cluster) string {
	running := slices.DeleteFunc(slices.Clone(c.Nodes), func(node view.Node) bool { return node.Name == t.node || !runs(node, t.Clone) })
	switch node, _ := c.Node(t.node); {
	case len(running) < len(t.Nodes)-1:
		return fmt.Sprintf("%s to run on the other nodes", t.Clone.ID)
	case runs(node, t.Clone):
		return t.awaitedEtcd(ctx, c)
	}
	return ""
}

// awaitedEtcd is needed because an etcd member counts as started before it has rejoined.
func (t *turn) awaitedEtcd(ctx context.Context, c *view.Cluster) string {
	if !slices.ContainsFunc(t.Clone.Primitives(), func(r *cib.Resource) bool { return view.Component(r) == spec.Etcd }) {
		return ""
	}
	api, _, err := local.APIServer(ctx, c.CIB, true)
	if err != nil || len(api.Etcd) == 0 {
		return "an API server on this node to tell etcd's endpoints"
	}
	for _, member := range api.Etcd {
		if member.Result.Outcome != health.Pass {
			return fmt.Sprintf("etcd at %s, which %s", member.URL, member.Result.Detail)
		}
	}
	return ""
}

func (t *turn) stop(ctx context.Context, until time.Time) error {
	err := t.impose(ctx, func(*view.Cluster) ([]cib.Ban, error) {
		return []cib.Ban{cib.NewBan(cib.ByRestart, t.Clone.ID, t.node, until)}, nil
	})
	if err != nil {
		return err
	}
	return t.watch(ctx, func(_ *view.Cluster, node view.Node) string {
		for _, r := range t.Clone.Primitives() {
			if node.State(r) != cib.Stopped {
				return r.ID + " to stop"
			}
		}
		return ""
	})
}

func (t *turn) start(ctx context.Context) error {
	// The address stays away until the end.
	if err := lift(ctx, slices.DeleteFunc(slices.Clone(t.bans), t.holdsAddress)); err != nil {
		return err
	}
	return t.watch(ctx, func(c *view.Cluster, node view.Node) string {
		// A clone with fewer instances than nodes has started this one elsewhere.
		moved := t.Clone.Meta("clone-max") != "" && node.State(t.Clone.Primitives()[0]) == cib.Stopped &&
			len(c.StartedOn(t.Clone.Primitives()[0])) >= len(t.Nodes)
		if moved {
			return t.awaitedEtcd(ctx, c)
		}
		for _, r := range t.expected() {
			if node.State(r) != cib.Started {
				return r.ID + " to start"
			}
		}
		if !ready(c, node) {
			return "it to be ready"
		}
		return t.awaitedEtcd(ctx, c)
	})
}

func (t *turn) holdsAddress(ban cib.Ban) bool {
	return slices.ContainsFunc(t.before.VIPs, func(vip view.VIP) bool { return vip.Top().ID == ban.Resource && ban.Resource != t.Clone.ID })
}

// expected lists the clone's primitives, and those of other clones that may have stopped with them.
func (t *turn) expected() []*cib.Resource {
	node, _ := t.before.Node(t.node)
	return append(t.Clone.Primitives(), slices.DeleteFunc(t.before.CIB.Primitives(), func(r *cib.Resource) bool {
		return !r.Cloned() || node.State(r) != cib.Started
	})...)
}

// watch gives up as soon as the node leaves or the clone fails on it.
func (t *turn) watch(ctx context.Context, awaited func(*view.Cluster, view.Node) string) error {
	earlier, _ := t.before.Node(t.node)
	_, err := await(ctx, t.progress, func(c *view.Cluster) (string, error) {
		node, err := c.Node(t.node)
		if err != nil || !node.Online {
			return "", errors.New("it has left the cluster")
		}
		for _, r := range t.Clone.Primitives() {
			old, _ := earlier.LastFailure(r)
			if failure, failed := node.LastFailure(r); failed && failure != old {
				return "", fmt.Errorf("the %s of %s failed: %s", failure.Operation, r.ID, failure.Reason())
			}
		}
		return awaited(c, node), nil
	})
	return err
}

// impose notes each ban before writing it, since an interrupted write may still have landed.
func (t *turn) impose(ctx context.Context, decide func(*view.Cluster) ([]cib.Ban, error)) error {
	return impose(ctx, func(c *view.Cluster) ([]cib.Ban, error) {
		for _, ban := range c.Bans {
			if ban.Origin == cib.ByRestart && ban.Node != t.node && ban.InForce(c.At) {
				return nil, fmt.Errorf("another restart is at work on %s", ban.Node)
			}
		}
		bans, err := decide(c)
		t.bans = append(t.bans, bans...)
		return bans, err
	})
}
