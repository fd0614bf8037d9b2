package doctor

import (
	"slices"

	"ocf-k8s/cib"
	"ocf-k8s/internal/view"
)

func bans(f *Facts) (findings []Finding) {
	for _, ban := range f.Cluster.Bans {
		remedy, maker := command("ocf-k8s undrain %s", ban.Node), "a drain"
		switch ban.Origin {
		case cib.ByDrain:
		case cib.ByRestart:
			maker = "a restart that is still running, or was killed,"
		case cib.ByBan:
			remedy, maker = command("crm_resource --clear --resource %s --node %s", ban.Resource, ban.Node), ban.ID
		}
		if ban.InForce(f.Cluster.At) {
			findings = append(findings, warning(remedy, "%s keeps %s off %s", maker, ban.Resource, ban.Node))
		}
	}
	return findings
}

func maintenance(f *Facts) (findings []Finding) {
	const harm = "nothing is recovered"
	c := f.Cluster.CIB
	if cib.IsTrue(c.Property("maintenance-mode")) {
		findings = append(findings, warning("crm_attribute --name maintenance-mode --delete", "the cluster is in maintenance, so %s", harm))
	}
	for _, node := range f.Cluster.Nodes {
		if node.Maintenance() {
			findings = append(findings, warning(command("crm_attribute --node %s --name maintenance --delete", node.Name),
				"%s is in maintenance, so %s there", node.Name, harm))
		}
	}
	for name, on := range map[string]func(string) bool{"maintenance": cib.IsTrue, "is-managed": cib.IsFalse} {
		if on(c.ResourceDefault(name)) {
			findings = append(findings, warning(command("crm_attribute --type rsc_defaults --name %s --delete", name),
				"the resource defaults set %s=%s, so %s", name, c.ResourceDefault(name), harm))
		}
	}
	for _, r := range c.Resources() {
		findings = append(findings, unmanaged(r)...)
	}
	return findings
}

func unmanaged(r *cib.Resource) []Finding {
	var name string
	meta := r.OwnMeta()
	switch {
	case r.Expiring():
		return []Finding{warning("ocf-k8s migrate  # or apply, whichever was interrupted", "an interrupted command left its settings on %s", r.ID)}
	case r.IsHelper():
		return []Finding{warning("ocf-k8s migrate  # or apply, whichever was interrupted", "an interrupted command left its helper %s", r.ID)}
	case r.Held() && (r.Parent == nil || !r.Parent.Held()):
		return []Finding{warning("ocf-k8s migrate  # finishes it; --revert undoes it", "an interrupted migration left %s unmanaged", r.ID)}
	case r.Held():
		return nil
	case cib.IsTrue(meta.Get("maintenance")):
		name = "maintenance"
	case cib.IsFalse(meta.Get("is-managed")):
		name = "is-managed"
	default:
		return nil
	}
	return []Finding{warning(command("crm_resource --resource %s --meta --delete-parameter %s", r.ID, name),
		"%s has %s=%s, so it is not recovered", r.ID, name, meta.Get(name))}
}

// adoptedResources spares one that an edit would restart on some nodes only, as after any cleanup.
func adoptedResources(f *Facts) (findings []Finding) {
	adopted := map[*cib.Resource]int{}
	for _, adoption := range f.Cluster.CIB.Adoptions(f.Cluster.CIB.Nodes()) {
		adopted[adoption.Resource]++
	}
	for _, r := range f.Cluster.CIB.Primitives() {
		if count := adopted[r]; count > 0 && count == len(f.Cluster.StartedOn(r)) {
			findings = append(findings, warning(command("ocf-k8s migrate %s", r.ID),
				"a probe found %s running, so Pacemaker would restart every instance when a parameter is next edited", r.ID))
		}
	}
	return findings
}

// revertedMigrations goes by our drop-in, which the systemd class does not remove and
// `migrate --revert` does, and by history that has yet to be replaced.
func revertedMigrations(f *Facts) (findings []Finding) {
	for _, r := range f.Cluster.CIB.Primitives() {
		if f.reverted(r) {
			findings = append(findings, warning(
				command("ocf-k8s migrate %s  # and give hacluster the relation data that it prints", r.ID),
				"%s is %s again, although ocf:k8s:systemd last ran it: hacluster has loaded its own definition", r.ID, r.Agent))
		}
	}
	return findings
}

func (f *Facts) reverted(r *cib.Resource) bool {
	if !usesClass(r) || !r.FromHacluster() {
		return false
	}
	return slices.Contains(f.Owned, r.Unit()) ||
		slices.ContainsFunc(f.Cluster.Nodes, func(node view.Node) bool { return node.RanWith(r) == cib.SystemdAgent() })
}
