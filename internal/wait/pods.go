package wait

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
)

const (
	podsPerPage = "200"
	// etcd holds no object above 1.5 MB, and real pods are a hundredth of that.
	maxPageBytes = 64 << 20
)

// Pod is a pod of kube-system that is not running and ready.
type Pod struct {
	Name string `json:"name"`
	// State is the pod's phase, "Terminating", or "NotReady" for a running one.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
}

func (p Pod) String() string {
	if p.Reason == "" {
		return fmt.Sprintf("%s (%s)", p.Name, p.State)
	}
	return fmt.Sprintf("%s (%s: %s)", p.Name, p.State, p.Reason)
}

// Pods sorts kube-system's pods by whether waiting for them can help.
type Pods struct {
	Ready   int   `json:"ready"`
	Waiting []Pod `json:"waiting"`
	// Ended are the pods that will never be ready again. They block nothing.
	Ended []Pod `json:"ended"`
}

type condition struct{ Type, Status, Reason string }

type podRecord struct {
	Metadata struct{ Name, DeletionTimestamp string }
	Status   struct {
		Phase, Reason                            string
		Conditions                               []condition
		InitContainerStatuses, ContainerStatuses []struct {
			State struct{ Waiting struct{ Reason string } }
		}
	}
}

type podPage struct {
	Kind     string
	Metadata struct{ Continue string }
	Items    []podRecord
}

// getter asks an API server for a path, and returns the body of a successful answer.
type getter func(ctx context.Context, path string) (io.ReadCloser, error)

func listPods(ctx context.Context, get getter) (Pods, error) {
	pods := Pods{Waiting: []Pod{}, Ended: []Pod{}}
	query := url.Values{"limit": {podsPerPage}}
	for {
		page, err := readPage(ctx, get, query)
		if err != nil {
			return Pods{}, fmt.Errorf("cannot list them: %w", err)
		}
		for _, record := range page.Items {
			pods.add(record)
		}
		if page.Metadata.Continue == "" {
			return pods, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

func readPage(ctx context.Context, get getter, query url.Values) (podPage, error) {
	var page podPage
	body, err := get(ctx, "/api/v1/namespaces/kube-system/pods?"+query.Encode())
	if err != nil {
		return page, err
	}
	defer body.Close()
	if err := json.NewDecoder(io.LimitReader(body, maxPageBytes)).Decode(&page); err != nil {
		return page, err
	}
	if page.Kind != "PodList" {
		return page, fmt.Errorf("the answer is a %.40q, not a PodList", page.Kind)
	}
	return page, nil
}

func (p *Pods) add(record podRecord) {
	pod := Pod{Name: record.Metadata.Name, State: record.Status.Phase, Reason: record.reason()}
	switch {
	case pod.State == "Failed" || pod.State == "Succeeded":
		p.Ended = append(p.Ended, pod)
	case record.Metadata.DeletionTimestamp != "":
		pod.State = "Terminating"
		p.Ended = append(p.Ended, pod)
	case pod.State != "Running":
		p.Waiting = append(p.Waiting, pod)
	case slices.ContainsFunc(record.Status.Conditions, func(c condition) bool { return c.Type == "Ready" && c.Status == "True" }):
		p.Ready++
	default:
		pod.State = "NotReady"
		p.Waiting = append(p.Waiting, pod)
	}
}

// reason prefers the most particular, as kubectl's STATUS column does.
func (r podRecord) reason() string {
	if r.Status.Reason != "" {
		return r.Status.Reason
	}
	for _, container := range slices.Concat(r.Status.InitContainerStatuses, r.Status.ContainerStatuses) {
		if reason := container.State.Waiting.Reason; reason != "" {
			return reason
		}
	}
	for _, c := range r.Status.Conditions {
		if c.Status == "False" && c.Reason != "" {
			return c.Reason
		}
	}
	return ""
}
