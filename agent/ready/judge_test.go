package ready

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/systemd"
)

// replay plays one step a second, and returns the first letter of each verdict.
//
//	. all is well      x refused        h hung           e etcd's check fails
//	j stop job queued  n a new run      u wrong credentials
func replay(script string) string {
	j := newJudge(true)
	var verdicts strings.Builder
	unit := systemd.Snapshot{State: systemd.State{Active: systemd.Active}, Run: systemd.Run{Began: 1}}
	for second, step := range script {
		now := mono.Instant(time.Hour + time.Duration(second)*time.Second)
		fast, slow := health.Result{Outcome: health.Pass}, health.Result{Outcome: health.Pass}
		unit.Job = systemd.NoJob
		switch step {
		case 'x':
			fast.Outcome, slow.Outcome = health.Refused, health.Refused
		case 'h':
			fast.Outcome, slow.Outcome = health.Silent, health.Silent
		case 'e':
			slow = health.Result{Outcome: health.Fail, Failed: []string{"etcd"}}
		case 'u':
			fast.Outcome, slow.Outcome = health.Unusable, health.Unusable
		case 'j':
			unit.Job = systemd.StopJob
		case 'n':
			unit.Began = now
		}
		j.seeUnit(now, unit)
		j.seeProbe(now, fast, true)
		j.seeEtcd(now, slow)
		verdicts.WriteByte(j.verdict(now).readiness[0])
	}
	return verdicts.String()
}

func TestJudge(t *testing.T) {
	for name, c := range map[string][2]string{
		"a local fault counts at once": {
			"..x...........h...........j...",
			"rruddrrrrrrrrruddrrrrrrrrruddr"},
		"a quick relapse doubles the probation": {
			".x...x.....x.........",
			"ruddruddddruddddddddr"},
		"an unseen restart is a relapse": {
			"..n...",
			"rrddrr"},
		"etcd must fail, and then pass, for a while": {
			".eeeeeeeeeeee...........",
			"rdddddddddduuddddddddddr"},
		"a hung member never makes a node unready": {
			".ee.e..eee.e.ee..eeee.e.",
			"rddddddddddddddddddddddd"},
		"a wrong probe leaves the unit's state": {
			"uuux",
			"rrru"},
	} {
		assert.Equal(t, c[1], replay(c[0]), name)
	}
}

func TestNothingKnownIsDoubtful(t *testing.T) {
	j := newJudge(false)
	assert.EqualValues(t, "doubtful", j.verdict(1).readiness)
	j.seeProbe(1, health.Result{Outcome: health.Unusable, Detail: "is not an address of this node"}, false)
	j.seeEtcd(1, health.Result{})
	assert.Equal(t, "doubtful: the endpoint is not an address of this node", j.verdict(mono.Instant(time.Hour)).String())
}
