package ready

import (
	"context"
	"fmt"
	"slices"
	"time"

	"ocf-k8s/agent"
	"ocf-k8s/agent/attribute"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
	"ocf-k8s/cib"
	"ocf-k8s/internal/pacemaker"
)

const (
	// handOverLimit is the longest that a stop from outside is held up.
	handOverLimit = 5 * time.Second
	// usualMove is how long a move is given before the scheduler is asked whether there will be one.
	usualMove = 300 * time.Millisecond
)

// HandOver runs while systemd holds back a stop of the unit, and returns once the addresses that
// follow the attribute are on another node, or cannot get there.
func HandOver(ctx context.Context, config spec.Config) error {
	ctx, cancel := context.WithTimeout(ctx, handOverLimit)
	defer cancel()
	client := systemd.NewClient()
	defer client.Close()
	// The companion is also stopped on its own. And no move can begin until a stop by the cluster ends.
	if state, err := client.State(ctx, config.Unit); err != nil || !state.Leaving() || agent.StoppedByCluster(config.Unit) {
		return err
	}
	if err := attribute.Set(ctx, config.Attribute, string(spec.Unready)); err != nil {
		return err
	}
	node, err := pacemaker.LocalNode(ctx)
	for began := time.Now(); err == nil; pause(ctx, pollPause) {
		var waiting bool
		if waiting, err = awaitsMove(ctx, config, node, time.Since(began) > usualMove); err == nil && !waiting {
			return nil
		}
	}
	return fmt.Errorf("gave up waiting for the address to leave: %w", err)
}

func awaitsMove(ctx context.Context, config spec.Config, node string, slow bool) (bool, error) {
	cluster, err := pacemaker.Query(ctx)
	if err != nil {
		return false, err
	}
	moving := yetToMove(cluster, config, node)
	if len(moving) == 0 || !slow {
		return len(moving) > 0, nil
	}
	// Only the scheduler knows every ban, drain and stickiness.
	plan, err := pacemaker.Simulate(ctx, cluster)
	nodes := cluster.Nodes()
	return slices.ContainsFunc(moving, func(id string) bool {
		return slices.ContainsFunc(nodes, func(other cib.Node) bool {
			return other.Name != node && (other.Resource(id).Pending() || slices.Contains(plan.Nodes(string(spec.Start), id), other.Name))
		})
	}), err
}

// yetToMove lists the resources that follow the attribute, are not started on another node, and could be.
func yetToMove(cluster *cib.CIB, config spec.Config, node string) (ids []string) {
	nodes := cluster.Nodes()
	here := slices.IndexFunc(nodes, func(n cib.Node) bool { return n.Name == node })
	if here < 0 {
		return nil
	}
	local, others := nodes[here], slices.Delete(slices.Clone(nodes), here, here+1)
	if !slices.ContainsFunc(others, func(n cib.Node) bool {
		return n.Online && !n.Standby() && n.Attributes.Get(config.Attribute) == string(spec.IsReady)
	}) {
		return nil
	}
	for _, resource := range cluster.Primitives() {
		if resource.Unit() == config.Unit && local.Resource(resource.ID).State() == cib.Stopping {
			return nil // the systemd class is behind this stop
		}
		steering := resource.SteeredBy()
		if steering == nil || steering.ReadinessAttribute() != config.Attribute || resource.Cloned() {
			continue
		}
		if !slices.ContainsFunc(others, func(n cib.Node) bool { return n.Online && n.Resource(resource.ID).State() == cib.Started }) {
			ids = append(ids, resource.ID)
		}
	}
	return ids
}
