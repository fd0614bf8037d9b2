package cib

import "time"

// Adoption is an instance of ocf:k8s:systemd that a probe found running. Pacemaker files that
// result as a failure too, without the digest that tells a reload from a restart. While it stays
// on file, editing any parameter restarts the instance.
type Adoption struct {
	Resource *Resource
	Node     string
	At       time.Time
}

// Adoptions lists those that Pacemaker can be made to forget: the resource is managed, and has no
// real failure that would be forgotten too.
func (c *CIB) Adoptions(nodes []Node) []Adoption {
	failed := map[string]bool{}
	for _, node := range nodes {
		for id, count := range node.FailCounts() {
			failed[id] = failed[id] || count > 0
		}
	}
	var adoptions []Adoption
	for _, node := range nodes {
		for _, history := range node.History {
			r := c.Resource(history.Resource)
			if r == nil || r.Agent != SystemdAgent() || !node.Online || node.Maintenance() || failed[r.ID] && !r.Expiring() {
				continue
			}
			for _, result := range history.Results {
				if result.filedAsFailure && result.IsProbe() && result.Code == CodeOK && history.State() == Started && r.Managed() {
					adoptions = append(adoptions, Adoption{r, node.Name, result.At})
				}
			}
		}
	}
	return adoptions
}

const (
	expirePrefix = "ocf-k8s-expire-"
	reloadPrefix = "ocf-k8s-reload-"
)

// Expiring tells whether WithExpiry is in force on the resource.
func (r *Resource) Expiring() bool { return len(r.overrides(expirePrefix)) > 0 }

// WithExpiry makes the failures of some primitives expire after a second, and ban them from no node.
func (c *CIB) WithExpiry(primitives []string) *CIB {
	return c.edit(func(c *CIB) {
		for _, r := range c.named(primitives) {
			if !r.Expiring() {
				r.override(expirePrefix, Attribute{"failure-timeout", "1s"}, Attribute{"migration-threshold", Infinity.String()})
			}
		}
	})
}

// WithReload gives primitives a parameter that the agent ignores, so that Pacemaker reloads them.
func (c *CIB) WithReload(primitives []string) *CIB {
	return c.edit(func(c *CIB) {
		for _, r := range c.named(primitives) {
			if len(r.overrides(reloadPrefix)) == 0 {
				c.addPair(c.add(r.element, "instance_attributes", reloadPrefix+r.ID), Attribute{"ocf-k8s-reload", "true"})
			}
		}
	})
}

// WithoutExpiry undoes every WithExpiry and WithReload.
func (c *CIB) WithoutExpiry() *CIB { return c.withoutOverrides(expirePrefix, reloadPrefix) }
