//go:build lab

package lone

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/lab"
)

const watcher = "ocf-k8s-watch@web.service"

// recordAttributes stands in for Pacemaker's attribute daemon, which a lone node does not run.
const recordAttributes = `#!/bin/sh
case $3 in
--update) echo "$4" >"/run/attribute-$2" ;;
--delete) rm -f "/run/attribute-$2" ;;
--query) echo "name=\"$2\" host=\"n1\" value=\"$(cat "/run/attribute-$2")\"" ;;
esac
`

func readinessIs(n *lab.Node, want string) error {
	got := n.Try("cat /run/attribute-web").Stdout
	return lab.Expect(got == want, "it is %q", got)
}

func awaitReadiness(t *testing.T, n *lab.Node, want string) {
	t.Helper()
	lab.Await(t, lab.Patience, want, func() error { return readinessIs(n, want) })
}

func observer(n *lab.Node, parameters ...string) lab.Agent {
	n.Write("/usr/sbin/attrd_updater", recordAttributes)
	n.Run("chmod +x /usr/sbin/attrd_updater")
	return n.Agent("ready", "observer", "attribute=web").With(parameters...)
}

func TestReadinessFollowsAUnitAndLeavesItAlone(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		n.WriteUnit(unit, lab.Sleeper)
		ready := observer(n, "unit="+unit)
		ready.Expect(lab.Probe, lab.NotRunning)
		ready.Expect("start", lab.Success)
		awaitReadiness(t, n, "unready")
		assert.Zero(t, n.MainPID(unit))

		n.Run("systemctl start %s", unit)
		awaitReadiness(t, n, "ready")
		n.AwaitState("ocf-k8s-handover@web.service", "active")
		pid, watching := n.MainPID(unit), n.MainPID(watcher)
		assert.Empty(t, ready.Expect("monitor", lab.Success).Output())
		assert.Equal(t, watching, n.MainPID(watcher), "a routine monitor replaced the watcher")

		ready.Expect("stop", lab.Success)
		ready.Expect("monitor", lab.NotRunning)
		assert.False(t, n.Exists("/run/attribute-web"))
		assert.Equal(t, pid, n.MainPID(unit))
		assert.Empty(t, n.Property(unit, "DropInPaths"))
		assert.Empty(t, n.Run("systemctl list-units --all --no-legend 'ocf-k8s*'"))
	})
}

func TestReadinessByEndpointAloneAndItsReload(t *testing.T) {
	n, service := serving(t)
	// The odd characters must reach the watcher as text.
	ready := observer(n, `health_url=http://127.0.0.1:8080/a%20b?c=$HOME%25i"'`)
	ready.Expect("start", lab.Success)
	awaitReadiness(t, n, "ready")
	n.Run("systemctl daemon-reload")
	watching := n.MainPID(watcher)
	ready.Expect("monitor", lab.Success)
	assert.Equal(t, watching, n.MainPID(watcher), "the parameters did not survive a reload of systemd")

	answerWith(n, "503")
	awaitReadiness(t, n, "unready")
	ready.With("health_url=tcp://127.0.0.1:8080").Expect("reload", lab.Success)
	awaitReadiness(t, n, "ready")
	service.Expect("stop", lab.Success)
	awaitReadiness(t, n, "unready")
}

func TestReadinessKeepsThePortOfTheRunningService(t *testing.T) {
	t.Parallel()
	const configuration = "/etc/rancher/k3s/config.yaml"
	n := lab.Lone(t, lab.Bookworm)
	n.Write(configuration, "https-listen-port: 8080\n")
	n.WriteUnit("k3s.service", "[Service]\nExecStart=/usr/bin/python3 -m http.server --bind 127.0.0.1 8080\n")
	n.Run("systemctl start k3s")
	observer(n, "unit=k3s").Expect("start", lab.Success)
	awaitReadiness(t, n, "ready")

	n.Write(configuration, "https-listen-port: 8081\n")
	lab.Hold(t, 3*time.Second, "the node to stay ready", func() error { return readinessIs(n, "ready") })
	n.Run("systemctl restart k3s")
	lab.Await(t, lab.Patience, "the new run to listen", func() error { return lab.Expect(n.Try("curl --silent 127.0.0.1:8080").Code == 0, "it does not") })
	lab.Hold(t, 3*time.Second, "the new port to count", func() error { return readinessIs(n, "unready") })
}

func TestReadyStopSucceedsWithoutSystemd(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	ready := observer(n, "unit="+unit)
	ready.Expect("start", lab.Success)
	defer n.HangInit()()
	ready.Timeout(4*time.Second).Expect("stop", lab.Success)
	assert.False(t, n.Exists("/run/attribute-web"))
}

// Pacemaker sends such a stop to an adopted resource that has been deleted.
func TestStopWithNoParametersFindsItsOwn(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	started(n, lab.Sleeper)
	observer(n, "unit="+unit).Expect("start", lab.Success)

	n.Agent("systemd", "another").Expect("stop", lab.Success)
	n.Agent("ready", "another").Expect("stop", lab.Success)
	assert.NotZero(t, n.MainPID(unit))
	assert.NotZero(t, n.MainPID(watcher))

	n.Agent("ready", "observer:2").Expect("stop", lab.Success)
	n.Agent("systemd", "rsc-"+unit+":1").Expect("stop", lab.Success)
	assert.Zero(t, n.MainPID(watcher))
	assertStopped(t, n, unit)
}
