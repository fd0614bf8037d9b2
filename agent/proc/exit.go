package proc

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A dying process keeps its sockets open, and its parent waiting, until the kernel has freed its
// memory, which takes longer than moving an address. Only its last thread does that work, and the
// others end at once. So their end is the earliest sign.

// Exiting tells whether the process has been killed or has begun to exit.
func Exiting(pid int) bool {
	// The places are proc(5)'s fields 9 and 31, and the flags the kernel's PF_EXITING and PF_SIGNALED.
	const flagsAt, pendingAt, exitingOrSignalled = 6, 28, 0x4 | 0x400
	fields := stat(pid)
	if len(fields) <= pendingAt {
		return false
	}
	flags, _ := strconv.ParseUint(fields[flagsAt], 10, 64)
	pending, _ := strconv.ParseUint(fields[pendingAt], 10, 64)
	return flags&exitingOrSignalled != 0 || pending&(1<<(syscall.SIGKILL-1)) != 0
}

// AwaitThreadEnd returns after limit at the latest, and as soon as the process's threads begin to
// end. Linux before 6.9 cannot tell that.
func AwaitThreadEnd(pid int, limit time.Duration) {
	const enough = 2 // one may be the last
	var watched []unix.PollFd
	threads, _ := os.ReadDir(Path(pid, "task"))
	for _, thread := range threads {
		// The main thread's end is reported only with the whole process's.
		if id, _ := strconv.Atoi(thread.Name()); id != pid && len(watched) < enough {
			if fd, err := unix.PidfdOpen(id, unix.PIDFD_THREAD); err == nil {
				defer unix.Close(fd)
				watched = append(watched, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
			}
		}
	}
	_, _ = unix.Poll(watched, int(limit.Milliseconds()))
}
