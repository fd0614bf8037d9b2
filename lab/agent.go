package lab

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// The OCF exit codes, written out so that scenarios hold the agents to the standard and not to themselves.
const (
	Success       = 0
	GenericError  = 1
	BadArguments  = 2
	Unimplemented = 3
	NotInstalled  = 5
	NotConfigured = 6
	NotRunning    = 7
)

// Probe is the action name for a monitor with no interval.
const Probe = "probe"

// Agent calls one resource's agent the way Pacemaker's executor does.
type Agent struct {
	node        *Node
	kind        string
	environment []string
}

// Agent returns a resource of type ocf:k8s:KIND with parameters such as "unit=a.service".
func (n *Node) Agent(kind, resource string, parameters ...string) Agent {
	return Agent{n, kind, []string{
		"OCF_ROOT=/usr/lib/ocf", "OCF_RA_VERSION_MAJOR=1", "OCF_RA_VERSION_MINOR=1",
		"OCF_RESOURCE_PROVIDER=k8s", "OCF_RESOURCE_TYPE=" + kind, "OCF_RESOURCE_INSTANCE=" + resource,
		"OCF_EXIT_REASON_PREFIX=ocf-exit-reason:", "OCF_RESKEY_CRM_meta_on_node=" + n.Name,
	}}.Timeout(20 * time.Second).With(parameters...)
}

// With adds or replaces parameters. Meta attributes are named as in "CRM_meta_timeout=5000".
func (a Agent) With(parameters ...string) Agent {
	for _, parameter := range parameters {
		a = a.Env("OCF_RESKEY_" + parameter)
	}
	return a
}

// Env adds environment variables.
func (a Agent) Env(variables ...string) Agent {
	a.environment = slices.Concat(a.environment, variables)
	return a
}

// Timeout sets the actions' timeout. An agent that overruns it is killed.
func (a Agent) Timeout(timeout time.Duration) Agent {
	a.node = a.node.Within(timeout)
	return a.With(fmt.Sprint("CRM_meta_timeout=", timeout.Milliseconds()))
}

// Argv returns the arguments to env(1) that run an action.
func (a Agent) Argv(action string) []string {
	switch action {
	case "monitor":
		a = a.With("CRM_meta_interval=1000")
	case Probe:
		action = "monitor"
	}
	return slices.Concat(a.environment, []string{"/usr/lib/ocf/resource.d/k8s/" + a.kind, action})
}

// Go starts an action in the background.
func (a Agent) Go(action string) *Job { return a.node.Spawn(a.Argv(action)...) }

// Try runs an action, whatever comes of it.
func (a Agent) Try(action string) Result { return a.Go(action).Wait() }

// Expect runs an action that must exit with code.
func (a Agent) Expect(action string, code int) Result {
	a.node.t.Helper()
	result := a.Try(action)
	require.Equal(a.node.t, code, result.Code, "%s took %v and said: %s", action, result.Took, result.Output())
	return result
}

// Await repeats an action until it exits with code. Every earlier run must succeed.
func (a Agent) Await(action string, code int, limit time.Duration) Result {
	a.node.t.Helper()
	var result Result
	Await(a.node.t, limit, fmt.Sprintf("%s to give %d", action, code), func() error {
		result = a.Try(action)
		require.Contains(a.node.t, []int{Success, code}, result.Code, result.Output())
		return Expect(result.Code == code, "it gives %d", result.Code)
	})
	return result
}

// Healthy returns an error unless a monitor succeeds.
func (a Agent) Healthy() error {
	result := a.Try("monitor")
	return Expect(result.Code == Success, "the monitor gave %d: %s", result.Code, result.Output())
}

// Reason returns the exit reason as Pacemaker would read it.
func (r Result) Reason() string {
	parts := strings.Split(r.Stderr, "ocf-exit-reason:")
	if len(parts) == 1 {
		return ""
	}
	reason, _, _ := strings.Cut(parts[len(parts)-1], "\n")
	return reason
}
