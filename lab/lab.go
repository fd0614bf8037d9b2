// Package lab boots throwaway nodes with real systemd, Pacemaker, etcd and Kubernetes, installs
// the package that `make deb` built, and gives scenarios the means to break and watch them.
//
// Every helper fails the calling test when it cannot do its job, and every command has a time limit.
package lab

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Release is a Debian release, which fixes the versions of Pacemaker and systemd.
type Release string

// The releases that the lab can boot.
const (
	Bullseye Release = "bullseye" // Pacemaker 2.0.5, systemd 247
	Bookworm Release = "bookworm" // Pacemaker 2.1.5, systemd 252
	Trixie   Release = "trixie"   // Pacemaker 3.0.0, systemd 257
)

// Releases lists every release, oldest first.
func Releases() []Release { return []Release{Bullseye, Bookworm, Trixie} }

// Scale returns full under `make soak` and short otherwise.
func Scale[T any](short, full T) T {
	if soakDir() != "" {
		return full
	}
	return short
}

func soakDir() string { return os.Getenv("LAB_SOAK") }

// Checkpoint names a file that outlives an interrupted `make soak`, for a long scenario to keep
// its progress in. Outside a soak the file is always new.
func Checkpoint(t testing.TB, name string) string {
	t.Helper()
	dir := soakDir()
	if dir == "" {
		dir = t.TempDir()
	}
	require.NoError(t, os.MkdirAll(dir, 0o755))
	return filepath.Join(dir, strings.ReplaceAll(t.Name(), "/", ".")+"."+name)
}

// Yield ends a soak's scenario, to be resumed by the next run, once this process has had the
// cluster slot for as long as LAB_SLICE says.
func Yield(t testing.TB) {
	t.Helper()
	slice := durationSetting(t, "LAB_SLICE")
	if soakDir() != "" && slice > 0 && !clusterSlot.taken.IsZero() && time.Since(clusterSlot.taken) > slice {
		t.Skip("this slice of the soak is used up")
	}
}

func durationSetting(t testing.TB, variable string) time.Duration {
	t.Helper()
	duration, err := time.ParseDuration(cmp.Or(os.Getenv(variable), "0"))
	require.NoError(t, err, variable)
	return duration
}

// enter decides whether a scenario runs at all, and records its pass for a resumed soak.
func enter(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		skip(t, "booting nodes needs root")
	}
	if soakDir() == "" {
		return
	}
	passed := Checkpoint(t, "passed")
	if exists(passed) {
		t.Skip("passed earlier in this soak")
	}
	Yield(t)
	t.Cleanup(func() {
		if !t.Failed() && !t.Skipped() {
			require.NoError(t, os.WriteFile(passed, nil, 0o644))
		}
	})
}

func skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot skip in CI: %s", reason)
	}
	t.Skip(reason)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
