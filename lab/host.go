package lab

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	downloadLimit = 15 * time.Minute

	// Kubernetes is the release that clusters run.
	Kubernetes = "1.34"

	hostPackages = "mmdebstrap systemd-container iproute2 util-linux debian-archive-keyring"
	nodePackages = "systemd,systemd-sysv,dbus,pacemaker,pacemaker-cli-utils,corosync,crmsh,pcs," +
		"resource-agents,iproute2,curl,procps,ca-certificates,libxml2-utils,haproxy,keepalived," +
		"etcd-server,etcd-client,nftables,make,man-db"
)

func cacheDir() string { return cmp.Or(os.Getenv("LAB_CACHE"), "/var/cache/ocf-k8s-lab") }

// progress explains a long wait at once, where a test's log might be held back.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "lab: "+format+"\n", args...) }

// host runs a shell script on the host and returns its output.
func host(t testing.TB, limit time.Duration, format string, args ...any) string {
	t.Helper()
	script := fmt.Sprintf(format, args...)
	result := launch(limit, "sh", "-ec", script).Wait()
	require.Zero(t, result.Code, "%s\n%s", script, result.Output())
	return result.Stdout
}

func installHostTools(t testing.TB) {
	t.Helper()
	missing := func(tool string) bool {
		_, err := exec.LookPath(tool)
		return err != nil
	}
	defer lock(t, "tools")()
	if !slices.ContainsFunc([]string{"mmdebstrap", "systemd-nspawn", "ip", "nsenter"}, missing) {
		return
	}
	progress("installing %s", hostPackages)
	host(t, downloadLimit, `apt-get update -qq
		DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends -o DPkg::Lock::Timeout=300 %s`, hostPackages)
}

// cached returns a directory in the cache. The marker beside it tells a finished build from a killed one.
func cached(t testing.TB, name, recipe string, build func(dir string)) string {
	t.Helper()
	dir := filepath.Join(cacheDir(), fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(recipe))))
	defer lock(t, name)()
	if !exists(dir + ".ready") {
		progress("building %s, which later runs will reuse", dir)
		host(t, downloadLimit, "rm -rf --one-file-system %s; mkdir -p %s", Quote(dir), Quote(cacheDir()))
		build(dir)
		require.NoError(t, os.WriteFile(dir+".ready", nil, 0o644))
	}
	return dir
}

func image(t testing.TB, release Release) string {
	t.Helper()
	return cached(t, string(release), nodePackages, func(dir string) {
		// The main archive only: the security archive of an old release lists files that are gone.
		mirror := host(t, commandLimit, `apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p`)
		source := fmt.Sprintf("deb %s %s main", cmp.Or(mirror, "http://deb.debian.org/debian"), release)
		host(t, downloadLimit, "mmdebstrap --quiet --variant=apt --include=%s %s %s %s", nodePackages, release, Quote(dir), Quote(source))
	})
}

// kubernetesDir returns the directory that holds kubectl and the control plane's binaries.
func kubernetesDir(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("KUBE_BIN"); dir != "" {
		return dir
	}
	return KubernetesRelease(t, Kubernetes)
}

// KubernetesRelease returns the directory that holds conda-forge's build of a release such as "1.20".
func KubernetesRelease(t testing.TB, version string) string {
	t.Helper()
	kubernetesPackages := fmt.Sprintf("kubernetes-server=%[1]s kubernetes-client=%[1]s", version)
	return cached(t, "kubernetes", kubernetesPackages, func(dir string) {
		if _, err := exec.LookPath("micromamba"); err != nil {
			skip(t, "no Kubernetes binaries: install micromamba, or set KUBE_BIN to the server/bin directory of a Kubernetes server release")
		}
		host(t, downloadLimit, "micromamba create -qy -p %s --override-channels -c conda-forge %s", Quote(dir), kubernetesPackages)
	}) + "/bin"
}

// Checkout returns the root of the source tree that the scenario runs from.
func Checkout(t testing.TB) string {
	t.Helper()
	return filepath.Dir(host(t, commandLimit, "go env GOMOD"))
}

// newestPackage returns the .deb that `make deb` built last.
func newestPackage(t testing.TB) string {
	t.Helper()
	listing := host(t, commandLimit, "ls -t %s/dist/ocf-k8s_*_$(dpkg --print-architecture).deb || true", Quote(Checkout(t)))
	require.NotEmpty(t, listing, "no package in dist/: run make deb")
	newest, _, _ := strings.Cut(listing, "\n")
	return newest
}
