//go:build lab

package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// classControlPlane is the control plane as the hacluster charm defines it, under the systemd class.
var classControlPlane = &lab.Fixture{Options: lab.Options{Kubernetes: true}, Setup: func(c *lab.Cluster) {
	const meta = "meta migration-threshold=INFINITY failure-timeout=5s"
	definitions := "property cluster-recheck-interval=60\nrsc_defaults resource-stickiness=100\n" +
		"primitive vip ocf:heartbeat:IPaddr2 params ip=" + lab.VIP + " " + meta + " op monitor timeout=20s interval=10s\n"
	for _, unit := range lab.Components() {
		definitions += fmt.Sprintf("primitive %[1]s systemd:%[1]s %[2]s op monitor interval=5s op start timeout=20s op stop timeout=20s\nclone cl_%[1]s %[1]s\n",
			strings.TrimSuffix(unit, ".service"), meta)
	}
	c.Configure("%s", definitions)
}}

// A campaign is a sequence of faults that its seed fixes, so that any part of it can be run again.
type campaign struct {
	fixture *lab.Fixture
	well    func(*lab.Cluster) error
	seed    uint64
	count   int
	limit   time.Duration // no new fault is injected after this long; 0 for no limit
}

func oursWell(c *lab.Cluster) error {
	if err := allWell(c); err != nil {
		return err
	}
	return allReady(c)
}

func TestFaultCampaign(t *testing.T) {
	outcomes := campaign{lab.ControlPlane, oursWell, campaignSeed(t, 2), 1000, 45 * time.Second}.run(t)
	assert.NotEmpty(t, outcomes)
	assert.Empty(t, withViolations(outcomes))
}

func TestSoakFaultCampaign(t *testing.T) {
	assert.Empty(t, withViolations(campaign{lab.ControlPlane, oursWell, campaignSeed(t, 1), 200, 0}.run(t)))
}

// The class is held to nothing: its count of violations stands beside ours.
func TestSoakFaultCampaignUnderTheSystemdClass(t *testing.T) {
	assert.Len(t, campaign{classControlPlane, allWell, campaignSeed(t, 1), 30, 0}.run(t), 30)
}

func campaignSeed(t *testing.T, usual uint64) uint64 {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("LAB_SEED"), fmt.Sprint(usual)), 10, 64)
	require.NoError(t, err, "LAB_SEED")
	return seed
}

// fault returns the fault at an index. Each round holds every fault, in a new order.
func (m campaign) fault(index int) fault {
	var round []fault
	for _, f := range faults {
		round = append(round, slices.Repeat([]fault{f}, f.weight)...)
	}
	order := rand.New(rand.NewPCG(uint64(index/len(round)), m.seed)).Perm(len(round))
	return round[order[index%len(round)]]
}

type outcome struct {
	Number      int
	Fault, Node string
	Took, Gap   time.Duration
	Violations  []string
}

func withViolations(outcomes []outcome) []outcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return len(o.Violations) == 0 })
}

// run carries on from where an interrupted soak left off, and returns every outcome so far.
func (m campaign) run(t *testing.T) []outcome {
	record := lab.Checkpoint(t, fmt.Sprintf("seed-%d.json", m.seed))
	var outcomes []outcome
	if saved, err := os.ReadFile(record); err == nil {
		require.NoError(t, json.Unmarshal(saved, &outcomes))
	}
	var (
		c            *lab.Cluster
		running      map[string]int
		began, since time.Time
	)
	for len(outcomes) < m.count && (m.limit == 0 || began.IsZero() || time.Since(began) < m.limit) {
		lab.Yield(t)
		if c == nil {
			c = lab.Shared(t, m.fixture)
			lab.Await(t, lab.Patience, "a sound cluster to begin with", func() error { return m.well(c) })
			since, running = time.Now(), c.PIDs(lab.Components()...)
			began = cmp.Or(began, since)
		}
		index := len(outcomes)
		f, random := m.fault(index), rand.New(rand.NewPCG(m.seed, uint64(index)))
		trial := &trial{Cluster: c, random: random, node: c.Nodes[random.IntN(3)], unit: lab.Components()[random.IntN(3)], expected: running}
		load, injected := c.AskVIP(), time.Now()
		f.inject(trial)
		trial.await("the cluster did not heal", func() error { return m.well(c) })
		// The next trial starts from these processes and this time, so a late restart is still caught.
		judged := time.Now()
		running = c.PIDs(lab.Components()...)
		trial.judge(since, running)
		since = judged

		o := outcome{index + 1, f.name, trial.node.Name, time.Since(injected).Round(time.Millisecond), load.Stop().Gap.Round(time.Millisecond), trial.violations}
		t.Logf("%+v", o)
		outcomes = append(outcomes, o)
		saveOutcomes(t, record, outcomes)
		if len(o.Violations) > 0 {
			c.KeepLogs(fmt.Sprint("fault-", o.Number))
			c.Discard()
			c = nil
		} else if len(c.Status().Failures) > 0 {
			// Healed already. Forgetting keeps unrelated faults from adding up to a crash loop's back-off.
			c.Run("crm_resource --cleanup; crm_resource --wait")
		}
	}
	t.Logf("seed %d: %d of %d faults led to a violation", m.seed, len(withViolations(outcomes)), len(outcomes))
	return outcomes
}

func saveOutcomes(t *testing.T, path string, outcomes []outcome) {
	encoded, err := json.MarshalIndent(outcomes, "", "\t")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".new", encoded, 0o644))
	require.NoError(t, os.Rename(path+".new", path))
}
