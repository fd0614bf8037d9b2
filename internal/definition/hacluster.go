package definition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ocf-k8s/cib"
)

// RelationData writes a definition as the hacluster charm's relation data: a JSON object, for
// `relation-set --file`, whose values are JSON themselves.
func RelationData(d cib.Definition) (string, error) {
	sections := map[string]map[string]string{}
	put := func(section, id, text string) {
		if sections[section] == nil {
			sections[section] = map[string]string{}
		}
		sections[section][id] = text
	}
	primitives := map[string]string{}
	for _, entry := range d.Entries {
		if err := checkForHacluster(entry); err != nil {
			return "", err
		}
		put("resources", entry.ID, entry.Agent.String())
		put("resource_params", entry.ID, strings.Join(clauses(entry, "params"), " "))
		if entry.CloneID != "" {
			put("clones", entry.CloneID, crmClone(entry))
			primitives[entry.CloneID] = entry.ID
		}
	}
	for _, order := range d.Orders {
		// The charm makes orders before clones; crm then moves each order to the new clone.
		order.First, order.Then = cmp.Or(primitives[order.First], order.First), cmp.Or(primitives[order.Then], order.Then)
		put("orders", order.ID, crmOrder(order))
	}
	for _, colocation := range d.Colocations {
		put("colocations", colocation.ID, crmColocation(colocation))
	}
	for _, location := range d.Locations {
		put("locations", location.ID, crmLocation(location))
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		value, err := json.Marshal(sections[name])
		if err != nil {
			return "", err
		}
		lines = append(lines, fmt.Sprintf("  \"json_%s\": %q", name, value))
	}
	return "{\n" + strings.Join(lines, ",\n") + "\n}\n", nil
}

// checkForHacluster minds that the charm splits its commands at white space and writes ASCII files.
func checkForHacluster(entry cib.Entry) error {
	for _, attribute := range slices.Concat(entry.Params, entry.Meta, entry.CloneMeta) {
		if strings.ContainsFunc(attribute.Name+attribute.Value, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return fmt.Errorf("hacluster cannot carry %s of %s, which holds a space or a character outside ASCII", attribute.Name, entry.ID)
		}
	}
	return nil
}
