package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/ready"
	"ocf-k8s/agent/spec"
)

func watchCommand() *cobra.Command { return readyHelperCommand(ready.WatchCommand, ready.Watch) }

func handOverCommand() *cobra.Command {
	return readyHelperCommand(ready.HandOverCommand, ready.HandOver)
}

// readyHelperCommand is a command that ocf:k8s:ready has systemd run, with its parameters in the environment.
func readyHelperCommand(name string, run func(context.Context, spec.Config) error) *cobra.Command {
	return &cobra.Command{
		Use:     name,
		Short:   "Run by ocf:k8s:ready",
		Example: "  journalctl -u 'ocf-k8s-*'",
		Hidden:  true,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := spec.Ready().Parse(ocf.Environment(os.Getenv).Param)
			if err != nil {
				return err
			}
			return run(cmd.Context(), config)
		},
	}
}
