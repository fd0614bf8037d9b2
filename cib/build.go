package cib

import (
	"reflect"
	"slices"
	"time"

	"github.com/beevik/etree"
)

// Definition is a piece of configuration, apart from any syntax.
type Definition struct {
	Entries     []Entry
	Orders      []Order
	Colocations []Colocation
	Locations   []Location
}

// Entry defines a primitive and, with a CloneID, the clone around it.
type Entry struct {
	ID           string
	Agent        Agent
	Params, Meta Attributes
	Ops          []Op
	CloneID      string
	CloneMeta    Attributes
}

// Entry restates a primitive, without its clone and without sets that depend on a rule.
func (r *Resource) Entry() Entry {
	return Entry{ID: r.ID, Agent: r.Agent, Params: r.Params().Effective(), Meta: r.OwnMeta().Effective(), Ops: r.Ops()}
}

// Empty is a configuration that holds nothing.
func Empty() *CIB {
	doc := etree.NewDocument()
	configuration := doc.CreateElement("configuration")
	configuration.CreateElement("resources")
	configuration.CreateElement("constraints")
	return index(doc)
}

// XML prints the definition as a <configuration> fragment for cibadmin.
func (d Definition) XML() []byte {
	doc := Empty().With(d).doc
	doc.Indent(2)
	return printed(doc)
}

// With adds a definition. A primitive that is already there keeps its place and whatever the
// definition does not mention, and no timeout of it is shortened. A constraint replaces the one
// with its id. What already matches is not touched.
func (c *CIB) With(d Definition) *CIB {
	return c.edit(func(c *CIB) {
		// The definition's own ids go first, so that no derived id can take one.
		inherited := map[string]time.Duration{}
		for _, entry := range d.Entries {
			if c.Resource(entry.ID) == nil {
				c.addPrimitive(entry)
			} else {
				inherited[entry.ID] = c.defaultTimeout()
			}
		}
		c.putConstraints(d)
		shared := c.referenced()
		for _, entry := range d.Entries {
			c.Resource(entry.ID).match(entry, inherited[entry.ID], shared)
		}
	})
}

// Without removes top-level resources, and the location constraints on them.
func (c *CIB) Without(resources []*Resource) *CIB {
	return c.edit(func(c *CIB) {
		for _, r := range resources {
			c.remove(c.Resource(r.ID).element)
			for _, location := range children(c.section("constraints"), "rsc_location") {
				if attr(location, "rsc") == r.ID {
					c.remove(location)
				}
			}
		}
	})
}

// WithoutProbes keeps every node from probing the resources again.
func (c *CIB) WithoutProbes(resources []*Resource) *CIB {
	everywhere := &Rule{Expressions: []Expression{{Attribute: "#uname", Operation: "defined"}}}
	return c.edit(func(c *CIB) {
		for _, r := range resources {
			if id := r.ID + "-unprobed"; !c.HasID(id) {
				e := c.add(c.section("constraints"), "rsc_location", id, Attribute{"rsc", r.ID}, Attribute{"resource-discovery", "never"})
				c.fillLocation(e, Location{ID: id, Score: -Infinity, Rule: everywhere})
			}
		}
	})
}

func (c *CIB) addPrimitive(entry Entry) {
	parent := c.section("resources")
	if entry.CloneID != "" {
		parent = c.add(parent, string(Clone), entry.CloneID)
	}
	added := c.add(parent, string(Primitive), entry.ID,
		Attribute{"class", entry.Agent.Class}, Attribute{"provider", entry.Agent.Provider}, Attribute{"type", entry.Agent.Type})
	if entry.CloneID != "" {
		added = parent
	}
	c.indexResources([]*etree.Element{added}, nil)
}

// match takes inherited for the timeout of an operation that has had none of its own.
func (r *Resource) match(entry Entry, inherited time.Duration, shared map[*etree.Element]bool) {
	for _, param := range entry.Params {
		if r.Param(param.Name) != param.Value {
			r.cib.setAttribute(r.element, "instance_attributes", param, shared)
		}
	}
	r.matchMeta(entry.Meta, shared)
	if r.Cloned() {
		r.Top().matchMeta(entry.CloneMeta, shared)
	}
	for _, op := range entry.Ops {
		r.matchOp(op, inherited, shared)
	}
}

func (r *Resource) matchMeta(meta Attributes, shared map[*etree.Element]bool) {
	for _, attribute := range meta {
		if r.OwnMeta().Get(attribute.Name) != attribute.Value {
			r.cib.setAttribute(r.element, "meta_attributes", attribute, shared)
		}
	}
}

func (r *Resource) matchOp(want Op, inherited time.Duration, shared map[*etree.Element]bool) {
	ops := r.Ops()
	alike := func(op Op) bool {
		return op.Name == want.Name && (op.Interval > 0) == (want.Interval > 0) && op.Role != "Stopped"
	}
	i := slices.IndexFunc(ops, func(op Op) bool { return op.Name == want.Name && op.Interval == want.Interval })
	if i < 0 {
		i = slices.IndexFunc(ops, alike)
	}
	if i < 0 || ops[i].Timeout == 0 {
		want.Timeout = max(want.Timeout, inherited)
	}
	switch {
	case shared[r.element.SelectElement("operations")]:
		return // other resources would change with it
	case i < 0:
		r.addOp(want)
		return
	case ops[i].Interval == want.Interval && ops[i].Timeout >= want.Timeout:
		return
	}
	e := r.ownOp(i)
	if ops[i].Interval != want.Interval {
		e.CreateAttr("interval", FormatDuration(want.Interval))
	}
	if ops[i].Timeout < want.Timeout {
		e.CreateAttr("timeout", FormatDuration(want.Timeout))
	}
}

func (c *CIB) putConstraints(d Definition) {
	orders, colocations, locations := c.Orders(), c.Colocations(), c.Locations()
	put := func(tag, id string, attributes ...Attribute) *etree.Element {
		if old := c.byID[id]; old != nil && old.Tag == tag {
			c.remove(old)
		}
		return c.add(c.section("constraints"), tag, id, attributes...)
	}
	for _, o := range d.Orders {
		if !slices.Contains(orders, o) {
			e := put("rsc_order", o.ID, Attribute{"kind", string(o.Kind)},
				Attribute{"first", o.First}, Attribute{"first-action", o.FirstAction},
				Attribute{"then", o.Then}, Attribute{"then-action", o.ThenAction})
			if !o.Symmetrical {
				e.CreateAttr("symmetrical", "false")
			}
		}
	}
	for _, l := range d.Colocations {
		if !slices.Contains(colocations, l) {
			put("rsc_colocation", l.ID, Attribute{"score", l.Score.String()}, Attribute{"rsc", l.Resource}, Attribute{"with-rsc", l.With})
		}
	}
	for _, l := range d.Locations {
		if !slices.ContainsFunc(locations, func(other Location) bool { return reflect.DeepEqual(l, other) }) {
			c.fillLocation(put("rsc_location", l.ID, Attribute{"rsc", l.Resource}), l)
		}
	}
}

func (c *CIB) fillLocation(e *etree.Element, l Location) {
	if l.Rule == nil {
		e.CreateAttr("node", l.Node)
		e.CreateAttr("score", l.Score.String())
		return
	}
	rule := c.add(e, "rule", l.ID+"-rule", Attribute{"score", l.Score.String()})
	if l.Rule.Any {
		rule.CreateAttr("boolean-op", "or")
	}
	for _, test := range l.Rule.Expressions {
		c.add(rule, "expression", l.ID+"-rule-expression",
			Attribute{"attribute", test.Attribute}, Attribute{"operation", test.Operation}, Attribute{"value", test.Value})
	}
}
