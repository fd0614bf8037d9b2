package main

import (
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"ocf-k8s/internal/rolling"
	"ocf-k8s/internal/view"
)

func restartCommand() *cobra.Command {
	var yes bool
	limit := timeLimit(5 * time.Minute)
	cmd := &cobra.Command{
		Use:   "restart [RESOURCE]",
		Short: "Restart a managed clone one node at a time",
		Long: `Restart a managed clone one node at a time: drain the node, stop and start its
instance, wait until it is ready, and undrain it. RESOURCE is the id of the
clone or of its primitive, a unit, or a component such as kube-scheduler. The
default is the API server.

It halts at the first node that does not come back. When interrupted it lifts
its bans; when killed, they run out a minute after the timeout.`,
		Example:           "  ocf-k8s restart\n  ocf-k8s restart --yes kube-scheduler",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeClone,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := view.Read(cmd.Context())
			if err != nil {
				return err
			}
			plan, err := rolling.PlanRestart(c, strings.Join(args, ""))
			if err != nil {
				return err
			}
			beside, elsewhere, err := plan.Bystanders(cmd.Context(), c)
			if err != nil {
				return err
			}
			say := lineWriter(cmd.OutOrStdout())
			describeRestart(plan, beside, elsewhere, say)
			if err := confirm(cmd, yes); err != nil {
				return err
			}
			// A reader that goes away, such as `head`, must not end us with a ban in place.
			signal.Ignore(syscall.SIGPIPE)
			if err := plan.Run(cmd.Context(), time.Duration(limit), say); err != nil {
				return err
			}
			say(fmt.Sprintf("Restarted %s on %d nodes.", plan.Clone.ID, len(plan.Nodes)))
			return nil
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	cmd.Flags().Var(&limit, "timeout", "how long each node may take")
	return cmd
}

func describeRestart(plan rolling.Plan, beside, elsewhere []string, say func(string)) {
	say(fmt.Sprintf("This restarts %s on %s.", plan.Clone.ID, strings.Join(plan.Nodes, ", then ")))
	if len(beside) > 0 {
		say(fmt.Sprintf("Constraints stop these with it, on the same node: %s.", view.List(beside)))
	}
	if len(elsewhere) > 0 {
		say(fmt.Sprintf("Constraints stop these on other nodes too, and may at every turn: %s.", view.List(elsewhere)))
	}
	if len(plan.Leftovers) > 0 {
		say("It takes over from a restart that did not finish.")
	}
	if !plan.KnowsReadiness {
		say("Nothing publishes readiness, so a node counts as back once Pacemaker has started its instance.")
	}
	for _, vip := range plan.Unsteered {
		say(fmt.Sprintf("%s does not follow readiness, so it is not moved first; `ocf-k8s apply --vip %[1]s` would change that.", vip.Address()))
	}
}
