package lab

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Megabytes is an amount of memory.
type Megabytes float64

func (m Megabytes) String() string { return fmt.Sprintf("%.1f MB", float64(m)) }

// Figure is a measurement of which less is better.
type Figure interface {
	time.Duration | Megabytes | int
}

// NoTarget is the target of a row that only informs.
const NoTarget = 0

// Compare writes a benchmark row, and fails unless the peer's figure is at least times ours.
func Compare[F Figure](t testing.TB, what string, ours F, peerName string, peer F, times float64) {
	t.Helper()
	ratio, target := "-", ""
	if ours != 0 {
		ratio = fmt.Sprintf("%.2fx", float64(peer)/float64(ours))
	}
	if times != NoTarget {
		target = fmt.Sprintf("%gx", times)
	}
	writeRow(t, what, show(ours), show(peer)+" ("+peerName+")", ratio, target, float64(peer) >= times*float64(ours))
}

// Limit writes a benchmark row that has no peer, and fails if our figure is above the limit.
func Limit[F Figure](t testing.TB, what string, ours, limit F) {
	t.Helper()
	writeRow(t, what, show(ours), "", "", "at most "+show(limit), ours <= limit)
}

// Note writes a benchmark row that has neither peer nor target.
func Note[F Figure](t testing.TB, what string, ours F) {
	t.Helper()
	writeRow(t, what, show(ours), "", "", "", true)
}

// Median returns the middle figure; of an even count, the higher of the two.
func Median[F Figure](figures []F) F { return slices.Sorted(slices.Values(figures))[len(figures)/2] }

func show[F Figure](figure F) string {
	duration, ok := any(figure).(time.Duration)
	switch {
	case !ok:
		return fmt.Sprint(figure)
	case duration < time.Second:
		return fmt.Sprintf("%.2f ms", duration.Seconds()*1000)
	default:
		return fmt.Sprintf("%.2f s", duration.Seconds())
	}
}

// writeRow logs a row of a Markdown table, and adds it to the table that `make bench` prints.
func writeRow(t testing.TB, what, ours, peer, ratio, target string, met bool) {
	t.Helper()
	verdict := "pass"
	if target == "" {
		verdict = ""
	} else if !met {
		verdict = "FAIL"
		t.Fail()
	}
	row := fmt.Sprintf("| %s | %s | %s | %s | %s | %s |\n", what, ours, peer, ratio, target, verdict)
	t.Log(row)
	if path := os.Getenv("LAB_ROWS"); path != "" {
		table, _ := os.ReadFile(path)
		require.NoError(t, os.WriteFile(path, append(table, row...), 0o644))
	}
}
