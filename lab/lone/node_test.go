//go:build lab

package lone

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/lab"
)

// onEachRelease runs a test on a new node of each release, all at once.
func onEachRelease(t *testing.T, test func(*testing.T, *lab.Node)) {
	t.Helper()
	t.Parallel()
	for _, release := range lab.Releases() {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			test(t, lab.Lone(t, release))
		})
	}
}

const (
	unit = "a.service"

	// deaf is a unit that ignores SIGTERM. It is ready only once its trap is set.
	deaf = "[Service]\nType=notify\nNotifyAccess=all\nExecStart=/bin/bash -c 'trap \"\" TERM; systemd-notify --ready; exec sleep infinity'\n"
	// reasonLimit is where Pacemaker cuts an exit reason.
	reasonLimit = 128
	// brief is the shortest timeout at which the agent keeps a whole second in hand, as a busy host needs.
	brief = 10 * time.Second
)

// define writes a unit and returns the resource that manages it.
func define(n *lab.Node, name, text string) lab.Agent {
	n.WriteUnit(name, text)
	return n.Agent("systemd", "rsc-"+name, "unit="+name)
}

// started returns a resource for unit that the agent has started.
func started(n *lab.Node, text string) lab.Agent {
	agent := define(n, unit, text)
	agent.Expect("start", lab.Success)
	return agent
}

// slowStart is a unit that stays activating for some seconds.
func slowStart(seconds int) string {
	return lab.Sleeper + fmt.Sprintf("ExecStartPre=/bin/sleep %d\n", seconds)
}

// slowStop is a unit that stays deactivating for some seconds, and then creates /run/stopped.
func slowStop(seconds int) string {
	return lab.Sleeper + fmt.Sprintf("ExecStop=/bin/sh -c 'sleep %d; touch /run/stopped'\n", seconds)
}

func assertReason(t *testing.T, result lab.Result, parts ...string) {
	t.Helper()
	assert.NotEmpty(t, result.Reason())
	assert.LessOrEqual(t, len(result.Reason()), reasonLimit, result.Reason())
	for _, part := range parts {
		assert.Contains(t, result.Reason(), part)
	}
}

func assertSucceeds(t *testing.T, action *lab.Job) {
	t.Helper()
	result := action.Wait()
	assert.Equal(t, lab.Success, result.Code, result.Output())
}

func assertStopped(t *testing.T, n *lab.Node, name string) {
	t.Helper()
	assert.Contains(t, []string{"inactive", "failed"}, n.Property(name, "ActiveState"))
	assert.Empty(t, n.Property(name, "Job"))
}

// alive tells a process from a zombie or nothing.
func alive(n *lab.Node, pid int) bool { return n.Try("grep -q . /proc/%d/cmdline", pid).Code == 0 }

func TestPackageRuns(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		assert.Contains(t, n.Run("ocf-k8s version"), n.Run("dpkg-query --show --showformat='${Version}' ocf-k8s"))
		assert.Equal(t, "running", n.Run("systemctl is-system-running --wait"))
	})
}
