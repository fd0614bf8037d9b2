package change

import (
	"errors"
	"fmt"

	"ocf-k8s/cib"
)

// CheckHealthy fails unless every node is online and nothing has failed.
func CheckHealthy(c *cib.CIB) error {
	if cib.IsFalse(c.Property("enable-startup-probes")) {
		return errors.New("enable-startup-probes is off, so Pacemaker cannot find a service that already runs; " +
			"turn it on with `crm_attribute --name enable-startup-probes --delete`")
	}
	nodes := c.Nodes()
	for _, node := range nodes {
		if !node.Online && !switchedOff(c, node) {
			return fmt.Errorf("node %s is offline; bring it back first, or if it is gone for good run `crm_node --force --remove %[1]s`", node.Name)
		}
	}
	if !c.HasQuorum() {
		return errors.New("the cluster has no quorum; bring its other nodes back first")
	}
	for _, node := range nodes {
		counts := node.FailCounts()
		for _, history := range node.History {
			r := c.Resource(history.Resource)
			if r == nil || r.IsHelper() || history.State() != cib.Failed && (counts[r.ID] == 0 || r.Expiring()) {
				continue
			}
			return fmt.Errorf("%s; put that right first, then clear it with `crm_resource --cleanup --resource %s`", Failure(node, history), r.ID)
		}
	}
	return nil
}

// switchedOff tells whether a remote node is down because its connection was disabled.
func switchedOff(c *cib.CIB, node cib.Node) bool {
	connection := c.Resource(node.Name)
	return node.Remote && connection != nil && connection.Disabled()
}

// Failure words a resource's last failure on a node.
func Failure(node cib.Node, history cib.History) string {
	text := history.Resource + " has failed on " + node.Name
	if failure, ok := history.LastFailure(); ok {
		text += fmt.Sprintf(" (%s: %s)", failure.Operation, failure.Reason())
	}
	return text
}
