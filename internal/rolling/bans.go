package rolling

import (
	"context"
	"fmt"
	"html"
	"slices"
	"time"

	"ocf-k8s/cib"
	"ocf-k8s/internal/pacemaker"
	"ocf-k8s/internal/view"
)

// impose writes the bans that decide chooses. If somebody else edits the cluster in between, it
// decides again, so that two drains at once cannot both count on the other's node.
func impose(ctx context.Context, decide func(*view.Cluster) ([]cib.Ban, error)) error {
	return pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		cluster := view.Of(c, time.Now())
		bans, err := decide(cluster)
		if err != nil || len(bans) == 0 {
			return c, err
		}
		next := c.WithBans(bans...)
		// Only the scheduler knows every rule, threshold and companion that may bar a ready node.
		planned, err := pacemaker.Simulate(ctx, next)
		if err != nil {
			return nil, err
		}
		return next, checkHomes(cluster, planned)
	})
}

// checkHomes refuses a transition that takes a steered address down, or to a node that is not ready.
func checkHomes(c *view.Cluster, planned cib.Transition) error {
	for _, vip := range c.Steered() {
		starts := planned.Nodes("start", vip.ID)
		housed := slices.ContainsFunc(c.Nodes, func(node view.Node) bool { return vip.ReadyOn(node) && slices.Contains(starts, node.Name) })
		if len(planned.Nodes("stop", vip.ID)) > 0 && !housed && !vip.Disabled() {
			return fmt.Errorf("the scheduler would put %s on no other ready node; `crm_simulate --live-check --show-scores` shows what bars them", vip.Address())
		}
	}
	return nil
}

// lift takes a ban that is already gone for lifted.
func lift(ctx context.Context, bans []cib.Ban) error {
	for _, ban := range bans {
		element := fmt.Sprintf(`<rsc_location id="%s"/>`, html.EscapeString(ban.ID))
		if _, err := pacemaker.Run(ctx, "cibadmin", "--delete", "--scope", "constraints", "--xml-text", element); err != nil {
			return fmt.Errorf("cannot remove constraint %s: %w", ban.ID, err)
		}
	}
	return nil
}
