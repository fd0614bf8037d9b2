package profile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"ocf-k8s/agent/spec"
)

// Service is what a unit's name says about it.
type Service struct {
	// Component is spec.ProfileNone for a unit that we know nothing about.
	Component spec.Profile
	Layout    Layout
	// AllInOne is set for a unit that runs more of Kubernetes than its API server.
	AllInOne bool
}

// NeedsQuorum picks out an etcd member, alone or embedded, which cannot report readiness until others start.
func (s Service) NeedsQuorum() bool { return s.Component == spec.Etcd || s.AllInOne }

// rke2Server starts the static pods, which outlive it and which restarting it would not cure.
const rke2Server = "rke2-server"

// Identify knows a unit by its name alone.
func Identify(unit spec.Unit) Service {
	stem, _, _ := strings.Cut(unit.Stem(), "@")
	if unit.IsService() {
		for _, layout := range layouts() {
			if stem == layout.AllInOne {
				return Service{Component: spec.APIServer, Layout: layout, AllInOne: true}
			}
			for name, known := range layout.Units {
				if stem == known {
					return Service{Component: name, Layout: layout}
				}
			}
		}
	}
	return Service{Component: spec.ProfileNone}
}

// Observed returns the parameters that readiness goes by. It drops a unit that only launches an
// API server which lives without it.
func Observed(config spec.Config) spec.Config {
	if config.Unit.Stem() == rke2Server {
		config.Unit = ""
	}
	return config
}

// Install is the control plane found on this node.
type Install struct {
	Layout string
	// APIServer is the unit that runs the API server, or empty for a static pod.
	APIServer spec.Unit
	// Units are those to manage when none is named, the API server first.
	Units []spec.Unit
	// Observe says why the default is to observe, or is empty.
	Observe string
}

// ErrNoControlPlane is Discover's answer on a node without an API server.
var ErrNoControlPlane = errors.New("found no Kubernetes API server on this node; name the units")

// Discover finds this node's control plane. installed tells whether systemd knows a unit, and
// root is "/" outside tests.
func Discover(root string, installed func(spec.Unit) bool) (Install, error) {
	for _, layout := range layouts() {
		install := Install{Layout: layout.Name, Observe: layout.Observe}
		stems := []string{layout.Units[spec.APIServer], layout.Units[spec.ControllerManager], layout.Units[spec.Scheduler]}
		switch {
		case layout.StaticPods != "" && exists(filepath.Join(root, layout.StaticPods)):
			return install, nil
		case layout.AllInOne != "" && installed(service(layout.AllInOne)):
			stems = []string{layout.AllInOne}
		case stems[0] == "" || !installed(service(stems[0])):
			continue
		}
		for _, stem := range stems {
			if installed(service(stem)) {
				install.Units = append(install.Units, service(stem))
			}
		}
		install.APIServer = service(stems[0])
		if layout.Name == charmed && CurrentCharm(root) {
			install.Observe = "the kubernetes-control-plane charm puts a node in standby whenever its API server is inactive, " +
				"which would keep a managed one stopped for good"
		}
		return install, nil
	}
	return Install{}, ErrNoControlPlane
}

// CurrentCharm tells whether Charmed Kubernetes 1.24 or later runs this node. The charm took its
// present name in that release, while an upgraded application keeps its old one.
func CurrentCharm(root string) bool {
	paths, _ := filepath.Glob(filepath.Join(root, "var/lib/juju/agents/unit-*/charm/metadata.yaml"))
	for _, path := range paths {
		var charm struct{ Name string }
		if text, err := os.ReadFile(path); err == nil && yaml.Unmarshal(text, &charm) == nil && charm.Name == "kubernetes-control-plane" {
			return true
		}
	}
	return false
}

func service(stem string) spec.Unit { return spec.Unit(stem + ".service") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
