package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

func monitor(ctx context.Context, request ocf.Request) error {
	r := newResource(request)
	switch {
	case r.unit == "":
		return r.misconfigured()
	case r.task() != "":
		return r.runTask(ctx)
	case r.Env.IsProbe():
		return r.probe(ctx)
	}
	now, err := r.systemd.Glance(ctx, r.unit)
	if err != nil {
		return err
	}
	// Nearly every monitor ends here, with no need of the record.
	if now.Running() && now.Marked && now.Restarts == 0 && !r.checksHealth() && systemd.HasDropIns(r.unit) {
		return nil
	}
	r.record = loadRecord(r.unit)
	switch {
	case now.Running():
		return r.monitorRunning(ctx, now)
	case now.Down():
		return r.monitorDown(ctx, now)
	case now.AwaitsRestart(), now.Active == systemd.Deactivating && now.Job == systemd.NoJob:
		return r.reportEnd(ctx, ocf.Failed)
	}
	return r.monitorChanging(ctx, now)
}

// checksHealth is also true of a bad parameter, which the health check reports.
func (r *resource) checksHealth() bool {
	return r.Invalid != nil || r.Config.HealthURL != "" || profile.ServiceOf(r.Config).Component != spec.ProfileNone
}

func (r *resource) monitorRunning(ctx context.Context, now systemd.Snapshot) error {
	if err := r.adopt(ctx, now); err != nil {
		return err
	}
	if now.Restarts > r.record.Restarts {
		return r.fail(ocf.Failed, fmt.Sprintf("crashed and was restarted by systemd (restart %d)", now.Restarts))
	}
	if now.Leaving() || !r.checksHealth() {
		return nil
	}
	select {
	case err := <-aside(func() error { return r.checkLiveness(ctx, now) }, r.warn):
		return err
	case <-ctx.Done():
		r.warn("runs, but its health check is stuck on a file")
		return nil
	}
}

func (r *resource) monitorDown(ctx context.Context, now systemd.Snapshot) error {
	code := ocf.NotRunning
	if now.Active == systemd.Failed {
		code = ocf.Failed
	}
	owned := r.record.Enforced && !r.record.Stopping
	switch {
	case !owned && code == ocf.NotRunning:
		return ocf.ErrStopped
	case !owned, now.Marked:
		return r.reportEnd(ctx, code)
	}
	timing, err := r.systemd.Timing(ctx, r.unit)
	if err != nil {
		return err
	}
	refreshing, err := r.snapRefreshing(ctx)
	if err != nil {
		return err
	}
	clock := mono.Now()
	if refreshing {
		r.remember(func() { r.record.RefreshSeen = clock })
	}
	if why := graceOver(clock, timing.Changed, r.record.RefreshSeen); why != "" {
		return r.fail(code, why)
	}
	return nil
}

// snapRefreshing looks for what snapd does between stopping a service and starting it again.
func (r *resource) snapRefreshing(ctx context.Context) (bool, error) {
	snap := r.unit.Snap()
	if snap == "" {
		return false, nil
	}
	if lock, err := os.Stat("/var/lib/snapd/inhibit/" + snap + ".lock"); err == nil && lock.Size() > 0 {
		return true, nil
	}
	return r.systemd.FileMissing(ctx, r.unit)
}

func (r *resource) reportEnd(ctx context.Context, code ocf.Code) error {
	why, err := r.systemd.WhyDown(ctx, r.unit)
	if err != nil {
		return err
	}
	return r.fail(code, why)
}

// monitorChanging lets a restart or stop from outside run its course, but not for ever.
func (r *resource) monitorChanging(ctx context.Context, now systemd.Snapshot) error {
	if r.awaitsQuorum(now) {
		return nil
	}
	timing, err := r.systemd.Timing(ctx, r.unit)
	if err != nil {
		return err
	}
	if why := stuck(mono.Now(), now.State, timing); why != "" {
		return r.fail(ocf.Failed, why)
	}
	return nil
}

func (r *resource) awaitsQuorum(now systemd.Snapshot) bool {
	return now.Active == systemd.Activating && now.MainPID != 0 && profile.ServiceOf(r.Config).NeedsQuorum()
}

// probe goes by state alone and gives no grace. A failed health check here would restart a service
// at the moment of its adoption.
func (r *resource) probe(ctx context.Context) error {
	r.record = loadRecord(r.unit)
	giveUp := time.Now().Add(spec.HealthWait)
	for {
		now, err := r.systemd.Glance(ctx, r.unit)
		switch {
		case errors.Is(err, systemd.ErrAbsent):
			return ocf.Exit(ocf.NotInstalled, err.Error())
		case err != nil:
			return err
		case now.Running() && !now.Leaving(), r.awaitsQuorum(now):
			r.remember(func() { r.record.Restarts, r.record.Etcd.Published = now.Restarts, verdictUnknown })
			return r.adopt(ctx, now)
		case now.Down():
			return r.probeDown(ctx, now)
		case now.AwaitsRestart():
			return r.reportEnd(ctx, ocf.Failed)
		}
		if r.systemd.AwaitChange(ctx, pollPause) != nil || time.Now().After(giveUp) {
			return r.fail(ocf.Failed, "has not settled: it is still "+now.String())
		}
	}
}

// probeDown calls a failed unit stopped only if nothing of it is left for a stop to end.
func (r *resource) probeDown(ctx context.Context, now systemd.Snapshot) error {
	if now.Active == systemd.Failed {
		scope, err := r.systemd.Scope(ctx, r.unit)
		if err != nil {
			return err
		}
		if len(scope.Survivors()) > 0 {
			return r.fail(ocf.Failed, "has failed and left processes behind")
		}
	}
	// Pacemaker sends no stop to a resource that it finds stopped.
	if r.record != (record{}) || systemd.HasDropIns(r.unit) {
		r.disown(ctx)
	}
	return ocf.ErrStopped
}
