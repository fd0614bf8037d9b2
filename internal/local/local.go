// Package local looks at this node's services as the agents would, and changes nothing.
package local

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"ocf-k8s/agent"
	"ocf-k8s/agent/health"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
	"ocf-k8s/cib"
)

// Service is a unit or an endpoint on this node.
type Service struct {
	// Resource manages or observes the service. It is nil for an API server that the cluster ignores.
	Resource *cib.Resource
	Config   spec.Config
	agent.Inspection
}

// Managed tells whether the cluster starts and stops the service.
func (s Service) Managed() bool { return s.Resource != nil && s.Resource.Unit() != "" }

// Name is the unit's, or else the component's or the resource's.
func (s Service) Name() string {
	switch component := s.Component(); {
	case s.Config.Unit != "":
		return string(s.Config.Unit)
	case component != spec.ProfileNone:
		return string(component)
	}
	return s.Resource.ID
}

// Component is the part of Kubernetes that the service is, or spec.ProfileNone.
func (s Service) Component() spec.Profile { return profile.ServiceOf(s.Config).Component }

// Unhealthy tells whether the service was asked, and failed or gave no answer.
func (s Service) Unhealthy() bool {
	return slices.Contains([]health.Outcome{health.Fail, health.Refused, health.Silent}, s.Live.Outcome) && s.Fallback == ""
}

// Blind says why the health probe proves nothing, or is "".
func (s Service) Blind() string {
	if s.Live.Outcome == health.Unusable {
		return s.Answer()
	}
	return s.Fallback
}

// Answer words the health probe's outcome.
func (s Service) Answer() string { return s.Plan.Name(s.Plan.Live) + " " + s.Live.Detail }

// Contradicts tells whether systemd has settled in a state other than the one Pacemaker believes.
func (s Service) Contradicts(belief cib.State) bool {
	return s.Managed() && (belief == cib.Started && (s.Unit.Down() || s.Unit.AwaitsRestart()) || belief == cib.Stopped && s.Unit.Running())
}

// Services lists what the cluster manages or observes, and this node's API server in any case.
// It has inspected none of them. The CIB may be nil.
func Services(ctx context.Context, c *cib.CIB) []Service {
	var services []Service
	if c != nil {
		services = configured(c)
	}
	if !slices.ContainsFunc(services, isAPIServer) {
		if install, err := Discover(ctx); err == nil {
			services = append(services, Service{Config: spec.Config{Unit: install.APIServer, Profile: spec.APIServer}})
		}
	}
	return services
}

// Discover finds this node's control plane. A systemd that cannot be asked knows no unit.
func Discover(ctx context.Context) (profile.Install, error) {
	client := systemd.NewClient()
	defer client.Close()
	return profile.Discover("/", func(unit spec.Unit) bool {
		state, err := client.State(ctx, unit)
		return err == nil && (state.Load == systemd.Loaded || state.Running())
	})
}

func isAPIServer(s Service) bool { return s.Component() == spec.APIServer }

// APIServer inspects this node's API server, and is false where there is none.
func APIServer(ctx context.Context, c *cib.CIB, withEtcd bool) (Service, bool, error) {
	services := Services(ctx, c)
	i := slices.IndexFunc(services, isAPIServer)
	if i < 0 {
		return Service{}, false, nil
	}
	err := Inspect(ctx, services[i:i+1], withEtcd)
	return services[i], true, err
}

func configured(c *cib.CIB) []Service {
	var managed, observed []Service
	for _, r := range c.Primitives() {
		config, err := r.Config()
		switch {
		case r.Agent == cib.ReadyAgent() && err == nil:
			observed = append(observed, Service{Resource: r, Config: profile.Observed(config)})
		case r.Agent == cib.SystemdAgent() && r.Unit() != "" && err == nil:
			managed = append(managed, Service{Resource: r, Config: config})
		case r.Unit() != "":
			managed = append(managed, Service{Resource: r, Config: spec.Config{Unit: r.Unit(), Profile: spec.ProfileAuto}})
		}
	}
	return append(managed, slices.DeleteFunc(observed, func(o Service) bool {
		return slices.ContainsFunc(managed, func(m Service) bool {
			return m.Resource.Agent == cib.SystemdAgent() && m.Config.Unit == o.Config.Unit &&
				m.Config.HealthURL == o.Config.HealthURL && m.Config.Credentials == o.Config.Credentials
		})
	})...)
}

// Inspect fills in the services. It asks every endpoint at once, so that hung ones cost one timeout.
func Inspect(ctx context.Context, services []Service, withEtcd bool) error {
	const mostAtOnce = 512 // each takes a connection to systemd
	var plain []*Service
	var asking sync.WaitGroup
	failures, places := make([]error, len(services)+1), make(chan struct{}, mostAtOnce)
	for i := range services {
		s := &services[i]
		if s.Component() == spec.ProfileNone && s.Config.HealthURL == "" {
			plain = append(plain, s)
			continue
		}
		asking.Go(func() {
			places <- struct{}{}
			defer func() { <-places }()
			s.Inspection, failures[i] = agent.Inspect(ctx, s.Config, withEtcd)
		})
	}
	failures[len(services)] = readStates(ctx, plain)
	asking.Wait()
	return cmp.Or(failures...)
}

func readStates(ctx context.Context, services []*Service) error {
	units := make([]spec.Unit, len(services))
	for i, s := range services {
		units[i] = s.Config.Unit
	}
	client := systemd.NewClient()
	defer client.Close()
	states, err := client.States(ctx, units...)
	for i, state := range states {
		services[i].Unit.State = state
	}
	return err
}
