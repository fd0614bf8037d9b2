package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"ocf-k8s/internal/rolling"
)

func drainCommand() *cobra.Command {
	limit := timeLimit(2 * time.Minute)
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move the virtual IP off a node and keep it off",
		Long: `Move every virtual IP that follows readiness off NODE, and keep it off until
undrain. Services keep running and pods stay where they are. The last ready
node is refused.`,
		Example:           "  ocf-k8s drain n1",
		Args:              oneArgument("a node's name"),
		ValidArgsFunction: completeNode,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(limit))
			defer cancel()
			if err := rolling.Drain(ctx, args[0], lineWriter(cmd.OutOrStdout())); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s is drained; `ocf-k8s undrain %[1]s` allows the address back\n", args[0])
			return err
		},
	}
	cmd.Flags().Var(&limit, "timeout", "how long to wait for the move")
	return cmd
}
