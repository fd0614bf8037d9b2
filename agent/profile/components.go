// Package profile knows what each Kubernetes component and distribution looks like, and works out
// from a running process how to ask for its health.
package profile

import (
	"ocf-k8s/agent/health"
	"ocf-k8s/agent/spec"
)

// component is how one program serves its health, whatever installed it.
type component struct {
	scheme health.Scheme
	port   string
	// Each of these is a flag, then the key for the same thing in the configuration file.
	addressKeys, portKeys, hostPortKeys []string
	// configFlag names the program's own configuration file.
	configFlag string
	// configWins is set where the file overrides flags, not the other way round.
	configWins bool
	envPrefix  string

	live, ready string
	// olderLive stands in on releases that answer live with 404.
	olderLive string
}

func componentNamed(name spec.Profile) component {
	secure := component{
		scheme: health.HTTPS, addressKeys: []string{"bind-address"}, portKeys: []string{"secure-port"},
		live: "/healthz", ready: "/healthz",
	}
	switch name {
	case spec.APIServer:
		secure.port = "6443"
		secure.live, secure.ready = "/livez", "/readyz"
		return secure
	case spec.ControllerManager:
		secure.port = "10257"
		return secure
	case spec.Scheduler:
		secure.port = "10259"
		return secure
	case spec.Proxy:
		return component{
			scheme: health.HTTP, port: "10256", configFlag: "config", configWins: true,
			hostPortKeys: []string{"healthz-bind-address", "healthzBindAddress"},
			// /healthz also fails while the Node is being deleted, which no restart cures.
			live: "/livez", olderLive: "/healthz", ready: "/healthz",
		}
	case spec.Kubelet:
		return component{
			scheme: health.HTTP, port: "10248", configFlag: "config",
			addressKeys: []string{"healthz-bind-address", "healthzBindAddress"},
			portKeys:    []string{"healthz-port", "healthzPort"},
			live:        "/healthz", ready: "/healthz",
		}
	case spec.Etcd:
		// Not /livez: it blocks during a defragmentation, which a kill would only interrupt.
		return component{
			scheme: health.HTTP, port: "2379", configFlag: "config-file", configWins: true, envPrefix: "ETCD_",
			live: "/version", ready: "/health",
		}
	case spec.ProfileAuto, spec.ProfileNone:
	}
	return component{}
}
