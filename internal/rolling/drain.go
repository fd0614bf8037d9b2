// Package rolling moves virtual IP addresses off a node, and restarts a clone one node at a time.
package rolling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ocf-k8s/cib"
	"ocf-k8s/internal/view"
)

// Progress is told each step as it begins.
type Progress func(line string)

var errNoVIP = errors.New("no virtual IP follows readiness; set that up with `ocf-k8s apply --vip ADDRESS`")

// Drain moves every steered address off a node, and keeps it off until Undrain.
func Drain(ctx context.Context, node string, progress Progress) error {
	err := impose(ctx, func(c *view.Cluster) ([]cib.Ban, error) {
		if len(c.Steered()) == 0 {
			return nil, errNoVIP
		}
		return drainBans(c, cib.ByDrain, node, time.Time{})
	})
	if err != nil {
		return err
	}
	c, err := await(ctx, progress, func(c *view.Cluster) (string, error) { return awaitedMove(c, node), nil })
	if err != nil {
		return fmt.Errorf("%w; %s stays drained until you undrain it", err, node)
	}
	for _, vip := range c.Steered() {
		if vip.Holder != "" {
			progress(fmt.Sprintf("%s is on %s", vip.Address(), vip.Holder))
		}
	}
	return nil
}

// Undrain lifts what drain, or a restart that was killed, put on a node, and tells whether there
// was anything.
func Undrain(ctx context.Context, node string) (bool, error) {
	c, err := view.Read(ctx)
	if err != nil {
		return false, err
	}
	bans := slices.DeleteFunc(c.Bans, func(ban cib.Ban) bool { return ban.Origin == cib.ByBan || ban.Node != node })
	if len(bans) == 0 {
		_, err := c.Node(node)
		return false, err
	}
	return true, lift(ctx, bans)
}

// drainBans refuses a drain that would leave an address without a good home.
func drainBans(c *view.Cluster, origin cib.Origin, name string, until time.Time) ([]cib.Ban, error) {
	node, err := c.Node(name)
	if err != nil {
		return nil, err
	}
	if !c.CIB.HasQuorum() {
		return nil, errors.New("the cluster has no quorum")
	}
	var bans []cib.Ban
	for _, vip := range c.Steered() {
		if err := checkDrain(c, vip, node); err != nil {
			return nil, fmt.Errorf("cannot drain %s: %w", name, err)
		}
		bans = append(bans, cib.NewBan(origin, vip.Top().ID, name, until))
	}
	return bans, nil
}

func checkDrain(c *view.Cluster, vip view.VIP, node view.Node) error {
	others := slices.DeleteFunc(slices.Clone(c.Nodes), func(other view.Node) bool {
		return other.Name == node.Name || other.Maintenance() || !c.Allows(other, vip.Resource) ||
			other.FailCounts[vip.ID] >= cib.Infinity
	})
	holds := vip.Holder == node.Name
	switch {
	case holds && (!vip.Managed() || node.Maintenance()):
		return fmt.Errorf("maintenance keeps %s where it is", vip.Address())
	case !holds && !c.Allows(node, vip.Resource), slices.ContainsFunc(others, vip.ReadyOn):
		return nil
	case vip.ReadyOn(node):
		return fmt.Errorf("it is the last ready node that may hold %s", vip.Address())
	case holds, len(others) == 0:
		return fmt.Errorf("no other node is ready to hold %s", vip.Address())
	}
	return nil
}

func awaitedMove(c *view.Cluster, name string) string {
	for _, vip := range c.Steered() {
		if vip.Holder == name || vip.Holder == "" && !vip.Disabled() {
			return fmt.Sprintf("%s to move off %s", vip.Address(), name)
		}
	}
	return ""
}

// await reads the cluster until check waits for nothing more, and returns that last reading.
func await(ctx context.Context, progress Progress, check func(*view.Cluster) (string, error)) (c *view.Cluster, err error) {
	err = view.Poll(ctx, func(what string) { progress("waiting for " + what) }, func() (string, error) {
		if c, err = view.Read(ctx); err != nil {
			return "", err
		}
		return check(c)
	})
	return c, err
}
