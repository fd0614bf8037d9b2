package lab

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	bootLimit     = time.Minute
	shutdownLimit = 2 * time.Minute

	// PackagePath is where each node finds the .deb under test.
	PackagePath = "/root/ocf-k8s.deb"
)

// Node is a container with systemd as PID 1, as seen by one test.
type Node struct {
	*machine
	t     testing.TB
	limit time.Duration
}

type machine struct {
	Name    string
	IP      string
	Release Release

	site    *site
	number  int
	root    string
	binds   []string
	initPID atomic.Int64
	halted  chan struct{}
	changes undoLog
}

// For returns the node as seen by another test, such as a subtest.
func (n *Node) For(t testing.TB) *Node { return &Node{n.machine, t, n.limit} }

// Lone boots a node without Pacemaker, on which a test calls the agents itself. Lone nodes run
// beside a cluster and beside each other.
func Lone(t testing.TB, release Release) *Node {
	t.Helper()
	enter(t)
	site := openSite(t)
	t.Cleanup(site.sweep)
	n := newNode(t, site, release, 1)
	t.Cleanup(func() {
		if t.Failed() {
			keepLogs(t, t.Name(), n)
		}
		linger(t, n)
	})
	n.Boot()
	n.Install()
	n.AwaitState("multi-user.target", "active")
	return n
}

// newNode lays a node's disk over the release's image. It starts no service of its own at boot.
func newNode(t testing.TB, site *site, release Release, number int) *Node {
	t.Helper()
	name := "n" + strconv.Itoa(number)
	dir := filepath.Join(site.dir, name)
	n := &Node{&machine{
		Name: name, IP: subnet + strconv.Itoa(number), Release: release,
		site: site, number: number, root: dir + "/root",
	}, t, commandLimit}
	host(t, commandLimit, `mkdir %[1]s; cd %[1]s; mkdir upper work root
		mount -t overlay overlay -o lowerdir=%[2]s,upperdir=%[1]s/upper,workdir=%[1]s/work root
		rm -rf root/etc/systemd/system/*.wants root/etc/rc?.d root/var/lib/man-db/auto-update
		for unit in console-getty systemd-logind systemd-modules-load modprobe@; do
			ln -s /dev/null root/etc/systemd/system/$unit.service
		done
		cp %[3]s root%[4]s`, dir, Quote(image(t, release)), Quote(newestPackage(t)), PackagePath)
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	n.Write("/etc/machine-id", fmt.Sprintf("%x\n", id))
	n.Write("/etc/hostname", name+"\n")
	n.Write("/etc/hosts", fmt.Sprintf("127.0.0.1 localhost\n%[1]s1 n1\n%[1]s2 n2\n%[1]s3 n3\n%[1]s4 n4\n%[1]s5 n5\n", subnet))
	n.Write("/etc/systemd/journald.conf.d/lab.conf", "[Journal]\nRateLimitBurst=0\n")
	return n
}

// Install installs the package under test.
func (n *Node) Install() {
	n.t.Helper()
	n.Run("dpkg --install %s", PackagePath)
}

func (m *machine) namespace() string { return m.site.name + "-" + m.Name }

// Up reports whether the node has power.
func (n *Node) Up() bool { return n.initPID.Load() != 0 }

// Boot powers the node on and returns when systemd takes commands. Pacemaker joins later.
func (n *Node) Boot() {
	n.t.Helper()
	host(n.t, commandLimit, `ip netns add %[1]s
		ip -n %[2]s link add %[3]s master main up type veth peer name eth0 address 02:00:00:00:00:%02[4]x netns %[1]s
		ip -n %[1]s -batch - <<-END
			addr add %[5]s/24 dev eth0
			link set eth0 up
			link set lo up
		END`, n.namespace(), n.site.name, n.Name, n.number, n.IP)
	supervisor := n.startContainer()
	Await(n.t, bootLimit, n.Name+" to boot", func() error {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", supervisor))
		for child := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + child + "/comm"); string(name) == "systemd\n" {
				pid, _ := strconv.ParseInt(child, 10, 64)
				n.initPID.Store(pid)
			}
		}
		console, _ := os.ReadFile(n.root + ".console")
		return Expect(n.Up() && n.Try("systemctl is-active basic.target").Code == 0, "its console says %q", console)
	})
}

// startContainer returns the PID of systemd-nspawn. It gets a cgroup of its own, or all
// containers would share one tree of units.
func (n *Node) startContainer() int {
	n.t.Helper()
	const enterCgroup = `for tree in /sys/fs/cgroup /sys/fs/cgroup/systemd /sys/fs/cgroup/unified; do
			[ ! -e $tree/cgroup.procs ] || { mkdir $tree/$0; echo $$ >$tree/$0/cgroup.procs; }
		done
		exec "$@"`
	container := exec.Command("sh", append([]string{
		"-ec", enterCgroup, n.namespace() + "-" + rand.Text()[:6],
		"systemd-nspawn", "--quiet", "--boot", "--register=no", "--keep-unit", "--capability=all",
		"--console=pipe", "--link-journal=no", "--resolv-conf=off", "--timezone=off",
		"--directory=" + n.root, "--machine=" + n.namespace(), "--hostname=" + n.Name,
		"--network-namespace-path=/run/netns/" + n.namespace(),
	}, n.binds...)...)
	container.Env = append(os.Environ(), "SYSTEMD_NSPAWN_LOCK=0", "SYSTEMD_SECCOMP=0")
	if n.Release != Bullseye {
		// The newer releases get cgroup v2 whatever the host has; the oldest keeps the host's layout.
		container.Env = append(container.Env, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1")
	}
	console, err := os.Create(n.root + ".console")
	require.NoError(n.t, err)
	defer func() { _ = console.Close() }()
	container.Stdout, container.Stderr = console, console
	container.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(n.t, container.Start())
	halted := make(chan struct{})
	n.halted = halted
	go func() {
		_ = container.Wait()
		close(halted)
	}()
	return container.Process.Pid
}

// PowerOff cuts the node's power: it stops nothing and says goodbye to no peer.
func (n *Node) PowerOff() {
	n.t.Helper()
	require.True(n.t, n.Up(), "%s is already off", n.Name)
	n.plug("down")
	require.NoError(n.t, syscall.Kill(int(n.initPID.Load()), syscall.SIGKILL))
	n.awaitHalt()
}

// HangInit stops PID 1, which only the host can do, until the returned function is called.
func (n *Node) HangInit() (wake func()) {
	n.t.Helper()
	signal := func(signal syscall.Signal) { require.NoError(n.t, syscall.Kill(int(n.initPID.Load()), signal)) }
	signal(syscall.SIGSTOP)
	return func() { signal(syscall.SIGCONT) }
}

// Shutdown shuts the node down in good order and returns how long that took.
func (n *Node) Shutdown() time.Duration { n.t.Helper(); return n.halt("poweroff") }

// Reboot reboots the node in good order and returns how long it took to go down.
func (n *Node) Reboot() time.Duration {
	n.t.Helper()
	took := n.halt("reboot")
	n.Boot()
	return took
}

func (n *Node) halt(verb string) time.Duration {
	n.t.Helper()
	began := time.Now()
	// The shutdown may kill the command before it exits, so only the halt itself counts.
	n.Try("systemctl start --no-block --job-mode=replace-irreversibly %s.target", verb)
	n.awaitHalt()
	return time.Since(began)
}

func (n *Node) awaitHalt() {
	n.t.Helper()
	select {
	case <-n.halted:
	case <-time.After(shutdownLimit):
		n.t.Fatalf("%s is still up after %v, with these jobs:\n%s", n.Name, shutdownLimit, n.Try("systemctl list-jobs").Output())
	}
	n.initPID.Store(0)
	host(n.t, commandLimit, "ip -n %s link delete %s; ip netns delete %s", n.site.name, n.Name, n.namespace())
}

// plug changes the node's port on the switch.
func (n *Node) plug(setting string) {
	n.t.Helper()
	host(n.t, commandLimit, "ip -n %s link set %s %s", n.site.name, n.Name, setting)
}

// linger keeps a finished scenario's nodes up for as long as LAB_HOLD says, to be looked at.
func linger(t testing.TB, nodes ...*Node) {
	t.Helper()
	period := durationSetting(t, "LAB_HOLD")
	if period == 0 {
		return
	}
	for _, n := range nodes {
		t.Logf("%s stays up for %v: nsenter --all --target %d bash", n.Name, period, n.initPID.Load())
	}
	time.Sleep(period)
}
