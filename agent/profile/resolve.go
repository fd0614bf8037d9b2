package profile

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/proc"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/textfile"
)

// ServiceOf says what a resource's parameters make of its service.
func ServiceOf(config spec.Config) Service {
	service := Identify(config.Unit)
	switch {
	case config.Profile != spec.ProfileAuto:
		service.AllInOne = service.AllInOne && service.Component == config.Profile
		service.Component = config.Profile
	case config.Unit == "" && config.HealthURL == "":
		service.Component = spec.APIServer
	}
	if service.Layout.Name == "" && service.Component != spec.ProfileNone {
		service.Layout = unnamedLayout()
	}
	return service
}

// unnamedLayout is for a service whose unit gives nothing away: any layout's credentials may do.
// The wrong ones fail to verify the server, and so are never sent.
func unnamedLayout() (all Layout) {
	for _, layout := range layouts() {
		all.apiCredentials = append(all.apiCredentials, layout.apiCredentials...)
		all.etcdCredentials = append(all.etcdCredentials, layout.etcdCredentials...)
	}
	return all
}

// Resolve works out the plan from the parameters, the running process and the layout's files.
func Resolve(config spec.Config, processes Processes) Plan {
	service := ServiceOf(config)
	if service.Component == spec.ProfileNone {
		return service.plan(config, settings{})
	}
	return service.plan(config, service.settings(processes))
}

func (s Service) settings(processes Processes) settings {
	component := componentNamed(s.Component)
	switch layout := s.Layout; {
	case s.AllInOne && layout.argsDir != "":
		text, _ := textfile.Read(filepath.Join(layout.argsDir, string(s.Component))) // unreadable leaves the defaults
		return settings{values: parseArgsFile(string(text), filepath.Dir(layout.argsDir))}
	case s.AllInOne:
		flags, file := component.settingsOf(processes.Main), readConfigAndDropIns(layout.configFile)
		return settings{values: map[string]string{
			"secure-port":  cmp.Or(flags.first(layout.configPortKey), file[layout.configPortKey]),
			"bind-address": cmp.Or(flags.first("bind-address"), file["bind-address"]),
		}}
	}
	pid := processes.Main
	runs := func(pid int) bool { return proc.Runs(pid, string(s.Component)) }
	if !runs(pid) {
		others := processes.All()
		if i := slices.IndexFunc(others, runs); i >= 0 {
			pid = others[i]
		}
	}
	return component.settingsOf(pid)
}

func (s Service) plan(config spec.Config, told settings) Plan {
	component := componentNamed(s.Component)
	plan := Plan{Component: s.Component, PID: told.pid, Guessed: true, Live: component.live, OlderLive: component.olderLive, ready: component.ready}
	var found []spec.Credentials
	switch s.Component {
	case spec.ProfileNone:
	case spec.Etcd:
		plan.Endpoint = etcdEndpoint(told)
		found = append(slices.Clone(s.Layout.etcdCredentials), pair(
			told.file("trusted-ca-file", "client-transport-security.trusted-ca-file"),
			told.file("cert-file", "client-transport-security.cert-file"),
			told.file("key-file", "client-transport-security.key-file")))
	case spec.APIServer:
		component.port = cmp.Or(s.Layout.apiPort, component.port)
		found = append(slices.Clone(s.Layout.apiCredentials),
			pair(told.file("client-ca-file"), told.file("kubelet-client-certificate"), told.file("kubelet-client-key")))
		fallthrough
	default:
		plan.Endpoint = component.endpoint(told)
	}
	if config.HealthURL != "" {
		plan.override(config.HealthURL)
	}
	plan.Endpoint.Credentials = candidates(config.Credentials, found)
	if s.Component == spec.APIServer {
		plan.addAPIServer(told, s.AllInOne)
	}
	// An API server may also be behind a unit of any name, such as a proxy's.
	path, _, _ := strings.Cut(plan.Live, "?")
	if s.Component == spec.APIServer || s.Component == spec.ProfileNone && config.Profile == spec.ProfileAuto && path != "/healthz" {
		plan.separateEtcd()
	}
	return plan
}

func (c component) endpoint(told settings) health.Endpoint {
	host, port := told.first(c.addressKeys...), told.first(c.portKeys...)
	if address := told.first(c.hostPortKeys...); address != "" {
		var err error
		if host, port, err = net.SplitHostPort(address); err != nil {
			host = address
		}
	}
	return endpointAt(c.scheme, host, cmp.Or(port, c.port))
}

// endpointAt returns no endpoint for port 0, which switches one off.
func endpointAt(scheme health.Scheme, host, port string) health.Endpoint {
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return health.Endpoint{}
	}
	if address, _ := netip.ParseAddr(host); host == "" || address.IsUnspecified() {
		host = "127.0.0.1" // Go listens on both families for either wildcard
	}
	endpoint := health.Endpoint{Scheme: scheme, Host: host, Port: port}
	if address, _ := netip.ParseAddr(host); address.IsLoopback() {
		endpoint.ServerNames = []string{"localhost"}
	}
	return endpoint
}

// endpointsOf reads a list of URLs, and leaves out any that is not for TCP.
func endpointsOf(list string) (endpoints []health.Endpoint) {
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil {
			continue
		}
		scheme := health.Scheme(u.Scheme)
		if usual, known := map[health.Scheme]string{health.HTTP: "80", health.HTTPS: "443", health.TCP: ""}[scheme]; known {
			if endpoint := endpointAt(scheme, u.Hostname(), cmp.Or(u.Port(), usual)); endpoint.Scheme != "" {
				endpoints = append(endpoints, endpoint)
			}
		}
	}
	return endpoints
}

// etcdEndpoint prefers a listener that needs no certificate.
func etcdEndpoint(told settings) health.Endpoint {
	clients := cmp.Or(told.first("listen-client-http-urls", "listen-client-urls"), "http://127.0.0.1:"+componentNamed(spec.Etcd).port)
	endpoints := endpointsOf(clients + "," + told.first("listen-metrics-urls"))
	if len(endpoints) == 0 {
		return health.Endpoint{}
	}
	plain := slices.IndexFunc(endpoints, func(e health.Endpoint) bool { return e.Scheme == health.HTTP })
	return endpoints[max(plain, 0)]
}

func (p *Plan) override(healthURL string) {
	u, err := url.Parse(healthURL)
	endpoints := endpointsOf(strings.ReplaceAll(healthURL, ",", "%2C"))
	if err != nil || len(endpoints) == 0 {
		p.Endpoint = health.Endpoint{}
		return
	}
	p.Endpoint, p.Guessed, p.ready = endpoints[0], false, u.RequestURI()
	// etcd's /health waits for a quorum, which would read as a hang.
	if p.Component != spec.Etcd {
		p.Live, p.OlderLive = p.ready, ""
	}
}

// candidates lists the user's credentials alone, or else those found here and then none.
func candidates(given spec.Credentials, found []spec.Credentials) (list []spec.Credentials) {
	if given != (spec.Credentials{}) {
		return []spec.Credentials{given}
	}
	for _, credentials := range found {
		if _, err := os.Stat(cmp.Or(credentials.Kubeconfig, credentials.KeyFile)); err == nil && !slices.Contains(list, credentials) {
			list = append(list, credentials)
		}
	}
	return append(list, spec.Credentials{})
}

// requestPatience is what an API server's requests in flight get once it has stopped listening. An
// open watch would otherwise hold it, and with it every other cluster action, until it is killed.
const requestPatience = 5 * time.Second

func (p *Plan) addAPIServer(told settings, allInOne bool) {
	// kubeadm's certificate names no loopback address, but every API server's names the service.
	p.Endpoint.ServerNames = append(p.Endpoint.ServerNames, "kubernetes", "kubernetes.default", "kubernetes.default.svc")
	for _, endpoint := range endpointsOf(told.first("etcd-servers")) {
		endpoint.Remote = true
		endpoint.Credentials = []spec.Credentials{pair(told.file("etcd-cafile"), told.file("etcd-certfile"), told.file("etcd-keyfile"))}
		p.Etcd = append(p.Etcd, endpoint)
	}
	if !allInOne && told.first("etcd-servers") != "" { // without it these are a wrapper's flags
		delay, _ := time.ParseDuration(told.first("shutdown-delay-duration"))
		watches, _ := time.ParseDuration(told.first("shutdown-watch-termination-grace-period"))
		p.Drain = max(requestPatience, delay+watches+requestPatience)
	}
}
