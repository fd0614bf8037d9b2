package doctor

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"ocf-k8s/agent"
	"ocf-k8s/agent/health"
	"ocf-k8s/cib"
	"ocf-k8s/internal/local"
)

// renewWithin is how long before its end a certificate is named.
const renewWithin = 30 * 24 * time.Hour

func unhealthy(f *Facts) (findings []Finding) {
	for _, s := range f.Services {
		remedy := command("journalctl --lines 50 --unit %s", s.Name())
		switch {
		case s.Unhealthy() && s.Config.Unit == "":
			findings = append(findings, failure(command("ss -ltnp sport = %s", ":"+s.Plan.Endpoint.Port), "%s: %s", s.Name(), s.Answer()))
		case s.Unhealthy():
			findings = append(findings, failure(remedy, "%s runs, but %s", s.Name(), s.Answer()))
		case !s.Managed() && s.Resource != nil && s.Unit.Down():
			findings = append(findings, failure(remedy, "%s is %s, and the cluster only observes it", s.Name(), s.Unit.State))
		}
	}
	return unique(findings)
}

func fallbacks(f *Facts) (findings []Finding) {
	for _, s := range f.Services {
		if s.Blind() == "" || s.Resource == nil || usesClass(s.Resource) {
			continue
		}
		parameter := "kubeconfig --parameter-value FILE  # or mend the credentials that it has"
		if s.Plan.Endpoint.Scheme != health.HTTPS || s.Live.Outcome != health.Unusable || s.Live.Status == http.StatusNotFound {
			parameter = "health_url --parameter-value URL"
		}
		harm := "is monitored by unit state alone"
		if s.Resource.Agent == cib.ReadyAgent() {
			harm = "cannot tell whether this node is ready"
		}
		findings = append(findings, warning(command("crm_resource --resource %s --set-parameter ", s.Resource.ID)+parameter,
			"%s %s: %s", s.Resource.ID, harm, s.Blind()))
	}
	return findings
}

func certificates(f *Facts) (findings []Finding) {
	note := func(s local.Service, which string, end time.Time) {
		remedy := "kubeadm certs renew all  # or your installer's equivalent"
		if s.Config.Unit != "" {
			remedy = command("systemctl cat %s  # its flags lead to the files to renew", s.Name())
		}
		switch left := end.Sub(f.Now); {
		case end.IsZero(), left > renewWithin:
		case left <= 0:
			findings = append(findings, failure(remedy, "%s expired at %s", which, end.UTC().Format(time.RFC3339)))
		default:
			findings = append(findings, warning(remedy, "%s expires at %s", which, end.UTC().Format(time.RFC3339)))
		}
	}
	for _, s := range f.Services {
		note(s, "the serving certificate of "+s.Name(), s.Live.ServerExpiry)
		note(s, "the client certificate for "+s.Name(), s.Live.ClientExpiry)
		for _, member := range s.Etcd {
			note(s, "the serving certificate of etcd at "+member.URL, member.Result.ServerExpiry)
			note(s, "the API server's client certificate for etcd", member.Result.ClientExpiry)
		}
	}
	return unique(findings)
}

func ports(f *Facts) (findings []Finding) {
	for _, s := range f.Services {
		// An observed health_url may well be a proxy's.
		if s.Listener.Stranger == "" || !s.Managed() && !s.Plan.Guessed {
			continue
		}
		// The flags of a stopped service are unknown, and may name another port.
		report := warning
		if s.Unit.Running() || !s.Plan.Guessed {
			report = failure
		}
		findings = append(findings, report(command("ss -ltnp sport = %s  # then stop that process, or change one port", ":"+s.Plan.Endpoint.Port),
			"%s, the address of %s, is held by %s", s.Plan.Endpoint.Address(), s.Name(), s.Listener.Stranger))
	}
	return unique(findings)
}

func etcdEndpoints(f *Facts) (findings []Finding) {
	for _, s := range f.Services {
		for i, member := range s.Etcd {
			if member.Result.Outcome != health.Pass {
				findings = append(findings, failure(etcdctl(s.Plan.Etcd[i])+"  # then mend or restart that member",
					"etcd at %s %s", member.URL, member.Result.Detail))
			}
		}
	}
	return unique(findings)
}

// etcdQuorum counts one passing member as proof, since a member passes only while it has a quorum.
// The API server may know just some of the members.
func etcdQuorum(f *Facts) (findings []Finding) {
	for _, s := range f.Services {
		provesLittle := func(m agent.EtcdMember) bool {
			return m.Result.Outcome == health.Pass || m.Result.Outcome == health.Unusable
		}
		if len(s.Etcd) > 0 && !slices.ContainsFunc(s.Etcd, provesLittle) {
			findings = append(findings, failure(etcdctl(s.Plan.Etcd...)+"  # then bring a majority back; restarting API servers will not help",
				"etcd has no quorum that this node can reach, or has raised an alarm: none of its %d endpoints is healthy", len(s.Etcd)))
		}
	}
	return unique(findings)
}

func etcdctl(endpoints ...health.Endpoint) string {
	var urls []string
	for _, endpoint := range endpoints {
		urls = append(urls, endpoint.String())
	}
	line := command("etcdctl --endpoints %s", strings.Join(urls, ","))
	for _, files := range endpoints[0].Credentials {
		for _, flag := range [][2]string{{"cacert", files.CAFile}, {"cert", files.CertFile}, {"key", files.KeyFile}} {
			if flag[1] != "" {
				line += command(" --%s %s", flag[0], flag[1])
			}
		}
	}
	return line + " endpoint status"
}

// unique drops what two resources have said of the same service.
func unique(findings []Finding) []Finding {
	seen := map[string]bool{}
	return slices.DeleteFunc(findings, func(finding Finding) bool {
		repeated := seen[finding.Evidence]
		seen[finding.Evidence] = true
		return repeated
	})
}
