package main

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"

	"github.com/spf13/cobra"

	"ocf-k8s/cib"
	"ocf-k8s/internal/migrate"
)

func migrateCommand() *cobra.Command {
	var flags changeFlags
	var revert bool
	var file string
	cmd := &cobra.Command{
		Use:   "migrate [RESOURCE...]",
		Short: "Convert systemd: resources, or convert them back, with no restart",
		Long: `Convert systemd: resources to ocf:k8s:systemd in place, with no restart. RESOURCE
is the id of a primitive, group, clone, template or tag, or else a unit; the
default is all of them. It shows the plan, asks, saves a backup and checks the
agent on every node first.

The resources are unmanaged for a few seconds. If the command is interrupted,
run it again on any node to finish, or with --revert to go back.`,
		Example: "  ocf-k8s migrate --dry-run\n  ocf-k8s migrate --yes\n  ocf-k8s migrate --revert haproxy-clone\n" +
			"  cibadmin --query | ocf-k8s migrate --file -",
		RunE: func(cmd *cobra.Command, args []string) error {
			request := migrate.Request{Direction: cib.ToAgent, Names: args}
			if revert {
				request.Direction = cib.ToClass
			}
			if cmd.Flags().Changed("file") {
				return migrateFile(cmd, file, request)
			}
			return migrate.Run(cmd.Context(), flags.session(cmd), request)
		},
	}
	cmd.Flags().BoolVar(&revert, "revert", false, "convert back to the systemd: class")
	cmd.Flags().StringVar(&file, "file", "", "print a saved `CIB` converted, and touch no cluster; - is standard input")
	flags.addTo(cmd)
	return cmd
}

func migrateFile(cmd *cobra.Command, path string, request migrate.Request) error {
	// There is nothing to clean up, and a read from a terminal would not notice a cancelled context.
	signal.Reset()
	// Most of what a conversion allocates lives until it exits, so collecting often only costs time.
	debug.SetGCPercent(400)
	in, name := cmd.InOrStdin(), "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("cannot read the CIB: %w", err)
		}
		defer file.Close()
		in, name = file, path
	}
	account := bufio.NewWriter(cmd.ErrOrStderr())
	defer account.Flush()
	if err := migrate.File(in, cmd.OutOrStdout(), lineWriter(account), request); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
