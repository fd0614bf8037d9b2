package cib

import (
	"fmt"
	"slices"

	"github.com/beevik/etree"

	"ocf-k8s/agent/spec"
)

// choice is a primitive or template to convert.
type choice struct {
	resource *Resource
	unit     string
}

func (d Direction) applies(r *Resource) bool {
	if r.Kind != Primitive && r.Kind != Template {
		return false
	}
	if d == ToAgent {
		return r.Agent.Class == SystemdClass
	}
	return r.Agent == SystemdAgent() && !r.IsHelper()
}

// choose splits the wanted resources into those that can be converted safely and the rest.
func (c *CIB) choose(direction Direction, names []string) (chosen []choice, left []Left, err error) {
	wanted, err := c.wanted(direction, names)
	if err != nil {
		return nil, nil, err
	}
	reasons := map[*Resource]string{}
	users := map[*etree.Element][]*Resource{}
	for _, r := range c.resources {
		users[r.template] = append(users[r.template], r)
		if wanted[r] {
			reasons[r] = r.obstacle(direction)
		}
	}
	units := map[*Resource]string{}
	// Leaving one resource can make it unsafe to convert another.
	for again := true; again; again = direction == ToAgent && c.protectBorrowers(wanted, reasons) {
		for _, r := range c.resources {
			if r.Kind == Template && wanted[r] {
				units[r] = settleTemplate(r, users[r.element], wanted, reasons)
			}
		}
	}
	for _, r := range c.resources {
		switch {
		case !wanted[r]:
		case reasons[r] != "":
			left = append(left, Left{r.ID, reasons[r]})
		case r.Kind == Template:
			chosen = append(chosen, choice{r, units[r]})
		default:
			chosen = append(chosen, choice{r, r.unitAsTyped()})
		}
	}
	return chosen, left, nil
}

// wanted includes the template of each wanted primitive, since that is where its agent is named.
func (c *CIB) wanted(direction Direction, names []string) (map[*Resource]bool, error) {
	candidates := c.resources
	if len(names) > 0 {
		candidates = nil
	}
	for _, name := range names {
		found := c.lookUp(name)
		if !slices.ContainsFunc(found, func(r *Resource) bool { return ToAgent.applies(r) || ToClass.applies(r) }) {
			if len(found) == 0 {
				return nil, fmt.Errorf("the cluster has no resource or unit %.80q", name)
			}
			return nil, fmt.Errorf("%s is neither a systemd: nor an %s resource, and holds none", name, SystemdAgent())
		}
		candidates = append(candidates, found...)
	}
	wanted := map[*Resource]bool{}
	for _, r := range candidates {
		if direction.applies(r) {
			wanted[r] = true
			if template := c.Resource(attr(r.template, "id")); template != nil {
				wanted[template] = true
			}
		}
	}
	return wanted, nil
}

func (c *CIB) lookUp(name string) []*Resource {
	var found []*Resource
	if r := c.Resource(name); r != nil && r.Kind == Template {
		found = append(found, r)
	}
	for _, r := range c.named(c.expand(name)) {
		found = append(found, r.Primitives()...)
	}
	if unit, err := spec.ParseUnit(name); err == nil && len(found) == 0 {
		return slices.DeleteFunc(c.Primitives(), func(r *Resource) bool { return r.Unit() != unit })
	}
	return found
}

// protectBorrowers leaves each resource whose raised timeouts would reach one that is not being
// converted, and tells whether it found any.
func (c *CIB) protectBorrowers(wanted map[*Resource]bool, reasons map[*Resource]string) (found bool) {
	converts := func(r *Resource) bool { return wanted[r] && reasons[r] == "" }
	for _, borrower := range c.resources {
		list := c.byID[attr(borrower.element.SelectElement("operations"), "id-ref")]
		if list == nil || converts(borrower) {
			continue
		}
		if owner := c.Resource(attr(list.Parent(), "id")); converts(owner) && len(owner.shortTimeouts()) > 0 {
			reasons[owner], found = "its timeouts are too short, and raising them would change those of "+borrower.ID, true
		}
	}
	return found
}

// settleTemplate makes a template and its users convert together or not at all, and gives their unit.
func settleTemplate(template *Resource, users []*Resource, wanted map[*Resource]bool, reasons map[*Resource]string) string {
	unit, reason := template.unitAsTyped(), reasons[template]
	if len(users) > 0 {
		unit = users[0].unitAsTyped()
	}
	for _, user := range users {
		switch {
		case !wanted[user]:
			reason = fmt.Sprintf("template %s also serves %s; name the template to convert them together", template.ID, user.ID)
		case reasons[user] != "":
			reason = fmt.Sprintf("template %s also serves %s, which is left", template.ID, user.ID)
		case user.unitAsTyped() != unit:
			reason = fmt.Sprintf("template %s serves several units, and a systemd: template names one", template.ID)
		}
	}
	if reason == "" && unit == "" {
		reason = "it names no unit"
	}
	for _, r := range append(users, template) {
		if reasons[r] == "" {
			reasons[r] = reason
		}
	}
	return unit
}

func (r *Resource) unitAsTyped() string {
	if r.Agent.Class == SystemdClass {
		return r.Agent.Type
	}
	return r.Param(string(spec.ParamUnit))
}

// obstacle says why the resource cannot be converted safely, or is "".
func (r *Resource) obstacle(direction Direction) string {
	top, unit := r.Top(), r.unitAsTyped()
	_, badUnit := spec.ParseUnit(unit)
	switch {
	case top.Kind == Bundle:
		return "it runs inside bundle " + top.ID + ", whose container need not have the agent"
	case top.Kind == Clone && (top.element.Tag == "master" || IsTrue(top.OwnMeta().Get("promotable"))):
		return "it is in promotable clone " + top.ID + ", and a unit cannot be promoted"
	case top.Kind == Clone && (IsTrue(top.OwnMeta().Get("globally-unique")) || ParseScore(top.OwnMeta().Get("clone-node-max")) > 1):
		return "clone " + top.ID + " has instances that differ, and a probe cannot tell them apart"
	case r.OwnMeta().Get("remote-node") != "":
		return "it carries a guest node, which Pacemaker would recover"
	case r.startHasParameters():
		return "its start operation has parameters of its own, so Pacemaker would restart it"
	case r.namesAnotherUnit(unit):
		return "it has a unit parameter that depends on a rule or names another unit"
	case badUnit != nil && (r.Kind != Template || unit != ""):
		return badUnit.Error()
	case r.cib.defaultsTellApart(Agent{Class: SystemdClass, Type: unit}, SystemdAgent()):
		return "a rule in the resource or operation defaults applies to only one of the two agents; make it cover both"
	case direction == ToClass:
		return ""
	case r.cib.defaultTimeoutHasRule() && slices.ContainsFunc(r.shortTimeouts(), func(s shortTimeout) bool { return s.inherited }):
		return "a default timeout that depends on a rule may be too short; set its timeouts on its operations"
	}
	params := append(Attributes{{string(spec.ParamUnit), unit}}, r.Params()...)
	if _, err := systemdSpec().Parse(func(name spec.ParamName) string { return params.Get(string(name)) }); err != nil {
		return "the agent would reject a parameter that the class ignores: " + err.Error()
	}
	return ""
}

func (r *Resource) startHasParameters() bool {
	return slices.ContainsFunc(r.opElements(), func(op *etree.Element) bool {
		return attr(op, "name") == string(spec.Start) && slices.ContainsFunc(r.cib.sets(op, "instance_attributes"), func(set *etree.Element) bool {
			return len(r.cib.pairs(set)) > 0
		})
	})
}

// namesAnotherUnit looks in the sets that depend on a rule too.
func (r *Resource) namesAnotherUnit(unit string) bool {
	sets := r.cib.sets(r.element, "instance_attributes")
	if r.Agent.Class == SystemdClass || r.cib.attributes(r.element, "instance_attributes").Get(string(spec.ParamUnit)) == "" {
		sets = append(sets, r.cib.sets(r.template, "instance_attributes")...)
	}
	return slices.ContainsFunc(sets, func(set *etree.Element) bool {
		named := r.cib.pairs(set).Get(string(spec.ParamUnit))
		return named != "" && named != unit
	})
}
