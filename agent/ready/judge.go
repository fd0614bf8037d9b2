package ready

import (
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

const (
	// A node earns its way back by being well for a while, twice as long after each quick relapse.
	shortestProbation, longestProbation = 2 * time.Second, 16 * time.Second
	relapseWithin                       = 10 * time.Second
	// etcdSustained is how long etcd's check must fail to make a node unready, and then pass to
	// make it ready. A fault of etcd itself comes and goes on every node, and so moves nothing.
	etcdSustained = 10 * time.Second
)

// verdict is a readiness and its reason.
type verdict struct {
	readiness spec.Readiness
	why       string
}

func (v verdict) String() string { return string(v.readiness) + ": " + v.why }

// finding is the latest word from one source.
type finding struct {
	known bool
	// fault is empty when all is well.
	fault string
}

// judge turns findings into a verdict. It reads no clock of its own.
type judge struct {
	unit, probe, etcd finding
	run               mono.Instant
	// blind says why nothing can be known, or is empty.
	blind string

	wellSince mono.Instant
	probation time.Duration
	// etcdSince is when etcd's check last changed its answer; zero if it has only ever passed.
	etcdSince mono.Instant
}

// newJudge returns a judge that waits for word of the unit only if there is one.
func newJudge(hasUnit bool) *judge { return &judge{unit: finding{known: !hasUnit}} }

func (j *judge) seeUnit(now mono.Instant, unit systemd.Snapshot) {
	if j.unit.known && j.run != unit.Began {
		j.relapse(now) // a restart too quick to have been seen
	}
	j.run, j.unit = unit.Began, finding{known: true}
	switch {
	case unit.Leaving():
		j.unit.fault = "the unit is being stopped"
	case !unit.Running():
		j.unit.fault = "the unit is " + string(unit.Active)
	}
	j.update(now)
}

// seeProbe takes the fast probe's result, which has no Outcome where there is nothing to ask.
func (j *judge) seeProbe(now mono.Instant, result health.Result, hasUnit bool) {
	j.probe, j.blind = finding{known: true}, ""
	switch result.Outcome {
	case health.Pass:
	case health.Fail, health.Refused, health.Silent:
		if !result.FailsOnly(profile.EtcdCheck) {
			j.probe.fault = "the endpoint " + result.Detail
		}
	default:
		// With a wrong probe the unit's state, or the mere fact of an answer, still lets the address
		// leave a dead node. Calling every node doubtful would pin it there.
		if !hasUnit && !result.Answered {
			j.blind = "the endpoint " + result.Detail
		}
	}
	j.update(now)
}

// seeEtcd takes the slow probe's result, which has no Outcome where there is no such check.
func (j *judge) seeEtcd(now mono.Instant, result health.Result) {
	if j.localFault() != "" || result.Outcome == health.Refused {
		return
	}
	seen := finding{known: true}
	if result.Outcome == health.Silent || result.Outcome == health.Fail {
		seen.fault = "its etcd check fails"
	}
	if seen.fault != j.etcd.fault {
		j.etcdSince = now
	}
	j.etcd = seen
}

func (j *judge) localFault() string {
	if j.unit.fault != "" {
		return j.unit.fault
	}
	return j.probe.fault
}

func (j *judge) update(now mono.Instant) {
	switch {
	case j.localFault() != "":
		j.relapse(now)
	case j.wellSince == 0:
		j.wellSince = now
	}
}

func (j *judge) relapse(now mono.Instant) {
	switch {
	case j.probation == 0:
		j.probation = shortestProbation
	case j.wellSince == 0: // the same fault still
	case now.Since(j.wellSince) < relapseWithin:
		j.probation = min(2*j.probation, longestProbation)
	default:
		j.probation = shortestProbation
	}
	j.wellSince, j.etcd.known = 0, false
}

// decided tells whether every source has spoken, or one has said enough.
func (j *judge) decided() bool {
	return j.localFault() != "" || j.unit.known && j.probe.known && j.etcd.known
}

func (j *judge) verdict(now mono.Instant) verdict {
	etcdSettled := j.etcdSince == 0 || now.Since(j.etcdSince) >= etcdSustained
	switch {
	case j.localFault() != "":
		return verdict{spec.Unready, j.localFault()}
	case j.etcd.fault != "" && etcdSettled:
		return verdict{spec.Unready, j.etcd.fault}
	case j.etcd.fault != "":
		return verdict{spec.Doubtful, j.etcd.fault}
	case j.blind != "":
		return verdict{spec.Doubtful, j.blind}
	case !j.decided():
		return verdict{spec.Doubtful, "not every check has answered yet"}
	case !etcdSettled || now.Since(j.wellSince) < j.probation:
		return verdict{spec.Doubtful, "it has only just recovered"}
	}
	return verdict{spec.IsReady, "every check passes"}
}
