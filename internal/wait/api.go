package wait

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/spec"
	"ocf-k8s/internal/local"
	"ocf-k8s/internal/view"
)

const (
	// An API server takes 4 s to say that it has lost etcd.
	readyPatience = 5 * time.Second
	pagePatience  = 30 * time.Second
)

// clientEndpoint is the API server as its clients reach it: through the address that follows it.
func clientEndpoint(c *view.Cluster, server local.Service, options Options) health.Endpoint {
	endpoint := server.Plan.Endpoint
	for _, vip := range c.Steered() {
		if config, _ := vip.Ready.Config(); vip.Holder != "" && (local.Service{Config: config}).Component() == spec.APIServer {
			endpoint.ServerNames = append(endpoint.ServerNames, endpoint.Host)
			endpoint.Host, endpoint.Remote = vip.Address().String(), true
			break
		}
	}
	if options.Kubeconfig != "" {
		endpoint.Credentials = []spec.Credentials{{Kubeconfig: options.Kubeconfig}}
	}
	return endpoint
}

func askReady(ctx context.Context, endpoint health.Endpoint) (waitingFor string) {
	ctx, cancel := context.WithTimeout(ctx, readyPatience)
	defer cancel()
	result := health.Ask(ctx, endpoint, "/readyz")
	waitingFor = fmt.Sprintf("the API server: %s/readyz %s", endpoint, result.Detail)
	switch result.Outcome {
	case health.Pass:
		return ""
	case health.Unusable:
		return waitingFor + " (--kubeconfig gives other credentials)"
	default:
		return waitingFor
	}
}

// getterFor tries each set of credentials, since one that may read health may not list pods.
func getterFor(endpoint health.Endpoint) getter {
	return func(ctx context.Context, path string) (io.ReadCloser, error) {
		var first error
		for _, credentials := range endpoint.Credentials {
			body, err := getAs(ctx, endpoint, credentials, path)
			if err == nil {
				return body, nil
			}
			first = cmp.Or(first, err)
		}
		return nil, first
	}
}

func getAs(ctx context.Context, endpoint health.Endpoint, credentials spec.Credentials, path string) (io.ReadCloser, error) {
	identity, err := health.Load(credentials, append([]string{endpoint.Host}, endpoint.ServerNames...)...)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.String()+path, nil)
	if err != nil {
		return nil, err
	}
	if identity.Token != "" && endpoint.Scheme == health.HTTPS {
		request.Header.Set("Authorization", "Bearer "+identity.Token)
	}
	// With no Proxy, this transport ignores the proxy variables.
	client := http.Client{
		Transport:     &http.Transport{TLSClientConfig: identity.TLS, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       pagePatience,
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s answers %d", endpoint, response.StatusCode)
	}
	return response.Body, nil
}
