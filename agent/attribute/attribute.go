// Package attribute reads and writes this node's attributes in Pacemaker's attribute daemon. They
// last until the node leaves the cluster.
package attribute

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Set writes an attribute.
func Set(ctx context.Context, name, value string) error {
	_, err := updater(ctx, nil, "--name", name, "--update", value)
	return err
}

// SetPrivate writes an attribute that stays out of the CIB, and so starts no transition.
func SetPrivate(ctx context.Context, name, value string) error {
	_, err := updater(ctx, nil, "--name", name, "--update", value, "--private")
	return err
}

// Delete removes an attribute.
func Delete(ctx context.Context, name string) error {
	_, err := updater(ctx, nil, "--name", name, "--delete")
	return err
}

// Get reads an attribute. Pacemaker's releases disagree on whether a missing one is an error.
func Get(ctx context.Context, name string) (string, error) {
	values, err := query(ctx, nil, "--name", name, "--query")
	if len(values) == 0 {
		return "", err
	}
	return values[0], err
}

// OnAllNodes reads each node's value of an attribute.
func OnAllNodes(ctx context.Context, name string) ([]string, error) {
	// Pacemaker 2.1.5 lets the node named in an action's environment override --all.
	environment := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "OCF_RESKEY_") })
	return query(ctx, environment, "--name", name, "--query", "--all")
}

// query reads lines such as: name="a" host="n1" value="b".
func query(ctx context.Context, environment []string, arguments ...string) (values []string, err error) {
	output, err := updater(ctx, environment, arguments...)
	for line := range strings.Lines(output) {
		if _, value, found := strings.Cut(line, ` value="`); found {
			values = append(values, strings.TrimSuffix(strings.TrimSpace(value), `"`))
		}
	}
	return values, err
}

// updater takes a nil environment for this process's own.
func updater(ctx context.Context, environment []string, arguments ...string) (string, error) {
	command := exec.CommandContext(ctx, "attrd_updater", arguments...)
	command.Env = environment
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	if err != nil {
		return "", fmt.Errorf("attrd_updater: %w", errors.Join(ctx.Err(), err))
	}
	return string(output), nil
}
