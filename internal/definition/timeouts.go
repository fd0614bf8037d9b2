package definition

import (
	"time"

	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

// UnitTimeouts are a unit's TimeoutStartSec and TimeoutStopSec. Zero is unknown or unlimited.
type UnitTimeouts struct{ Start, Stop time.Duration }

const (
	systemdDefault = 90 * time.Second
	snapStop       = 30 * time.Second
	// margin lets systemd's own limit run out first, and leaves the agent time to check the result.
	margin = 10 * time.Second
)

// StopTimeout is the timeout for stopping a unit with that TimeoutStopSec.
func StopTimeout(unitTimeout time.Duration) time.Duration {
	return covering(unitTimeout, spec.Stop)
}

func covering(unitTimeout time.Duration, action spec.ActionName) time.Duration {
	if unitTimeout <= 0 {
		unitTimeout = systemdDefault
	}
	return max(unitTimeout.Round(time.Second)+margin, spec.Systemd().Action(action).Timeout)
}

func (b *builder) timeouts(unit spec.Unit) map[spec.ActionName]time.Duration {
	own, known := b.request.Timeouts[unit]
	if !known && unit.Snap() != "" {
		own.Stop = snapStop
	}
	if profile.Identify(unit).NeedsQuorum() {
		own.Start = 0 // the agent lifts the unit's limit
	}
	return map[spec.ActionName]time.Duration{spec.Start: covering(own.Start, spec.Start), spec.Stop: StopTimeout(own.Stop)}
}

// ops gives the agent's advice, with any longer timeouts.
func ops(agent spec.Agent, timeouts map[spec.ActionName]time.Duration) []cib.Op {
	var ops []cib.Op
	for _, name := range []spec.ActionName{spec.Start, spec.Stop, spec.Monitor} {
		advice := agent.Action(name)
		ops = append(ops, cib.Op{Name: string(name), Interval: advice.Interval, Timeout: max(advice.Timeout, timeouts[name])})
	}
	return ops
}
