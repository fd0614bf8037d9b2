package doctor

import (
	"fmt"
	"maps"
	"slices"

	"ocf-k8s/internal/screen"
	"ocf-k8s/internal/view"
)

// Draw shows the first few findings of each check.
func (r Report) Draw(s *screen.Screen) {
	const mostOfOneCheck = 10
	counts, severities := map[string]int{}, map[Severity]int{}
	for _, finding := range r.Findings {
		severities[finding.Severity]++
		if counts[finding.Check]++; counts[finding.Check] > mostOfOneCheck {
			continue
		}
		tone := screen.Notable
		if finding.Severity == Error {
			tone = screen.Bad
		}
		s.Line(screen.Cell{Text: fmt.Sprintf("%-8s", finding.Severity), Tone: tone},
			screen.Cell{Text: finding.Check, Tone: screen.Heading}, screen.Cell{Text: ": " + finding.Evidence})
		s.Printf(screen.Plain, "        fix: %s", finding.Remedy)
	}
	for _, check := range slices.Sorted(maps.Keys(counts)) {
		if more := counts[check] - mostOfOneCheck; more > 0 {
			s.Printf(screen.Plain, "%d more of %s; --output json lists them all", more, check)
		}
	}
	for _, gap := range r.Gaps {
		s.Printf(screen.Notable, "not checked (%s): %s", view.List(gap.Checks), gap.Reason)
	}
	s.Printf(screen.Heading, "%s: %s, %s, %s passed", r.Node,
		screen.Count(severities[Error], "error"), screen.Count(severities[Warning], "warning"), screen.Count(len(r.Passed), "check"))
}
