package agent

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"time"

	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/runfile"
)

// Pacemaker records a probe that finds its resource running twice: as the last operation, and as the
// last "failure". Only the first copy says which parameters can be reloaded, so while the second is
// there an edit of any parameter restarts every adopted instance together. The controller writes it
// again after each election, until the resource is first started or reloaded.
const (
	probeCopies = `//lrm_resource[@provider='k8s']/lrm_rsc_op` +
		`[contains(@id,'_last_failure_0') and @operation='monitor' and @interval='0' and @rc-code='0']`
	sweepInterval = 30 * time.Second
	// sweptFile holds the time of this node's last sweep, which serves all its resources.
	sweptFile = runfile.Dir + "/swept"
)

// noteAdoption makes the next monitor sweep.
func (r *resource) noteAdoption() {
	// A probe run by hand is in no history.
	if r.Env.Meta("on_node") != "" {
		r.remember(func() { r.record.Adopted = true })
		_ = runfile.Remove(sweptFile) // or else the sweep is only later
	}
}

// sweepProbeCopies ignores failure, since it comes round again.
func (r *resource) sweepProbeCopies(ctx context.Context) {
	if !r.record.Adopted {
		return
	}
	text, _ := os.ReadFile(sweptFile)
	now := mono.Now()
	if swept, err := strconv.ParseInt(string(text), 10, 64); err == nil && now.Since(mono.Instant(swept)) < sweepInterval {
		return
	}
	if runfile.Ensure(sweptFile, strconv.FormatInt(int64(now), 10)) != nil {
		return
	}
	ctx, cancel := probeContext(ctx)
	defer cancel()
	// A query stays on this node, while even an empty deletion goes to all.
	if exec.CommandContext(ctx, "cibadmin", "--query", "--xpath", probeCopies).Run() == nil {
		_ = exec.CommandContext(ctx, "cibadmin", "--delete-all", "--force", "--xpath", probeCopies).Run()
	}
}
