package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

// enforceRetry keeps monitors from asking for a refused daemon-reload every second.
const enforceRetry = time.Minute

// own switches off systemd's restarting and orders the unit before Pacemaker. A full /run or a
// refused reload is no reason to keep a service down, so it is only logged; monitors try again.
func (r *resource) own(ctx context.Context) {
	err := r.writeDropIns()
	if err == nil {
		err = r.systemd.Enforce(ctx, r.unit)
	}
	if err != nil && r.record.EnforceFailed == 0 {
		r.warn(fmt.Sprint("may still be restarted by systemd: ", err))
	}
	r.remember(func() {
		// Under another restart policy the markers still work, and no reload would help.
		r.record.Enforced = err == nil || errors.Is(err, systemd.ErrOverridden)
		r.record.Resource, r.record.EnforceFailed = r.Env.Resource(), 0
		if !r.record.Enforced {
			r.record.EnforceFailed = mono.Now()
		}
	})
}

// writeDropIns also keeps systemd from killing a service that is only waiting for its peers.
func (r *resource) writeDropIns() error {
	return systemd.WriteDropIns(r.unit, r.Config.UnitAsTyped, profile.ServiceOf(r.Config).NeedsQuorum())
}

// adopt gives a running unit all that a start would have, and costs two stats when it has it.
func (r *resource) adopt(ctx context.Context, now systemd.Snapshot) error {
	if !r.record.Enforced && r.record.EnforceFailed == 0 {
		scope, err := r.systemd.Scope(ctx, r.unit)
		if err != nil {
			return err
		}
		r.remember(func() { r.record.Cgroup, r.record.Restarts = scope.Cgroup, now.Restarts })
	}
	retryDue := r.record.EnforceFailed == 0 || mono.Now().Since(r.record.EnforceFailed) > enforceRetry
	if retryDue && (!r.record.Enforced || r.Env.IsProbe() || !systemd.HasDropIns(r.unit)) {
		r.own(ctx)
	}
	// A stop that was killed half-way, or a count that an outside restart cleared.
	r.remember(func() { r.record.Stopping, r.record.Restarts = false, min(r.record.Restarts, now.Restarts) })
	if r.record.Enforced && !now.Marked && now.Job == systemd.NoJob {
		if err := r.systemd.Mark(ctx, r.unit); !systemd.Refused(err) {
			return err
		}
	}
	return nil
}

// disown undoes own for a unit that is down. systemd keeps the settings only while something else
// keeps the unit loaded, and then until its next reload.
func (r *resource) disown(ctx context.Context) {
	r.withdrawEtcdVerdict(ctx)
	err := errors.Join(r.systemd.Unmark(ctx, r.unit), systemd.RemoveDropIns(r.unit), forget(r.unit))
	if err != nil {
		r.warn(fmt.Sprint("is stopped, but was not cleaned up: ", err))
	}
}

// task returns the job of a helper resource, or "" for an ordinary one.
func (r *resource) task() spec.Task { return spec.Task(r.Env.Meta(spec.MetaTask)) }

// runTask reports success as "stopped", so that Pacemaker has nothing more to do with the helper.
func (r *resource) runTask(ctx context.Context) (err error) {
	switch r.task() {
	case spec.TaskCheck:
		_, err = r.systemd.State(ctx, r.unit)
	case spec.TaskRelease:
		err = r.handBack(ctx, strings.Fields(r.Env.Meta(spec.MetaUnits)))
	default:
		err = fmt.Errorf("this node's ocf-k8s does not know the task %.20q", r.task())
	}
	if err != nil {
		return err
	}
	return ocf.ErrStopped
}

func (r *resource) handBack(ctx context.Context, names []string) error {
	units := map[spec.Unit]string{}
	for _, name := range names {
		unit, err := spec.ParseUnit(name)
		if err != nil {
			return err
		}
		units[unit] = name
		owned := resource{Request: r.Request, unit: unit, record: loadRecord(unit)}
		owned.withdrawEtcdVerdict(ctx)
		if err := forget(unit); err != nil {
			return err
		}
	}
	return r.systemd.HandBack(ctx, units)
}
