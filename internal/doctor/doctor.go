// Package doctor looks for known faults in the cluster and on this node. It changes nothing.
package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"ocf-k8s/internal/definition"
)

// Severity says how soon a finding needs attention.
type Severity string

// The severities.
const (
	// Error is a fault that does harm now.
	Error Severity = "error"
	// Warning is a fault that will do harm at the next failure, reboot or expiry.
	Warning Severity = "warning"
)

// Finding is one fault.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Evidence string   `json:"evidence"`
	// Remedy is a shell command, with any advice as a trailing comment.
	Remedy string `json:"remedy"`
}

// Gap is a group of checks that could not run.
type Gap struct {
	Checks []string `json:"checks"`
	Reason string   `json:"reason"`
}

// Report is the outcome of every check.
type Report struct {
	Node     string    `json:"node"`
	Passed   []string  `json:"passed"`
	Findings []Finding `json:"findings"`
	Gaps     []Gap     `json:"not_checked"`
}

// source is something that a check must have been able to read.
type source int

const (
	// configuration is the live CIB, or with Pacemaker down, the saved one.
	configuration source = iota
	liveCluster
	thisNode
	// apiFlags are those of a running API server. A node that has none lacks nothing.
	apiFlags
)

type check struct {
	name  string
	needs []source
	find  func(*Facts) []Finding
}

func checks() []check {
	saved, live, host := []source{configuration}, []source{liveCluster}, []source{thisNode}
	savedAndHost, etcd := []source{configuration, thisNode}, []source{thisNode, apiFlags}
	return []check{
		{"quorum", live, quorum},
		{"node-offline", live, offlineNodes},
		{"phantom-node", saved, phantomNode},
		{"resource-down", live, outages},
		{"timer-bug", saved, timerBug},
		{"fencing", saved, fencing},
		{"definition", saved, definitions},
		{"vip-health", saved, vipHealth},
		{"vip-pinned", saved, vipPinned},
		{"ordering", saved, ordering},
		{"ban", saved, bans},
		{"maintenance", saved, maintenance},
		{"adopted", live, adoptedResources},
		{"migration-reverted", saved, revertedMigrations},
		{"stop-timeout", savedAndHost, stopTimeouts},
		{"unit-state", []source{liveCluster, thisNode}, unitStates},
		{"unit-file", savedAndHost, unitFiles},
		{"unit-enabled", savedAndHost, enabledUnits},
		{"unit-activation", savedAndHost, activatedUnits},
		{"unit-restart", []source{liveCluster, thisNode}, restartPolicies},
		{"stale-drop-in", savedAndHost, staleDropIns},
		{"health", host, unhealthy},
		{"probe-fallback", host, fallbacks},
		{"certificate", host, certificates},
		{"port", host, ports},
		{"etcd-endpoint", etcd, etcdEndpoints},
		{"etcd-quorum", etcd, etcdQuorum},
	}
}

// Examine runs every check that the facts allow. Errors come first.
func Examine(facts *Facts) Report {
	report := Report{Node: facts.Here, Passed: []string{}, Findings: []Finding{}, Gaps: []Gap{}}
	for _, check := range checks() {
		if err := facts.lacks(check.needs); err != nil {
			report.skip(check.name, err.Error())
			continue
		}
		findings := check.find(facts)
		if len(findings) == 0 {
			report.Passed = append(report.Passed, check.name)
		}
		for _, finding := range findings {
			finding.Check = check.name
			report.Findings = append(report.Findings, finding)
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return report
}

func (r *Report) skip(check, reason string) {
	i := slices.IndexFunc(r.Gaps, func(gap Gap) bool { return gap.Reason == reason })
	if i < 0 {
		i, r.Gaps = len(r.Gaps), append(r.Gaps, Gap{Reason: reason})
	}
	r.Gaps[i].Checks = append(r.Gaps[i].Checks, check)
}

func failure(remedy, format string, args ...any) Finding {
	return Finding{Severity: Error, Evidence: fmt.Sprintf(format, args...), Remedy: remedy}
}

func warning(remedy, format string, args ...any) Finding {
	return Finding{Severity: Warning, Evidence: fmt.Sprintf(format, args...), Remedy: remedy}
}

// command fills a remedy with names, each of which stays one word when it is pasted into a shell.
func command[Word ~string](format string, words ...Word) string {
	quoted := make([]any, len(words))
	for i, word := range words {
		quoted[i] = definition.Quote(string(word))
	}
	return fmt.Sprintf(format, quoted...)
}

func deleteLocation(id string) string {
	return command("cibadmin --delete --xml-text %s", `<rsc_location id="`+id+`"/>`)
}
