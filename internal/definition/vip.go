package definition

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

// VIP is a virtual IP address. With no Bits, IPaddr2 takes those of the route to it.
type VIP struct {
	netip.Addr
	Bits int
}

// ParseVIP reads IP or IP/LEN.
func ParseVIP(text string) (VIP, error) {
	host, length, hasLength := strings.Cut(strings.TrimSpace(text), "/")
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err != nil {
		return VIP{}, fmt.Errorf("%.50q is not an IP address, such as 10.0.0.100 or 10.0.0.100/24", text)
	}
	vip := VIP{Addr: address.Unmap()}
	if !vip.IsGlobalUnicast() || vip.Zone() != "" {
		return VIP{}, fmt.Errorf("%.50q cannot move between nodes; name a unicast address that is neither loopback nor link-local", text)
	}
	if hasLength {
		if vip.Bits, err = strconv.Atoi(length); err != nil || vip.Bits < 1 || vip.Bits > vip.BitLen() {
			return VIP{}, fmt.Errorf("the prefix length in %.50q must be from 1 to %d", text, vip.BitLen())
		}
	}
	return vip, nil
}

// In finds the primitive that holds the address, or nil.
func (v VIP) In(cluster *cib.CIB) *cib.Resource {
	for _, r := range cluster.VIPs() {
		if r.Address() == v.Addr {
			return r
		}
	}
	return nil
}

const newStickiness cib.Score = 1000

// followed is the unit whose readiness counts: the API server, or else the first.
func (r Request) followed() spec.Unit {
	for _, unit := range r.Units {
		if profile.Identify(unit).Component == spec.APIServer {
			return unit
		}
	}
	if len(r.Units) == 0 {
		return ""
	}
	return r.Units[0]
}

func (b *builder) steer() {
	unit, existing := b.request.followed(), b.request.VIP.In(b.cluster)
	ready := b.observe(unit, existing)
	if !b.request.VIP.IsValid() {
		return
	}
	stickiness := newStickiness
	if existing == nil {
		b.addVIP()
	} else {
		b.VIP, stickiness = existing.ID, existing.Stickiness()
		b.checkSteerable(existing)
	}
	// The rules below would otherwise admit a remote node, which publishes nothing and counts as doubtful.
	b.keepToClusterNodes(b.VIP)
	// A doubtful holder (3/4 + 1) beats a ready rival (3/2), which beats an unready holder (1),
	// which beats a doubtful rival (3/4).
	test := func(value spec.Readiness) cib.Expression {
		return cib.Expression{Attribute: b.Attribute, Operation: "eq", Value: string(value)}
	}
	absent := cib.Expression{Attribute: b.Attribute, Operation: "not_defined"}
	b.prefer(spec.IsReady, (stickiness*6+3)/4, cib.Rule{Expressions: []cib.Expression{test(spec.IsReady)}})
	b.prefer(spec.Doubtful, (stickiness*3+3)/4, cib.Rule{Any: true, Expressions: []cib.Expression{absent, test(spec.Doubtful)}})

	if b.cluster.OptIn() {
		// With no score at all, an unready node could not keep the address while none is ready.
		b.prefer(spec.Unready, 0, cib.Rule{Expressions: []cib.Expression{test(spec.Unready)}})
	}

	// The readiness clone's stop disarms the hand-over, so it too waits for the move.
	b.leaveBefore(ready)
	if anchor := b.anchors[unit]; anchor != "" {
		b.leaveBefore(anchor)
	} else if owners := b.owners(unit); len(owners) > 0 {
		b.leaveBefore(owners[0].Top().ID)
	}
}

// observe defines the readiness clone and returns its id.
func (b *builder) observe(unit spec.Unit, vip *cib.Resource) string {
	entry := cib.Entry{Agent: cib.ReadyAgent(), Meta: backOff(), CloneMeta: interleave(), Ops: ops(spec.Ready(), nil)}
	// Even a stop that times out must not fence a node that is only being observed.
	entry.Ops[slices.IndexFunc(entry.Ops, func(op cib.Op) bool { return op.Name == string(spec.Stop) })].OnFail = "ignore"
	observes := func(r *cib.Resource) bool {
		config, _ := r.Config()
		return r.Agent == cib.ReadyAgent() && config.Unit == unit
	}
	var existing *cib.Resource
	if vip != nil {
		existing = vip.SteeredBy()
	}
	primitives := b.cluster.Primitives()
	if i := slices.IndexFunc(primitives, observes); existing == nil && i >= 0 {
		existing = primitives[i]
	}
	switch {
	case existing != nil && (observes(existing) || unit == ""):
	case unit == "":
		entry.Params = cib.Attributes{{Name: string(spec.ParamProfile), Value: string(spec.APIServer)}}
	default:
		entry.Params = cib.Attributes{{Name: string(spec.ParamUnit), Value: shortName(unit)}}
	}
	if existing != nil {
		b.Attribute = existing.ReadinessAttribute()
		return b.addClone(entry, existing, readyID)
	}
	b.Attribute = cib.FreeID(spec.DefaultAttribute, func(name string) bool {
		return slices.ContainsFunc(primitives, func(r *cib.Resource) bool { return r.ReadinessAttribute() == name })
	})
	if b.Attribute != spec.DefaultAttribute {
		entry.Params = append(entry.Params, cib.Attribute{Name: string(spec.ParamAttribute), Value: b.Attribute})
	}
	return b.addClone(entry, nil, readyID)
}

func (b *builder) addVIP() {
	const timeout, interval = 20 * time.Second, 10 * time.Second
	vip := b.request.VIP
	params := cib.Attributes{{Name: "ip", Value: vip.String()}}
	if vip.Bits > 0 {
		params = append(params, cib.Attribute{Name: "cidr_netmask", Value: strconv.Itoa(vip.Bits)})
	}
	if vip.Is6() {
		// A deprecated address is never picked as the source of the node's own connections, which
		// a move would break. Announcing it in the background frees Pacemaker a second sooner.
		params = append(params, cib.Attribute{Name: "preferred_lft", Value: "0"}, cib.Attribute{Name: "arp_bg", Value: "true"})
		if !b.request.KeepDAD {
			params = append(params, cib.Attribute{Name: "nodad", Value: "true"})
		}
	}
	b.VIP = b.primitiveID(vipID)
	b.Entries = append(b.Entries, cib.Entry{
		ID: b.VIP, Agent: cib.Agent{Class: "ocf", Provider: "heartbeat", Type: "IPaddr2"}, Params: params,
		Meta: append(cib.Attributes{{Name: "resource-stickiness", Value: newStickiness.String()}}, backOff()...),
		Ops:  []cib.Op{{Name: "start", Timeout: timeout}, {Name: "stop", Timeout: timeout}, {Name: "monitor", Interval: interval, Timeout: timeout}},
	})
}

func (b *builder) checkSteerable(vip *cib.Resource) {
	remedy := fmt.Sprintf("`crm_resource --resource %s --meta --set-parameter resource-stickiness --parameter-value %d`", vip.ID, newStickiness)
	// The holder's total, 5/2 of the stickiness, has to stay finite.
	switch stickiness := vip.Stickiness(); {
	case vip.Cloned():
		b.conflict("%s is cloned, so it has no one holder to steer", vip.ID)
	case stickiness <= 0:
		b.conflict("%s has no resource-stickiness, so it would fail back; set one with %s", vip.ID, remedy)
	case stickiness*5/2 >= cib.Infinity:
		b.conflict("a resource-stickiness of %s, its companions' included, pins %s to its node; lower it with %s", stickiness, vip.ID, remedy)
	}
}

func (b *builder) prefer(readiness spec.Readiness, score cib.Score, rule cib.Rule) {
	b.locate(cib.Location{Resource: b.VIP, Score: score, Rule: &rule}, string(readiness))
}

// leaveBefore has the address up on its next node before a planned stop begins.
func (b *builder) leaveBefore(service string) {
	vip := b.top(b.VIP)
	for _, other := range b.cluster.Orders() {
		first, then := b.top(other.First), b.top(other.Then)
		between := first == vip && then == b.top(service) || then == vip && first == b.top(service)
		if between && first != then && other.ThenAction == "start" {
			b.conflict("order %s makes %s and %s wait for each other, so the address could not leave first; "+
				"delete it with `cibadmin --delete --xml-text '<rsc_order id=\"%s\"/>'`", other.ID, b.VIP, service, other.ID)
		}
	}
	b.order(cib.Order{First: b.VIP, FirstAction: "start", Then: service, ThenAction: "stop", Kind: cib.Optional},
		b.label(b.VIP)+"-before-"+b.label(service)+"-stops")
}
