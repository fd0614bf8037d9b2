package definition

import (
	"context"
	"errors"
	"os"
	"time"

	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
	"ocf-k8s/internal/local"
)

const systemdPatience = 5 * time.Second

func findControlPlane(ctx context.Context) (profile.Install, error) {
	if !booted() {
		return profile.Discover("/", func(spec.Unit) bool { return false })
	}
	ctx, cancel := context.WithTimeout(ctx, systemdPatience)
	defer cancel()
	install, err := local.Discover(ctx)
	if ctx.Err() != nil {
		return profile.Install{}, errors.New("systemd did not say what this node runs; name the units")
	}
	return install, err
}

// unitTimeouts leaves out each unit that systemd does not know or cannot be asked about.
func unitTimeouts(ctx context.Context, units []spec.Unit) map[spec.Unit]UnitTimeouts {
	if !booted() {
		return nil
	}
	client := systemd.NewClient()
	defer client.Close()
	timeouts := map[spec.Unit]UnitTimeouts{}
	for _, unit := range units {
		own, err := timeoutsOf(ctx, client, unit)
		if errors.Is(err, errUnknownUnit) {
			continue
		}
		if err != nil {
			break
		}
		timeouts[unit] = own
	}
	return timeouts
}

var errUnknownUnit = errors.New("systemd does not know the unit")

func timeoutsOf(ctx context.Context, client *systemd.Client, unit spec.Unit) (UnitTimeouts, error) {
	ctx, cancel := context.WithTimeout(ctx, systemdPatience)
	defer cancel()
	seen, err := client.Observe(ctx, unit)
	if err != nil {
		return UnitTimeouts{}, err
	}
	if seen.Load != systemd.Loaded {
		return UnitTimeouts{}, errUnknownUnit
	}
	timing, err := client.Timing(ctx, unit)
	finite := func(d time.Duration) time.Duration {
		if d == systemd.Forever {
			return systemdDefault
		}
		return d
	}
	// An API server with a shutdown delay serves on for that long.
	plan := profile.Resolve(spec.Config{Unit: unit, Profile: spec.ProfileAuto}, profile.OfUnit(ctx, client, unit, seen.Run))
	return UnitTimeouts{Start: finite(timing.StartTimeout), Stop: max(finite(timing.StopTimeout), plan.Drain)}, err
}

// booted is sd_booted(3).
func booted() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}
