package rolling

import (
	"context"
	"fmt"
	"html"
	"time"

	"ocf-k8s/cib"
	"ocf-k8s/internal/pacemaker"
	"ocf-k8s/internal/view"
)

// impose writes the bans that decide chooses. If somebody else edits the cluster in between, it
// decides again, so that two drains at once cannot both count on the other's node.
func impose(ctx context.Context, decide func(*view.Cluster) ([]cib.Ban, error)) error {
	return pacemaker.Update(ctx, func(c *cib.CIB) (*cib.CIB, error) {
		bans, err := decide(view.Of(c, time.Now()))
		return c.WithBans(bans...), err
	})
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
