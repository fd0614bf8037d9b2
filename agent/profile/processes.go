package profile

import (
	"context"
	"slices"

	"ocf-k8s/agent/proc"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

// Processes are the ones that may be the component.
type Processes struct {
	Main int
	// All lists every one, for the few occasions when the main one is not enough.
	All func() []int
}

// OfUnit returns a unit's processes.
func OfUnit(ctx context.Context, client *systemd.Client, unit spec.Unit, run systemd.Run) Processes {
	return Processes{Main: int(run.MainPID), All: func() []int {
		scope, _ := client.Scope(ctx, unit) // with no list, an endpoint is merely not confirmed as ours
		return scope.Cgroup.PIDs()
	}}
}

// OfNode returns the processes on the node's own network, for a service such as a static pod that
// has no unit. That leaves out the API servers of clusters that run in pods.
func OfNode() Processes {
	return Processes{All: func() []int {
		return slices.DeleteFunc(proc.All(), func(pid int) bool { return !proc.SharesNetwork(pid) })
	}}
}
