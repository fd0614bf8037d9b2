package ready

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

// The commands of this program that the helpers run.
const (
	WatchCommand    = "watch"
	HandOverCommand = "hand-over"
)

// helpers are the two transient services of one resource.
type helpers struct{ watcher, companion systemd.Helper }

func helpersOf(program, attribute string, env ocf.Environment) helpers {
	environment := []string{"GOMAXPROCS=1"} // more threads only cost idle time
	for _, param := range spec.Ready().Params {
		if value := env.Param(param.Name); value != "" {
			environment = append(environment, ocf.ParamPrefix+string(param.Name)+"="+value)
		}
	}
	helper := func(name, command, description string) systemd.Helper {
		return systemd.Helper{
			Unit:    spec.Unit("ocf-k8s-" + name + "@" + attribute + ".service"),
			Command: []string{program, command}, Environment: environment, Description: description + attribute,
		}
	}
	return helpers{
		watcher:   helper("watch", WatchCommand, "Readiness watcher for "),
		companion: helper("handover", HandOverCommand, "Address hand-over for "),
	}
}

const pollPause = 50 * time.Millisecond

func (h helpers) launch(ctx context.Context, client *systemd.Client) error {
	if err := h.end(ctx, client); err != nil {
		return err
	}
	if err := client.StartDaemon(ctx, h.watcher, heartbeat); err != nil {
		return fmt.Errorf("cannot start the watcher: %w", err)
	}
	for {
		state, err := client.State(ctx, h.watcher.Unit)
		if err != nil || state.Running() {
			return err
		}
		if state.Down() || client.AwaitChange(ctx, pollPause) != nil {
			return fmt.Errorf("the watcher did not start; see journalctl -u %s", h.watcher.Unit)
		}
	}
}

// end stops the watcher first, or it would arm the companion again.
func (h helpers) end(ctx context.Context, client *systemd.Client) error {
	for _, unit := range []spec.Unit{h.watcher.Unit, h.companion.Unit} {
		for asked := false; ; asked = true {
			state, err := client.State(ctx, unit)
			if err != nil {
				return err
			}
			if state.Down() {
				break
			}
			if state.Active == systemd.Deactivating && !asked {
				// A hand-over under way may be waiting for the very transition that we are part of.
				err = client.Signal(ctx, unit, syscall.SIGTERM, systemd.AllProcesses)
			}
			if err == nil && state.Job != systemd.StopJob {
				err = client.Stop(ctx, unit, systemd.AtOnce)
			}
			if err != nil {
				return err
			}
			if client.AwaitChange(ctx, pollPause) != nil {
				return fmt.Errorf("%s did not stop", unit)
			}
		}
	}
	return nil
}
