package agent

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

// probeTimeout is longer than the 2 s that an API server gives etcd.
const probeTimeout = 3 * time.Second

// probeContext keeps half the time that is left for whatever follows the probe.
func probeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := probeTimeout
	if deadline, bounded := ctx.Deadline(); bounded {
		timeout = min(timeout, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, timeout)
}

func target(plan profile.Plan) string { return plan.Endpoint.String() + plan.Live }

// askLive probes a path, and counts as alive a server whose only trouble no restart would cure.
func askLive(ctx context.Context, prober *health.Prober, plan profile.Plan, path string) health.Result {
	result := prober.Ask(ctx, path)
	if result.Status == http.StatusNotFound && plan.OlderLive != "" {
		result = prober.Ask(ctx, plan.OlderLive)
	}
	switch {
	case plan.Component == spec.Etcd && result.Status != 0,
		result.FailsOnly(profile.EtcdCheck, "kms-provider"):
		result.Outcome = health.Pass
	}
	return result
}

// checkLiveness is the monitor's verdict on a running unit.
func (r *resource) checkLiveness(ctx context.Context, now systemd.Snapshot) error {
	skip := func(why string) error {
		r.remember(func() {
			r.record.Liveness.follow(now.Began, "")
			r.fallBack(why)
		})
		return nil
	}
	if r.Invalid != nil {
		return skip(r.Invalid.Error())
	}
	processes := profile.OfUnit(ctx, r.systemd, r.unit, now.Run)
	plan := profile.Resolve(r.Config, processes)
	if !plan.Probes() {
		return skip("its health port is switched off")
	}
	history := r.record.Liveness
	history.follow(now.Began, target(plan))
	prober := health.Prober{Endpoint: plan.Endpoint, TicketFile: ticketPath(r.unit)}
	defer prober.Close()
	seen := observe(ctx, &prober, plan)

	if !history.Confirmed && seen.result.Outcome != health.Refused {
		listener := plan.Endpoint.Listener(ctx, processes.All)
		if history.Confirmed = listener.Ours; listener.Stranger != "" {
			seen.result = health.Result{Outcome: health.Unusable, Detail: "is held by " + listener.Stranger}
		}
	}
	if !history.Passed && seen.result.Outcome != health.Pass {
		timing, err := r.systemd.Timing(ctx, r.unit)
		if err != nil {
			return err
		}
		seen.warmUp = bounded(timing.StartTimeout)
	}
	restart := history.judge(seen)
	r.remember(func() {
		fallback := history.Fallback
		history.Fallback = r.record.Liveness.Fallback
		r.record.Liveness = history
		if fallback != "" {
			fallback = plan.Name(plan.Live) + " " + fallback
		}
		r.fallBack(fallback)
	})
	if restart {
		failing := seen.ended.Since(history.FailingSince).Round(time.Second)
		return r.fail(ocf.Failed, fmt.Sprintf("is unhealthy for %v: %s %s", failing, plan.Name(plan.Live), seen.result.Detail))
	}
	return r.checkEtcd(ctx, &prober, plan, now, seen.result)
}

// fallBack notes why monitors go by unit state, if they do, and logs it when it begins.
func (r *resource) fallBack(why string) {
	if why != "" && r.record.Liveness.Fallback == "" {
		r.warn("is monitored by unit state alone: " + why)
	}
	r.record.Liveness.Fallback = why
}

func observe(ctx context.Context, prober *health.Prober, plan profile.Plan) observation {
	seen := observation{asked: mono.Now(), guessed: plan.Guessed, needsQuorum: plan.Component == spec.Etcd}
	asking, cancel := probeContext(ctx)
	defer cancel()
	seen.result = askLive(asking, prober, plan, plan.Live)

	// A token may be checked by a webhook or against etcd. The server lives if it answers without one.
	if seen.result.Outcome == health.Silent && seen.result.SentToken {
		anonymous := plan.Endpoint
		anonymous.Credentials = nil
		asking, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if result := health.Ask(asking, anonymous, plan.Live); result.Answered {
			seen.result = health.Result{Outcome: health.Unusable, Answered: true, Detail: "answers, but not to our token"}
		}
	}
	// Start-up hooks wait on etcd, and the server ends itself when one fails.
	if seen.result.FailsOnly(profile.EtcdCheck, "kms-provider", "poststarthook/", "autoregister-completion") {
		seen.result.Outcome = health.Pass
	}
	seen.ended = mono.Now()
	return seen
}
