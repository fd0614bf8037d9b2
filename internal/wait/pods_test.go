package wait

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/spec"
)

func listFrom(t *testing.T, handler http.HandlerFunc) (Pods, error) {
	server := httptest.NewTLSServer(handler)
	defer server.Close()
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	credentials := []spec.Credentials{{Kubeconfig: t.TempDir() + "/missing"}, {}}
	return listPods(t.Context(), getterFor(health.Endpoint{Scheme: health.HTTPS, Host: host, Port: port, Credentials: credentials}))
}

func TestPodsOfEveryPageAreSorted(t *testing.T) {
	pages := map[string]string{
		"": `{"kind":"PodList","metadata":{"continue":"a+b/c="},"items":[
			{"metadata":{"name":"evicted"},"status":{"phase":"Failed","reason":"Evicted"}},
			{"metadata":{"name":"job"},"status":{"phase":"Succeeded"}},
			{"metadata":{"name":"dns"},"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}]}`,
		"a+b/c=": `{"kind":"PodList","metadata":{"continue":"last"},"items":[]}`,
		"last": `{"kind":"PodList","items":[
			{"metadata":{"name":"old","deletionTimestamp":"2027-01-01T00:00:00Z"},"status":{"phase":"Running"}},
			{"metadata":{"name":"loop"},"status":{"phase":"Running","containerStatuses":[{"state":{"waiting":{"reason":"CrashLoopBackOff"}}}]}},
			{"metadata":{"name":"new"},"status":{"phase":"Pending","conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}}]}`,
	}
	pods, err := listFrom(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NotEmpty(t, r.FormValue("limit"))
		_, _ = w.Write([]byte(pages[r.FormValue("continue")]))
	})
	require.NoError(t, err)
	assert.Equal(t, Pods{
		Ready:   1,
		Waiting: []Pod{{"loop", "NotReady", "CrashLoopBackOff"}, {"new", "Pending", "Unschedulable"}},
		Ended:   []Pod{{"evicted", "Failed", "Evicted"}, {"job", "Succeeded", ""}, {"old", "Terminating", ""}},
	}, pods)
}

func TestABadAnswerIsNeverAnEmptyList(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusForbidden, http.StatusGone} {
		_, err := listFrom(t, func(w http.ResponseWriter, r *http.Request) {
			assert.NotEqual(t, "/elsewhere", r.URL.Path)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = w.Write([]byte(`{"kind":"Status"}`))
		})
		assert.Error(t, err, status)
	}
}
