package migrate

import (
	"fmt"
	"slices"
	"strings"

	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/change"
	"ocf-k8s/internal/definition"
)

func describe(say func(string), conversion cib.Conversion, direction cib.Direction) {
	for _, converted := range conversion.Converted {
		from, to := "systemd:"+converted.Unit, cib.SystemdAgent().String()+" unit="+converted.Unit
		if direction == cib.ToClass {
			from, to = to, from
		}
		say(fmt.Sprintf("Convert %s: %s -> %s", converted.ID, from, to))
		for _, raised := range converted.Raised {
			say(fmt.Sprintf("  raise its %s timeout from %s to %s", raised.Operation, cib.FormatDuration(raised.From), cib.FormatDuration(raised.To)))
		}
	}
	for _, left := range conversion.Left {
		say(fmt.Sprintf("Leave %s: %s", left.ID, left.Reason))
	}
	if len(conversion.Converted) == 0 {
		say("There is nothing to convert.")
	}
}

// conclude says how things stand, and what the operator may want to do next.
func conclude(say func(string), c *cib.CIB, ids []string, direction cib.Direction) {
	var converted []*cib.Resource
	var unmanaged []string
	for _, id := range ids {
		if r := c.Resource(id); r != nil {
			converted = append(converted, r)
			if !r.Managed() {
				unmanaged = append(unmanaged, id)
			}
		}
	}
	say("Done.")
	if len(unmanaged) > 0 {
		say("Still unmanaged, by a setting that was there before: " + change.List(unmanaged) + ".")
	}
	if len(unmanaged) > 0 && direction == cib.ToAgent {
		say("Run `ocf-k8s migrate` again once that is lifted; until then, editing a parameter restarts them.")
	}
	if direction == cib.ToClass {
		concludeRevert(say, c, converted)
		return
	}
	adviseHacluster(say, converted)
	adviseApply(say, c, converted)
}

func concludeRevert(say func(string), c *cib.CIB, converted []*cib.Resource) {
	if slices.ContainsFunc(converted, (*cib.Resource).FromHacluster) {
		say("If hacluster's relation data names ocf:k8s:systemd, change that back too.")
	}
	for _, r := range c.Primitives() {
		if r.Agent == cib.ReadyAgent() {
			say(fmt.Sprintf("%s still publishes readiness; delete it before removing the package.", r.Top().ID))
		}
	}
}

func adviseHacluster(say func(string), converted []*cib.Resource) {
	var d cib.Definition
	for _, r := range converted {
		if r.FromHacluster() {
			d.Entries = append(d.Entries, r.Entry())
		}
	}
	if len(d.Entries) == 0 {
		return
	}
	say("hacluster may load its systemd: definitions over these at a later hook, which restarts the services.")
	data, err := definition.RelationData(d)
	if err != nil {
		say("There is no relation data to prevent that: " + err.Error())
		return
	}
	say("These entries, in the relation data of the principal charm, make the conversion last:")
	say(strings.TrimSuffix(data, "\n"))
}

// adviseApply names the control plane's units, or else the first unit, as the one for an address to follow.
func adviseApply(say func(string), c *cib.CIB, converted []*cib.Resource) {
	if len(converted) == 0 {
		return
	}
	var units []string
	for _, r := range converted {
		if profile.Identify(r.Unit()).Component != spec.ProfileNone {
			units = append(units, definition.Quote(r.Param(string(spec.ParamUnit))))
		}
	}
	if len(units) == 0 {
		units = []string{definition.Quote(converted[0].Param(string(spec.ParamUnit)))}
	}
	if slices.ContainsFunc(units, func(unit string) bool { return strings.HasPrefix(unit, "-") }) {
		units = slices.Insert(units, 0, "--")
	}
	addresses := []string{"IP"}
	if vips := c.VIPs(); len(vips) > 0 {
		addresses = nil
		for _, vip := range vips[:min(len(vips), 5)] {
			addresses = append(addresses, vip.Address().String())
		}
	}
	say("To add ordering, and have a virtual IP follow readiness:")
	for _, address := range addresses {
		say(fmt.Sprintf("  ocf-k8s apply --vip %s %s", address, strings.Join(units, " ")))
	}
}
