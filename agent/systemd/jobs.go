package systemd

import (
	"context"
	"syscall"

	"ocf-k8s/agent/spec"
)

// Mode says how a job treats the jobs of other units.
type Mode string

const (
	// InOrder waits its turn and passes on to dependencies.
	InOrder Mode = "replace"
	// AtOnce skips ordering. Sent after InOrder, it releases the job that is already queued.
	AtOnce Mode = "ignore-dependencies"
)

// Start queues a start, after clearing any failed state and start limit.
func (c *Client) Start(ctx context.Context, unit spec.Unit, mode Mode) error {
	return c.do(ctx, optional(manager("ResetFailedUnit", unit)), manager("StartUnit", unit, mode))
}

// Stop queues a stop. It thaws the unit first, since systemd 256 will not stop a frozen one.
func (c *Client) Stop(ctx context.Context, unit spec.Unit, mode Mode) error {
	var freezer string
	q := query{unit: unit}
	get(&q, unitSection, "FreezerState", &freezer) // from systemd 246
	stop := manager("StopUnit", unit, mode)
	err := c.do(ctx, optional(q.calls[0]), stop)
	if freezer != "" && freezer != "running" {
		if err := c.do(ctx, optional(manager("ThawUnit", unit))); err != nil {
			return err
		}
		err = c.do(ctx, stop)
	}
	if Refused(err, NoSuchUnit) {
		return nil
	}
	return err
}

// Target names the processes of a unit that a signal goes to.
type Target string

// The targets.
const (
	MainProcess    Target = "main"
	ControlProcess Target = "control"
	AllProcesses   Target = "all"
)

// Signal sends a signal to whichever of the targets exist, without waiting.
func (c *Client) Signal(ctx context.Context, unit spec.Unit, signal syscall.Signal, targets ...Target) error {
	var calls []*call
	for _, target := range targets {
		calls = append(calls, optional(manager("KillUnit", unit, target, int32(signal))))
	}
	return c.do(ctx, calls...)
}

// ResetFailed turns a failed unit into an inactive one.
func (c *Client) ResetFailed(ctx context.Context, unit spec.Unit) error {
	return c.do(ctx, optional(manager("ResetFailedUnit", unit)))
}

// ClusterStopping tells whether Pacemaker has a stop job. Until that ends, ordering holds back
// every job of a unit that is Before= it, while Pacemaker waits for that very job.
func (c *Client) ClusterStopping(ctx context.Context, unit spec.Unit) (bool, error) {
	// Naming the unit first keeps AwaitChange on it.
	states, err := c.States(ctx, unit, pacemaker, pacemakerRemote)
	return err == nil && (states[1].Leaving() || states[2].Leaving()), err
}
