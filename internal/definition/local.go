package definition

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
)

// Options are the arguments that generate and apply share, as typed.
type Options struct {
	Units   []string
	VIP     string
	Observe bool
}

// Resolve checks the options and completes them from this node. With units named it needs neither
// systemd nor root. The notes explain each choice that the operator did not make.
func Resolve(ctx context.Context, options Options) (request Request, notes []string, err error) {
	request.Observe = options.Observe
	if options.VIP != "" {
		if request.VIP, err = ParseVIP(options.VIP); err != nil {
			return Request{}, nil, fmt.Errorf("bad --vip: %w", err)
		}
	}
	for _, name := range options.Units {
		unit, err := spec.ParseUnit(strings.TrimPrefix(strings.TrimSpace(name), "systemd:"))
		if err != nil {
			return Request{}, nil, err
		}
		if !slices.Contains(request.Units, unit) {
			request.Units = append(request.Units, unit)
		}
	}
	if len(request.Units) == 0 {
		if notes, err = request.discover(ctx); err != nil {
			return Request{}, nil, err
		}
	} else if !request.Observe && profile.Identify(request.followed()).Component == spec.APIServer && profile.CurrentCharm("/") {
		notes = append(notes, "the kubernetes-control-plane charm puts a node in standby whenever its API server is inactive, "+
			"which keeps a managed one stopped for good; --observe avoids that")
	}
	if request.Observe && !request.VIP.IsValid() {
		notes = append(notes, "without --vip, readiness is published but steers no address")
	}
	if !request.Observe {
		request.Timeouts = unitTimeouts(ctx, request.Units)
	}
	if request.VIP.Is6() && !ipaddrSkipsDAD() {
		request.KeepDAD = true
		notes = append(notes, "this node's IPaddr2 has no nodad parameter, so each move will wait a second or two for duplicate "+
			"address detection; `sysctl net.ipv6.conf.INTERFACE.accept_dad=0` on every node removes the wait")
	}
	return request, notes, nil
}

func (r *Request) discover(ctx context.Context) (notes []string, err error) {
	install, err := findControlPlane(ctx)
	if err != nil {
		return nil, err
	}
	r.Units = install.Units
	if install.Observe != "" && !r.Observe {
		r.Observe = true
		notes = append(notes, "observing only, because "+install.Observe)
	}
	return notes, nil
}

// ipaddrSkipsDAD assumes a current IPaddr2 on a machine that has none.
func ipaddrSkipsDAD() bool {
	script, err := os.ReadFile("/usr/lib/ocf/resource.d/heartbeat/IPaddr2")
	return err != nil || bytes.Contains(script, []byte(`name="nodad"`))
}
