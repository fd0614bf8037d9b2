package profile

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/spec"
)

// Plan is how to ask one running service for its health.
type Plan struct {
	// Component is spec.ProfileNone for any other service.
	Component spec.Profile
	// PID is the process whose flags were read, or zero.
	PID int
	// Endpoint has no Scheme when there is nothing to ask.
	Endpoint health.Endpoint
	// Guessed is set when the address is ours, not the user's.
	Guessed bool

	// Neither path waits on etcd. OlderLive stands in when Live gives 404, or is empty.
	Live, OlderLive string
	ready           string
	// WithEtcd is the path that does wait on etcd, or empty.
	WithEtcd string
	// Etcd holds an API server's configured etcd endpoints.
	Etcd []health.Endpoint
	// Drain is how long an API server needs after SIGTERM, open watches aside; zero for any other service.
	Drain time.Duration
}

// Probes tells whether there is an endpoint to ask.
func (p Plan) Probes() bool { return p.Endpoint.Scheme != "" }

// Name is a path's short name for messages, without the query.
func (p Plan) Name(path string) string {
	path, _, _ = strings.Cut(path, "?")
	return p.Endpoint.Address() + path
}

// EtcdCheck begins the name of each of an API server's checks that wait on etcd.
const EtcdCheck = "etcd"

// Ready returns the readiness path without etcd's checks. listed holds the checks that the server
// named in its last answer, if any: before 1.25 it logs each request to exclude one that it lacks.
func (p Plan) Ready(listed []string) string {
	if p.WithEtcd == "" {
		return p.ready
	}
	return withoutEtcd(p.ready, listed)
}

// separateEtcd moves etcd's checks to a path of their own. No API server has these on plain HTTP.
func (p *Plan) separateEtcd() {
	if live := withoutEtcd(p.Live, nil); live != p.Live && p.Endpoint.Scheme == health.HTTPS {
		p.Live, p.WithEtcd = live, componentNamed(spec.APIServer).live
	}
}

// withoutEtcd leaves alone any path but an API server's own health paths.
func withoutEtcd(target string, listed []string) string {
	path, query, _ := strings.Cut(target, "?")
	if !slices.Contains([]string{"/livez", "/readyz", "/healthz"}, path) {
		return target
	}
	if len(listed) == 0 {
		listed = []string{EtcdCheck}
		if path == "/readyz" {
			listed = append(listed, EtcdCheck+"-readiness")
		}
	}
	values, _ := url.ParseQuery(query) // the server skips a bad pair too
	values.Set("verbose", "1")
	for _, name := range listed {
		if strings.HasPrefix(name, EtcdCheck) {
			values.Add("exclude", name)
		}
	}
	return path + "?" + values.Encode()
}
