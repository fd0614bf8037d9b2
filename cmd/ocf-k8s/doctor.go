package main

import (
	"github.com/spf13/cobra"

	"ocf-k8s/internal/doctor"
)

func doctorCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "doctor",
		Short: "Look for known faults, and give the remedy for each",
		Long: `Check the cluster's configuration and state, this node's units and health
endpoints, and its API server's etcd. It changes nothing, works before any
migration, and with Pacemaker down reads the saved configuration. Run it on
each node.

Exits 0 with no finding, 1 with findings, and 2 when any check could not run.`,
		Example: "  ocf-k8s doctor\n  ocf-k8s doctor --output json",
	}, func(cmd *cobra.Command) (report, error) {
		facts, err := doctor.Gather(cmd.Context())
		if err != nil {
			return nil, err
		}
		r := doctor.Examine(facts)
		switch {
		case len(r.Gaps) > 0:
			return r, exitError{status: couldNotCheck}
		case len(r.Findings) > 0:
			return r, exitError{status: foundFaults}
		}
		return r, nil
	})
}
