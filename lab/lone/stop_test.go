//go:build lab

package lone

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/lab"
)

func TestStopWaitsForASlowUnit(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		started(n, slowStop(lab.Scale(3, 15))).Timeout(30*time.Second).Expect("stop", lab.Success)
		assert.True(t, n.Exists("/run/stopped"), "the stop was cut short")
		assertStopped(t, n, unit)
	})
}

func TestAPIServerIsLeftToItsExecStop(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	agent := define(n, unit, "[Service]\nExecStart=/bin/sh -c 'sleep infinity; true' sh --etcd-servers=http://127.0.0.1:1 --secure-port=0\n"+
		"ExecStop=/bin/sh -c 'sleep 7; touch /run/stopped'\n").With("profile=kube-apiserver").Timeout(time.Minute)
	agent.Expect("start", lab.Success)
	agent.Expect("stop", lab.Success)
	assert.True(t, n.Exists("/run/stopped"))
}

func TestStopWaitsBehindADependant(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := started(n, lab.Sleeper)
		n.WriteUnit("dependant.service", "[Unit]\nRequires=a.service\nAfter=a.service\n"+lab.Sleeper+
			"ExecStop=/bin/sh -c 'sleep 2; systemctl is-active a.service >/run/seen'\n")
		n.Run("systemctl start dependant")
		agent.Expect("stop", lab.Success)
		assertStopped(t, n, unit)
		assertStopped(t, n, "dependant.service")
		assert.Equal(t, "active\n", n.Read("/run/seen"), "the unit must outlive what depends on it")
	})
}

func TestStopKillsWhatWillNotGo(t *testing.T) {
	cases := map[string]string{
		"long-grace":   deaf + "TimeoutStopSec=300\n",
		"no-timeout":   deaf + "TimeoutStopSec=infinity\n",
		"no-sigkill":   deaf + "TimeoutStopSec=1\nSendSIGKILL=no\n",
		"kills-none":   lab.Sleeper + "KillMode=none\n",
		"every-phase":  deaf + "TimeoutStopSec=infinity\nExecStop=/bin/sleep 600\nExecStopPost=/bin/sleep 600\n",
		"stuck-behind": lab.Sleeper,
	}
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		pids, stops := map[string]int{}, map[string]*lab.Job{}
		agents := map[string]lab.Agent{}
		for name, text := range cases {
			agents[name] = define(n, name+".service", text)
			agents[name].Expect("start", lab.Success)
			pids[name] = n.MainPID(name)
		}
		n.WriteUnit("dependant.service", "[Unit]\nRequires=stuck-behind.service\nAfter=stuck-behind.service\n"+slowStop(600))
		n.Run("systemctl start dependant")
		for name, agent := range agents {
			stops[name] = agent.Timeout(lab.Scale(brief, 20*time.Second)).Go("stop")
		}
		for name, stop := range stops {
			t.Run(name, func(t *testing.T) {
				assertSucceeds(t, stop)
				assert.False(t, alive(n, pids[name]))
				assertStopped(t, n.For(t), name)
			})
		}
	})
}

func TestStopHonoursKillMode(t *testing.T) {
	const parent = "[Service]\nTimeoutStopSec=infinity\n" +
		"ExecStart=/bin/bash -c 'trap \"\" TERM; sleep infinity & trap %s TERM; echo $$! >/run/%%N.child; exec sleep infinity'\n"
	cases := []struct {
		name, mode, onTerm string
		childSurvives      bool
	}{
		{"process", "process", "-", true},
		{"deaf-process", "process", `""`, true},
		{"group", "control-group", "-", false},
		{"mixed", "mixed", "-", false},
	}
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		for _, c := range cases {
			agent := define(n, c.name+".service", fmt.Sprintf(parent, c.onTerm)+"KillMode="+c.mode+"\n")
			agent.Expect("start", lab.Success)
			var child int
			lab.Await(t, lab.Patience, "the child", func() (err error) {
				child, err = strconv.Atoi(n.Try("cat /run/%s.child", c.name).Stdout)
				return err
			})
			main := n.MainPID(c.name)
			agent.Timeout(brief).Expect("stop", lab.Success)
			assert.False(t, alive(n, main), c.name)
			assert.Equal(t, c.childSurvives, alive(n, child), c.name)
			agent.Expect(lab.Probe, lab.NotRunning)
		}
	})
}

func TestStopThawsAFrozenUnit(t *testing.T) {
	t.Parallel()
	// The oldest release runs on whichever cgroup layout the host has, and only the unified one freezes.
	for _, release := range []lab.Release{lab.Bookworm, lab.Trixie} {
		t.Run(string(release), func(t *testing.T) {
			n := lab.Lone(t, release)
			agent := started(n, lab.Sleeper)
			pid := n.MainPID(unit)
			n.Run("systemctl freeze %s", unit)
			agent.Expect("stop", lab.Success)
			assert.False(t, alive(n, pid))
			assertStopped(t, n, unit)
			agent.Expect("start", lab.Success)
			assert.Equal(t, "running", n.Property(unit, "FreezerState"))
		})
	}
}

func TestRunningUnitWithNoFileIsStillManaged(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		for name, change := range map[string]string{"deleted.service": "rm", "masked.service": "ln -sf /dev/null"} {
			agent := define(n, name, lab.Sleeper)
			agent.Expect("start", lab.Success)
			pid := n.MainPID(name)
			n.Run("%s %s; systemctl daemon-reload", change, lab.UnitDir+name)
			agent.Expect(lab.Probe, lab.Success)
			agent.Expect("monitor", lab.Success)
			agent.Expect("stop", lab.Success)
			assert.False(t, alive(n, pid), name)
		}
	})
}

func TestStopCancelsAQueuedStart(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		n.WriteUnit("first.service", slowStart(600))
		agent := define(n, unit, "[Unit]\nWants=first.service\nAfter=first.service\n"+lab.Sleeper)
		n.Run("systemctl start --no-block %s", unit)
		assert.Contains(t, []int{lab.Success, lab.GenericError}, agent.Timeout(brief).Try(lab.Probe).Code, "a queued start is not a stop")
		agent.Expect("stop", lab.Success)
		assertStopped(t, n, unit)
	})
}

// classDropIn is what Pacemaker's systemd class leaves on a unit that it started.
const classDropIn = "[Unit]\nDescription=Cluster Controlled a\nBefore=pacemaker.service pacemaker_remote.service\n\n[Service]\nRestart=no\n"

const classDropInPath = "/run/systemd/system/a.service.d/50-pacemaker.conf"

// The cluster manager here is a unit that, like Pacemaker, stops its resource while it is itself stopping.
func TestStopWorksWhileTheClusterManagerStops(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		agent := define(n, unit, lab.Sleeper)
		var words []string
		for _, word := range agent.Argv("stop") {
			words = append(words, lab.Quote(word))
		}
		n.Write("/root/stop", fmt.Sprintf("sleep 0.2; before=$(systemctl is-active a); env %s; echo $before $? >/root/outcome", strings.Join(words, " ")))
		beginnings := map[string]func(){
			"started":           func() { agent.Expect("start", lab.Success) },
			"adopted":           func() { n.Run("systemctl start a"); agent.Expect(lab.Probe, lab.Success) },
			"left by the class": func() { n.Write(classDropInPath, classDropIn); n.Run("systemctl daemon-reload; systemctl start a") },
		}
		for _, manager := range []string{"pacemaker", "pacemaker_remote"} {
			n.WriteUnit(manager+".service", lab.Sleeper+"ExecStop=/bin/sh /root/stop\n")
			for name, begin := range beginnings {
				for _, end := range []func(){func() { n.Run("systemctl stop %s", manager) }, func() { n.Reboot() }} {
					n.Run("rm -f /root/outcome; systemctl daemon-reload; systemctl start %s", manager)
					begin()
					end()
					assert.Equal(t, "active 0\n", n.Read("/root/outcome"), "%s under %s", name, manager)
					assertStopped(t, n, unit)
				}
			}
		}
	})
}
