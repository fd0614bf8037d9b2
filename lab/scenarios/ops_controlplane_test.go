//go:build lab

package scenarios

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// TestOperatingAControlPlane follows the getting-started page, and goes on with what that left.
func TestOperatingAControlPlane(t *testing.T) {
	c := lab.Boot(t, lab.Options{Kubernetes: true, NoPackage: true})
	for _, step := range []struct {
		name string
		run  func(*testing.T, *lab.Cluster)
	}{
		{"getting started", followGettingStarted},
		{"healthy", reportsHealthy},
		{"pods", waitsForPods},
		{"upgrade", upgradesUnderLoad},
		{"drain", drainsUnderLoad},
		{"restart", restartsUnderLoad},
		{"etcd and certificates", namesEtcdAndCertificateFaults},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, c.For(t)) }) && step.name == "getting started" {
			return
		}
	}
}

func TestSoakOperatingAnObservedControlPlane(t *testing.T) {
	c := lab.Boot(t, lab.Options{Kubernetes: true})
	here := c.Nodes[0]
	c.Each(func(n *lab.Node) { n.Run("systemctl start %s", lab.APIServer) })
	assert.Contains(t, c.Run("ocf-k8s wait --timeout 90s"), "127.0.0.1:6443 is ready", "before the cluster knows of it")
	assert.Equal(t, []string{"fencing"}, diagnose(t, here).checks())

	c.Run("ocf-k8s apply --observe --vip %s/24 --yes; ocf-k8s wait", lab.VIP)
	assert.Equal(t, []string{"fencing"}, diagnose(t, here).checks())
	assertRefused(t, here, 1, "ocf-k8s restart --yes", "manages no cloned unit")
	drainsUnderLoad(t, c)

	c.Run("ocf-k8s apply --yes %s; ocf-k8s wait", lab.Etcd)
	before, servers, traffic := c.PIDs(lab.Etcd), c.PIDs(lab.APIServer), c.AskVIP()
	t.Log(here.Within(5 * time.Minute).Run("ocf-k8s restart --yes etcd"))
	report := traffic.Stop()
	t.Log(report)
	assert.Zero(t, report.Refused, report)
	assertRestarted(t, before, c.PIDs(lab.Etcd))
	assert.Equal(t, servers, c.PIDs(lab.APIServer))

	here.Run("systemctl stop %s", lab.APIServer)
	diagnose(t, here).expect(t, "health", "the cluster only observes it")
}

// pageBlocks returns the lines of each sh block of a page.
func pageBlocks(t *testing.T, page string) (blocks [][]string) {
	text, err := os.ReadFile(filepath.Join(lab.Checkout(t), page))
	require.NoError(t, err)
	for _, rest := range strings.Split(string(text), "```sh\n")[1:] {
		block, _, _ := strings.Cut(rest, "\n```")
		blocks = append(blocks, strings.Split(block, "\n"))
	}
	return blocks
}

func followGettingStarted(t *testing.T, c *lab.Cluster) {
	blocks := pageBlocks(t, "docs/getting-started.md")
	fromPackage, build, install, steps := blocks[0], blocks[1], blocks[2], blocks[3:]
	fromSource := c.Nodes[2]
	for _, n := range c.Except(fromSource) {
		n.Run("cd /root; cp %s ocf-k8s_0_all.deb; %s", lab.PackagePath, strings.Join(fromPackage, "\n"))
	}
	// The nodes have no Go.
	clone := t.TempDir()
	builder := exec.CommandContext(t.Context(), "sh", "-ec", `tar -c --exclude=./bin --exclude=./dist --exclude=./.git . | tar -x -C "$1"; cd "$1"
		`+strings.Join(build, "\n")+`; cp -r . "$2"`, "sh", clone, fromSource.Path("/root/clone"))
	builder.Dir = lab.Checkout(t)
	out, err := builder.CombinedOutput()
	require.NoError(t, err, "%s", out)
	fromSource.Run("cd /root/clone; %s; rm -r /root/clone", strings.Join(install, "\n"))

	for _, n := range []*lab.Node{c.Nodes[0], fromSource} {
		for _, block := range steps {
			for _, line := range block {
				result := n.Within(3*time.Minute).Try("%s", line)
				t.Logf("%s# %s\n%s", n.Name, line, result.Output())
				// The lab has no fencing, which doctor names.
				require.Equal(t, map[bool]int{true: 1}[line == "ocf-k8s doctor"], result.Code, line)
			}
		}
	}
}

func reportsHealthy(t *testing.T, c *lab.Cluster) {
	holder := c.VIPHolder()
	for _, n := range c.Nodes {
		found := diagnose(t, n)
		assert.Equal(t, []string{"fencing"}, found.checks(), "%+v", found)
		assert.Empty(t, found.NotChecked)
	}
	shown := statusOf(t, c.Nodes[0], 0)
	assert.Equal(t, map[string]string{holder.Name: "started"}, shown.vip(t))
	for _, node := range shown.Nodes {
		assert.Equal(t, map[string]string{"k8s-ready": "ready"}, node.Readiness)
	}
	require.Len(t, shown.Local, 3)
	for _, service := range shown.Local {
		assert.Equal(t, []string{"started", "active (running)", "pass"}, []string{service.Pacemaker, service.Systemd, service.Health})
	}
	assert.NotContains(t, c.Run("ocf-k8s status"), "\x1b")
	assert.Contains(t, c.Run("script --quiet --return --command 'ocf-k8s status' /dev/null"), "\x1b[32mready")
}

func send(c *lab.Cluster, method, path, kind, body string) error {
	request, err := http.NewRequest(method, lab.API(lab.VIP, "/api/v1/namespaces/kube-system/pods"+path), strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", kind)
	response, err := c.Client().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return lab.Expect(response.StatusCode < 300 || response.StatusCode == http.StatusConflict, "%s: %s", response.Status, answer)
}

// addPod names a scheduler that does not exist, so that the pod keeps the status it is given.
func addPod(t *testing.T, c *lab.Cluster, name, status string) {
	lab.Await(t, lab.Patience, "pod "+name+" to be accepted", func() error {
		return send(c, http.MethodPost, "", "application/json",
			`{"metadata":{"name":"`+name+`"},"spec":{"schedulerName":"none","containers":[{"name":"c","image":"none"}]}}`)
	})
	require.NoError(t, send(c, http.MethodPatch, "/"+name+"/status", "application/merge-patch+json", `{"status":`+status+`}`))
}

func waitsForPods(t *testing.T, c *lab.Cluster) {
	const running = `{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}`
	for i := range 46 {
		addPod(t, c, fmt.Sprint("failed-", i), `{"phase":"Failed","reason":"Evicted"}`)
	}
	serving := lab.Scale(2, 450)
	for i := range serving {
		addPod(t, c, fmt.Sprint("serving-", i), running)
	}
	out := c.Run("HTTPS_PROXY=http://127.0.0.1:1 ocf-k8s wait --pods --timeout 30s")
	assert.Contains(t, out, "Not waiting for 46 pods that ended: failed-0 (Failed: Evicted)")
	assert.Contains(t, out, fmt.Sprintf("%s is ready; kube-system has %d ready pods", lab.API(lab.VIP, ""), serving))

	addPod(t, c, "stuck", `{"phase":"Pending"}`)
	result := c.Nodes[0].Try("ocf-k8s wait --pods --timeout 3s")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "timed out waiting for 1 pod: stuck (Pending)")
	c.Run("ocf-k8s wait --timeout 30s")
}

func upgradesUnderLoad(t *testing.T, c *lab.Cluster) {
	const configuration = "cibadmin --query --scope configuration"
	before, pids, holder := c.Run(configuration), c.PIDs(lab.Components()...), c.VIPHolder()
	c.Each(func(n *lab.Node) {
		n.Run("cd /root; dpkg-deb -R %s next; sed -i 's/^Version: .*/&+1/' next/DEBIAN/control; dpkg-deb -Znone -b next next.deb", lab.PackagePath)
	})
	traffic := c.AskVIP()
	c.Each(func(n *lab.Node) { n.Run("dpkg --install /root/next.deb") })
	for _, n := range c.Nodes {
		lab.Await(t, 20*time.Second, "the new watcher on "+n.Name, func() error {
			programs := n.Try("readlink /proc/[0-9]*/exe").Stdout
			watcher := n.Try("readlink /proc/%d/exe", n.MainPID("ocf-k8s-watch@k8s-ready.service")).Stdout
			return lab.Expect(watcher == "/usr/sbin/ocf-k8s" && !strings.Contains(programs, "(deleted)"), "these run:\n%s", programs)
		})
	}
	c.Run("ocf-k8s wait --timeout 60s")
	traffic.AwaitAnswers()
	report := traffic.Stop()
	t.Log(report)
	assert.Zero(t, report.Failed, report)
	assert.Equal(t, before, c.Run(configuration))
	assert.Equal(t, pids, c.PIDs(lab.Components()...))
	assert.Equal(t, holder.Name, c.VIPHolder().Name)
	assert.Empty(t, c.Status().Failures)
}

// mostInFlight is how many requests may be under way when an address moves.
const mostInFlight = 5

func drainsUnderLoad(t *testing.T, c *lab.Cluster) {
	first, traffic := c.VIPHolder(), c.AskVIP()
	c.Run("ocf-k8s drain %s", first.Name)
	second := c.VIPHolder()
	assert.NotEqual(t, first.Name, second.Name)
	c.Run("ocf-k8s undrain %s; ocf-k8s wait", first.Name)
	assert.Equal(t, second.Name, c.VIPHolder().Name, "the address must not fail back")
	traffic.AwaitAnswers()
	report := traffic.Stop()
	t.Log(report)
	assert.Zero(t, report.Refused, report)
	assert.LessOrEqual(t, report.Failed, mostInFlight, report)
}

func restartsUnderLoad(t *testing.T, c *lab.Cluster) {
	before, traffic := c.PIDs(lab.APIServer), c.AskVIP()
	kubectl := c.Nodes[0].Within(5*time.Minute).Go(`for ((tries = 0; tries < 1000; tries++)); do [ ! -e /run/restarted ] || break
		kubectl --server https://%s:6443 --request-timeout 5s get --raw %s >/dev/null || true; sleep 0.25; done; echo $tries`, lab.VIP, lab.Read)
	t.Log(c.Nodes[0].Within(5 * time.Minute).Run("trap 'touch /run/restarted' EXIT; ocf-k8s restart --yes"))
	traffic.AwaitAnswers()
	report, seen := traffic.Stop(), kubectl.Wait()
	t.Logf("%v; %s runs of kubectl complained of: %q", report, seen.Stdout, seen.Stderr)
	assert.Zero(t, report.Refused, report)
	assert.LessOrEqual(t, report.Failed, mostInFlight, report)
	assertRestarted(t, before, c.PIDs(lab.APIServer))
	assertNoBan(t, c)
	assert.Empty(t, c.Status().Failures)
}

func namesEtcdAndCertificateFaults(t *testing.T, c *lab.Cluster) {
	here := c.Nodes[0]
	here.WriteKeyPair(lab.PKIDir+"client", c.IssueClient(48*time.Hour))
	c.Nodes[2].Hang(lab.Etcd)
	var found diagnosis
	lab.Await(t, 30*time.Second, "the other members to agree on a leader", func() error {
		found = diagnose(t, here)
		return lab.Expect(len(found.of("etcd-endpoint")) == 1, "%+v", found)
	})
	found.expect(t, "certificate", "the client certificate for "+lab.APIServer+" expires")
	found.expect(t, "etcd-endpoint", c.Nodes[2].IP+":2379 does not answer")
	assert.Empty(t, found.of("etcd-quorum"))

	c.Nodes[1].Hang(lab.Etcd)
	diagnose(t, here).expect(t, "etcd-quorum", "none of its 3 endpoints")
}
