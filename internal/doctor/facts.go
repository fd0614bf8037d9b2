package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
	"ocf-k8s/agent/textfile"
	"ocf-k8s/cib"
	"ocf-k8s/internal/local"
	"ocf-k8s/internal/pacemaker"
	"ocf-k8s/internal/view"
)

const (
	savedCIB     = "/var/lib/pacemaker/cib/cib.xml"
	corosyncConf = "/etc/corosync/corosync.conf"

	nodePatience = 8 * time.Second
)

// Facts are all that the checks read.
type Facts struct {
	Here string
	Now  time.Time
	// Cluster is the saved configuration when ClusterErr is set, or nil if there is none.
	Cluster    *view.Cluster
	ClusterErr error
	// Members holds each name, id and address in corosync's list of nodes.
	Members []string

	Services []local.Service
	// Managed are the services that the cluster starts and stops.
	Managed []Unit
	// Owned are the units that have our drop-in.
	Owned   []spec.Unit
	NodeErr error
}

// Unit is a managed service with its unit's settings.
type Unit struct {
	local.Service
	systemd.Settings
	systemd.Timing
	// Belief is Pacemaker's, and Unknown when it changed while the unit was being read.
	Belief cib.State
}

func (f *Facts) lacks(sources []source) error {
	for _, needed := range sources {
		switch {
		case needed == configuration && f.Cluster == nil, needed == liveCluster && f.ClusterErr != nil:
			return f.ClusterErr
		case needed == thisNode && f.NodeErr != nil:
			return f.NodeErr
		case needed == apiFlags && slices.ContainsFunc(f.Services, isStoppedAPIServer):
			return errors.New("the API server is not running here, so its etcd endpoints are unknown; ask on another node")
		}
	}
	return nil
}

func isStoppedAPIServer(s local.Service) bool {
	return s.Component() == spec.APIServer && s.Unit.Down()
}

// Gather reads what it can. It fails only for a user who could read nothing.
func Gather(ctx context.Context) (*Facts, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("doctor reads the cluster, credentials and other processes' ports; run it as root")
	}
	f := &Facts{Now: time.Now(), Owned: systemd.Owned()}
	f.readCluster(ctx)
	conf, _ := textfile.Read(corosyncConf) // with none, no node is known to be a member
	f.Members = members(string(conf))
	f.NodeErr = f.readNode(ctx)
	return f, context.Cause(ctx)
}

func (f *Facts) readCluster(ctx context.Context) {
	if f.Cluster, f.Here, f.ClusterErr = view.ReadHere(ctx); f.Here == "" {
		f.Here, _ = os.Hostname()
	}
	if f.Cluster != nil {
		return
	}
	data, err := os.ReadFile(savedCIB)
	var saved *cib.CIB
	if err == nil {
		saved, err = cib.Parse(data)
	}
	switch {
	case err == nil:
		f.Cluster = view.Of(saved, f.Now)
	case !errors.Is(err, os.ErrNotExist) && !errors.Is(f.ClusterErr, pacemaker.ErrNotInstalled):
		f.ClusterErr = fmt.Errorf("%w; and %s is of no use: %w", f.ClusterErr, savedCIB, err)
	}
}

func members(conf string) (words []string) {
	_, list, _ := strings.Cut(conf, "nodelist")
	for line := range strings.Lines(list) {
		key, value, _ := strings.Cut(line, ":")
		if slices.Contains([]string{"name", "nodeid", "ring0_addr"}, strings.TrimSpace(key)) {
			words = append(words, strings.TrimSpace(value))
		}
	}
	return words
}

func (f *Facts) readNode(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	var configured *cib.CIB
	if f.Cluster != nil {
		configured = f.Cluster.CIB
	}
	f.Services = local.Services(ctx, configured)
	if err := local.Inspect(ctx, f.Services, true); err != nil {
		return err
	}
	client := systemd.NewClient()
	defer client.Close()
	for _, service := range f.Services {
		if !service.Managed() {
			continue
		}
		node, _ := f.Cluster.Node(f.Here)
		unit := Unit{Service: service, Belief: node.State(service.Resource)}
		if service.Unit.Load == systemd.Loaded || service.Unit.Running() {
			var errSettings, errTiming error
			unit.Settings, errSettings = client.Settings(ctx, service.Config.Unit)
			unit.Timing, errTiming = client.Timing(ctx, service.Config.Unit)
			if err := cmp.Or(errSettings, errTiming); err != nil {
				return err
			}
		}
		f.Managed = append(f.Managed, unit)
	}
	f.confirmBeliefs(ctx)
	return nil
}

// confirmBeliefs keeps an action that ran between the two readings from looking like a fault.
func (f *Facts) confirmBeliefs(ctx context.Context) {
	if f.ClusterErr != nil || !slices.ContainsFunc(f.Managed, func(u Unit) bool { return u.Contradicts(u.Belief) }) {
		return
	}
	if later, err := view.Read(ctx); err == nil {
		node, _ := later.Node(f.Here)
		for i, unit := range f.Managed {
			if node.State(unit.Resource) != unit.Belief {
				f.Managed[i].Belief = cib.Unknown
			}
		}
	}
}
