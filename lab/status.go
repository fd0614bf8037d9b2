package lab

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Status is Pacemaker's view, as crm_mon gives it on one node.
type Status struct {
	DC struct {
		Name   string `xml:"name,attr"`
		Quorum bool   `xml:"with_quorum,attr"`
	} `xml:"summary>current_dc"`
	Members []struct {
		Name    string `xml:"name,attr"`
		Online  bool   `xml:"online,attr"`
		Standby bool   `xml:"standby,attr"`
	} `xml:"nodes>node"`
	Tree       resourceTree `xml:"resources"`
	Attributes []struct {
		Node   string `xml:"name,attr"`
		Values []struct {
			Name  string `xml:"name,attr"`
			Value string `xml:"value,attr"`
		} `xml:"attribute"`
	} `xml:"node_attributes>node"`
	Failures []Failure `xml:"failures>failure"`
}

type resourceTree struct {
	Instances []Instance     `xml:"resource"`
	Groups    []resourceTree `xml:"group"`
	Clones    []resourceTree `xml:"clone"`
}

// Instance is a primitive, or one instance of a cloned one.
type Instance struct {
	ID      string `xml:"id,attr"`
	Agent   string `xml:"resource_agent,attr"`
	Role    string `xml:"role,attr"`
	Failed  bool   `xml:"failed,attr"`
	Pending string `xml:"pending,attr"`
	Node    struct {
		Name string `xml:"name,attr"`
	} `xml:"node"`
}

// Started reports whether the instance runs, with no failure and no action in flight.
func (i Instance) Started() bool { return i.Role == "Started" && !i.Failed && i.Pending == "" }

// Failure is a failed action that Pacemaker still remembers.
type Failure struct {
	Operation string `xml:"op_key,attr"`
	Node      string `xml:"node,attr"`
	Action    string `xml:"task,attr"`
	Code      int    `xml:"exitcode,attr"`
	Reason    string `xml:"exitreason,attr"`
}

func (r resourceTree) flatten() []Instance {
	all := slices.Clone(r.Instances)
	for _, child := range slices.Concat(r.Groups, r.Clones) {
		all = append(all, child.flatten()...)
	}
	return all
}

// Instances lists every instance of every resource.
func (s Status) Instances() []Instance { return s.Tree.flatten() }

// StartedOn returns the sorted names of the nodes on which a primitive is started.
func (s Status) StartedOn(id string) []string {
	var nodes []string
	for _, instance := range s.Instances() {
		if primitive, _, _ := strings.Cut(instance.ID, ":"); primitive == id && instance.Started() {
			nodes = append(nodes, instance.Node.Name)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Attribute returns a node attribute, or "" if it is not set.
func (s Status) Attribute(node, name string) string {
	for _, set := range s.Attributes {
		for _, value := range set.Values {
			if set.Node == node && value.Name == name {
				return value.Value
			}
		}
	}
	return ""
}

// AllOnline returns an error unless the cluster has quorum and every node.
func (s Status) AllOnline() error {
	for _, member := range s.Members {
		if !member.Online {
			return fmt.Errorf("%s is offline", member.Name)
		}
	}
	return Expect(s.DC.Quorum, "there is no quorum")
}

// AllStarted returns an error unless every node is online and every instance is started.
func (s Status) AllStarted() error {
	for _, instance := range s.Instances() {
		if !instance.Started() {
			return fmt.Errorf("not started: %+v; failures: %+v", instance, s.Failures)
		}
	}
	return s.AllOnline()
}

// Status asks this node's Pacemaker, which may not be running.
func (n *Node) Status() (Status, error) {
	var status Status
	result := n.Try("crm_mon --output-as=xml --inactive")
	if result.Code != 0 {
		return status, fmt.Errorf("crm_mon failed on %s: %s", n.Name, result.Output())
	}
	return status, xml.Unmarshal([]byte(result.Stdout), &status)
}

// Status asks the first node that has power.
func (c *Cluster) Status() Status {
	c.t.Helper()
	status, err := c.Running()[0].Status()
	require.NoError(c.t, err)
	return status
}

// AwaitStatus waits until check accepts the status that this node sees.
func (n *Node) AwaitStatus(what string, check func(Status) error) {
	n.t.Helper()
	Await(n.t, Patience, what, func() error {
		status, err := n.Status()
		if err != nil {
			return err
		}
		return check(status)
	})
}

// AwaitStatus waits until check accepts the status that the first node with power sees.
func (c *Cluster) AwaitStatus(what string, check func(Status) error) {
	c.t.Helper()
	c.Running()[0].AwaitStatus(what, check)
}

// AwaitOnline waits until every node sees all the others.
func (c *Cluster) AwaitOnline() {
	c.t.Helper()
	for _, n := range c.Nodes {
		n.AwaitStatus("all nodes to be online", Status.AllOnline)
	}
}

// AwaitStarted waits until a primitive is started on exactly count nodes.
func (c *Cluster) AwaitStarted(id string, count int) {
	c.t.Helper()
	c.AwaitStatus(fmt.Sprintf("%s to run on %d nodes", id, count), func(s Status) error {
		return Expect(len(s.StartedOn(id)) == count, "it runs on %v; failures: %+v", s.StartedOn(id), s.Failures)
	})
}

// Idle returns an error unless the coordinator that status names has no transition to run.
func (n *Node) Idle(status Status) error {
	state := n.Try("crmadmin --timeout 3000 --status %s", Quote(status.DC.Name)).Output()
	return Expect(strings.Contains(state, "S_IDLE"), "the coordinator says: %s", state)
}

// AwaitIdle waits until Pacemaker has nothing left to do.
func (c *Cluster) AwaitIdle() {
	c.t.Helper()
	c.AwaitStatus("Pacemaker to be idle", c.Running()[0].Idle)
}

// AwaitHealthy waits until every node is online, every resource is started and Pacemaker is idle.
func (c *Cluster) AwaitHealthy() {
	c.t.Helper()
	c.AwaitStatus("everything to be started", func(s Status) error {
		if err := s.AllStarted(); err != nil {
			return err
		}
		return c.Running()[0].Idle(s)
	})
}
