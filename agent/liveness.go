package agent

import (
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/mono"
)

// A service is restarted when every probe has failed for sustainedFor, and at least this many.
const (
	sustainedFor      = 10 * time.Second
	sustainedFailures = 3
)

// liveness is the history of one run's health at one target.
type liveness struct {
	Run    mono.Instant
	Target string
	// Edited is set when the target has changed under a running service, so it may be a slip.
	Edited bool
	// Confirmed is set once the service's own process is seen to hold the port.
	Confirmed bool
	// Answered and Passed tell whether the target ever has.
	Answered, Passed bool

	FailingSince mono.Instant
	Failures     int
	// Hung tells the stop that follows not to wait.
	Hung bool
	// Fallback says why monitors go by unit state alone, or is empty.
	Fallback string
}

// follow forgets the history of another run or target.
func (l *liveness) follow(run mono.Instant, target string) {
	switch {
	case l.Run != run:
		*l = liveness{Run: run, Target: target}
	case l.Target != target:
		*l = liveness{Run: run, Target: target, Edited: true}
	}
}

// observation is one probe and its setting.
type observation struct {
	result       health.Result
	asked, ended mono.Instant
	// guessed is set when the address is ours, not the user's.
	guessed bool
	// needsQuorum is set for a service that answers nobody until its peers start.
	needsQuorum bool
	// warmUp is how long the service may take to pass for the first time.
	warmUp time.Duration
}

// judge adds a probe to the history, and tells whether a restart is now called for.
func (l *liveness) judge(o observation) (restart bool) {
	l.Answered = l.Answered || o.result.Answered
	l.Passed = l.Passed || o.result.Outcome == health.Pass
	counts, fallback := l.weigh(o)
	l.Fallback = fallback
	if !counts {
		l.FailingSince, l.Failures, l.Hung = 0, 0, false
		return false
	}
	if l.Failures++; l.Failures == 1 {
		l.FailingSince = o.asked
	}
	restart = l.Failures >= sustainedFailures && o.ended.Since(l.FailingSince) >= sustainedFor
	l.Hung = restart && o.result.Outcome != health.Fail
	return restart
}

// weigh tells whether a probe counts against the service, or why it proves nothing.
func (l *liveness) weigh(o observation) (counts bool, fallback string) {
	outcome := o.result.Outcome
	warming := o.ended.Since(l.Run) < o.warmUp
	switch {
	case outcome == health.Pass:
		return false, ""
	case outcome == health.Unusable, l.Edited && !l.Passed:
		return false, o.result.Detail
	case l.Passed, l.Answered && outcome != health.Fail:
		return true, ""
	case warming, o.needsQuorum:
		return false, ""
	case o.guessed && !l.Answered && !l.Confirmed:
		return false, o.result.Detail + " and never has answered"
	}
	return true, ""
}
