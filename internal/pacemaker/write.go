package pacemaker

import (
	"context"
	"errors"

	"ocf-k8s/cib"
)

// ErrContended is Update's answer when other writers keep getting in first.
var ErrContended = errors.New("the CIB keeps changing, so this step was not written; try again when the cluster is quiet")

// Update changes the live resources and constraints in one write, which never lands on a
// configuration other than the one that edit was given. If somebody else writes first, edit is
// called again with their result. An edit that changes nothing writes nothing.
func Update(ctx context.Context, edit func(*cib.CIB) (*cib.CIB, error)) error {
	const attempts = 10
	for range attempts {
		old, err := Query(ctx)
		if err != nil {
			return err
		}
		next, err := edit(old)
		if err != nil {
			return err
		}
		changes := cib.Compare(old, next)
		if len(changes) == 0 {
			return nil
		}
		if written, err := patch(ctx, changes, old.Version()); written || err != nil {
			return err
		}
	}
	return ErrContended
}

// patch tries again where only the status has moved on, as it does with every recorded operation.
func patch(ctx context.Context, changes cib.Changes, at cib.Version) (written bool, err error) {
	const attempts = 20
	for range attempts {
		_, err := run(ctx, changes.Patch(at), "cibadmin", "--patch", "--xml-pipe")
		var refusal *ToolError
		if !errors.As(err, &refusal) || refusal.Code != exitOld {
			return err == nil, err
		}
		root, err := query(ctx, "--xpath", "/cib", "--no-children")
		if err != nil || !root.Version().SameConfiguration(at) {
			return false, err
		}
		at = root.Version()
	}
	return false, nil
}

// Refresh has a node forget a resource and probe it again. With no node, every node does.
func Refresh(ctx context.Context, r *cib.Resource, node string) error {
	// Only --force keeps a group's other members out of it, but it would narrow a clone to one instance.
	args := []string{"--refresh", "--resource", r.ID, "--force"}
	if r.Cloned() {
		args = []string{"--refresh", "--resource", r.Top().ID}
	}
	if node != "" {
		args = append(args, "--node", node)
	}
	_, err := Run(ctx, "crm_resource", args...)
	return err
}
