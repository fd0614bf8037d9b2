package main

import (
	"errors"

	"github.com/spf13/cobra"

	"ocf-k8s/internal/status"
)

func statusCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "status",
		Short: "Show what runs where, who is ready, and what has failed",
		Long: `Show what runs on each node, who holds the virtual IP, who is ready or drained,
and each failure that Pacemaker still counts. For this node, set Pacemaker's
belief beside systemd's state and the health check.

Exits 0 when nothing is wrong now, 1 when it lists problems, and 2 when it
cannot read the cluster or this node's services.`,
		Example: "  ocf-k8s status\n  ocf-k8s status --output json",
	}, func(cmd *cobra.Command) (report, error) {
		r, err := status.Gather(cmd.Context())
		switch {
		case err != nil:
			return nil, err
		case r.NotChecked != "":
			return r, errors.New(r.NotChecked)
		case len(r.Problems) > 0:
			return r, exitError{status: foundFaults}
		}
		return r, nil
	})
}
