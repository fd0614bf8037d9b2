// Package definition decides what the cluster's configuration should hold for some units and a
// virtual IP, and writes it in the syntax of each tool.
package definition

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

// Request is what the operator asked for, with what this node knows of it.
type Request struct {
	// Units may be empty only with Observe, for an API server that is a static pod.
	Units   []spec.Unit
	Observe bool
	VIP     VIP
	// Timeouts holds the units' own, where systemd could be asked.
	Timeouts map[spec.Unit]UnitTimeouts
	// KeepDAD is set where IPaddr2 is too old to skip IPv6 duplicate address detection.
	KeepDAD bool
	// ForHacluster keeps within the limits of the hacluster charm.
	ForHacluster bool
}

// Design is a definition made to fit one cluster.
type Design struct {
	cib.Definition
	// VIP is the id of the steered address, and Attribute the node attribute that steers it.
	VIP, Attribute string
	// Conflicts say why the definition must not be loaded into that cluster.
	Conflicts []string
}

// A service that fails this often in quick succession rests on that node for restTime, and is then
// tried again. Pacemaker wakes itself when a failure expires, so no cluster option is involved.
// After an etcd outage an API server and then its dependants may each have one rest to sit out,
// and both must fit in a minute.
const (
	failuresBeforeRest = "3"
	restTime           = 15 * time.Second
)

func backOff() cib.Attributes {
	return cib.Attributes{
		{Name: "migration-threshold", Value: failuresBeforeRest},
		{Name: "failure-timeout", Value: cib.FormatDuration(restTime)},
	}
}

type builder struct {
	Design
	request Request
	cluster *cib.CIB
	claimed map[string]bool
	// anchors holds the id by which constraints name each managed unit.
	anchors map[spec.Unit]string
}

// Build fits a request to a cluster, which may be cib.Empty. It builds on the resources that are there.
func Build(request Request, cluster *cib.CIB) Design {
	b := builder{request: request, cluster: cluster, claimed: map[string]bool{}, anchors: map[spec.Unit]string{}}
	if !request.Observe {
		for _, unit := range request.Units {
			b.manage(unit)
		}
		b.orderComponents()
	}
	if request.Observe || request.VIP.IsValid() {
		b.steer()
	}
	return b.Design
}

func (b *builder) manage(unit spec.Unit) {
	entry := cib.Entry{
		Agent: cib.SystemdAgent(), Meta: backOff(), CloneMeta: interleave(),
		Ops: ops(spec.Systemd(), b.timeouts(unit)),
	}
	var own *cib.Resource
	for _, owner := range b.owners(unit) {
		switch {
		case owner.Agent.Class == cib.SystemdClass:
			b.conflict("%s already runs under %s; convert that first with `ocf-k8s migrate %s`", unit, owner.ID, owner.ID)
		case owner.Agent != cib.SystemdAgent():
			b.conflict("%s already runs under %s, as %s; delete that resource first", unit, owner.ID, owner.Agent)
		case own != nil:
			b.conflict("%s runs under both %s and %s; delete one of them first", unit, own.ID, owner.ID)
		default:
			own = owner
		}
	}
	if own == nil {
		entry.Params = cib.Attributes{{Name: string(spec.ParamUnit), Value: shortName(unit)}}
	}
	b.anchors[unit] = b.addClone(entry, own, idFor(unit))
}

func (b *builder) owners(unit spec.Unit) []*cib.Resource {
	return slices.DeleteFunc(b.cluster.Primitives(), func(r *cib.Resource) bool { return unit == "" || r.Unit() != unit })
}

// addClone adds an entry as a new clone, or in the place of an existing primitive. It returns the
// id by which constraints name it.
func (b *builder) addClone(entry cib.Entry, existing *cib.Resource, name string) string {
	if existing == nil {
		entry.ID = b.primitiveID(name)
		entry.CloneID = b.cloneID(entry.ID)
		b.keepToClusterNodes(entry.CloneID)
	} else {
		entry.ID, entry.Params = existing.ID, append(entry.Params, existing.Params()...).Effective()
		if existing.Cloned() {
			entry.CloneID = existing.Top().ID
		}
	}
	if b.request.ForHacluster {
		// The charm creates the primitive before its clone, and by default Pacemaker stops
		// every copy of a primitive that it finds on several nodes.
		entry.Meta = append(entry.Meta, cib.Attribute{Name: "multiple-active", Value: "block"})
	}
	b.Entries = append(b.Entries, entry)
	if entry.CloneID == "" {
		return entry.ID
	}
	return entry.CloneID
}

// keepToClusterNodes lets a new resource run on the full members of a cluster, and only there.
func (b *builder) keepToClusterNodes(id string) {
	location := cib.Location{Resource: id}
	kind := cib.Expression{Attribute: "#kind", Operation: "eq", Value: "cluster"}
	switch {
	case b.cluster.OptIn() && id != b.VIP:
	case slices.ContainsFunc(b.cluster.Nodes(), func(n cib.Node) bool { return n.Remote }):
		location.Score, kind.Operation = -cib.Infinity, "ne"
	default:
		return
	}
	location.Rule = &cib.Rule{Expressions: []cib.Expression{kind}}
	b.locate(location, "members")
}

// locate takes over a constraint with the same rule, so a group is scored once however many
// addresses it has.
func (b *builder) locate(location cib.Location, where string) {
	if r := b.cluster.Resource(location.Resource); r != nil {
		for _, other := range r.Locations() {
			if reflect.DeepEqual(other.Rule, location.Rule) {
				location.ID, location.Resource = other.ID, other.Resource
			}
		}
	}
	if location.ID == "" {
		location.ID = b.claim(b.constraintID(b.label(location.Resource) + "-on-" + where))
	}
	b.Locations = append(b.Locations, location)
}

func interleave() cib.Attributes { return cib.Attributes{{Name: "interleave", Value: "true"}} }

// shortName drops ".service" where that leaves the same unit.
func shortName(unit spec.Unit) string {
	if same, _ := spec.ParseUnit(unit.Stem()); same == unit {
		return unit.Stem()
	}
	return string(unit)
}

// orderComponents ties each component to the API server on its own node. The orders are optional
// because a mandatory one would restart a dependant with every restart of what it follows.
func (b *builder) orderComponents() {
	api := b.component(spec.APIServer)
	if api == "" {
		return
	}
	// No colocation here: an API server works on without the etcd member beside it.
	if etcd := b.component(spec.Etcd); etcd != "" {
		b.startAfter(api, etcd)
	}
	for _, name := range []spec.Profile{spec.ControllerManager, spec.Scheduler, spec.Proxy} {
		if dependant := b.component(name); dependant != "" {
			b.startAfter(dependant, api)
			b.colocate(dependant, api)
		}
	}
}

// component is the anchor of the resource that runs a component, or "".
func (b *builder) component(name spec.Profile) string {
	for _, unit := range b.request.Units {
		if profile.Identify(unit).Component == name {
			return b.anchors[unit]
		}
	}
	for _, r := range b.cluster.Primitives() {
		if r.Agent == cib.SystemdAgent() && r.Cloned() && profile.Identify(r.Unit()).Component == name && cib.IsTrue(r.Meta("interleave")) {
			return r.Top().ID
		}
	}
	return ""
}

func (b *builder) startAfter(then, first string) {
	b.order(cib.Order{
		First: first, FirstAction: "start", Then: then, ThenAction: "start", Kind: cib.Optional, Symmetrical: true,
	}, b.label(then)+"-after-"+b.label(first))
}

// order adds an order unless a group or somebody else's constraint already sees to it.
func (b *builder) order(order cib.Order, name string) {
	order.ID = b.constraintID(name)
	if b.top(order.First) == b.top(order.Then) {
		return
	}
	for _, other := range b.cluster.Orders() {
		if b.top(other.First) == b.top(order.First) && b.top(other.Then) == b.top(order.Then) &&
			other.FirstAction == order.FirstAction && other.ThenAction == order.ThenAction {
			if other.ID == order.ID {
				b.Orders = append(b.Orders, order)
			}
			return
		}
	}
	order.ID = b.claim(order.ID)
	b.Orders = append(b.Orders, order)
}

func (b *builder) colocate(resource, with string) {
	colocation := cib.Colocation{
		ID: b.constraintID(b.label(resource) + "-with-" + b.label(with)), Resource: resource, With: with, Score: cib.Infinity,
	}
	// Tying a clone to an uncloned API server would stop all but one of its instances.
	if leader := b.cluster.Resource(with); b.top(resource) == b.top(with) || leader != nil && !leader.Cloned() {
		return
	}
	for _, other := range b.cluster.Colocations() {
		if b.top(other.Resource) == b.top(resource) && b.top(other.With) == b.top(with) && other.Score >= cib.Infinity {
			if other.ID == colocation.ID {
				b.Colocations = append(b.Colocations, colocation)
			}
			return
		}
	}
	colocation.ID = b.claim(colocation.ID)
	b.Colocations = append(b.Colocations, colocation)
}

// top is the outermost resource around an id, which for a new one is that id.
func (b *builder) top(id string) string {
	if r := b.cluster.Resource(id); r != nil {
		return r.Top().ID
	}
	return id
}

func (b *builder) conflict(format string, args ...any) {
	b.Conflicts = append(b.Conflicts, fmt.Sprintf(format, args...))
}
