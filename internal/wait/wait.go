// Package wait holds a deployment script until the cluster has settled and its control plane answers.
package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/local"
	"ocf-k8s/internal/pacemaker"
	"ocf-k8s/internal/screen"
	"ocf-k8s/internal/view"
)

// Options say what to wait for.
type Options struct {
	Pods bool
	// Kubeconfig takes the place of the credentials that the agents use.
	Kubeconfig string
}

// Report is how a wait ended.
type Report struct {
	Ready      bool    `json:"ready"`
	WaitingFor string  `json:"waiting_for,omitempty"`
	Seconds    float64 `json:"seconds"`
	// Endpoint is the API server that was asked, if the cluster has one.
	Endpoint string `json:"endpoint,omitempty"`
	Pods     *Pods  `json:"pods,omitempty"`
}

// Until waits for as long as the context allows. It tells progress each new thing that it waits for.
func Until(ctx context.Context, options Options, progress func(waitingFor string)) (Report, error) {
	if options.Kubeconfig != "" {
		if _, err := health.Load(spec.Credentials{Kubeconfig: options.Kubeconfig}); err != nil {
			return Report{}, fmt.Errorf("bad --kubeconfig: %w", errors.Unwrap(err))
		}
	}
	var report Report
	began := time.Now()
	err := view.Poll(ctx, func(what string) {
		report.WaitingFor = what
		progress(what)
	}, func() (string, error) { return report.check(ctx, options) })
	report.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	if report.Ready = err == nil; report.Ready {
		report.WaitingFor = ""
	}
	return report, err
}

func (r *Report) check(ctx context.Context, options Options) (waitingFor string, err error) {
	c, err := view.Read(ctx)
	switch {
	case errors.Is(err, pacemaker.ErrNotRunning):
		return "Pacemaker, which is not running on this node", nil
	case err != nil:
		return "", err
	// A node that has just started still shows the quorum that it last saved.
	case !c.CIB.HasQuorum(), !slices.ContainsFunc(c.Nodes, func(node view.Node) bool { return node.Online }):
		return "quorum", nil
	}
	if outstanding, err := pacemaker.Outstanding(ctx, c.CIB); outstanding != "" || err != nil {
		return "the cluster to " + outstanding, err
	}
	if outages := slices.DeleteFunc(c.Outages(), isSideIssue); len(outages) > 0 {
		return "a recovery: " + outages[0].String(), nil
	}
	if nodes := c.NotReady(); len(nodes) > 0 {
		return "readiness: " + view.List(nodes), nil
	}
	return r.checkAPI(ctx, c, options)
}

// isSideIssue spares a control plane the wait for a fence device or somebody's database.
func isSideIssue(outage view.Outage) bool {
	r := outage.Resource
	return r.Unit() == "" && r.Agent != cib.ReadyAgent() && !r.Address().IsValid()
}

func (r *Report) checkAPI(ctx context.Context, c *view.Cluster, options Options) (waitingFor string, err error) {
	server, found, err := local.APIServer(ctx, c.CIB, false)
	switch {
	case err != nil:
		return "", err
	case (!found || !server.Plan.Probes()) && options.Pods:
		return "", errors.New("found no Kubernetes API server on this node to ask for pods")
	case !found, !server.Plan.Probes():
		return "", nil
	}
	endpoint := clientEndpoint(c, server, options)
	r.Endpoint = endpoint.String()
	if waitingFor := askReady(ctx, endpoint); waitingFor != "" || !options.Pods {
		return waitingFor, nil
	}
	pods, err := listPods(ctx, getterFor(endpoint))
	if err != nil {
		return "the pods of kube-system: " + err.Error(), nil
	}
	if r.Pods = &pods; len(pods.Waiting) > 0 {
		return fmt.Sprintf("%s: %s", screen.Count(len(pods.Waiting), "pod"), names(pods.Waiting)), nil
	}
	return "", nil
}

func names(pods []Pod) string {
	words := make([]string, len(pods))
	for i, pod := range pods {
		words[i] = pod.String()
	}
	return view.List(words)
}

// Draw leaves a timeout to the error that comes with it.
func (r Report) Draw(s *screen.Screen) {
	if r.Pods != nil && len(r.Pods.Ended) > 0 {
		s.Printf(screen.Notable, "Not waiting for %s that ended: %s", screen.Count(len(r.Pods.Ended), "pod"), names(r.Pods.Ended))
	}
	if !r.Ready {
		return
	}
	line := "The cluster has settled"
	if r.Endpoint != "" {
		line += "; " + r.Endpoint + " is ready"
	}
	if r.Pods != nil {
		line += "; kube-system has " + screen.Count(r.Pods.Ready, "ready pod")
	}
	s.Printf(screen.Good, "%s.", line)
}
