package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

const (
	// killReserve is the most that is kept back from the timeout for SIGKILL to work.
	killReserve = 5 * time.Second
	// hungPatience is all that a service gets after SIGTERM once a monitor has found it hung.
	hungPatience = time.Second
	// repeatPause spaces out repeated stop requests and kills.
	repeatPause = 100 * time.Millisecond
)

// stop needs nothing but the unit's name: a failed stop fences the node.
func (r *resource) stop(ctx context.Context) error {
	// Pacemaker can stop a deleted resource with no parameters at all.
	if r.Env.Param(spec.ParamUnit) == "" {
		r.unit = unitOf(r.Env.Resource())
		r.record = loadRecord(r.unit)
	}
	if r.unit == "" {
		r.Log.Warn(fmt.Sprint("nothing to stop: ", r.Invalid))
		return nil
	}
	if r.task() != "" {
		return nil
	}
	s := shutdown{resource: r}
	if err := s.begin(ctx); errors.Is(err, systemd.ErrAbsent) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.await(ctx); err != nil {
		if ctx.Err() != nil && s.waitingFor != "" {
			return r.fail(ocf.Failed, "did not stop in time: "+s.waitingFor)
		}
		return err
	}
	if s.state.Active == systemd.Failed {
		if err := r.systemd.ResetFailed(ctx, r.unit); err != nil {
			r.warn(fmt.Sprint("is stopped, but still shows as failed: ", err))
		}
	}
	r.disown(ctx)
	return nil
}

// shutdown is one stop in progress.
type shutdown struct {
	*resource
	scope      systemd.Scope
	state      systemd.State
	waitingFor string
	// killAt is fixed by the timeout; patience, if set, brings it forward once SIGTERM is sent.
	killAt   time.Time
	patience time.Duration
	drain    <-chan time.Duration
	// When each step was last taken.
	asked, signalled      time.Time
	hurried, killed, hung bool
}

func (s *shutdown) begin(ctx context.Context) error {
	deadline, _ := ctx.Deadline()
	s.killAt = deadline.Add(-min(time.Until(deadline)/4, killReserve))
	now, err := s.systemd.Observe(ctx, s.unit)
	if err != nil {
		return err
	}
	if s.scope, err = s.systemd.Scope(ctx, s.unit); err != nil {
		return err
	}
	s.scope.Cgroup = cmp.Or(s.scope.Cgroup, s.record.Cgroup)
	if now.Down() {
		return nil
	}
	s.remember(func() { s.record.Stopping = true })
	if s.record.Liveness.Hung && s.record.Liveness.Run == now.Began {
		s.patience, s.hung = hungPatience, true
	} else if s.Invalid == nil {
		processes := profile.Processes{Main: int(now.MainPID), All: s.scope.Cgroup.PIDs}
		s.drain = aside(func() time.Duration { return profile.Resolve(s.Config, processes).Drain }, s.warn)
	}
	return nil
}

func (s *shutdown) await(ctx context.Context) error {
	for {
		state, err := s.systemd.State(ctx, s.unit)
		if err != nil {
			return err
		}
		s.state = state
		pause := pollPause
		if state.Down() {
			if s.sweep() {
				return nil
			}
			pause /= 5 // systemd has no signal for these processes
		} else if err := s.press(ctx); err != nil {
			return err
		}
		if err := s.systemd.AwaitChange(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *shutdown) overdue() bool { return !time.Now().Before(s.killAt) }

// due tells whether a step may be taken again, and if so notes that it is.
func due(last *time.Time) bool {
	if time.Since(*last) < repeatPause {
		return false
	}
	*last = time.Now()
	return true
}

// press takes the next step against a unit that is not down yet.
func (s *shutdown) press(ctx context.Context) error {
	s.waitingFor = "it is still " + s.state.String()
	select {
	case s.patience = <-s.drain:
		s.drain = nil
	default:
	}
	// A server that still works is left to its ExecStop, after which SIGTERM comes.
	if s.state.Active == systemd.Deactivating && s.patience > 0 && (s.hung || s.state.Sub != "stop") {
		if sooner := time.Now().Add(s.patience); sooner.Before(s.killAt) {
			s.killAt = sooner
		}
	}
	switch {
	case s.state.Job != systemd.StopJob:
		// The first time, or something has started it again.
		if due(&s.asked) {
			s.hurried = false
			if err := s.ask(ctx, systemd.InOrder); err != nil {
				return err
			}
		}
	case s.state.Active != systemd.Deactivating && !s.hurried:
		if err := s.hurry(ctx); err != nil {
			return err
		}
	}
	if !s.overdue() || !due(&s.signalled) {
		return nil
	}
	s.noteKill()
	targets := []systemd.Target{systemd.AllProcesses}
	if s.scope.SparesChildren {
		targets = []systemd.Target{systemd.MainProcess, systemd.ControlProcess}
	}
	return s.systemd.Signal(ctx, s.unit, syscall.SIGKILL, targets...)
}

func (s *shutdown) ask(ctx context.Context, mode systemd.Mode) error {
	err := s.systemd.Stop(ctx, s.unit, mode)
	switch {
	case systemd.Refused(err, systemd.OnlyByDependency):
		s.asked = s.killAt // RefuseManualStop: one SIGTERM, and then the kill
		return s.systemd.Signal(ctx, s.unit, syscall.SIGTERM, systemd.MainProcess)
	case systemd.Refused(err) && mode == systemd.InOrder:
		return s.ask(ctx, systemd.AtOnce) // a dependant's job was in the way
	case systemd.Refused(err):
		s.waitingFor = err.Error()
		return nil
	}
	return err
}

// hurry frees a stop job that waits behind Pacemaker's own, or has waited too long behind a dependant's.
func (s *shutdown) hurry(ctx context.Context) error {
	stopping, err := s.systemd.ClusterStopping(ctx, s.unit)
	if err != nil || !stopping && time.Until(s.killAt) > hungPatience {
		return err
	}
	s.hurried = true
	return s.ask(ctx, systemd.AtOnce)
}

func (s *shutdown) noteKill() {
	if !s.killed {
		s.killed = true
		s.warn("has not stopped; sending SIGKILL")
	}
}

// sweep ends the processes that systemd left behind, and tells whether there were none.
func (s *shutdown) sweep() bool {
	survivors := s.scope.Survivors()
	if len(survivors) == 0 {
		return true
	}
	s.waitingFor = fmt.Sprintf("its process %d is still there", survivors[0])
	// Under KillMode=none the main process has had no signal yet. Any other has outlived SIGTERM.
	signal := syscall.SIGKILL
	if s.scope.SparesChildren && !s.overdue() {
		if !s.signalled.IsZero() {
			return false
		}
		signal, s.signalled = syscall.SIGTERM, time.Now()
	} else {
		s.noteKill()
	}
	for _, pid := range survivors {
		_ = syscall.Kill(pid, signal) // the next sweep sees what is left
	}
	return false
}
