package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"ocf-k8s/agent/attribute"
	"ocf-k8s/agent/health"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/systemd"
)

const (
	etcdInterval = 5 * time.Second
	// etcdSteady is how long the check must pass, or fail, without a break to count as doing so.
	// With one member hung it comes and goes on every API server.
	etcdSteady = 20 * time.Second
	// etcdBlame is how long everything else must then look well before the API server is to blame.
	etcdBlame = 10 * time.Second

	// etcdAttribute is a private node attribute, so writing it starts no transition.
	etcdAttribute = "ocf-k8s-reaches-etcd"
)

// etcdVerdict is what an API server tells its peers.
type etcdVerdict string

const (
	verdictUnknown etcdVerdict = ""
	verdictSteady  etcdVerdict = "true"
	verdictNot     etcdVerdict = "false"
)

// etcdWatch is the history of one API server's etcd check.
type etcdWatch struct {
	Run, Asked mono.Instant
	// Passing is the last outcome, unchanged Since then.
	Passing bool
	Since   mono.Instant
	// Passed tells whether this run ever has. If not, a restart has just been tried.
	Passed      bool
	BlamedSince mono.Instant
	Published   etcdVerdict
}

// note adds an outcome to the history.
func (w *etcdWatch) note(now, run mono.Instant, passing bool) {
	if w.Run != run {
		*w = etcdWatch{Run: run, Published: w.Published}
	}
	if w.Passing != passing || w.Since == 0 {
		w.Passing, w.Since, w.BlamedSince = passing, now, 0
	}
	w.Asked, w.Passed = now, w.Passed || passing
}

func (w *etcdWatch) steady(now mono.Instant) bool { return now.Since(w.Since) >= etcdSteady }

// blame tells whether a restart is called for. othersWell is asked only when it matters.
func (w *etcdWatch) blame(now mono.Instant, othersWell func() bool) bool {
	if w.Passing || !w.Passed || !w.steady(now) || !othersWell() {
		w.BlamedSince = 0
		return false
	}
	if w.BlamedSince == 0 {
		w.BlamedSince = now
	}
	return now.Since(w.BlamedSince) >= etcdBlame
}

// checkEtcd fails an API server that alone cannot use an etcd which works.
func (r *resource) checkEtcd(ctx context.Context, prober *health.Prober, plan profile.Plan, now systemd.Snapshot, live health.Result) error {
	if plan.WithEtcd == "" || len(plan.Etcd) == 0 {
		return nil
	}
	watch := r.record.Etcd
	if watch.Run == now.Began && mono.Now().Since(watch.Asked) < etcdInterval {
		return nil
	}
	result := live
	if live.Outcome == health.Pass {
		asking, cancel := probeContext(ctx)
		defer cancel()
		result = prober.Ask(asking, plan.WithEtcd)
	}
	clock := mono.Now()
	watch.note(clock, now.Began, result.Outcome == health.Pass)
	verdict := verdictNot
	if watch.Passing && watch.steady(clock) {
		verdict = verdictSteady
	}
	if verdict != watch.Published && publishEtcdVerdict(ctx, verdict) {
		watch.Published = verdict
	}
	restart := watch.blame(clock, func() bool {
		// Our own verdict is withdrawn, so any other is a peer's.
		return result.FailsOnly(profile.EtcdCheck) && watch.Published == verdictNot && hasQuorum(AskEtcd(ctx, plan.Etcd)) && peerReachesEtcd(ctx)
	})
	r.remember(func() { r.record.Etcd = watch })
	if restart {
		failing := clock.Since(watch.Since).Round(time.Second)
		return r.fail(ocf.Failed, fmt.Sprintf("has failed its etcd check for %v, while etcd and another API server work", failing))
	}
	return nil
}

// EtcdMember is one configured endpoint's answer. It passes only while it has a quorum.
type EtcdMember struct {
	URL    string
	Result health.Result
}

// AskEtcd asks each endpoint separately and all at once.
func AskEtcd(ctx context.Context, endpoints []health.Endpoint) []EtcdMember {
	ctx, cancel := probeContext(ctx)
	defer cancel()
	members := make([]EtcdMember, len(endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range endpoints {
		asking.Go(func() { members[i] = EtcdMember{endpoint.String(), health.Ask(ctx, endpoint, "/health")} })
	}
	asking.Wait()
	return members
}

func hasQuorum(members []EtcdMember) bool {
	unwell := slices.DeleteFunc(slices.Clone(members), func(m EtcdMember) bool { return m.Result.Outcome == health.Pass })
	return 2*len(unwell) < len(members)
}

// attributePatience is short because these calls only ever allow a restart, and a stop makes one.
const attributePatience = time.Second

func publishEtcdVerdict(ctx context.Context, verdict etcdVerdict) bool {
	ctx, cancel := context.WithTimeout(ctx, attributePatience)
	defer cancel()
	return attribute.SetPrivate(ctx, etcdAttribute, string(verdict)) == nil
}

func peerReachesEtcd(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, attributePatience)
	defer cancel()
	values, _ := attribute.OnAllNodes(ctx, etcdAttribute) // with no answer, no peer is known to be well
	return slices.Contains(values, string(verdictSteady))
}

func (r *resource) withdrawEtcdVerdict(ctx context.Context) {
	if deadline, _ := ctx.Deadline(); r.record.Etcd.Passed && r.record.Etcd.Published != verdictNot && time.Until(deadline) > attributePatience {
		publishEtcdVerdict(ctx, verdictNot)
	}
}
