package profile

import "ocf-k8s/agent/spec"

// Layout is where one distribution puts its units and files.
type Layout struct {
	Name string
	// Units maps each component to the stem of its unit.
	Units map[spec.Profile]string
	// AllInOne is the stem of a unit whose one process includes the API server.
	AllInOne string
	// StaticPods is a file whose presence shows that the API server is a static pod.
	StaticPods string
	// Observe says why the cluster should leave the units alone by default, or is empty.
	Observe string

	apiPort string
	// argsDir holds a file of flags for each component of an all-in-one process.
	argsDir string
	// configFile and configPortKey set the API port of an all-in-one process.
	configFile, configPortKey string
	// Credentials are tried in order. Certificates come first: a token may depend on a webhook.
	apiCredentials, etcdCredentials []spec.Credentials
}

func pair(ca, cert, key string) spec.Credentials {
	return spec.Credentials{CAFile: ca, CertFile: cert, KeyFile: key}
}

func unitsNamed(prefix, suffix string, etcd string) map[spec.Profile]string {
	units := map[spec.Profile]string{}
	for _, name := range spec.Components() {
		units[name] = prefix + string(name) + suffix
	}
	units[spec.Etcd] = etcd
	return units
}

const charmed = "Charmed Kubernetes"

// layouts lists the most particular first, since plain units go with any of the others.
func layouts() []Layout {
	const (
		microk8s = "/var/snap/microk8s/current/"
		kubeadm  = "/etc/kubernetes/"
		etcdSnap = "/var/snap/etcd/common/"
	)
	adminConf := spec.Credentials{Kubeconfig: kubeadm + "admin.conf"}
	rootConf := spec.Credentials{Kubeconfig: "/root/.kube/config"}
	return []Layout{{
		Name:            charmed,
		Units:           unitsNamed("snap.", ".daemon", "snap.etcd.etcd"),
		apiCredentials:  []spec.Credentials{pair("/root/cdk/ca.crt", "/root/cdk/client.crt", "/root/cdk/client.key"), rootConf},
		etcdCredentials: []spec.Credentials{pair(etcdSnap+"ca.crt", etcdSnap+"client.crt", etcdSnap+"client.key")},
	}, {
		Name:            "k8s snap",
		Units:           unitsNamed("snap.k8s.", "", "snap.k8s.etcd"),
		apiCredentials:  []spec.Credentials{adminConf},
		etcdCredentials: []spec.Credentials{pair(kubeadm+"pki/etcd/ca.crt", kubeadm+"pki/apiserver-etcd-client.crt", kubeadm+"pki/apiserver-etcd-client.key")},
	}, {
		Name:     "MicroK8s",
		AllInOne: "snap.microk8s.daemon-kubelite",
		Units: map[spec.Profile]string{ // before 1.21
			spec.APIServer: "snap.microk8s.daemon-apiserver", spec.ControllerManager: "snap.microk8s.daemon-controller-manager",
			spec.Scheduler: "snap.microk8s.daemon-scheduler", spec.Proxy: "snap.microk8s.daemon-proxy",
			spec.Kubelet: "snap.microk8s.daemon-kubelet", spec.Etcd: "snap.microk8s.daemon-etcd",
		},
		Observe: "stopping MicroK8s stops the node's whole Kubernetes",
		apiPort: "16443", argsDir: microk8s + "args",
		apiCredentials: []spec.Credentials{{Kubeconfig: microk8s + "credentials/client.config"}},
	}, {
		Name:       "k3s",
		AllInOne:   "k3s",
		Observe:    "stopping k3s stops the node's whole Kubernetes",
		configFile: "/etc/rancher/k3s/config.yaml", configPortKey: "https-listen-port",
		apiCredentials: []spec.Credentials{{Kubeconfig: "/etc/rancher/k3s/k3s.yaml"}},
	}, {
		Name:           "RKE2",
		StaticPods:     "/var/lib/rancher/rke2/agent/pod-manifests/kube-apiserver.yaml",
		Observe:        "RKE2 runs the API server as a static pod",
		apiCredentials: []spec.Credentials{{Kubeconfig: "/etc/rancher/rke2/rke2.yaml"}},
	}, {
		Name:           "kubeadm",
		StaticPods:     kubeadm + "manifests/kube-apiserver.yaml",
		Observe:        "kubeadm runs the API server as a static pod",
		apiCredentials: []spec.Credentials{adminConf},
	}, {
		Name:            "plain units",
		Units:           unitsNamed("", "", "etcd"),
		apiCredentials:  []spec.Credentials{adminConf, {Kubeconfig: "/var/lib/kubernetes/admin.kubeconfig"}, rootConf},
		etcdCredentials: []spec.Credentials{pair(kubeadm+"pki/etcd/ca.crt", kubeadm+"pki/etcd/healthcheck-client.crt", kubeadm+"pki/etcd/healthcheck-client.key")},
	}}
}
