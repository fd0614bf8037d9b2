package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"ocf-k8s/internal/rolling"
)

func undrainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "undrain NODE",
		Short: "Allow the virtual IP back on a node",
		Long: `Allow the virtual IP back on NODE. The address stays where it is until its
holder turns unready. This also lifts what a killed restart left on NODE.`,
		Example:           "  ocf-k8s undrain n1",
		Args:              oneArgument("a node's name"),
		ValidArgsFunction: completeNode,
		RunE: func(cmd *cobra.Command, args []string) error {
			lifted, err := rolling.Undrain(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			outcome := "was not drained"
			if lifted {
				outcome = "is no longer drained"
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), args[0], outcome)
			return err
		},
	}
}
