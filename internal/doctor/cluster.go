package doctor

import (
	"slices"
	"strings"
	"time"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/view"
)

func quorum(f *Facts) []Finding {
	if f.Cluster.CIB.HasQuorum() {
		return nil
	}
	return []Finding{failure("corosync-quorumtool -s  # then bring the missing nodes back", "this node's partition has no quorum")}
}

func offlineNodes(f *Facts) (findings []Finding) {
	for _, node := range f.Cluster.Nodes {
		remedy := command("systemctl start pacemaker  # on %s", node.Name)
		switch {
		case node.Online, f.isPhantom(node):
		case node.Unclean:
			findings = append(findings, failure(remedy, "%s left the cluster without shutting down", node.Name))
		default:
			findings = append(findings, warning(remedy, "%s is offline", node.Name))
		}
	}
	return findings
}

func phantomNode(f *Facts) (findings []Finding) {
	for _, node := range f.Cluster.Nodes {
		if f.isPhantom(node) {
			findings = append(findings, warning(command("crm_node --force --remove %s", node.Name),
				"%s is in the CIB but not in corosync.conf: corosync once ran with its stock configuration", node.Name))
		}
	}
	return findings
}

func (f *Facts) isPhantom(node view.Node) bool {
	const stockName, stockID = "node1", "1"
	if node.Name != stockName || node.Online || node.Remote || node.Name == f.Here {
		return false
	}
	if len(f.Members) == 0 { // multicast needs no list of nodes, and numbers them by address
		return node.ID == stockID
	}
	return !slices.Contains(f.Members, node.Name) && !slices.Contains(f.Members, node.ID)
}

func outages(f *Facts) (findings []Finding) {
	if !f.Cluster.CIB.HasQuorum() {
		return nil // everything stops, for the one reason already given
	}
	for _, outage := range f.Cluster.Outages() {
		remedy := command("crm_resource --why --resource %s", outage.Resource.ID)
		if outage.Node != "" {
			remedy = command("crm_resource --cleanup --resource %s --node %s  # once the cause is cured", outage.Resource.ID, outage.Node)
		}
		findings = append(findings, failure(remedy, "%s", outage))
	}
	return findings
}

func usesClass(r *cib.Resource) bool { return r.Unit() != "" && r.Agent != cib.SystemdAgent() }

// timerBug spares a cluster of OCF resources, whose times are as wrong but decide nothing.
func timerBug(f *Facts) []Finding {
	const remedy = "ocf-k8s migrate  # or upgrade Pacemaker"
	if !slices.ContainsFunc(f.Cluster.CIB.Primitives(), usesClass) {
		return nil
	}
	for _, node := range f.Cluster.Nodes {
		for _, history := range node.History {
			r := f.Cluster.CIB.Resource(history.Resource)
			if i := slices.IndexFunc(history.Results, func(result cib.Result) bool { return r != nil && impossible(r, result) }); i >= 0 {
				result := history.Results[i]
				return []Finding{failure(remedy, "the %s of %s on %s is recorded as queued for %v and run for %v; "+
					"with such timers the systemd class times out at random and misses dead units",
					result.Operation, r.ID, node.Name, result.QueueTime, result.ExecTime)}
			}
		}
	}
	if version, _, _ := strings.Cut(f.Cluster.CIB.Property("dc-version"), "-"); version == "2.0.3" {
		return []Finding{warning(remedy, "systemd: resources run on Pacemaker 2.0.3, whose timers are wrong in some builds; "+
			"the history shows no sign of it, and Ubuntu's later packages are fixed")}
	}
	return nil
}

// impossible allows for a timeout that has since been shortened. The bug errs by up to 999 s either way.
func impossible(r *cib.Resource, result cib.Result) bool {
	const slack = 2 * time.Minute
	return result.ExecTime < 0 || result.QueueTime < 0 ||
		result.ExecTime > slack && result.ExecTime > r.Timeout(spec.ActionName(result.Operation))+slack
}

func fencing(f *Facts) []Finding {
	if f.Cluster.CIB.Fences() {
		return nil
	}
	option := "stonith-enabled"
	if f.Cluster.CIB.Property("fencing-enabled") != "" {
		option = "fencing-enabled"
	}
	return []Finding{warning(command("crm_attribute --name %s --update true  # after defining a fence device", option),
		"fencing is off: a failed stop blocks its resource, and a hung node can keep the virtual IP")}
}

func definitions(f *Facts) (findings []Finding) {
	owners := map[spec.Unit]string{}
	for _, r := range f.Cluster.CIB.Primitives() {
		remedy := command("crm configure edit %s", r.ID)
		if _, err := r.Config(); (r.Agent == cib.SystemdAgent() || r.Agent == cib.ReadyAgent()) && err != nil {
			findings = append(findings, failure(remedy, "%s cannot start: %v", r.ID, err))
		}
		if other, taken := owners[r.Unit()]; taken && r.Unit() != "" {
			findings = append(findings, failure(remedy, "%s and %s both manage %s, so a stop of one fails the other", other, r.ID, r.Unit()))
		}
		owners[r.Unit()] = r.ID
	}
	return findings
}
