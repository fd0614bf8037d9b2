package lab

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

const commandLimit = 90 * time.Second

// Result is what a finished command left behind.
type Result struct {
	Code           int    // -1 when the command was killed or never ran
	Stdout, Stderr string // without surrounding white space
	Took           time.Duration
}

// Output joins both streams.
func (r Result) Output() string { return strings.TrimSpace(r.Stdout + "\n" + r.Stderr) }

// Job is a command running in the background.
type Job struct {
	kill   context.CancelFunc
	done   chan struct{}
	result Result
}

// Wait returns once the command has ended or used up its time limit.
func (j *Job) Wait() Result {
	<-j.done
	return j.result
}

// Running reports whether the command has yet to end.
func (j *Job) Running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL to the command's process group, as Pacemaker does on a timeout.
func (j *Job) Kill() {
	j.kill()
	<-j.done
}

func launch(limit time.Duration, argv ...string) *Job {
	ctx, kill := context.WithTimeout(context.Background(), limit)
	job := &Job{kill: kill, done: make(chan struct{})}
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdout, command.Stderr = &stdout, &stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	began := time.Now()
	go func() {
		defer close(job.done)
		defer kill()
		err := command.Run()
		took, code := time.Since(began), command.ProcessState.ExitCode()
		if code < 0 {
			fmt.Fprintf(&stderr, "\n%v after %v, with a limit of %v", err, took, limit)
		}
		job.result = Result{code, strings.TrimSpace(stdout.String()), strings.TrimSpace(stderr.String()), took}
	}()
	return job
}

// Quote makes text one shell word.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Within returns the node with another time limit on its commands.
func (n *Node) Within(limit time.Duration) *Node {
	changed := *n
	changed.limit = limit
	return &changed
}

// Spawn starts a program in the node, with no shell. Leading NAME=value words set its environment.
func (n *Node) Spawn(argv ...string) *Job {
	return launch(n.limit, append([]string{
		"nsenter", "--all", "--target", strconv.FormatInt(n.initPID.Load(), 10),
		"env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8",
	}, argv...)...)
}

// Go starts a bash script in the node. The script ends at its first failing command.
func (n *Node) Go(format string, args ...any) *Job {
	return n.Spawn("bash", "--norc", "-eo", "pipefail", "-c", fmt.Sprintf(format, args...))
}

// Try runs a script that may fail.
func (n *Node) Try(format string, args ...any) Result { return n.Go(format, args...).Wait() }

// Run runs a script that must succeed, and returns its standard output.
func (n *Node) Run(format string, args ...any) string {
	n.t.Helper()
	result := n.Try(format, args...)
	require.Zero(n.t, result.Code, "%s: %s\n%s", n.Name, fmt.Sprintf(format, args...), result.Output())
	return result.Stdout
}
