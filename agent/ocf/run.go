package ocf

import (
	"context"
	"fmt"
	"io"
	"time"

	"ocf-k8s/agent/spec"
)

// Request is one call of an agent.
type Request struct {
	Env Environment
	Log Log
	// Config holds every parameter that was good, and Invalid says what was wrong with another.
	Config  spec.Config
	Invalid error
}

// Action does one action's work before ctx ends. Its error becomes the exit code and exit reason.
type Action func(ctx context.Context, request Request) error

// ValidateParams is validate-all as far as it goes without looking at the node.
func ValidateParams(_ context.Context, request Request) error {
	if request.Invalid != nil {
		return Exit(NotConfigured, request.Invalid.Error())
	}
	return nil
}

// Agent is a resource agent.
type Agent struct {
	Spec    spec.Agent
	Version string
	Actions map[spec.ActionName]Action
	// Forgiven is an action that reports success whatever happens, or is empty.
	Forgiven spec.ActionName
}

// Run does the named action and returns its exit code.
func (a Agent) Run(name spec.ActionName, env Environment, stdout, stderr io.Writer) Code {
	log := NewLog(env, a.Spec.Name, stderr)
	err := a.dispatch(name, env, log, stdout)
	switch {
	case err == nil:
	case name == a.Forgiven && name != "":
		log.Warn(err.Error())
		return Success
	case err.Error() != "":
		prefix := env.reasonPrefix()
		fmt.Fprintln(stderr, prefix+fitReason(oneLine(err.Error(), prefix)))
	}
	return CodeOf(err)
}

func (a Agent) dispatch(name spec.ActionName, env Environment, log Log, stdout io.Writer) error {
	if name == spec.MetaData {
		return writeMetaData(stdout, a.Spec, a.Version)
	}
	action, known := a.Actions[name]
	if !known {
		return Exit(Unimplemented, fmt.Sprintf("%.20q is not start, stop, monitor, reload, validate-all or meta-data", name))
	}
	timeout, err := env.Timeout()
	if err != nil {
		// Refusing a monitor would stop the service everywhere, and refusing a stop would fence.
		if name == spec.Start || name == spec.Validate {
			return Exit(NotConfigured, err.Error())
		}
		log.Warn(fmt.Sprintf("%v; using %v", err, timeout))
	}
	request := Request{Env: env, Log: log}
	request.Config, request.Invalid = a.Spec.Parse(env.Param)
	return within(timeout, name, func(ctx context.Context) error { return action(ctx, request) })
}

// within returns before Pacemaker's SIGKILL, which would discard the reason, even when the work is
// stuck in a system call.
func within(timeout time.Duration, name spec.ActionName, work func(context.Context) error) error {
	margin := min(timeout/10, time.Second)
	ctx, cancel := context.WithTimeout(context.Background(), timeout-margin)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		defer func() {
			// Go's own exit status for a panic is 2, which Pacemaker can count as stopped.
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("%s hit an internal error: %v", name, cause)
			}
		}()
		GrowStack()
		done <- work(ctx)
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(timeout - margin/2):
		return fmt.Errorf("%s is stuck waiting for a file or for the kernel", name)
	}
}
