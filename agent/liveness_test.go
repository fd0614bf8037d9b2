package agent

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/systemd"
)

func at(seconds int) mono.Instant {
	return mono.Instant(time.Hour + time.Duration(seconds)*time.Second)
}

var outcomes = map[rune]health.Result{
	'.': {Outcome: health.Pass, Answered: true},
	'F': {Outcome: health.Fail, Answered: true, Detail: "answers 500"},
	'U': {Outcome: health.Unusable, Answered: true, Detail: "answers 401"},
	'R': {Outcome: health.Refused, Detail: "refuses connections"},
	'S': {Outcome: health.Silent, Detail: "does not answer"},
}

// replay probes once a second, and returns the second of the first restart, or -1. In the script,
// E edits the URL and N is a restart from outside.
func replay(script string, setting observation) (int, liveness) {
	var history liveness
	run, target := at(0), "a"
	for second, step := range script {
		switch step {
		case 'E':
			target += "a"
		case 'N':
			run = at(second)
		default:
			history.follow(run, target)
			setting.result, setting.asked, setting.ended = outcomes[step], at(second), at(second)
			if history.judge(setting) {
				return second, history
			}
		}
	}
	return -1, history
}

func TestLiveness(t *testing.T) {
	const never = -1
	many := func(step string) string { return strings.Repeat(step, 200) }
	given, guessed := observation{warmUp: 90 * time.Second}, observation{warmUp: 90 * time.Second, guessed: true}
	for name, c := range map[string]struct {
		script    string
		setting   observation
		restartAt int
		fallsBack bool
	}{
		"sustained failure":             {"." + many("F"), given, 11, false},
		"hang":                          {"." + many("S"), guessed, 11, false},
		"failure with breaks":           {many(".FFFFFFFFF"), given, never, false},
		"restart from outside":          {".SSSSSSSNRRRRRRRRRRRRRRRR.", given, never, false},
		"wrong credentials":             {"." + many("U"), given, never, true},
		"hang behind wrong credentials": {"U" + many("S"), guessed, 11, false},
		"guessed port":                  {many("R"), guessed, never, true},
		"given port":                    {many("R"), given, 100, false},
		"slow warm-up":                  {strings.Repeat("F", 80) + ".", given, never, false},
		"slip in an edit":               {".E" + many("R"), given, never, true},
		"good edit":                     {".E." + many("R"), given, 13, false},
		"etcd without peers":            {many("S"), observation{needsQuorum: true}, never, false},
		"etcd that had answered":        {"." + many("S"), observation{needsQuorum: true}, 11, false},
	} {
		second, history := replay(c.script, c.setting)
		assert.Equal(t, c.restartAt, second, name)
		assert.Equal(t, c.fallsBack, history.Fallback != "", name)
	}
}

func TestTwoFailuresFarApartAreNotSustained(t *testing.T) {
	history := liveness{Passed: true}
	for i, want := range []bool{false, false, true} {
		assert.Equal(t, want, history.judge(observation{result: outcomes['S'], asked: at(60 * i), ended: at(60*i + 3)}))
	}
	assert.True(t, history.Hung)
}

func TestGrace(t *testing.T) {
	assert.Empty(t, graceOver(at(5), at(0), 0))
	assert.Contains(t, graceOver(at(6), at(0), 0), "from outside")
	assert.Contains(t, graceOver(at(6), at(0), at(-100)), "from outside", "an earlier refresh is no excuse")
	assert.Empty(t, graceOver(at(204), at(0), at(200)))
	assert.Contains(t, graceOver(at(206), at(0), at(200)), "from outside")
	assert.Contains(t, graceOver(at(301), at(0), at(301)), "snap refresh")
}

func TestStuck(t *testing.T) {
	timing := systemd.Timing{Changed: at(0), StartTimeout: systemd.Forever, StopTimeout: 10 * time.Second}
	starting, stopping := systemd.State{Active: systemd.Activating}, systemd.State{Active: systemd.Deactivating}
	assert.Empty(t, stuck(at(95), starting, timing))
	assert.Contains(t, stuck(at(96), starting, timing), "activating")
	assert.Empty(t, stuck(at(15), stopping, timing))
	assert.Contains(t, stuck(at(16), stopping, timing), "deactivating")
}

func TestEtcdBlame(t *testing.T) {
	// One check every 5 s. F fails it while etcd and a peer are well, and f while they are not.
	for script, want := range map[string]int{
		".FFFFFFFFFF":        35,
		".ffffffffffffffff":  -1,
		".FFFFF.FFFFF.FFFFF": -1,
		".ffffffffFfFfFF.":   -1,
		".ffffffffFFF":       55,
		"FFFFFFFFFFFFFFFFFF": -1,
	} {
		var watch etcdWatch
		blamed := -1
		for i, step := range script {
			watch.note(at(5*i), at(0), step == '.')
			if watch.blame(at(5*i), func() bool { return step == 'F' }) && blamed < 0 {
				blamed = 5 * i
			}
		}
		assert.Equal(t, want, blamed, script)
	}
}

func TestQuorumIsAStrictMajority(t *testing.T) {
	for script, want := range map[string]bool{"": false, ".": true, ".S": false, "..S": true, ".FS": false, "..UU": false} {
		var members []EtcdMember
		for _, step := range script {
			members = append(members, EtcdMember{Result: outcomes[step]})
		}
		assert.Equal(t, want, hasQuorum(members), script)
	}
}
