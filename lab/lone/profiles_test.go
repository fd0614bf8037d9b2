//go:build lab

package lone

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// kubeadmFiles makes kubeadm's PKI, whose serving certificate names no loopback address.
const kubeadmFiles = `mkdir -p /etc/kubernetes/pki; cd /etc/kubernetes/pki
issue() { openssl req -x509 -newkey rsa:2048 -nodes -keyout $1.key -out $1.crt -subj "${@:2}" 2>/dev/null; }
issue ca /CN=ca
issue apiserver /CN=api -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:kubernetes -addext basicConstraints=CA:FALSE
issue admin /O=system:masters/CN=admin -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE
cat >../admin.conf <<END
{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
 clusters: [{name: a, cluster: {server: "https://127.0.0.1:7443", tls-server-name: kubernetes, certificate-authority: pki/ca.crt}}],
 users: [{name: a, user: {client-certificate: pki/admin.crt, client-key: pki/admin.key}}]}
END`

const adminConf = " --kubeconfig /etc/kubernetes/admin.conf"

var plainUnits = [][2]string{
	{"etcd", "/usr/bin/etcd --data-dir /var/lib/etcd/lone"},
	{"kube-apiserver", "/opt/kube-apiserver --secure-port 7443 --anonymous-auth=false --etcd-servers http://127.0.0.1:2379 " +
		"--advertise-address 10.77.0.1 --service-cluster-ip-range 10.0.0.0/24 --client-ca-file ca.crt --tls-cert-file apiserver.crt " +
		"--tls-private-key-file apiserver.key --service-account-issuer https://a --service-account-key-file ca.key --service-account-signing-key-file ca.key"},
	{"kube-controller-manager", "/opt/kube-controller-manager --leader-elect=false" + adminConf},
	{"kube-scheduler", "/opt/kube-scheduler --leader-elect=false" + adminConf},
}

// 1.20 is the oldest release of those supported that conda-forge has.
func TestSoakProfilesOnPlainUnits(t *testing.T) {
	for _, version := range []string{"1.20", lab.Kubernetes} {
		t.Run(version, func(t *testing.T) {
			n := lab.Lone(t, lab.Bookworm)
			binaries := lab.KubernetesRelease(t, version)
			n.Run("%s", kubeadmFiles)
			agents := map[string]lab.Agent{}
			for _, service := range plainUnits {
				name := service[0]
				if name != "etcd" {
					require.NoError(t, exec.Command("cp", filepath.Join(binaries, name), n.Path("/opt/")).Run())
				}
				agents[name] = define(n, name+".service", "[Service]\nWorkingDirectory=/etc/kubernetes/pki\nExecStart="+service[1]+"\n")
				agents[name].Expect("start", lab.Success)
				lab.Await(t, lab.Patience, name+" to pass its check", func() error {
					assert.NotContains(t, agents[name].Expect("monitor", lab.Success).Output(), "unit state alone")
					return lab.Expect(n.Try(`grep -q '"Passed":true,"FailingSince"' /run/ocf-k8s/units/%s.service.json`, name).Code == 0, "it has not")
				})
			}

			// As for a static pod: no unit, so the port and the credentials must be found from the process.
			observer(n).Expect("start", lab.Success)
			awaitReadiness(t, n, "ready")
			time.Sleep(2 * time.Second)
			assert.NotContains(t, n.Journal("--unit="+watcher), "cannot judge")
			assert.Less(t, len(n.Try("journalctl --unit=kube-apiserver --output=cat | grep -o 'cannot exclude'").Stdout), 200, "the probes flood the server's log")

			pid := n.Hang("etcd.service")
			awaitReadiness(t, n, "doubtful")
			awaitReadiness(t, n, "unready")
			lab.Hold(t, tolerance+4*time.Second, "the API server to count as alive", agents["kube-apiserver"].Healthy)
			n.Run("kill -CONT %d", pid)
			awaitReadiness(t, n, "ready")

			for name := range agents {
				n.Hang(name + ".service")
			}
			awaitReadiness(t, n, "unready")
			for name, agent := range agents {
				lab.Await(t, lab.Patience, name+" to count as hung", func() error { return lab.Expect(agent.Healthy() != nil, "it does not") })
				agent.Expect("stop", lab.Success)
			}
		})
	}
}
