package cib

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"
)

// History is what one node has recorded of one primitive.
type History struct {
	// Resource is the primitive's id, without a clone's instance number.
	Resource string
	// Agent is the one that ran the operations, which may no longer be the configured one.
	Agent Agent
	// Results are oldest first, and pending ones last.
	Results []Result
}

// Result is one recorded operation.
type Result struct {
	Operation string
	Interval  time.Duration
	// Code is the agent's exit code, and Expected the one that Pacemaker hoped for.
	Code, Expected      int
	Status              OpStatus
	ExitReason          string
	At                  time.Time
	ExecTime, QueueTime time.Duration

	callID         int
	filedAsFailure bool
}

// OpStatus says how an operation ended, apart from its exit code.
type OpStatus int

// The statuses that have a meaning of their own. Any other is an error.
const (
	OpPending   OpStatus = -1
	OpDone      OpStatus = 0
	OpCancelled OpStatus = 1
	OpTimedOut  OpStatus = 2
)

// The OCF exit codes that decide a resource's state.
const (
	CodeOK           = 0
	CodeNotInstalled = 5
	CodeNotRunning   = 7
	codePromoted     = 8
	codeDegraded     = 190
	codePending      = 193
)

// IsProbe tells a one-off monitor from a recurring one.
func (r Result) IsProbe() bool { return r.Operation == "monitor" && r.Interval == 0 }

// Failed tells whether the operation went wrong. A probe that finds its resource running, stopped
// or not installed has not.
func (r Result) Failed() bool {
	switch {
	case r.Status == OpPending, r.Status == OpCancelled, r.IsProbe() && r.Code == CodeNotInstalled:
		return false
	case r.Status != OpDone:
		return true
	case r.IsProbe():
		return !slices.Contains([]int{CodeOK, CodeNotRunning, codePromoted, codeDegraded}, r.Code)
	}
	return r.Code != r.Expected && r.Code != codeDegraded
}

// Reason is the exit reason, or else the meaning of the status or exit code.
func (r Result) Reason() string {
	meanings := []string{"ok", "error", "invalid parameter", "not implemented", "not permitted", "not installed", "not configured", "not running"}
	switch {
	case r.ExitReason != "":
		return r.ExitReason
	case r.Status == OpTimedOut:
		return "timed out"
	case r.Code >= 0 && r.Code < len(meanings):
		return meanings[r.Code]
	}
	return fmt.Sprintf("exit code %d", r.Code)
}

// State is Pacemaker's belief about a primitive on one node.
type State string

// The states.
const (
	Unknown  State = "unknown"
	Stopped  State = "stopped"
	Starting State = "starting"
	Started  State = "started"
	Stopping State = "stopping"
	Failed   State = "failed"
)

// State follows from the newest result.
func (h History) State() State {
	for _, r := range slices.Backward(h.Results) {
		switch {
		case r.Status == OpPending && r.Operation == "start":
			return Starting
		case r.Status == OpPending && r.Operation == "stop":
			return Stopping
		case r.Status == OpPending, r.Status == OpCancelled, r.Operation == "notify":
		case r.Failed():
			return Failed
		case r.Operation == "stop", r.Code == CodeNotRunning, r.Code == CodeNotInstalled:
			return Stopped
		default:
			return Started
		}
	}
	return Unknown
}

// Active tells whether the resource is, or may be, running.
func (h History) Active() bool { return h.State() != Unknown && h.State() != Stopped }

// Pending tells whether an operation is in flight.
func (h History) Pending() bool {
	return len(h.Results) > 0 && h.Results[len(h.Results)-1].Status == OpPending
}

// LastFailure is the newest failure on record, which the resource may since have recovered from.
func (h History) LastFailure() (Result, bool) {
	for _, r := range slices.Backward(h.Results) {
		if r.Failed() {
			return r, true
		}
	}
	return Result{}, false
}

// NotInstalled finds a probe that missed the agent or what the agent needs.
func (h History) NotInstalled() (Result, bool) {
	for _, r := range h.Results {
		if r.IsProbe() && r.Code == CodeNotInstalled {
			return r, true
		}
	}
	return Result{}, false
}

func historyElements(state *etree.Element) []*etree.Element {
	var entries []*etree.Element
	for _, lrm := range children(state, "lrm") {
		entries = append(entries, children(lrm.SelectElement("lrm_resources"), "lrm_resource")...)
	}
	return entries
}

func historyOf(e *etree.Element) History {
	history := History{Resource: withoutInstance(attr(e, "id")), Agent: agentOf(e)}
	for _, op := range children(e, "lrm_rsc_op") {
		history.Results = append(history.Results, resultOf(op))
	}
	// A pending operation has call id -1, which sorts last as an unsigned number.
	slices.SortStableFunc(history.Results, func(a, b Result) int { return cmp.Compare(uint(a.callID), uint(b.callID)) })
	return history
}

func resultOf(op *etree.Element) Result {
	milliseconds := func(key string) time.Duration { return time.Duration(number(op, key)) * time.Millisecond }
	result := Result{
		Operation: attr(op, "operation"), Interval: milliseconds("interval"),
		Code: number(op, "rc-code"), Status: OpStatus(number(op, "op-status")), ExitReason: attr(op, "exit-reason"),
		At:       time.Unix(int64(number(op, "last-rc-change")), 0),
		ExecTime: milliseconds("exec-time"), QueueTime: milliseconds("queue-time"),
		callID: number(op, "call-id"), filedAsFailure: strings.HasSuffix(attr(op, "id"), "_last_failure_0"),
	}
	if result.Code == codePending && result.callID < 0 {
		result.Status = OpPending
	}
	// The key is action:transition:expected code:controller.
	if key := strings.SplitN(attr(op, "transition-key"), ":", 4); len(key) == 4 {
		result.Expected, _ = strconv.Atoi(key[2])
	}
	return result
}

func withoutInstance(id string) string {
	id, _, _ = strings.Cut(id, ":")
	return id
}
