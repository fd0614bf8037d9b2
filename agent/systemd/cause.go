package systemd

import (
	"cmp"
	"context"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/spec"
)

// The values of ExecMainCode, which are waitid(2)'s.
const (
	exited = 1
	killed = 2
	dumped = 3
)

// ending is how a unit's last run ended.
type ending struct {
	result       string
	code, status int32
}

// WhyDown says how the unit's last run ended, in words that follow its name. Ask before a
// ResetFailed, which erases the answer.
func (c *Client) WhyDown(ctx context.Context, unit spec.Unit) (string, error) {
	var e ending
	q := query{unit: unit}
	get(&q, ownSection(unit), "Result", &e.result)
	get(&q, serviceSection, "ExecMainCode", &e.code)
	get(&q, serviceSection, "ExecMainStatus", &e.status)
	err := c.do(ctx, q.calls...)
	return e.describe(), err
}

func (e ending) describe() string {
	switch e.result {
	case "timeout":
		return "ran past its own timeout"
	case "watchdog":
		return "missed its watchdog"
	case "oom-kill":
		return "was killed for lack of memory"
	case "start-limit-hit":
		return "hit its start limit"
	case "exec-condition":
		return "was skipped by its ExecCondition"
	case "protocol":
		return "exited without reporting that it was ready"
	case "resources":
		return "lacks a file or resource that it needs to start"
	}
	signal := cmp.Or(unix.SignalName(syscall.Signal(e.status)), fmt.Sprint("signal ", e.status))
	switch {
	case e.code == killed && e.result != "exit-code":
		return "was killed by " + signal
	case e.code == dumped:
		return "dumped core on " + signal
	case e.code == exited && (e.status != 0 || e.result == "success"):
		return fmt.Sprintf("exited with status %d%s", e.status, setupFailure(e.status))
	case e.result == "exit-code" || e.result == "signal" || e.result == "core-dump":
		return "failed in one of its Exec commands (" + e.result + ")"
	case e.result != "success":
		return "failed (" + e.result + ")"
	}
	return "stopped"
}

// setupFailure explains the commonest of systemd's own exit statuses, from systemd.exec(5).
func setupFailure(status int32) string {
	switch status {
	case 200:
		return ": its working directory is missing"
	case 203:
		return ": its program is missing or cannot be run"
	case 216, 217:
		return ": its user or group is unknown"
	}
	return ""
}

// check is one row of Conditions or Asserts.
type check struct {
	Type            string
	Trigger, Negate bool
	Parameter       string
	// State is negative for a check that failed.
	State int32
}

// WhyNotStarted says why a start asked for at the given instant left the unit down.
func (c *Client) WhyNotStarted(ctx context.Context, unit spec.Unit, asked mono.Instant) (string, error) {
	var (
		run                 Run
		checked             mono.Instant
		conditions, asserts []check
		requires, bindsTo   []spec.Unit
		requisite           []spec.Unit
	)
	q := query{unit: unit}
	run.ask(&q)
	getMicroseconds(&q, unitSection, "ConditionTimestampMonotonic", &checked)
	get(&q, unitSection, "Conditions", &conditions)
	get(&q, unitSection, "Asserts", &asserts)
	get(&q, unitSection, "Requires", &requires)
	get(&q, unitSection, "BindsTo", &bindsTo)
	get(&q, unitSection, "Requisite", &requisite)
	if err := c.do(ctx, q.calls...); err != nil {
		return "", err
	}
	if run.Began >= asked {
		return c.WhyDown(ctx, unit)
	}
	if checked < asked {
		return c.missingDependency(ctx, append(append(requires, bindsTo...), requisite...))
	}
	for _, check := range append(conditions, asserts...) {
		if check.State < 0 {
			if check.Negate {
				check.Parameter = "!" + check.Parameter
			}
			return fmt.Sprintf("has an unmet %s=%s", check.Type, check.Parameter), nil
		}
	}
	return c.WhyDown(ctx, unit)
}

func (c *Client) missingDependency(ctx context.Context, needed []spec.Unit) (string, error) {
	states, err := c.States(ctx, needed...)
	why := "was not started: its job was cancelled or timed out"
	for i, state := range states {
		if state.Down() {
			why = fmt.Sprintf("needs the dependency %s, which is %s", needed[i].Short(), state.Active)
		}
		if state.Active == Failed {
			break
		}
	}
	return why, err
}
