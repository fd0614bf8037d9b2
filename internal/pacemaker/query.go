package pacemaker

import (
	"context"
	"strings"

	"ocf-k8s/cib"
)

// Query reads the live CIB.
func Query(ctx context.Context) (*cib.CIB, error) { return query(ctx) }

func query(ctx context.Context, narrowing ...string) (*cib.CIB, error) {
	out, err := Run(ctx, "cibadmin", append([]string{"--query"}, narrowing...)...)
	if err != nil {
		return nil, err
	}
	return cib.Parse(out)
}

// LocalNode is this node's name in the cluster.
func LocalNode(ctx context.Context) (string, error) {
	out, err := Run(ctx, "crm_node", "--name")
	return strings.TrimSpace(string(out)), err
}
