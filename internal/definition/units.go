package definition

import (
	"context"
	"os/exec"

	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
)

func discover(ctx context.Context) (profile.Install, error) {
	return profile.Discover("/", func(unit spec.Unit) bool {
		return exec.CommandContext(ctx, "systemctl", "cat", "--", string(unit)).Run() == nil
	})
}

func unitTimeouts(context.Context, []spec.Unit) map[spec.Unit]UnitTimeouts { return nil }
