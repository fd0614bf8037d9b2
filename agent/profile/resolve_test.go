package profile

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/proc"
	"ocf-k8s/agent/spec"
)

// running starts a process that shows the given flags and environment, in a directory that holds "config".
func running(t *testing.T, config, flags string, environment ...string) Processes {
	command := exec.Command("/bin/sh", append([]string{"-c", "read -r line", "sh"}, strings.Fields(flags)...)...)
	command.Env, command.Dir = environment, t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(command.Dir, "config"), []byte(config), 0o600))
	input, err := command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { input.Close(); _ = command.Wait() })
	require.Eventually(t, func() bool { return len(proc.Arguments(command.Process.Pid)) > 1 }, time.Minute, time.Millisecond)
	return Processes{Main: command.Process.Pid, All: func() []int { return nil }}
}

func auto(unit string) spec.Config {
	return spec.Config{Unit: service(unit), Profile: spec.ProfileAuto}
}

func liveURL(plan Plan) string {
	if !plan.Probes() {
		return ""
	}
	return plan.Endpoint.String() + plan.Live
}

func TestEndpointFollowsTheRunningProcess(t *testing.T) {
	const livez = "/livez?exclude=etcd&verbose=1"
	for _, c := range []struct{ unit, flags, config, env, want string }{
		{unit: "nginx"},
		{unit: "snap.kube-apiserver.daemon", want: "https://127.0.0.1:6443" + livez},
		{unit: "kube-apiserver", flags: "--secure-port=1 --secure_port 8443 --bind-address=fd00::1", want: "https://[fd00::1]:8443" + livez},
		{unit: "snap.k8s.kube-scheduler", flags: "--bind-address=::", want: "https://127.0.0.1:10259/healthz"},
		{unit: "kube-controller-manager", flags: "--secure-port=0"},
		{unit: "kubelet", flags: "--config=config", config: "healthzPort: 1234", want: "http://127.0.0.1:1234/healthz"},
		{unit: "kubelet", flags: "--config config --healthz-port=99", config: "healthzPort: 1234", want: "http://127.0.0.1:99/healthz"},
		{unit: "kube-proxy", flags: "--config=config --healthz-bind-address=:1", config: "healthzBindAddress: 0.0.0.0:7", want: "http://127.0.0.1:7/livez"},
		{unit: "etcd", want: "http://127.0.0.1:2379/version"},
		{unit: "etcd", env: "ETCD_LISTEN_CLIENT_URLS=https://0.0.0.0:4001", want: "https://127.0.0.1:4001/version"},
		{unit: "etcd", flags: "--listen-client-urls https://10.0.0.1:2379 --listen-metrics-urls http://127.0.0.1:2381", want: "http://127.0.0.1:2381/version"},
		{unit: "snap.etcd.etcd", flags: "--config-file config", config: "\ufefflisten-client-urls: unix://a:0,https://0.0.0.0:9\r\n", want: "https://127.0.0.1:9/version"},
		{unit: "k3s", flags: "server --https-listen-port 7443", want: "https://127.0.0.1:7443" + livez},
		{unit: "snap.microk8s.daemon-kubelite", want: "https://127.0.0.1:16443" + livez},
	} {
		assert.Equal(t, c.want, liveURL(Resolve(auto(c.unit), running(t, c.config, c.flags, c.env))), c)
	}
}

func TestHealthURL(t *testing.T) {
	for _, c := range []struct{ unit, url, want string }{
		{"nginx", "http://localhost/a,b?c=d", "http://localhost:80/a,b?c=d"},
		{"nginx", "tcp://[::1]:5", "tcp://[::1]:5/"},
		// None may wait on etcd's quorum.
		{"kube-apiserver", "https://localhost:1/readyz", "https://localhost:1/readyz?exclude=etcd&exclude=etcd-readiness&verbose=1"},
		{"haproxy", "https://localhost:1/livez", "https://localhost:1/livez?exclude=etcd&verbose=1"},
		{"haproxy", "https://localhost:1/healthz", "https://localhost:1/healthz"},
		{"kube-apiserver", "http://localhost:1/healthz", "http://localhost:1/healthz"},
		{"etcd", "http://localhost:1/health", "http://localhost:1/version"},
	} {
		config := auto(c.unit)
		config.HealthURL = c.url
		plan := Resolve(config, running(t, "", ""))
		assert.Equal(t, c.want, liveURL(plan))
		assert.False(t, plan.Guessed)
	}
}

func TestRKE2IsObservedAsAStaticPod(t *testing.T) {
	assert.Equal(t, spec.APIServer, ServiceOf(Observed(auto("rke2-server"))).Component)
	assert.Equal(t, spec.ProfileNone, ServiceOf(auto("rke2-server")).Component, "restarting it would not cure the API server")
}

func TestConfigurationDropInsOverrideTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.Mkdir(file+".d", 0o700))
	for name, text := range map[string]string{"": "port: 1\nbind-address: 10.0.0.1", ".d/a.yaml": "port: 2", ".d/b.yml": "port: 3", ".d/c.yaml.bak": "port: 4"} {
		require.NoError(t, os.WriteFile(file+name, []byte(text), 0o600))
	}
	service := Service{Component: spec.APIServer, AllInOne: true, Layout: Layout{configFile: file, configPortKey: "port"}}
	assert.Equal(t, "10.0.0.1:3", service.plan(spec.Config{}, service.settings(running(t, "", ""))).Endpoint.Address())
}

func TestAPIServerPlan(t *testing.T) {
	processes := running(t, "", "--etcd-servers=https://a:2379,unix:///kine,http://b:1 --etcd-cafile=/ca --etcd-certfile=/c --etcd-keyfile=/k "+
		"--shutdown-delay-duration=70s --client-ca-file=/ca --kubelet-client-certificate=/c --kubelet-client-key=config")
	plan := Resolve(auto("kube-apiserver"), processes)
	assert.Equal(t, 75*time.Second, plan.Drain)
	require.Len(t, plan.Etcd, 2)
	assert.Equal(t, health.Endpoint{Scheme: health.HTTPS, Host: "a", Port: "2379", Remote: true, Credentials: []spec.Credentials{pair("/ca", "/c", "/k")}}, plan.Etcd[0])
	tried := plan.Endpoint.Credentials
	assert.Equal(t, []spec.Credentials{pair("/ca", "/c", "/proc/"+strconv.Itoa(processes.Main)+"/cwd/config"), {}}, tried[len(tried)-2:])
	assert.Equal(t, "/readyz?exclude=etcd&exclude=etcd-override-0&verbose=1", plan.Ready([]string{"ping", "etcd", "etcd-override-0"}))

	config := auto("kube-apiserver")
	config.Credentials.Kubeconfig = "/mine"
	assert.Equal(t, []spec.Credentials{config.Credentials}, Resolve(config, processes).Endpoint.Credentials)
}

func TestArgsFile(t *testing.T) {
	flags := parseArgsFile("# --secure-port=1\r\n--secure-port=\"2\"\r\n--etcd-cafile ${SNAP_DATA}/ca\n", "/snap")
	assert.Equal(t, map[string]string{"secure-port": "2", "etcd-cafile": "/snap/ca"}, flags)
}

func TestDiscover(t *testing.T) {
	only := func(stems ...string) func(spec.Unit) bool {
		return func(unit spec.Unit) bool {
			return strings.Contains(" "+strings.Join(stems, " ")+" ", " "+unit.Stem()+" ")
		}
	}
	root := t.TempDir()
	_, err := Discover(root, only("kubelet"))
	require.ErrorIs(t, err, ErrNoControlPlane)

	install, err := Discover(root, only("kube-apiserver", "kube-scheduler", "etcd", "kubelet"))
	require.NoError(t, err)
	assert.Equal(t, Install{Layout: "plain units", APIServer: "kube-apiserver.service", Units: []spec.Unit{"kube-apiserver.service", "kube-scheduler.service"}}, install)

	install, _ = Discover(root, only("k3s"))
	assert.NotEmpty(t, install.Observe)

	require.NoError(t, os.MkdirAll(filepath.Join(root, "etc/kubernetes/manifests/kube-apiserver.yaml"), 0o700))
	install, _ = Discover(root, only("kubelet"))
	assert.Equal(t, "kubeadm", install.Layout)
	assert.Empty(t, install.APIServer)
}

func FuzzFlags(f *testing.F) {
	f.Add("--secure-port\x00-1\x00--\x00--bind-address=a")
	f.Add("--listen-client-urls=,,http://[::1%25a]:1,tcp://a\x00-")
	f.Add("--healthz-bind-address=[::]:70000\x00--etcd-servers=http://:1\x00--shutdown-delay-duration=-9h")
	f.Add("--bind-address=a\r\nX: y")
	f.Fuzz(func(t *testing.T, commandLine string) {
		for _, component := range spec.Components() {
			plan := Service{Component: component}.plan(spec.Config{}, settings{values: parseFlags(strings.Split(commandLine, "\x00"))})
			if plan.Probes() {
				port, err := strconv.ParseUint(plan.Endpoint.Port, 10, 16)
				assert.True(t, err == nil && port != 0 && plan.Endpoint.Host != "" && !plan.Endpoint.Remote, plan)
			}
			assert.True(t, plan.Drain == 0 || plan.Drain >= requestPatience, plan.Drain)
		}
	})
}
