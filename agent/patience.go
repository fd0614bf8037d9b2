package agent

import (
	"fmt"
	"time"

	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/systemd"
)

const (
	// stopGrace is how long a unit that somebody else stopped may stay down, in case they start it again.
	stopGrace = 5 * time.Second
	// refreshLimit is how far a snap refresh can extend that.
	refreshLimit = 5 * time.Minute
	// usualTimeout is systemd's default, and stands in where a unit has none.
	usualTimeout = 90 * time.Second
)

// graceOver says why a stop from outside now counts as a failure, or returns "".
func graceOver(now, stopped, refreshSeen mono.Instant) string {
	switch {
	case refreshSeen > stopped && now.Since(stopped) > refreshLimit:
		return fmt.Sprint("has been down for a snap refresh for over ", refreshLimit)
	case now.Since(max(stopped, refreshSeen)) > stopGrace:
		return "was stopped from outside the cluster"
	}
	return ""
}

func bounded(timeout time.Duration) time.Duration {
	if timeout == 0 || timeout == systemd.Forever {
		return usualTimeout
	}
	return timeout
}

// stuck says why a unit that is neither up nor down has taken too long, or returns "". It allows
// what systemd would, since within that time a restart would be no quicker.
func stuck(now mono.Instant, state systemd.State, timing systemd.Timing) string {
	allowed := timing.StartTimeout
	if state.Active == systemd.Deactivating {
		allowed = timing.StopTimeout
	}
	if age := now.Since(timing.Changed); age > bounded(allowed)+stopGrace {
		return fmt.Sprintf("is stuck: it has been %s for %v", state, age.Round(time.Second))
	}
	return ""
}
