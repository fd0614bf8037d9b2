package cib

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/beevik/etree"

	"ocf-k8s/agent/spec"
)

// Direction says which way a conversion goes.
type Direction int

// The directions.
const (
	ToAgent Direction = iota // from the systemd class to ocf:k8s:systemd
	ToClass                  // back
)

// Conversion is the result of Convert, with an account of it.
type Conversion struct {
	Result    *CIB
	Converted []Converted
	Left      []Left
}

// Converted is a primitive or template whose agent changed.
type Converted struct {
	ID string
	// Unit is as it follows "systemd:".
	Unit   string
	Raised []Raised
}

// Raised is a timeout that was shorter than the agent needs.
type Raised struct {
	Operation string
	From, To  time.Duration
}

// Left is a resource that was not converted.
type Left struct{ ID, Reason string }

// Primitives lists the ids of the converted primitives, which leaves out templates.
func (v Conversion) Primitives() []string {
	var ids []string
	for _, converted := range v.Converted {
		if v.Result.Resource(converted.ID).Kind == Primitive {
			ids = append(ids, converted.ID)
		}
	}
	return ids
}

// Convert changes the agent of the named resources, or of all that have the other one, and keeps
// everything else. A name is the id of a resource, template or tag, or else a unit.
func (c *CIB) Convert(direction Direction, names []string) (Conversion, error) {
	chosen, left, err := c.choose(direction, names)
	if err != nil {
		return Conversion{}, err
	}
	conversion := Conversion{Left: left}
	conversion.Result = c.edit(func(draft *CIB) {
		shared := draft.referenced()
		// Templates go first, so that their users see the timeouts raised there.
		slices.SortStableFunc(chosen, func(a, b choice) int { return cmp.Compare(b.resource.Kind, a.resource.Kind) })
		for _, choice := range chosen {
			r, converted := draft.Resource(choice.resource.ID), Converted{ID: choice.resource.ID, Unit: choice.unit}
			if direction == ToAgent {
				r.useAgent(choice.unit)
				converted.Raised = r.raiseTimeouts()
			} else {
				r.useClass(choice.unit, shared)
			}
			conversion.Converted = append(conversion.Converted, converted)
		}
	})
	return conversion, nil
}

func (r *Resource) useAgent(unit string) {
	if r.template != nil {
		return
	}
	setAgent(r.element, SystemdAgent())
	// A set of its own keeps the unit out of any that another resource borrows.
	if r.own("instance_attributes").Get(string(spec.ParamUnit)) != unit {
		r.cib.addPair(r.cib.add(r.element, "instance_attributes", r.ID+"-params"), Attribute{string(spec.ParamUnit), unit})
	}
}

// useClass keeps the agent's other parameters: the class ignores them, and a later migration wants them.
func (r *Resource) useClass(unit string, shared map[*etree.Element]bool) {
	if r.template == nil {
		setAgent(r.element, Agent{Class: SystemdClass, Type: unit})
	}
	for _, set := range children(r.element, "instance_attributes") {
		for _, pair := range children(set, "nvpair") {
			if attr(pair, "name") != string(spec.ParamUnit) || shared[set] || shared[pair] {
				continue
			}
			if r.cib.remove(pair); len(content(set)) == 0 {
				r.cib.remove(set)
			}
		}
	}
}

// setAgent puts the provider where people look for it, after the class.
func setAgent(e *etree.Element, agent Agent) {
	e.RemoveAttr("provider")
	e.CreateAttr("class", agent.Class)
	e.CreateAttr("type", agent.Type)
	if agent.Provider != "" {
		provider := *e.CreateAttr("provider", agent.Provider)
		class := slices.IndexFunc(e.Attr, func(a etree.Attr) bool { return a.Key == "class" })
		e.Attr = slices.Insert(e.Attr[:len(e.Attr)-1], class+1, provider)
	}
}

// shortTimeout is a Raised that has yet to be made.
type shortTimeout struct {
	Raised
	// index is into Ops, or -1 for an action that has no operation and takes the default.
	index int
	// inherited is set where the timeout is the cluster's default.
	inherited bool
}

func (r *Resource) shortTimeouts() []shortTimeout {
	var short []shortTimeout
	ops, fallback := r.Ops(), r.cib.defaultTimeout()
	for _, actionName := range []spec.ActionName{spec.Start, spec.Stop, spec.Monitor} {
		action, name, configured := systemdSpec().Action(actionName), string(actionName), false
		for i, op := range ops {
			if timeout := cmp.Or(op.Timeout, fallback); op.Name == name && timeout < action.Timeout {
				short = append(short, shortTimeout{Raised{name, timeout, action.Timeout}, i, op.Timeout == 0})
			}
			configured = configured || op.Name == name
		}
		if !configured && action.Name != spec.Monitor && fallback < action.Timeout {
			short = append(short, shortTimeout{Raised{name, fallback, action.Timeout}, -1, true})
		}
	}
	return short
}

func (r *Resource) raiseTimeouts() []Raised {
	var raised []Raised
	// Each edit can renumber the operations, so look again after it.
	for short := r.shortTimeouts(); len(short) > 0; short = r.shortTimeouts() {
		if next := short[0]; next.index < 0 {
			r.addOp(Op{Name: next.Operation, Timeout: next.To})
		} else {
			r.ownOp(next.index).CreateAttr("timeout", FormatDuration(next.To))
		}
		raised = append(raised, short[0].Raised)
	}
	return raised
}

var systemdSpec = sync.OnceValue(spec.Systemd)
