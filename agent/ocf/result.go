// Package ocf speaks the OCF resource agent protocol: environment in; exit code, exit reason,
// meta-data and log lines out.
package ocf

import (
	"errors"
	"strings"
	"unicode"
)

// Code is an OCF exit code.
type Code int

// The codes that the agents use.
const (
	Success       Code = 0
	Failed        Code = 1
	BadArguments  Code = 2
	Unimplemented Code = 3
	NotInstalled  Code = 5
	NotConfigured Code = 6
	NotRunning    Code = 7
)

type exitError struct {
	code   Code
	reason string
}

func (e exitError) Error() string { return e.reason }

// ErrStopped is a monitor's answer for a resource that is stopped, with nothing to explain.
var ErrStopped error = exitError{code: NotRunning}

// Exit returns an error that ends the action with code. Any other error ends it with Failed, so
// that "don't know" never reads as "stopped".
func Exit(code Code, reason string) error { return exitError{code, reason} }

// CodeOf returns the exit code for an action's error.
func CodeOf(err error) Code {
	if err == nil {
		return Success
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return Failed
}

// maxReason is where Pacemaker before 3.0.2 cuts an exit reason, even inside a character.
const maxReason = 128

// oneLine keeps text from forging a log line or a second exit reason.
func oneLine(text, reasonPrefix string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, strings.ReplaceAll(text, reasonPrefix, " "))
}

func fitReason(reason string) string {
	const ellipsis = "..."
	if len(reason) <= maxReason {
		return reason
	}
	return strings.ToValidUTF8(reason[:maxReason-len(ellipsis)], "") + ellipsis
}
