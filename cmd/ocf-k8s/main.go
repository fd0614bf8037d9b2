// Command ocf-k8s is the operator's command and, under an agent's name, that OCF resource agent.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	if status, ran := runAgent(); ran {
		os.Exit(status)
	}
	os.Exit(runCommand())
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "ocf-k8s",
		Short:         "Run Kubernetes control planes, and any systemd service, under Pacemaker",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		generateCommand(),
		applyCommand(),
		migrateCommand(),
		statusCommand(),
		doctorCommand(),
		waitCommand(),
		drainCommand(),
		undrainCommand(),
		restartCommand(),
		versionCommand(),
		watchCommand(),
		handOverCommand(),
		completionCommand(),
	)
	return root
}

// exitError ends the program with a status other than 1. With a nil err it prints nothing.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

func runCommand() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit := exitError{status: 1, err: err}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "ocf-k8s:", err)
	}
	return exit.status
}
