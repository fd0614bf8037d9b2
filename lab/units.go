package lab

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Sleeper is the text of a unit that starts and stops at once.
const Sleeper = "[Service]\nExecStart=/bin/sleep infinity\n"

// UnitDir holds the units that scenarios write.
const UnitDir = "/etc/systemd/system/"

// WriteUnit installs a unit file or drop-in, such as "a.service" or "a.service.d/b.conf".
// systemd reads it when it next loads the unit; a loaded unit needs a daemon-reload.
func (n *Node) WriteUnit(name, text string) { n.t.Helper(); n.Write(UnitDir+name, text) }

// Property returns one property of a unit, as systemctl shows it.
func (n *Node) Property(unit, name string) string {
	n.t.Helper()
	return n.Run("systemctl show --value --property=%s -- %s", name, Quote(unit))
}

// MainPID returns a service's main process, or 0.
func (n *Node) MainPID(unit string) int {
	n.t.Helper()
	pid, err := strconv.Atoi(n.Property(unit, "MainPID"))
	require.NoError(n.t, err)
	return pid
}

// AwaitState waits for a unit's ActiveState.
func (n *Node) AwaitState(unit, want string) {
	n.t.Helper()
	Await(n.t, Patience, unit+" on "+n.Name+" to be "+want, func() error {
		state := n.Property(unit, "ActiveState")
		return Expect(state == want, "it is %s", state)
	})
}

// AwaitNewPID waits until a service runs as another process than old.
func (n *Node) AwaitNewPID(unit string, old int, limit time.Duration) time.Duration {
	n.t.Helper()
	return Await(n.t, limit, unit+" on "+n.Name+" to be restarted", func() error {
		pid := n.MainPID(unit)
		return Expect(pid != 0 && pid != old, "its PID is %d and was %d", pid, old)
	})
}

// Signal sends a signal, such as "KILL", to a service's main process and returns its PID.
func (n *Node) Signal(unit, signal string) int {
	n.t.Helper()
	pid := n.MainPID(unit)
	require.NotZero(n.t, pid, "%s is not running on %s", unit, n.Name)
	n.Run("kill -%s %d", signal, pid)
	return pid
}

// Hang stops a service's main process with SIGSTOP and returns its PID. A reset wakes it.
func (n *Node) Hang(unit string) int {
	n.t.Helper()
	n.changes.add(func(n *Node) { n.Wake(unit) })
	return n.Signal(unit, "STOP")
}

// Wake ends a Hang, unless a restart already has.
func (n *Node) Wake(unit string) { n.Try("systemctl kill --signal=CONT %s", Quote(unit)) }

// Journal returns the node's log over all its boots, filtered by journalctl arguments.
// It works on a node that is off.
func (n *Node) Journal(arguments string) string {
	n.t.Helper()
	const show = "journalctl --quiet --merge --no-pager --output=short-precise "
	if n.Up() {
		return n.Run("journalctl --sync; %s", show+arguments)
	}
	return host(n.t, commandLimit, "chroot %s %s", n.root, show+arguments)
}

// keepLogs copies the nodes' logs to the host, and shows their last lines.
func keepLogs(t testing.TB, name string, nodes ...*Node) {
	t.Helper()
	dir := Checkout(t) + "/dist/lab-logs/" + strings.ReplaceAll(name, "/", ".")
	for _, n := range nodes {
		tail := host(t, commandLimit, `mkdir -p %[1]s; cd %[1]s
			chroot %[2]s journalctl --quiet --merge --output=short-precise >%[3]s.log || true
			cp %[2]s/var/log/pacemaker/pacemaker.log %[3]s.pacemaker.log || true
			grep -vE ' (etcd|kube-[a-z-]+)\[' %[3]s.log | tail -n 12 | cut -c 8-220`, Quote(dir), n.root, n.Name)
		t.Logf("the end of %s/%s.log:\n%s", dir, n.Name, tail)
	}
}

// Reloads counts the daemon-reloads that the node's systemd has done.
func (n *Node) Reloads() int {
	n.t.Helper()
	count := 0
	for line := range strings.Lines(n.Journal("--output=cat _PID=1")) {
		if strings.TrimRight(line, ".\n") == "Reloading" {
			count++
		}
	}
	return count
}

// BurnCPU keeps every processor of the host busy twice over, until the returned function is called.
func (n *Node) BurnCPU() (stop func()) {
	n.t.Helper()
	n.Run("systemd-run --unit=burn --property=RuntimeMaxSec=10min sh -c 'seq %d | xargs -P0 -I@ sha256sum /dev/zero'", 2*runtime.NumCPU())
	return func() { n.Run("systemctl stop burn") }
}

// FillRun leaves no free space in /run until the returned function is called.
func (n *Node) FillRun() (free func()) {
	n.t.Helper()
	// Shrinking the file system first spares the host gigabytes of memory.
	n.Run(`mount -o remount,size=$(($(df --output=used /run | tail -1) + 20000))k /run
		! cat /dev/zero >/run/filler`)
	return func() { n.Run("rm /run/filler; mount -o remount,size=20%% /run") }
}
