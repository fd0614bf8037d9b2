package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"ocf-k8s/cib"
	"ocf-k8s/internal/view"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "completion SHELL",
		Short:     "Print the completion script for bash, zsh or fish",
		Example:   "  source <(ocf-k8s completion bash)",
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      oneArgument("a shell: bash, zsh or fish"),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			}
			return fmt.Errorf("cannot complete for %q; name bash, zsh or fish", args[0])
		},
	}
}

// oneArgument says what is missing, where cobra would only count.
func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, %s", cmd.Name(), what)
		}
		return nil
	}
}

func completeNode(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if c := clusterToComplete(cmd, args); c != nil {
		for _, node := range c.Nodes {
			names = append(names, node.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeClone(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var ids []string
	if c := clusterToComplete(cmd, args); c != nil {
		for _, r := range c.CIB.Resources() {
			if r.Kind == cib.Clone {
				ids = append(ids, r.ID)
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// clusterToComplete is nil when there is nothing to offer: a shell has no place for an error.
func clusterToComplete(cmd *cobra.Command, args []string) *view.Cluster {
	if len(args) > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	c, _ := view.Read(ctx)
	return c
}
