package main

import (
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"ocf-k8s/internal/apply"
	"ocf-k8s/internal/change"
	"ocf-k8s/internal/definition"
)

func applyCommand() *cobra.Command {
	var options definition.Options
	var flags changeFlags
	cmd := &cobra.Command{
		Use:   "apply [UNIT...]",
		Short: "Make the cluster match the generated definitions",
		Long: `Make the live cluster match what generate would print, in one write. It shows
the change, what Pacemaker would start, stop or move, and what a loss of quorum
would stop; then it asks, saves a backup, checks the agent on every node, writes,
and waits for the cluster to settle.

Running services are adopted, not restarted, and a second run changes nothing.
A virtual IP that the cluster already has is steered, not redefined.`,
		Example: "  ocf-k8s apply --vip 10.0.0.100/24\n  ocf-k8s apply --observe --vip 10.0.0.100 --dry-run haproxy",
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := resolveRequest(cmd, options, args)
			if err != nil {
				return err
			}
			return apply.Run(cmd.Context(), flags.session(cmd), request)
		},
	}
	addDefinitionFlags(cmd, &options)
	flags.addTo(cmd)
	return cmd
}

// changeFlags are those that apply and migrate share.
type changeFlags struct {
	dryRun, yes bool
	limit       timeLimit
}

func (f *changeFlags) addTo(cmd *cobra.Command) {
	f.limit = timeLimit(5 * time.Minute)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the plan and write nothing")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().Var(&f.limit, "timeout", "how long each wait for the cluster may take")
}

func (f *changeFlags) session(cmd *cobra.Command) change.Session {
	// A reader that goes away, such as `head`, must not end us half-way.
	signal.Ignore(syscall.SIGPIPE)
	return change.Session{
		Say: lineWriter(cmd.OutOrStdout()), Confirm: func() error { return confirm(cmd, f.yes) },
		DryRun: f.dryRun, Patience: time.Duration(f.limit),
	}
}
