//go:build lab

package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// The reports are declared afresh, so that scenarios hold the JSON to its documented form.

type finding struct{ Check, Severity, Evidence, Remedy string }

type diagnosis struct {
	Findings   []finding
	NotChecked []struct{ Reason string } `json:"not_checked"`
}

func diagnose(t testing.TB, n *lab.Node) (d diagnosis) {
	t.Helper()
	result := n.Try("ocf-k8s doctor --output json")
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &d), result.Output())
	want := min(len(d.Findings), 1)
	if len(d.NotChecked) > 0 {
		want = 2
	}
	require.Equal(t, want, result.Code, result.Output())
	return d
}

func (d diagnosis) checks() (names []string) {
	for _, f := range d.Findings {
		names = append(names, f.Check)
	}
	return names
}

func (d diagnosis) of(check string) []finding {
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f finding) bool { return f.Check != check })
}

func (d diagnosis) expect(t testing.TB, check, evidence string) finding {
	t.Helper()
	found := d.of(check)
	i := slices.IndexFunc(found, func(f finding) bool { return strings.Contains(f.Evidence, evidence) })
	if !assert.GreaterOrEqual(t, i, 0, "no finding of %s says %q: %+v", check, evidence, d) {
		return finding{}
	}
	return found[i]
}

type shownStatus struct {
	Nodes []struct {
		Name      string
		Drained   bool
		Readiness map[string]string
	}
	Resources []struct {
		Address string
		States  map[string]string
	}
	Local []struct {
		Name, Pacemaker, Systemd, Health string
		Disagrees                        bool
	}
}

func statusOf(t testing.TB, n *lab.Node, code int) (s shownStatus) {
	t.Helper()
	result := n.Try("ocf-k8s status --output json")
	require.Equal(t, code, result.Code, result.Output())
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &s))
	return s
}

func (s shownStatus) vip(t testing.TB) map[string]string {
	for _, r := range s.Resources {
		if r.Address == lab.VIP {
			return r.States
		}
	}
	t.Fatalf("status shows no VIP: %+v", s)
	return nil
}

func assertNoBan(t testing.TB, c *lab.Cluster) {
	t.Helper()
	assert.NotContains(t, c.Run("cibadmin --query --scope constraints"), "-INFINITY")
}

// assertRefused runs a command that must fail with one line.
func assertRefused(t testing.TB, n *lab.Node, code int, command, says string) {
	t.Helper()
	result := n.Try("%s", command)
	assert.Equal(t, code, result.Code, "%s: %s", command, result.Output())
	assert.Contains(t, result.Stderr, says, command)
	assert.NotContains(t, result.Stderr, "\n", command)
}

func assertRestarted(t testing.TB, before, after map[string]int) {
	t.Helper()
	for instance, old := range before {
		assert.NotContains(t, []int{0, old}, after[instance], instance)
	}
}
