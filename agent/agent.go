// Package agent is ocf:k8s:systemd: it turns what systemd and a health endpoint say into OCF results.
package agent

import (
	"context"
	"fmt"

	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

// Systemd returns the agent.
func Systemd() ocf.Agent {
	return ocf.Agent{Spec: spec.Systemd(), Actions: map[spec.ActionName]ocf.Action{
		spec.Start:    action((*resource).start),
		spec.Stop:     action((*resource).stop),
		spec.Monitor:  monitor,
		spec.Reload:   action((*resource).reload),
		spec.Validate: validate,
	}}
}

// resource is one unit for the length of one action, which is that of the process.
type resource struct {
	ocf.Request
	unit    spec.Unit
	systemd *systemd.Client
	record  record
}

func newResource(request ocf.Request) *resource {
	return &resource{Request: request, unit: request.Config.Unit, systemd: systemd.NewClient()}
}

func action(do func(*resource, context.Context) error) ocf.Action {
	return func(ctx context.Context, request ocf.Request) error {
		r := newResource(request)
		r.record = loadRecord(r.unit)
		return do(r, ctx)
	}
}

// fail ends an action with a reason that begins with the unit's name.
func (r *resource) fail(code ocf.Code, predicate string) error {
	return ocf.Exit(code, r.unit.Short()+" "+predicate)
}

func (r *resource) warn(predicate string) { r.Log.Warn(string(r.unit) + " " + predicate) }

// misconfigured is the answer of an action that cannot go on without a unit. No node has one.
func (r *resource) misconfigured() error { return ocf.Exit(ocf.NotConfigured, r.Invalid.Error()) }

// reload has nothing to apply, since every monitor reads the parameters afresh. It notes the run,
// so that a health check which is new to it is known for an edit.
func (r *resource) reload(ctx context.Context) error {
	if r.unit == "" {
		return r.misconfigured()
	}
	if r.Invalid != nil {
		r.warn(fmt.Sprint("goes by unit state alone: ", r.Invalid))
	}
	if now, err := r.systemd.Observe(ctx, r.unit); err == nil && r.record.Liveness.Run != now.Began && now.Running() {
		r.remember(func() { r.record.Liveness = liveness{Run: now.Began} })
	}
	return nil
}

func validate(ctx context.Context, request ocf.Request) error {
	if err := ocf.ValidateParams(ctx, request); err != nil || !request.Env.MayInspectHost() {
		return err
	}
	return action((*resource).validateHost)(ctx, request)
}

func (r *resource) validateHost(ctx context.Context) error {
	state, err := r.systemd.State(ctx, r.unit)
	if err != nil {
		return err
	}
	if err := r.startable(state); err != nil {
		return err
	}
	settings, err := r.systemd.Settings(ctx, r.unit)
	if settings.FileState == "enabled" {
		r.warn("is enabled, so it starts at boot outside the cluster; run: systemctl disable " + string(r.unit))
	}
	return err
}

// startable refuses a unit that this node cannot start. A masked or deleted one may still be running.
func (r *resource) startable(state systemd.State) error {
	switch {
	case state.Load == systemd.Loaded || state.Running():
		return nil
	case state.Load == systemd.NotFound:
		return r.fail(ocf.NotInstalled, "is not installed: its unit file was not found")
	case state.Load == systemd.Masked:
		return r.fail(ocf.NotInstalled, "is masked")
	}
	return r.fail(ocf.NotInstalled, fmt.Sprintf("has a bad unit file (%s); see systemctl status", state.Load))
}
