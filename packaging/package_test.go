//go:build packaging

// Package packaging tests the .deb and `make install` without installing either on this machine.
package packaging

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", argv, out)
	return string(out)
}

func buildDeb(t *testing.T, tree, arch, umask string) string {
	t.Helper()
	dist := t.TempDir()
	run(t, tree, "sh", "-c", `umask "$1" && make deb ARCH="$2" DIST="$3"`, "sh", umask, arch, dist)
	debs, err := filepath.Glob(filepath.Join(dist, "ocf-k8s_*_"+arch+".deb"))
	require.NoError(t, err)
	require.Len(t, debs, 1)
	return debs[0]
}

func TestPackageIsFitForADistribution(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run(arch, func(t *testing.T) {
			deb, root := buildDeb(t, "..", arch, "022"), t.TempDir()
			run(t, "", "lintian", "--allow-root", "--fail-on", "error,warning", deb)
			assert.NotContains(t, run(t, "", "dpkg-deb", "--field", deb), "Depends:", "purging pacemaker must not remove us")
			assert.Equal(t, []string{"debian-binary", "control.tar.gz", "data.tar.gz"}, strings.Fields(run(t, "", "ar", "t", deb)))

			run(t, "", "dpkg-deb", "--extract", deb, root)
			binary, err := elf.Open(filepath.Join(root, "usr/lib/ocf/resource.d/k8s/ready"))
			require.NoError(t, err)
			defer binary.Close()
			assert.Equal(t, machine, binary.Machine)
			assert.Nil(t, binary.Section(".interp"), "the binary must be static")
			for _, file := range []string{"man/man8/ocf-k8s.8.gz", "man/man7/ocf_k8s_systemd.7.gz", "man/man7/ocf_k8s_ready.7.gz", "bash-completion/completions/ocf-k8s"} {
				assert.FileExists(t, filepath.Join(root, "usr/share", file))
			}
		})
	}
}

func TestSameSourceGivesSameBytes(t *testing.T) {
	elsewhere := t.TempDir()
	run(t, "..", "sh", "-c", `umask 077 && cp -r ./* "$1" && rm -rf "$1/bin"`, "sh", elsewhere)
	run(t, "", "cmp", buildDeb(t, "..", "amd64", "022"), buildDeb(t, elsewhere, "amd64", "077"))
}

func TestInstallPutsAgentsWherePacemakerLooks(t *testing.T) {
	root := t.TempDir()
	where := []string{"DESTDIR=" + root, "PREFIX=/opt/k8s"}
	run(t, "..", append([]string{"make", "install"}, where...)...)

	assert.Contains(t, run(t, "", filepath.Join(root, "opt/k8s/sbin/ocf-k8s"), "version"), "ocf-k8s ")
	for _, agent := range []string{"systemd", "ready"} {
		path := filepath.Join(root, "usr/lib/ocf/resource.d/k8s", agent)
		assert.Contains(t, run(t, "", path, "meta-data"), `<resource-agent name="`+agent+`"`)
		target, err := os.Readlink(path)
		require.NoError(t, err)
		assert.NotContains(t, target, root, "the link must outlive DESTDIR")
	}

	run(t, "..", append([]string{"make", "uninstall"}, where...)...)
	assert.Empty(t, run(t, root, "find", ".", "!", "-type", "d"))
}
