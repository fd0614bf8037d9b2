package systemd

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"ocf-k8s/agent/spec"
)

// Cgroup is the path of a unit's control group, or empty when it has none.
type Cgroup string

// Scope says which processes make up a service.
type Scope struct {
	Cgroup  Cgroup
	MainPID uint32
	// SparesChildren is set where KillMode leaves processes behind on purpose.
	SparesChildren bool
}

// Scope reads a service's scope. Read it before a stop: systemd 245 forgets a group that still has
// processes once its unit is inactive.
func (c *Client) Scope(ctx context.Context, unit spec.Unit) (Scope, error) {
	var s Scope
	q := query{unit: unit}
	get(&q, serviceSection, "ControlGroup", &s.Cgroup)
	get(&q, serviceSection, "MainPID", &s.MainPID)
	read(&q, serviceSection, "KillMode", func(mode string) { s.SparesChildren = mode == "process" || mode == "none" })
	return s, c.do(ctx, q.calls...)
}

// PIDs lists the processes in the group and below it.
func (g Cgroup) PIDs() []int {
	if g == "" {
		return nil
	}
	var pids []int
	// systemd tracks processes in one of these, by the machine's cgroup version.
	for _, root := range []string{"/sys/fs/cgroup/systemd", "/sys/fs/cgroup"} {
		found := false
		_ = filepath.WalkDir(filepath.Join(root, string(g)), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				found = true
				pids = append(pids, readPIDs(filepath.Join(path, "cgroup.procs"))...)
			}
			return nil // a group that has vanished has no processes
		})
		if found {
			break
		}
	}
	return pids
}

func readPIDs(path string) (pids []int) {
	text, _ := os.ReadFile(path)
	for field := range strings.FieldsSeq(string(text)) {
		// A process of another PID namespace reads as 0, which kill(2) would take for our own group.
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Survivors lists the processes that must be gone before the service counts as stopped.
func (s Scope) Survivors() (pids []int) {
	for _, pid := range s.Cgroup.PIDs() {
		if !s.SparesChildren || pid == int(s.MainPID) {
			pids = append(pids, pid)
		}
	}
	return pids
}
