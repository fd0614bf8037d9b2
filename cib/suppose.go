package cib

import "github.com/beevik/etree"

// The methods here make a CIB with which to ask the scheduler "what if". None is for a cluster.

// SupposeUnrestrained lifts maintenance at every level, and the bans of drain and restart.
func (c *CIB) SupposeUnrestrained() *CIB {
	return c.edit(func(c *CIB) {
		walk(c.doc.Root(), func(e *etree.Element) {
			if name := attr(e, "name"); e.Tag == "nvpair" && (name == "maintenance" || name == "maintenance-mode") {
				e.CreateAttr("value", "false")
			}
		})
		for _, ban := range c.Bans() {
			if e := c.byID[ban.ID]; e != nil && ban.Origin != ByBan {
				c.remove(e)
			}
		}
	})
}

// SupposeAttribute gives nodes, by name, a value of a transient attribute.
func (c *CIB) SupposeAttribute(name string, values map[string]string) *CIB {
	return c.edit(func(c *CIB) {
		for _, state := range c.nodeStates() {
			value, ok := values[attr(state, "uname")]
			if !ok {
				continue
			}
			prefix := "supposed-" + attr(state, "id")
			transient := state.SelectElement("transient_attributes")
			if transient == nil {
				transient = c.add(state, "transient_attributes", prefix)
			}
			set := transient.SelectElement("instance_attributes")
			if set == nil {
				set = c.add(transient, "instance_attributes", prefix)
			}
			for _, pair := range children(set, "nvpair") {
				if attr(pair, "name") == name {
					c.remove(pair)
				}
			}
			c.addPair(set, Attribute{name, value})
		}
	})
}

// SupposeForgotten erases the history of some primitives, as a refresh does.
func (c *CIB) SupposeForgotten(primitives []string) *CIB {
	forget := map[string]bool{}
	for _, id := range primitives {
		forget[id] = true
	}
	return c.edit(func(c *CIB) {
		for _, state := range c.nodeStates() {
			for _, entry := range historyElements(state) {
				if forget[withoutInstance(attr(entry, "id"))] {
					entry.Parent().RemoveChild(entry)
				}
			}
		}
	})
}

func (c *CIB) nodeStates() []*etree.Element {
	return children(c.doc.Root().SelectElement("status"), "node_state")
}
