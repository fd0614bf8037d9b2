package definition

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

// The ids of a new virtual IP and a new readiness primitive.
const (
	vipID   = "k8s-vip"
	readyID = "k8s-ready"
)

// idFor is the unit's own name where every tool takes that for an id. Otherwise it ends in a
// checksum, so that names which clean up alike still differ.
func idFor(unit spec.Unit) string {
	const longest = 60
	name := shortName(unit)
	id := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`:@\`, r) {
			return '-'
		}
		return r
	}, name[:min(len(name), longest)])
	if strings.ContainsAny(id[:1], "0123456789.-") {
		id = "unit-" + id
	}
	if id != name || isKeyword(id) {
		id += "-" + checksum(name)
	}
	return id
}

// isKeyword knows the words that crm or pcs would misread in the place of an id.
func isKeyword(id string) bool {
	return slices.Contains([]string{
		"params", "meta", "op", "operations", "op_params", "op_meta", "utilization", "attributes", "rule", "xml",
		"clone", "promotable", "group", "bundle", "set", "start", "stop", "promote", "demote", "then", "with",
	}, strings.ToLower(id))
}

func checksum(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

func (b *builder) claim(preferred string) string {
	id := cib.FreeID(preferred, func(id string) bool { return b.claimed[id] || b.cluster.HasID(id) })
	b.claimed[id] = true
	return id
}

func (b *builder) primitiveID(name string) string {
	if b.request.ForHacluster {
		return b.claim(haclusterID("res_", name))
	}
	// pcs derives a clone's id from its primitive's, so the two must be free together.
	return b.claim(cib.FreeID(name, func(id string) bool {
		return b.claimed[id] || b.claimed[id+"-clone"] || b.cluster.HasID(id) || b.cluster.HasID(id+"-clone")
	}))
}

func (b *builder) cloneID(primitive string) string {
	if b.request.ForHacluster {
		return b.claim("cl_" + primitive)
	}
	return b.claim(primitive + "-clone")
}

// constraintID is the preferred id, which the caller claims if the constraint is new.
func (b *builder) constraintID(name string) string {
	if b.request.ForHacluster {
		return haclusterID("k8s_", name)
	}
	return name
}

// haclusterID ends in a checksum because the charm takes an id that is part of any other for one
// that exists. It also keeps the charm, which kills a process named like a deleted resource, off
// the real one.
func haclusterID(prefix, name string) string {
	return prefix + strings.ReplaceAll(name, "-", "_") + "_" + checksum(name)
}

// label is a resource's share of a constraint's id.
func (b *builder) label(id string) string {
	if b.request.ForHacluster {
		return checksum(id)
	}
	return strings.TrimSuffix(id, "-clone")
}
