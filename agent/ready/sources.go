package ready

import (
	"context"
	"log"
	"slices"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/proc"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

const (
	probeInterval = 250 * time.Millisecond
	// probeTimeout is how long an answer may take before the service counts as hung.
	probeTimeout = 1200 * time.Millisecond
	etcdInterval = time.Second
	etcdTimeout  = 5 * time.Second
	// unitInterval paces fresh plans, and covers for a lost signal.
	unitInterval = time.Second
)

// followService keeps the plan fresh and, where there is a unit, reports its every change.
func (w *watcher) followService(ctx context.Context) {
	if !w.hasUnit {
		processes := profile.OfNode()
		for ok := true; ok; ok = pause(ctx, unitInterval) {
			plan := profile.Resolve(w.config, processes)
			processes.Main = plan.PID
			// A dead server has no flags, and the default port may be a proxy's that answers in its place.
			w.follow(plan, !proc.Runs(plan.PID, string(plan.Component)))
		}
		return
	}
	client := systemd.NewClient()
	defer client.Close()
	for ctx.Err() == nil {
		if err := w.lookAtUnit(ctx, client); err != nil {
			log.Print(err)
			pause(ctx, unitInterval)
		}
		_ = client.AwaitChange(ctx, unitInterval) // fails only with ctx
	}
}

// follow puts a plan in force, and with keepAddress goes on asking where the last one did.
func (w *watcher) follow(plan profile.Plan, keepAddress bool) {
	if last := w.plan.Load(); last != nil && keepAddress {
		credentials := plan.Endpoint.Credentials
		plan.Endpoint = last.Endpoint
		plan.Endpoint.Credentials = credentials
	}
	// The last resort shows whether the server is there at all.
	if !slices.Contains(plan.Endpoint.Credentials, spec.Credentials{}) {
		plan.Endpoint.Credentials = append(plan.Endpoint.Credentials, spec.Credentials{})
	}
	if w.plan.Swap(&plan) == nil {
		close(w.planned)
	}
}

func (w *watcher) lookAtUnit(ctx context.Context, client *systemd.Client) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	unit, err := client.Observe(ctx, w.config.Unit)
	if err != nil {
		return err
	}
	w.tell(func(j *judge, now mono.Instant) { j.seeUnit(now, unit) })
	// An all-in-one service's port is in a file, and an edit of that counts only from the next run.
	sameRun := unit.Began == w.plannedRun
	w.plannedRun = unit.Began
	w.follow(profile.Resolve(w.config, profile.OfUnit(ctx, client, w.config.Unit, unit.Run)), sameRun && profile.ServiceOf(w.config).AllInOne)
	if !unit.Running() || unit.Job != systemd.NoJob {
		return nil
	}
	// A stop takes the companion down with the unit, so each run needs it armed again.
	states, err := client.States(ctx, w.config.Unit, w.companion.Unit)
	if err != nil || states[0] != unit.State || !states[1].Down() {
		return err
	}
	return client.StartCompanion(ctx, w.companion, w.config.Unit, handOverLimit+heartbeat)
}

// probeReadiness asks several times a second, and at once when the server drops the connection.
func (w *watcher) probeReadiness(ctx context.Context) {
	<-w.planned
	var prober health.Prober
	defer prober.Close()
	var result health.Result
	for ctx.Err() == nil {
		previous := result
		result = w.ask(ctx, &prober, w.plan.Load().Ready(result.Checks), probeTimeout)
		if result.Outcome == health.Unusable && previous.Outcome != health.Unusable {
			log.Printf("cannot judge readiness by %s, which %s", prober.Endpoint, result.Detail)
		}
		w.probed.Store(int64(mono.Now()))
		w.tell(func(j *judge, now mono.Instant) { j.seeProbe(now, result, w.hasUnit) })
		prober.Pause(ctx, w.probeInterval)
	}
}

// followExit reports a component's death before its connections or systemd can. The next probe has
// the last word.
func (w *watcher) followExit(ctx context.Context) {
	<-w.planned
	for ctx.Err() == nil {
		switch plan := w.plan.Load(); {
		case !proc.Runs(plan.PID, string(plan.Component)):
			pause(ctx, unitInterval)
		case proc.Exiting(plan.PID):
			dying := health.Result{Outcome: health.Refused, Detail: "has lost its process"}
			w.tell(func(j *judge, now mono.Instant) { j.seeProbe(now, dying, w.hasUnit) })
			pause(ctx, unitInterval)
		default:
			proc.AwaitThreadEnd(plan.PID, unitInterval)
		}
	}
}

// probeEtcd has its own connection, so that etcd's 2 s timeout never looks like a hang.
func (w *watcher) probeEtcd(ctx context.Context) {
	<-w.planned
	var prober health.Prober
	defer prober.Close()
	for ok := true; ok; ok = pause(ctx, etcdInterval) {
		result := w.ask(ctx, &prober, w.plan.Load().WithEtcd, etcdTimeout)
		w.tell(func(j *judge, now mono.Instant) { j.seeEtcd(now, result) })
	}
}

func (w *watcher) ask(ctx context.Context, prober *health.Prober, path string, timeout time.Duration) health.Result {
	plan := w.plan.Load()
	if !plan.Probes() || path == "" {
		return health.Result{}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	prober.Endpoint = plan.Endpoint
	return prober.Ask(ctx, path)
}

// pause tells whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
