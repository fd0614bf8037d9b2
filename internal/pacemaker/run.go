// Package pacemaker runs Pacemaker's command-line tools, each within a time limit, and words
// their usual failures for an operator. With CIB_file set, the tools work on that file.
package pacemaker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Why the cluster cannot be asked. Each error's text includes its remedy.
var (
	ErrNotInstalled = errors.New("install Pacemaker's tools (pacemaker-cli-utils), or run this on a cluster node")
	ErrNotPermitted = errors.New("cannot reach the cluster as this user; run the command as root")
	ErrNotRunning   = errors.New("the cluster is not running on this node; start it with `systemctl start pacemaker`")
)

// callLimit bounds one call whose context allows longer.
const callLimit = 2 * time.Minute

// The tools' exit codes that callers act on.
const (
	exitNotPermitted = 4
	exitDisconnected = 102
	exitOld          = 103
)

// ToolError is a tool's own refusal.
type ToolError struct {
	Tool    string
	Code    int
	Message string
}

func (e *ToolError) Error() string {
	return fmt.Sprintf("%s failed (exit %d): %s", e.Tool, e.Code, e.Message)
}

// Run runs one tool and returns its standard output.
func Run(ctx context.Context, tool string, args ...string) ([]byte, error) {
	return run(ctx, nil, tool, args...)
}

func run(ctx context.Context, input []byte, tool string, args ...string) ([]byte, error) {
	path, err := find(tool)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callLimit, fmt.Errorf("no answer in %v", callLimit))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	cmd.WaitDelay = time.Second
	// A write must not land after we were killed, when a rerun may have begun.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = cmd.Run()
	var exit *exec.ExitError
	switch {
	case err == nil:
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("gave up waiting for %s: %w", tool, context.Cause(ctx))
	case !errors.As(err, &exit):
		return nil, fmt.Errorf("cannot run %s: %w", tool, err)
	}
	return stdout.Bytes(), failure(tool, exit.ExitCode(), stderr.String())
}

// find also looks where the tools live, since an ordinary user's PATH leaves that out.
func find(tool string) (string, error) {
	for _, name := range []string{tool, filepath.Join("/usr/sbin", tool)} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot find %s; %w", tool, ErrNotInstalled)
}

func failure(tool string, code int, stderr string) error {
	switch {
	// Pacemaker turns a stranger away in the same words that it uses when it is down.
	case (code == exitDisconnected || code == exitNotPermitted) && os.Geteuid() != 0:
		return ErrNotPermitted
	case code == exitDisconnected:
		return ErrNotRunning
	}
	const longest = 400
	message := strings.Join(strings.Fields(stderr), " ")
	return &ToolError{Tool: tool, Code: code, Message: strings.ToValidUTF8(message[:min(len(message), longest)], "")}
}
