package agent

import (
	"encoding/json"
	"os"

	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/runfile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

// record is what one action leaves for the next. Losing it costs a grace period or delays a
// restart, and never causes one, so a record that cannot be read or written fails nothing.
type record struct {
	// Resource is the id of the resource that owns the unit.
	Resource string
	// Enforced is set once the drop-ins are in effect; EnforceFailed is when that last went wrong.
	Enforced      bool
	EnforceFailed mono.Instant
	Cgroup        systemd.Cgroup
	// Restarts is how often systemd had restarted the service before the cluster took it.
	Restarts uint32
	// RefreshSeen is the last time that a snap refresh explained why the unit was down.
	RefreshSeen mono.Instant
	// Stopping tells the hand-over that the cluster is behind this stop.
	Stopping bool

	Liveness liveness
	Etcd     etcdWatch
}

func recordPath(unit spec.Unit) string { return runfile.Dir + "/units/" + string(unit) + ".json" }

func ticketPath(unit spec.Unit) string { return runfile.Dir + "/units/" + string(unit) + ".ticket" }

func forget(unit spec.Unit) error { return runfile.Remove(recordPath(unit), ticketPath(unit)) }

func loadRecord(unit spec.Unit) (r record) {
	if text, err := os.ReadFile(recordPath(unit)); err != nil || json.Unmarshal(text, &r) != nil {
		return record{}
	}
	return r
}

// unitOf finds the unit that a resource owns, or returns "".
func unitOf(resource string) spec.Unit {
	for _, unit := range systemd.Owned() {
		if resource != "" && loadRecord(unit).Resource == resource {
			return unit
		}
	}
	return ""
}

// remember saves the record if change alters it.
func (r *resource) remember(change func()) {
	before := r.record
	change()
	if r.record == before {
		return
	}
	if text, err := json.Marshal(r.record); err == nil {
		_ = runfile.Ensure(recordPath(r.unit), string(text))
	}
}

// StoppedByCluster tells whether a stop action of the agent is under way for the unit.
func StoppedByCluster(unit spec.Unit) bool { return loadRecord(unit).Stopping }
