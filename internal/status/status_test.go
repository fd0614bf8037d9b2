package status

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
	"ocf-k8s/internal/local"
	"ocf-k8s/internal/screen"
	"ocf-k8s/internal/view/viewtest"
)

func drawn(r Report) string {
	var s screen.Screen
	var out strings.Builder
	r.Draw(&s)
	_, _ = s.WriteTo(&out)
	return out.String()
}

func TestATroubledClusterOnOneScreen(t *testing.T) {
	c := viewtest.Read(t, viewtest.ControlPlane(),
		viewtest.Constraint(`<rsc_location id="ocf-k8s-drain-k8s-vip-on-n3" rsc="k8s-vip" node="n3" score="-INFINITY"/>`),
		viewtest.Readiness(2, spec.Unready),
		viewtest.Failure("kube-apiserver", "n2", "exited with&#10;status 1", "stop"),
		viewtest.Failure("kube-scheduler", "n3", "was killed", "start"))
	services := local.Services(t.Context(), c.CIB)
	running := systemd.State{Active: systemd.Active, Sub: "running"}
	services[0].Unit.State, services[0].Live.Outcome = running, health.Pass
	services[1].Unit.State, services[1].Live = running, health.Result{Outcome: health.Silent, Detail: "does not answer"}
	services[1].Plan = profile.Plan{Endpoint: health.Endpoint{Host: "127.0.0.1", Port: "10257"}, Live: "/healthz"}
	services[2].Unit.State = systemd.State{Active: systemd.Inactive, Sub: "dead"}

	assert.Equal(t, `3 of 3 nodes online, with quorum

                         n1       n2       n3
node                     online   online   online, drained
kube-apiserver           started  -        started
kube-controller-manager  started  started  started
kube-scheduler           started  started  started
k8s-ready                ready    unready  ready
VIP 192.0.2.100          holder   -        -

This node, n1                    Pacemaker  systemd           health
kube-apiserver.service           started    active (running)  ok
kube-controller-manager.service  started    active (running)  127.0.0.1:10257/healthz does not answer  <- these disagree
kube-scheduler.service           started    inactive (dead)   -  <- these disagree

Failures
  1m15s ago on n2, start of kube-apiserver: exited with status 1
  1m15s ago on n3, start of kube-scheduler: was killed (recovered)

Problems (`+"`ocf-k8s doctor`"+` gives remedies)
  kube-apiserver is down on n2: exited with status 1
  n2 is unready (k8s-ready)
  kube-controller-manager.service is unhealthy: 127.0.0.1:10257/healthz does not answer
  Pacemaker has kube-scheduler started here, but kube-scheduler.service is inactive (dead)
`, drawn(Of(c, "n1", services)))
}

func TestAnOfflineNodesHistoryIsNotBelieved(t *testing.T) {
	report := Of(viewtest.Read(t, viewtest.ControlPlane(), viewtest.Offline(1)), "n2", nil)
	assert.Equal(t, []string{"n1 is offline", "k8s-vip runs nowhere"}, report.Problems)
	assert.Empty(t, report.Nodes[0].Readiness)
}

func TestALargeClusterKeepsItsTroubleInSight(t *testing.T) {
	var units []spec.Unit
	for i := range 100 {
		units = append(units, spec.Unit(fmt.Sprintf("u%d.service", i)))
	}
	text := drawn(Of(viewtest.Read(t, viewtest.Running(32, units...), viewtest.Failure("u99", "n17", "exited", "stop"), viewtest.Offline(9)), "n1", nil))
	assert.Less(t, strings.Count(text, "\n"), 30, text)
	for _, line := range []string{`node +online: 31 nodes; offline: n9\n`, `u99 +started: 30 nodes\n`, `VIP 192.0.2.100 +holder: n1\n`, `u99 is down on n17`, `and 87 more`} {
		assert.Regexp(t, line, text)
	}
}
