package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"ocf-k8s/cib"
	"ocf-k8s/internal/definition"
	"ocf-k8s/internal/pacemaker"
)

func generateCommand() *cobra.Command {
	var options definition.Options
	var formatName string
	cmd := &cobra.Command{
		Use:   "generate [UNIT...]",
		Short: "Print cluster definitions for units and a virtual IP",
		Long: "Prints a clone for each UNIT, with the constraints that order a control plane. With no UNIT, it takes this node's " +
			"API server, controller-manager and scheduler, or only observes where managing them would do harm. With UNITs " +
			"it needs no cluster, no systemd and no root. It changes nothing.",
		Example: "  ocf-k8s generate --vip 10.0.0.100/24 --format crm | crm configure load update -\n" +
			"  ocf-k8s generate haproxy | cibadmin --modify --allow-create --scope configuration --xml-pipe",
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := definition.ParseFormat(formatName)
			if err != nil {
				return err
			}
			request, err := resolveRequest(cmd, options, args)
			if err != nil {
				return err
			}
			text, err := definition.Generate(request, clusterIfAny(cmd.Context()), format)
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
	addDefinitionFlags(cmd, &options)
	cmd.Flags().StringVar(&formatName, "format", string(definition.XML), "`syntax` to print: xml, crm, pcs or hacluster")
	_ = cmd.RegisterFlagCompletionFunc("format",
		cobra.FixedCompletions([]string{"xml", "crm", "pcs", "hacluster"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func addDefinitionFlags(cmd *cobra.Command, options *definition.Options) {
	cmd.Flags().StringVar(&options.VIP, "vip", "", "virtual `IP[/LEN]` to keep on a ready node; one that the cluster has already is reused")
	cmd.Flags().BoolVar(&options.Observe, "observe", false, "only publish readiness; never start or stop a unit")
}

func resolveRequest(cmd *cobra.Command, options definition.Options, units []string) (definition.Request, error) {
	if cmd.Flags().Changed("vip") && options.VIP == "" {
		return definition.Request{}, errors.New("bad --vip: the address is empty")
	}
	options.Units = units
	request, notes, err := definition.Resolve(cmd.Context(), options)
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "Note:", note)
	}
	return request, err
}

func clusterIfAny(ctx context.Context) *cib.CIB {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if cluster, err := pacemaker.Query(ctx); err == nil {
		return cluster
	}
	return cib.Empty()
}
