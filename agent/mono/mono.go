// Package mono reads CLOCK_MONOTONIC, the clock of systemd's timestamps. Unlike the monotonic part
// of a time.Time, its readings can be stored by one process and compared by the next.
package mono

import (
	"time"

	"golang.org/x/sys/unix"
)

// Instant is a time since boot. Zero means never.
type Instant time.Duration

// Now reads the clock.
func Now() Instant {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
	return Instant(now.Nano())
}

// Since returns the time from an earlier instant to this one.
func (i Instant) Since(earlier Instant) time.Duration { return time.Duration(i - earlier) }
