package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"ocf-k8s/internal/view"
	"ocf-k8s/internal/wait"
)

func waitCommand() *cobra.Command {
	var options wait.Options
	limit := timeLimit(5 * time.Minute)
	cmd := reporting(&cobra.Command{
		Use:   "wait",
		Short: "Wait until the cluster has settled and the control plane answers",
		Long: `Wait until the cluster has quorum and nothing left to do, every unit and virtual
IP runs, every node in service is ready, and the API server answers. What it
still waits for goes to standard error.

Exits 0 when all that holds, 1 on a timeout, and 2 when it cannot check.`,
		Example: "  ocf-k8s wait\n  ocf-k8s wait --pods --timeout 10m",
	}, func(cmd *cobra.Command) (report, error) {
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(limit))
		defer cancel()
		say := lineWriter(cmd.ErrOrStderr())
		r, err := wait.Until(ctx, options, func(what string) { say("waiting for " + what) })
		switch {
		case errors.Is(err, view.ErrTimedOut):
			return r, exitError{foundFaults, err}
		case err != nil:
			return nil, err
		}
		return r, nil
	})
	cmd.Flags().Var(&limit, "timeout", "how long to wait")
	cmd.Flags().BoolVar(&options.Pods, "pods", false, "also wait for the pods of kube-system, except those that have ended")
	cmd.Flags().StringVar(&options.Kubeconfig, "kubeconfig", "", "take the credentials from this `FILE`, not from where the agents do")
	return cmd
}
