// Package ready is ocf:k8s:ready: the agent, the watcher that it runs, and the hand-over that
// precedes a stop of the observed unit. None of them ever starts, stops or edits that unit.
package ready

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"ocf-k8s/agent/attribute"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/runfile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

// Agent returns the agent.
func Agent() ocf.Agent {
	return ocf.Agent{Spec: spec.Ready(), Forgiven: spec.Stop, Actions: map[spec.ActionName]ocf.Action{
		spec.Start:    action((*resource).start),
		spec.Stop:     action((*resource).stop),
		spec.Monitor:  action((*resource).monitor),
		spec.Reload:   action((*resource).reload),
		spec.Validate: ocf.ValidateParams,
	}}
}

// resource is one attribute for the length of one action.
type resource struct {
	ocf.Request
	helpers
	systemd *systemd.Client
}

func action(do func(*resource, context.Context) error) ocf.Action {
	return func(ctx context.Context, request ocf.Request) error {
		if request.Config.Attribute == "" {
			return ocf.ValidateParams(ctx, request)
		}
		program, err := os.Executable()
		if err != nil {
			return err
		}
		r := &resource{request, helpersOf(program, request.Config.Attribute, request.Env), systemd.NewClient()}
		defer r.systemd.Close()
		return do(r, ctx)
	}
}

// startedDir holds a file for each started attribute, with the id of its resource. It tells a
// resource that has lost its watcher from one that is stopped.
const startedDir = runfile.Dir + "/ready/"

func (r *resource) startedFile() string {
	return startedDir + r.Config.Attribute
}

// attributePatience keeps a lost attribute daemon from holding up an action.
const attributePatience = 2 * time.Second

func (r *resource) start(ctx context.Context) error {
	if r.Invalid != nil {
		return ocf.Exit(ocf.BadArguments, r.Invalid.Error())
	}
	_ = runfile.Ensure(r.startedFile(), r.Env.Resource()) // without it, Pacemaker repairs a lost watcher in our place
	return r.launch(ctx, r.systemd)
}

func (r *resource) stop(ctx context.Context) error {
	// Pacemaker can stop a deleted resource with no parameters, so the default may be another's.
	if r.Env.Param(spec.ParamAttribute) == "" {
		started, _ := os.ReadDir(startedDir)
		for _, file := range started {
			if owner, _ := os.ReadFile(startedDir + file.Name()); string(owner) == r.Env.Resource() {
				r.Config.Attribute, r.helpers = file.Name(), helpersOf("", file.Name(), r.Env)
			}
		}
	}
	deadline, _ := ctx.Deadline()
	ending, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	err := errors.Join(runfile.Remove(r.startedFile()), r.end(ending, r.systemd))
	deleting, cancel := context.WithTimeout(ctx, attributePatience)
	defer cancel()
	return errors.Join(err, attribute.Delete(deleting, r.Config.Attribute))
}

func (r *resource) reload(ctx context.Context) error {
	if r.Invalid != nil {
		r.Log.Warn(fmt.Sprint("keeps its earlier parameters: ", r.Invalid))
	}
	if err := r.monitor(ctx); !errors.Is(err, ocf.ErrStopped) {
		return err
	}
	return nil
}

// monitor is the backstop. It repairs the watcher itself, which is quicker than a recovery and
// holds up no transition.
func (r *resource) monitor(ctx context.Context) error {
	report, err := r.systemd.Report(ctx, r.watcher.Unit)
	if err != nil {
		return err
	}
	if _, err := os.Stat(r.startedFile()); err != nil && report.Down() {
		return ocf.ErrStopped
	}
	asking, cancel := context.WithTimeout(ctx, attributePatience)
	defer cancel()
	alive := report.Running() && mono.Now().Since(report.Heartbeat) <= heartbeat
	published, _ := attribute.Get(asking, r.Config.Attribute) // no answer calls for a fresh write too

	switch {
	case !alive:
		r.Log.Warn("is replacing its watcher, which is dead or stuck")
		if published == string(spec.IsReady) {
			if err := attribute.Set(asking, r.Config.Attribute, string(spec.Doubtful)); err != nil {
				return err
			}
		}
		return r.start(ctx)
	case r.Invalid == nil && !slices.Equal(report.Environment, r.watcher.Environment):
		return r.start(ctx)
	case !strings.HasPrefix(report.Status, published+":"):
		return r.systemd.Signal(ctx, r.watcher.Unit, republishSignal, systemd.MainProcess)
	}
	return nil
}
