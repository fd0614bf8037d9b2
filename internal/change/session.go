// Package change holds the precautions that apply and migrate share: the state that a cluster
// must be in, the check for the agent, the backup, and the bound on what Pacemaker may stop.
package change

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ocf-k8s/cib"
	"ocf-k8s/internal/pacemaker"
)

// Session is one run of a command, with its operator.
type Session struct {
	// Say shows one line.
	Say func(string)
	// Confirm returns nil only with the operator's consent.
	Confirm func() error
	DryRun  bool
	// Patience bounds each wait for the cluster.
	Patience time.Duration
}

// Sayf formats a line.
func (s Session) Sayf(format string, args ...any) { s.Say(fmt.Sprintf(format, args...)) }

// Settle waits until Pacemaker has nothing left to do, and reports a wait that is long enough to notice.
func (s Session) Settle(ctx context.Context) (*cib.CIB, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Patience)
	defer cancel()
	quietSince := time.Now()
	return pacemaker.Settle(ctx, func(outstanding string) {
		if time.Since(quietSince) > time.Second {
			quietSince = time.Now()
			s.Say("  waiting for Pacemaker to " + outstanding)
		}
	})
}

// Describe words what a transition starts, stops, restarts, reloads and moves, a line for each.
func Describe(t cib.Transition) []string {
	var lines []string
	for len(t) > 0 {
		id, end := t[0].Resource, 1
		for end < len(t) && t[end].Resource == id {
			end++
		}
		lines, t = append(lines, describeResource(id, t[:end])...), t[end:]
	}
	return lines
}

func describeResource(id string, t cib.Transition) []string {
	starts, stops := t.Nodes("start", id), t.Nodes("stop", id)
	if len(starts) == 1 && len(stops) == 1 && starts[0] != stops[0] {
		return []string{fmt.Sprintf("move %s from %s to %s", id, stops[0], starts[0])}
	}
	var lines []string
	add := func(verb string, nodes []string) {
		if len(nodes) > 0 {
			lines = append(lines, strings.TrimSpace(verb+" "+id)+" on "+strings.Join(nodes, ", "))
		}
	}
	add("restart", without(stops, without(stops, starts)))
	add("stop", without(stops, starts))
	add("start", without(starts, stops))
	for _, operation := range []string{"reload", "reload-agent", "promote", "demote", "migrate_to", "fence"} {
		add(operation, t.Nodes(operation, id))
	}
	return lines
}

func without[T comparable](all, unwanted []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return slices.Contains(unwanted, item) })
}

// Unshown lists what Pacemaker would take away from a node under next, beyond what was shown.
func Unshown(ctx context.Context, next *cib.CIB, shown cib.Transition) (cib.Transition, error) {
	planned, err := pacemaker.Simulate(ctx, next)
	return without(planned.Disruptions(), shown), err
}

// Prove fails if Pacemaker would take anything away from a node under next that was not shown.
func Prove(ctx context.Context, next *cib.CIB, shown cib.Transition) error {
	unshown, err := Unshown(ctx, next, shown)
	if err == nil && len(unshown) > 0 {
		err = fmt.Errorf("went no further, because Pacemaker would now %s, which was not in the plan", List(Describe(unshown)))
	}
	return err
}

// List joins names for a sentence, and cuts a long list short.
func List(names []string) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
