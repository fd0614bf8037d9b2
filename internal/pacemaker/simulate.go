package pacemaker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"ocf-k8s/cib"
)

// Simulate asks the scheduler what it would do about a CIB. It touches no cluster.
func Simulate(ctx context.Context, c *cib.CIB) (cib.Transition, error) {
	graph, err := simulate(ctx, c, "--run", "--save-graph")
	if err != nil {
		return nil, err
	}
	return cib.ParseTransition(graph)
}

// Outcome is the CIB as it would be once every action had gone as the scheduler expects.
func Outcome(ctx context.Context, c *cib.CIB) (*cib.CIB, error) {
	outcome, err := simulate(ctx, c, "--simulate", "--save-output")
	if err != nil {
		return nil, err
	}
	return cib.Parse(outcome)
}

// simulate keeps its files in a private directory, since a CIB may hold passwords.
func simulate(ctx context.Context, c *cib.CIB, mode, save string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "ocf-k8s-")
	if err != nil {
		return nil, fmt.Errorf("cannot simulate: %w", err)
	}
	defer os.RemoveAll(dir)
	input, output := filepath.Join(dir, "cib.xml"), filepath.Join(dir, "result.xml")
	if err := os.WriteFile(input, c.Bytes(), 0o600); err != nil {
		return nil, fmt.Errorf("cannot simulate: %w", err)
	}
	if _, err := Run(ctx, "crm_simulate", "--quiet", "--xml-file", input, mode, save, output); err != nil {
		return nil, err
	}
	return os.ReadFile(output)
}
