package agent

import (
	"context"
	"sync"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

// Inspection is what either agent would see of a service now.
type Inspection struct {
	// Unit is zero for a service that has none.
	Unit systemd.Snapshot
	Plan profile.Plan
	// Live has no Outcome when there was nothing to ask, or the unit is not running.
	Live     health.Result
	Listener health.Listener
	// Fallback says why monitors have been going by unit state alone, or is empty.
	Fallback string
	// Etcd is filled in only when asked for.
	Etcd []EtcdMember
}

// Inspect looks at a service as its resource's parameters describe it, and changes nothing. Its
// probes take at most 4 s, and end with ctx.
func Inspect(ctx context.Context, config spec.Config, withEtcd bool) (Inspection, error) {
	var in Inspection
	processes := profile.OfNode()
	hasUnit := config.Unit != ""
	if hasUnit {
		client := systemd.NewClient()
		defer client.Close()
		var err error
		if in.Unit, err = client.Observe(ctx, config.Unit); err != nil {
			return in, err
		}
		processes = profile.OfUnit(ctx, client, config.Unit, in.Unit.Run)
		if history := loadRecord(config.Unit).Liveness; history.Run == in.Unit.Began {
			in.Fallback = history.Fallback
		}
	}
	if in.Plan = profile.Resolve(config, processes); !in.Plan.Probes() {
		return in, nil
	}
	in.Listener = in.Plan.Endpoint.Listener(ctx, processes.All)
	var asking sync.WaitGroup
	if withEtcd {
		asking.Go(func() { in.Etcd = AskEtcd(ctx, in.Plan.Etcd) })
	}
	if !hasUnit || in.Unit.Running() && in.Listener.Stranger == "" {
		prober := health.Prober{Endpoint: in.Plan.Endpoint}
		defer prober.Close()
		in.Live = observe(ctx, &prober, in.Plan).result
	}
	asking.Wait()
	return in, nil
}
