package lab

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// Operation is an action's result as Pacemaker logged it. Unlike a Failure, it never expires.
// A recurring monitor is logged only when its result changes.
type Operation struct {
	Action, Resource, Node string
	Result                 string // such as "ok" or "error (a.service was killed by SIGKILL)"
	Ended                  time.Time
	Took                   time.Duration // from Pacemaker's request, which 2.0.5 does not log
}

func (o Operation) String() string {
	return fmt.Sprintf("%s of %s on %s: %s", o.Action, o.Resource, o.Node, o.Result)
}

// Failed reports whether Pacemaker counts the result as a failure.
func (o Operation) Failed() bool {
	result := strings.ToLower(o.Result)
	return !strings.HasPrefix(result, "ok") && (o.Action != Probe || !strings.HasPrefix(result, "not running"))
}

var operationLine = regexp.MustCompile(`(?m)^(\d+)\.(\d{6}) .*: (?:Result|Requesting local execution) of (\S+) operation for (\S+) on ([^:\s]+)(?:: (.*))?$`)

// Since returns the journalctl argument that leaves out what came before a time.
func Since(moment time.Time) string {
	return fmt.Sprintf("--since=@%d.%06d", moment.Unix(), moment.Nanosecond()/1000)
}

// Operations returns what Pacemaker has run since a time, node by node.
func (c *Cluster) Operations(since time.Time) []Operation {
	c.t.Helper()
	var operations []Operation
	for _, n := range c.Nodes {
		requested := map[string]time.Time{}
		log := n.Journal("--output=short-unix --identifier=pacemaker-controld " + Since(since))
		for _, match := range operationLine.FindAllStringSubmatch(log, -1) {
			sinceEpoch, err := time.ParseDuration(match[1] + "s" + match[2] + "us")
			require.NoError(c.t, err)
			o := Operation{Action: match[3], Resource: match[4], Node: match[5], Result: match[6], Ended: time.Unix(0, 0).Add(sinceEpoch)}
			if o.Result == "" {
				requested[o.Resource] = o.Ended
				continue
			}
			if began, ok := requested[o.Resource]; ok {
				o.Took = o.Ended.Sub(began)
				delete(requested, o.Resource)
			}
			operations = append(operations, o)
		}
	}
	return operations
}

// FailedOperations returns the operations that have failed since a time.
func (c *Cluster) FailedOperations(since time.Time) []Operation {
	c.t.Helper()
	return slices.DeleteFunc(c.Operations(since), func(o Operation) bool { return !o.Failed() })
}
