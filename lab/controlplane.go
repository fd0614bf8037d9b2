package lab

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// The control plane's units and files, named as Charmed Kubernetes names them. etcd is a plain unit.
const (
	APIServer         = "snap.kube-apiserver.daemon.service"
	ControllerManager = "snap.kube-controller-manager.daemon.service"
	Scheduler         = "snap.kube-scheduler.daemon.service"
	Etcd              = "etcd.service"

	PKIDir     = "/root/cdk/"
	Kubeconfig = "/root/.kube/config"
	// Token is an administrator's bearer token, which every API server accepts.
	Token = "lab-token-5f0c1d9e7b3a"
)

// Components lists the units that `ocf-k8s generate` manages by default.
func Components() []string { return []string{APIServer, ControllerManager, Scheduler} }

// ControlPlane is three nodes on which Pacemaker runs what `ocf-k8s generate --vip` prints.
var ControlPlane = &Fixture{Options{Kubernetes: true}, func(c *Cluster) {
	c.Generate("--vip " + VIP + "/24")
	c.AwaitHealthy()
	c.AwaitServing()
}}

// Generate loads what `ocf-k8s generate` prints for these arguments, through crm.
func (c *Cluster) Generate(arguments string) {
	c.t.Helper()
	c.Run("ocf-k8s generate --format crm %s | crm configure load update -", arguments)
}

// ArgsFile returns the file that holds a component's flags, one to a line.
func ArgsFile(unit string) string { return "/var/snap/" + program(unit) + "/current/args" }

func program(unit string) string { return strings.Split(unit, ".")[1] }

const etcdUnit = `[Service]
Type=notify
ExecStart=/usr/bin/etcd --name %[1]s --data-dir /var/lib/etcd/lab --initial-cluster %[3]s \
	--listen-peer-urls http://%[2]s:2380 --initial-advertise-peer-urls http://%[2]s:2380 \
	--listen-client-urls https://0.0.0.0:2379 --advertise-client-urls https://%[2]s:2379 \
	--cert-file %[4]sserver.crt --key-file %[4]sserver.key --trusted-ca-file %[4]sca.crt --client-cert-auth
TimeoutStartSec=infinity
Restart=on-failure
[Install]
WantedBy=multi-user.target
`

// Restart= and TimeoutStopSec= are what snapd writes. A higher GOGC saves the processors that nine components share.
const snapUnit = `[Service]
ExecStart=/bin/sh -c 'exec /usr/local/bin/%[1]s $$(cat %[2]s)'
SyslogIdentifier=%[1]s
Environment=GOGC=400
Restart=on-failure
TimeoutStopSec=30
[Install]
WantedBy=multi-user.target
`

// layControlPlane writes etcd, which starts at boot, and the components, which are left for Pacemaker.
func (c *Cluster) layControlPlane() {
	c.t.Helper()
	binaries, err := filepath.Abs(kubernetesDir(c.t))
	require.NoError(c.t, err)
	c.pki = newAuthority(c.t)
	var peers, endpoints []string
	for _, n := range c.Nodes {
		peers = append(peers, fmt.Sprintf("%s=http://%s:2380", n.Name, n.IP))
		endpoints = append(endpoints, "https://"+n.IP+":2379")
	}
	serviceAccount := c.pki.issue(c.t, "service-accounts", certificateLife)
	c.Each(func(n *Node) {
		for _, name := range []string{"kubectl", program(APIServer), program(ControllerManager), program(Scheduler)} {
			n.binds = append(n.binds, fmt.Sprintf("--bind-ro=%s/%s:/usr/local/bin/%[2]s", binaries, name))
		}
		n.Write(PKIDir+"ca.crt", c.pki.ca.Certificate)
		n.WriteKeyPair(PKIDir+"server", c.pki.server)
		n.WriteKeyPair(PKIDir+"client", c.pki.client)
		n.WriteKeyPair(PKIDir+"etcd/client", c.pki.client)
		n.Write(PKIDir+"serviceaccount.key", serviceAccount.Key)
		n.Write(PKIDir+"known_tokens.csv", Token+",admin,admin,system:masters\n")
		n.Write(Kubeconfig, c.KubeconfigFor(n.IP+":6443", c.pki.client))
		n.WriteUnit(Etcd, fmt.Sprintf(etcdUnit, n.Name, n.IP, strings.Join(peers, ","), PKIDir))
		n.enable(Etcd)
		n.laySnap(APIServer, "--advertise-address="+n.IP, "--anonymous-auth=false", "--authorization-mode=Node,RBAC",
			"--client-ca-file="+PKIDir+"ca.crt", "--token-auth-file="+PKIDir+"known_tokens.csv",
			"--tls-cert-file="+PKIDir+"server.crt", "--tls-private-key-file="+PKIDir+"server.key",
			"--etcd-servers="+strings.Join(endpoints, ","), "--etcd-cafile="+PKIDir+"ca.crt",
			"--etcd-certfile="+PKIDir+"etcd/client.crt", "--etcd-keyfile="+PKIDir+"etcd/client.key",
			"--service-cluster-ip-range=10.152.183.0/24", "--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file="+PKIDir+"serviceaccount.key", "--service-account-signing-key-file="+PKIDir+"serviceaccount.key")
		client := []string{"--kubeconfig=" + Kubeconfig, "--authentication-kubeconfig=" + Kubeconfig, "--authorization-kubeconfig=" + Kubeconfig}
		n.laySnap(ControllerManager, append(client, "--tls-cert-file="+PKIDir+"server.crt", "--tls-private-key-file="+PKIDir+"server.key")...)
		n.laySnap(Scheduler, client...)
	})
}

func (n *Node) laySnap(unit string, flags ...string) {
	n.t.Helper()
	n.Write(ArgsFile(unit), strings.Join(flags, "\n")+"\n")
	n.WriteUnit(unit, fmt.Sprintf(snapUnit, program(unit), ArgsFile(unit)))
	n.WriteUnit(unit+".d/always-restart.conf", "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestartSec=10\n")
}

// WriteKeyPair writes stem.crt and stem.key.
func (n *Node) WriteKeyPair(stem string, pair KeyPair) {
	n.t.Helper()
	n.Write(stem+".crt", pair.Certificate)
	n.Write(stem+".key", pair.Key)
}

// KubeconfigFor returns a kubeconfig for the API server at HOST:PORT.
func (c *Cluster) KubeconfigFor(address string, user KeyPair) string {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster:
    server: https://%s
    certificate-authority-data: %s
users:
- name: admin
  user:
    client-certificate-data: %s
    client-key-data: %s
contexts:
- name: lab
  context: {cluster: lab, user: admin}
`, address, encode(c.pki.ca.Certificate), encode(user.Certificate), encode(user.Key))
}

// ResourceOf returns the ID of the ocf:k8s:systemd primitive that manages a unit.
func (c *Cluster) ResourceOf(unit string) string {
	c.t.Helper()
	const path = `string(//primitive[@type="systemd"][.//nvpair[@name="unit"][@value="%s" or concat(@value, ".service")="%[1]s"]]/@id)`
	id := c.Run("cibadmin --query --scope resources | xmllint --xpath %s -", Quote(fmt.Sprintf(path, unit)))
	require.NotEmpty(c.t, id, "no resource manages %s", unit)
	return id
}

// Serving returns an error unless a component on the node answers its health endpoint.
func (c *Cluster) Serving(n *Node, unit string) error {
	if unit == APIServer {
		return c.Get(API(n.IP, "/readyz"))
	}
	port := map[string]int{ControllerManager: 10257, Scheduler: 10259}[unit]
	result := n.Try("curl --silent --show-error --fail --insecure --max-time 2 https://127.0.0.1:%d/healthz", port)
	return Expect(result.Code == 0, "%s on %s: %s", unit, n.Name, result.Output())
}

// AwaitServing waits until the API server on every node with power is ready.
func (c *Cluster) AwaitServing() {
	c.t.Helper()
	for _, n := range c.Running() {
		Await(c.t, Patience, "the API server on "+n.Name+" to be ready", func() error { return c.Serving(n, APIServer) })
	}
}
