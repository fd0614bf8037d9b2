package lab

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	sitePrefix = "ocf-lab-"
	subnet     = "10.77.0."

	// VIP is a free address on the nodes' network, named in the API servers' certificate.
	VIP = subnet + "100"
)

//go:embed sweep.sh
var sweepScript string

var sitesOpened atomic.Int32

// A site is the ground that nodes stand on: a tmpfs for their disks, and a network namespace
// holding their switch, from which clients call. Nothing of it touches the host's network.
type site struct {
	name  string
	dir   string
	sweep func()
}

func openSite(t testing.TB) *site {
	t.Helper()
	installHostTools(t)
	sweepOrphans(t)
	name := fmt.Sprintf("%s%d-%d.", sitePrefix, os.Getpid(), sitesOpened.Add(1))
	s := &site{name: name + "site", dir: filepath.Join(runDir, name+"site"), sweep: startSweeper(t, name)}
	host(t, commandLimit, `mkdir -p %[1]s; mount -t tmpfs lab %[1]s; ip netns add %[2]s
		ip -n %[2]s -batch - <<-END
			link add main type bridge
			link add cutoff type bridge
			link set main address 02:00:00:00:00:c8 up
			link set cutoff up
			addr add %[3]s200/24 dev main
		END`, s.dir, s.name, subnet)
	return s
}

// sweepOrphans removes the sites of runs that were killed together with their sweepers.
func sweepOrphans(t testing.TB) {
	t.Helper()
	entries, _ := os.ReadDir(runDir)
	for _, entry := range entries {
		var owner int
		if _, err := fmt.Sscanf(entry.Name(), sitePrefix+"%d-", &owner); err == nil && !exists(fmt.Sprint("/proc/", owner)) {
			startSweeper(t, strings.TrimSuffix(entry.Name(), "site"))()
		}
	}
}

// startSweeper starts the process that removes the sites named prefix*. It acts when sweep is
// called, or when this process ends without calling it.
func startSweeper(t testing.TB, prefix string) (sweep func()) {
	t.Helper()
	sweeper := exec.Command("sh", "-c", sweepScript, "sweep", runDir, prefix)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	leash, err := sweeper.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, sweeper.Start())
	return func() {
		_ = leash.Close()
		_ = sweeper.Wait()
	}
}
