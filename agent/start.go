package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/proc"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

const (
	// A process that ends within the window has failed to start. The window stretches while the
	// service is still busy setting itself up.
	exitWindow, busyExitWindow = 20 * time.Millisecond, 250 * time.Millisecond

	// pollPause bounds each wait for a signal from systemd.
	pollPause = 50 * time.Millisecond
)

func (r *resource) start(ctx context.Context) error {
	switch {
	case r.unit == "":
		return r.misconfigured()
	case r.task() != "":
		return errors.New("a helper resource of ocf-k8s never starts; delete it")
	case r.Invalid != nil:
		// Not 6, which would also stop the instances that are running well.
		return ocf.Exit(ocf.BadArguments, r.Invalid.Error())
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	s := startup{resource: r, asked: mono.Now()}
	if err := s.launch(ctx); err != nil {
		return err
	}
	if err := s.await(ctx); err != nil {
		if ctx.Err() != nil && s.waitingFor != "" {
			return r.fail(ocf.Failed, "did not start in time: "+s.waitingFor)
		}
		return err
	}
	r.remember(func() { r.record.Cgroup, r.record.Restarts, r.record.Liveness = s.cgroup, s.now.Restarts, s.liveness })
	return r.adopt(ctx, s.now)
}

// prepare writes the drop-ins before anything loads the unit, which usually spares a daemon-reload.
func (r *resource) prepare(ctx context.Context) error {
	_ = r.writeDropIns() // own reports a failure
	if err := r.systemd.Pin(ctx, r.unit); err != nil {
		return err
	}
	state, err := r.systemd.Find(ctx, r.unit)
	if err != nil {
		return err
	}
	if err := r.startable(state); err != nil {
		r.disown(ctx)
		return err
	}
	r.own(ctx)
	return nil
}

// startup is one start in progress.
type startup struct {
	*resource
	asked      mono.Instant
	now        systemd.Snapshot
	cgroup     systemd.Cgroup
	waitingFor string
	hurried    bool
	// up is when the service was first seen to have its process.
	up       time.Time
	liveness liveness
	stranger string
	// checks are those that the server named in its last answer.
	checks []string
}

func (s *startup) launch(ctx context.Context) (err error) {
	if s.now, err = s.systemd.Snapshot(ctx, s.unit); err != nil {
		return err
	}
	if s.now.Running() && !s.now.Leaving() {
		s.asked = s.now.Began
		return nil
	}
	// A start would sit out RestartSec.
	if s.now.AwaitsRestart() {
		if err := s.systemd.Stop(ctx, s.unit, systemd.AtOnce); err != nil {
			return err
		}
		for s.now.AwaitsRestart() && err == nil {
			_ = s.systemd.AwaitChange(ctx, pollPause) // Snapshot reports the deadline
			s.now, err = s.systemd.Snapshot(ctx, s.unit)
		}
	}
	if s.now.Active == systemd.Activating {
		s.asked = s.now.Began
	}
	if err = s.systemd.Start(ctx, s.unit, systemd.InOrder); systemd.Refused(err) {
		return s.fail(ocf.Failed, "cannot be started: "+err.Error())
	}
	return err
}

// await believes the unit's state over the job's result.
func (s *startup) await(ctx context.Context) error {
	for {
		now, err := s.systemd.Snapshot(ctx, s.unit)
		if err != nil {
			return err
		}
		s.now = now
		pause := pollPause
		switch {
		case now.Down(), now.AwaitsRestart(), now.Active == systemd.Deactivating && now.Job == systemd.NoJob:
			return s.explain(ctx)
		case now.Running() && now.Job == systemd.NoJob, s.mayLeaveActivating():
			if pause, err = s.confirm(ctx); err != nil || pause == 0 {
				return err
			}
		default:
			s.waitingFor = "it is still " + now.String()
			if now.Active == systemd.Inactive {
				s.waitingFor = "its job waits for another unit"
				if err := s.hurry(ctx); err != nil {
					return err
				}
			}
		}
		if err := s.systemd.AwaitChange(ctx, pause); err != nil {
			return err
		}
	}
}

// mayLeaveActivating picks out a service whose readiness notice may wait on other nodes, as etcd's
// does on a quorum. Its health, not its notice, decides.
func (s *startup) mayLeaveActivating() bool {
	return s.now.Active == systemd.Activating && s.now.Sub == "start" && s.now.MainPID != 0 &&
		profile.ServiceOf(s.Config).Component != spec.ProfileNone
}

// hurry frees a job that waits behind Pacemaker's own stop.
func (s *startup) hurry(ctx context.Context) error {
	stopping, err := s.systemd.ClusterStopping(ctx, s.unit)
	if !stopping || s.hurried {
		return err
	}
	s.hurried = true
	return s.systemd.Start(ctx, s.unit, systemd.AtOnce)
}

func (s *startup) explain(ctx context.Context) error {
	why, err := s.systemd.WhyNotStarted(ctx, s.unit, s.asked)
	if err != nil {
		return err
	}
	if s.stranger != "" {
		why += "; " + s.stranger
	}
	return s.fail(ocf.Failed, why)
}

// confirm looks at a service that is up, and returns how long to wait before looking again, or
// zero when the start is done.
func (s *startup) confirm(ctx context.Context) (time.Duration, error) {
	if s.now.MainPID == 0 && s.Config.HealthURL == "" {
		return s.lookAgain(ctx)
	}
	if s.up.IsZero() {
		scope, err := s.systemd.Scope(ctx, s.unit)
		if err != nil {
			return 0, err
		}
		s.up, s.cgroup = time.Now(), scope.Cgroup
	}
	if !s.liveness.Passed && !s.healthSettled(ctx) {
		return pollPause, nil
	}
	switch age := time.Since(s.up); {
	case age < exitWindow:
		return exitWindow - age, nil
	case age < busyExitWindow && !s.liveness.Passed && slices.ContainsFunc(s.cgroup.PIDs(), proc.Busy):
		return exitWindow / 2, nil
	}
	return s.lookAgain(ctx)
}

// lookAgain ends the start unless the process died while we were asking. That includes the moment
// between a snapshot's state and its PID, which leaves it looking like a unit that has no process.
func (s *startup) lookAgain(ctx context.Context) (time.Duration, error) {
	now, err := s.systemd.Snapshot(ctx, s.unit)
	if err == nil && (now.MainPID != s.now.MainPID || now.State != s.now.State) {
		return time.Nanosecond, nil
	}
	return 0, err
}

// healthSettled asks once, and tells whether there is no point in waiting longer.
func (s *startup) healthSettled(ctx context.Context) bool {
	plan := profile.Resolve(s.Config, profile.Processes{Main: int(s.now.MainPID), All: s.cgroup.PIDs})
	if !plan.Probes() {
		return true
	}
	limit := s.up.Add(spec.HealthWait)
	if deadline, _ := ctx.Deadline(); deadline.Add(-time.Second).Before(limit) {
		limit = deadline.Add(-time.Second)
	}
	late := !time.Now().Before(limit)

	listener := plan.Endpoint.Listener(ctx, s.cgroup.PIDs)
	if listener.Stranger != "" {
		s.stranger = fmt.Sprintf("%s holds port %s", listener.Stranger, plan.Endpoint.Port)
		return late
	}
	// etcd serves nobody until it has a quorum, and the next member may be waiting for this start.
	if late || plan.Component == spec.Etcd {
		return true
	}
	// Short, so that a death is noticed meanwhile.
	ctx, cancel := context.WithTimeout(ctx, min(time.Second, time.Until(limit)))
	defer cancel()
	path := plan.Live
	if plan.Component == spec.APIServer {
		path = plan.Ready(s.checks) // dependants need more than liveness
	}
	prober := health.Prober{Endpoint: plan.Endpoint}
	defer prober.Close()
	result := askLive(ctx, &prober, plan, path)
	s.checks = result.Checks
	if result.Answered && !listener.Ours {
		// It may have begun to listen only now.
		listener = plan.Endpoint.Listener(ctx, s.cgroup.PIDs)
	}
	if listener.Stranger != "" {
		return false
	}
	s.liveness = liveness{
		Run: s.now.Began, Target: target(plan), Confirmed: listener.Ours,
		Answered: result.Answered, Passed: result.Outcome == health.Pass,
	}
	// An API server says 403 until it has set up its roles.
	return result.Outcome == health.Pass || result.Outcome == health.Unusable && !settingUp(plan, result)
}

func settingUp(plan profile.Plan, result health.Result) bool {
	const forbidden = 403
	return plan.Component == spec.APIServer && result.Status == forbidden
}
