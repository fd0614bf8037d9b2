package cib

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"

	"ocf-k8s/agent/spec"
)

// Kind is the kind of a resource.
type Kind string

// The kinds of resource. A legacy <master> counts as a Clone.
const (
	Primitive Kind = "primitive"
	Template  Kind = "template"
	Group     Kind = "group"
	Clone     Kind = "clone"
	Bundle    Kind = "bundle"
)

func kindOf(e *etree.Element) Kind {
	switch kind := Kind(e.Tag); kind {
	case Primitive, Template, Group, Clone, Bundle:
		return kind
	case "master":
		return Clone
	}
	return ""
}

// Agent is what runs a primitive.
type Agent struct{ Class, Provider, Type string }

// SystemdClass is the class of Pacemaker's built-in systemd support.
const SystemdClass = "systemd"

// SystemdAgent is ocf:k8s:systemd.
func SystemdAgent() Agent { return Agent{"ocf", spec.Provider, "systemd"} }

// ReadyAgent is ocf:k8s:ready.
func ReadyAgent() Agent { return Agent{"ocf", spec.Provider, "ready"} }

func (a Agent) String() string {
	if a.Provider == "" {
		return a.Class + ":" + a.Type
	}
	return a.Class + ":" + a.Provider + ":" + a.Type
}

func agentOf(e *etree.Element) Agent {
	agent := Agent{Class: attr(e, "class"), Type: attr(e, "type")}
	if agent.Class == "ocf" {
		agent.Provider = attr(e, "provider")
	}
	return agent
}

// Resource is a primitive, a template or a collection of resources.
type Resource struct {
	ID   string
	Kind Kind
	// Agent is a primitive's or template's; a primitive's may come from its template.
	Agent    Agent
	Parent   *Resource
	Children []*Resource

	cib               *CIB
	element, template *etree.Element
}

func (c *CIB) indexResources(elements []*etree.Element, parent *Resource) {
	for _, e := range elements {
		kind := kindOf(e)
		if kind == "" {
			continue
		}
		r := &Resource{ID: attr(e, "id"), Kind: kind, Parent: parent, cib: c, element: e}
		if template := c.byID[attr(e, "template")]; kind == Primitive && template != nil && kindOf(template) == Template {
			r.template = template
		}
		r.Agent = agentOf(cmp.Or(r.template, e))
		c.resources = append(c.resources, r)
		c.resource[r.ID] = r
		if parent != nil {
			parent.Children = append(parent.Children, r)
		}
		c.indexResources(e.ChildElements(), r)
	}
}

// Resources lists every resource and template, parents before their children.
func (c *CIB) Resources() []*Resource { return c.resources }

// Resource is nil for an unknown id.
func (c *CIB) Resource(id string) *Resource { return c.resource[id] }

// Primitives lists every primitive, at any depth.
func (c *CIB) Primitives() []*Resource {
	var primitives []*Resource
	for _, r := range c.resources {
		if r.Kind == Primitive {
			primitives = append(primitives, r)
		}
	}
	return primitives
}

// Primitives lists the primitives inside the resource, or the resource itself.
func (r *Resource) Primitives() []*Resource {
	if r.Kind == Primitive {
		return []*Resource{r}
	}
	var primitives []*Resource
	for _, child := range r.Children {
		primitives = append(primitives, child.Primitives()...)
	}
	return primitives
}

// Top is the outermost resource that holds this one, or the resource itself.
func (r *Resource) Top() *Resource {
	for r.Parent != nil {
		r = r.Parent
	}
	return r
}

// Cloned tells whether the resource is a clone or lies in one.
func (r *Resource) Cloned() bool { return r.Top().Kind == Clone }

// Params lists the instance attributes, with those of the template and the parents.
// Sets that depend on a rule are left out.
func (r *Resource) Params() Attributes { return r.inherited("instance_attributes") }

// Param is "" for an unset parameter.
func (r *Resource) Param(name string) string { return r.Params().Get(name) }

// Meta is a meta attribute's effective value: the resource's own, its template's, a parent's or
// the default. Sets that depend on a rule are left out.
func (r *Resource) Meta(name string) string {
	return cmp.Or(r.inherited("meta_attributes").Get(name), r.cib.ResourceDefault(name))
}

// OwnMeta lists the meta attributes that are set on the resource itself or its template.
func (r *Resource) OwnMeta() Attributes { return r.own("meta_attributes") }

func (r *Resource) own(tag string) Attributes {
	return append(r.cib.attributes(r.element, tag), r.cib.attributes(r.template, tag)...)
}

func (r *Resource) inherited(tag string) Attributes {
	var attributes Attributes
	for ; r != nil; r = r.Parent {
		attributes = append(attributes, r.own(tag)...)
	}
	return attributes
}

// Managed is false where maintenance or is-managed keeps Pacemaker from acting on the resource.
func (r *Resource) Managed() bool {
	return !IsTrue(r.Meta("maintenance")) && !IsFalse(r.Meta("is-managed")) && !IsTrue(r.cib.Property("maintenance-mode"))
}

// Config checks the parameters of one of our agents as the agent would.
func (r *Resource) Config() (spec.Config, error) {
	agent, params := systemdSpec(), r.Params()
	if r.Agent == ReadyAgent() {
		agent = spec.Ready()
	}
	return agent.Parse(func(name spec.ParamName) string { return params.Get(string(name)) })
}

// Unit is the unit that a primitive starts and stops, through the systemd or service class or
// ocf:k8s:systemd. It is "" for any other resource, a helper included.
func (r *Resource) Unit() spec.Unit {
	name := ""
	switch {
	case r.Kind != Primitive:
	case r.Agent.Class == SystemdClass, r.Agent.Class == "service":
		name = r.Agent.Type
	case r.Agent == SystemdAgent() && !r.IsHelper():
		name = r.Param(string(spec.ParamUnit))
	}
	unit, _ := spec.ParseUnit(name)
	return unit
}

// FromHacluster tells whether the primitive is named as the hacluster charm's relation names them.
func (r *Resource) FromHacluster() bool {
	return strings.HasPrefix(r.ID, "res_") && (!r.Cloned() || strings.HasPrefix(r.Top().ID, "cl_"))
}

// IsHelper tells whether apply or migrate made the resource to have a job done on every node.
func (r *Resource) IsHelper() bool {
	return r.Agent == SystemdAgent() && slices.ContainsFunc(r.Ops(), func(op Op) bool { return op.Meta.Get(spec.MetaTask) != "" })
}

// Op is a configured operation. A zero Timeout is unset.
type Op struct {
	Name              string
	Interval, Timeout time.Duration
	Role, OnFail      string
	// Meta reaches the agent, which a resource's own meta attributes do not.
	Meta Attributes
}

// Ops lists the resource's operations, then those of its template that it does not override.
func (r *Resource) Ops() []Op {
	var ops []Op
	for _, e := range r.opElements() {
		ops = append(ops, r.cib.op(e))
	}
	return ops
}

func (c *CIB) op(e *etree.Element) Op {
	interval, _ := ParseDuration(attr(e, "interval"))
	meta := c.attributes(e, "meta_attributes")
	timeout, _ := ParseDuration(cmp.Or(attr(e, "timeout"), meta.Get("timeout")))
	return Op{Name: attr(e, "name"), Interval: interval, Timeout: timeout, Role: attr(e, "role"), OnFail: attr(e, "on-fail"), Meta: meta}
}

func (r *Resource) opElements() []*etree.Element {
	ops := r.cib.opsOf(r.element)
	overridden := map[[2]string]bool{}
	for _, e := range ops {
		overridden[[2]string{attr(e, "name"), attr(e, "role")}] = true
	}
	for _, e := range r.cib.opsOf(r.template) {
		if !overridden[[2]string{attr(e, "name"), attr(e, "role")}] {
			ops = append(ops, e)
		}
	}
	return ops
}

func (c *CIB) opsOf(owner *etree.Element) []*etree.Element {
	var ops []*etree.Element
	for _, list := range children(owner, "operations") {
		ops = append(ops, children(c.resolve(list), "op")...)
	}
	return ops
}

// Timeout is the effective timeout of the first operation with that name.
func (r *Resource) Timeout(action spec.ActionName) time.Duration {
	for _, op := range r.Ops() {
		if op.Name == string(action) && op.Timeout > 0 {
			return op.Timeout
		}
	}
	return r.cib.defaultTimeout()
}
