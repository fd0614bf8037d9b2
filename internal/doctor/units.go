package doctor

import (
	"path"
	"slices"
	"strings"

	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
	"ocf-k8s/cib"
	"ocf-k8s/internal/definition"
)

// eachUnit runs a check that has at most one thing to say of a unit.
func eachUnit(f *Facts, find func(Unit) Finding) (findings []Finding) {
	for _, unit := range f.Managed {
		if finding := find(unit); finding != (Finding{}) {
			findings = append(findings, finding)
		}
	}
	return findings
}

func unitStates(f *Facts) []Finding {
	return eachUnit(f, func(u Unit) Finding {
		if !u.Contradicts(u.Belief) {
			return Finding{}
		}
		return failure(command("crm_resource --refresh --resource %s --node %s", u.Resource.ID, f.Here),
			"Pacemaker has %s %s here, but %s is %s", u.Resource.ID, u.Belief, u.Name(), u.Unit.State)
	})
}

func unitFiles(f *Facts) []Finding {
	return eachUnit(f, func(u Unit) Finding {
		switch {
		case u.Unit.Load == systemd.Loaded, f.Cluster.Bars(f.Here, u.Resource):
			return Finding{}
		case u.Unit.Load == systemd.Masked:
			return failure(command("systemctl unmask %[1]s && systemctl unmask --runtime %[1]s", u.Name()),
				"%s is masked, so %s cannot start here", u.Name(), u.Resource.ID)
		case u.Unit.Load == systemd.NotFound:
			return warning(command("systemctl daemon-reload  # after installing %s", u.Name()),
				"%s is not installed, so %s cannot start here", u.Name(), u.Resource.ID)
		}
		return failure(command("systemd-analyze verify %s", u.Name()), "systemd cannot load %s: %s", u.Name(), u.Unit.Load)
	})
}

func enabledUnits(f *Facts) []Finding {
	return eachUnit(f, func(u Unit) Finding {
		wanting := f.unmanaged(u.WantedBy)
		switch {
		case u.FileState == "enabled":
			return warning(command("systemctl disable %s", u.Name()), "%s is enabled, so it starts at boot, outside the cluster and its ordering", u.Name())
		case len(wanting) > 0:
			return warning(command("systemctl cat %s  # and remove its Wants=", wanting[0]),
				"%s wants %s, and so starts it outside the cluster", wanting[0], u.Name())
		}
		return Finding{}
	})
}

func activatedUnits(f *Facts) []Finding {
	return eachUnit(f, func(u Unit) Finding {
		triggers := f.unmanaged(u.TriggeredBy)
		if len(triggers) == 0 {
			return Finding{}
		}
		return warning(command("systemctl disable --now %s  # or have the cluster manage it too", triggers[0]),
			"%s activates %s, which can undo the cluster's stop", triggers[0], u.Name())
	})
}

// unmanaged keeps the units that are neither the cluster's nor our own.
func (f *Facts) unmanaged(units []spec.Unit) []spec.Unit {
	return slices.DeleteFunc(slices.Clone(units), func(unit spec.Unit) bool {
		return strings.HasPrefix(string(unit), "ocf-k8s") || slices.ContainsFunc(f.Managed, func(u Unit) bool { return u.Config.Unit == unit })
	})
}

func restartPolicies(f *Facts) []Finding {
	return eachUnit(f, func(u Unit) Finding {
		if u.Belief != cib.Started || u.Restart == "" || u.Restart == "no" {
			return Finding{}
		}
		const evidence = "%s has Restart=%s in force, so systemd restarts it behind the cluster's back"
		if usesClass(u.Resource) {
			return warning(command("ocf-k8s migrate %s", u.Resource.ID), evidence, u.Name(), u.Restart)
		}
		if last := len(u.DropIns) - 1; last >= 0 && path.Base(u.DropIns[last]) > systemd.OwnDropIn {
			return warning(command("sed -i '/^ *Restart *=/d' %s && systemctl daemon-reload", u.DropIns[last]),
				evidence+"; %s sorts after our drop-in", u.Name(), u.Restart, u.DropIns[last])
		}
		return warning("systemctl daemon-reload", evidence, u.Name(), u.Restart)
	})
}

func stopTimeouts(f *Facts) []Finding {
	return eachUnit(f, func(u Unit) Finding {
		allowed, needed, harm := u.Resource.Timeout(spec.Stop), u.StopTimeout, "fails, which fences the node or blocks the resource"
		if !usesClass(u.Resource) {
			harm = "ends in SIGKILL"
			// The agent ends an API server that only open watches keep alive.
			if u.Plan.Drain > 0 {
				needed = u.Plan.Drain
			}
		}
		// No timeout can cover a unit that sets no limit, and one without a file shows only defaults.
		if needed == systemd.Forever || u.Unit.Load != systemd.Loaded || needed < allowed {
			return Finding{}
		}
		enough := cib.FormatDuration(definition.StopTimeout(needed))
		remedy := command("crm configure edit %s  # and set: op stop timeout=%s", u.Resource.ID, enough)
		if !usesClass(u.Resource) && needed == u.StopTimeout {
			remedy = command("ocf-k8s apply %s", u.Name())
		}
		return warning(remedy, "%s allows a stop %v, but %s may take %v; a slow stop %s", u.Resource.ID, allowed, u.Name(), needed, harm)
	})
}

func staleDropIns(f *Facts) (findings []Finding) {
	owners := map[spec.Unit]*cib.Resource{}
	for _, unit := range f.Managed {
		owners[unit.Config.Unit] = unit.Resource
	}
	for _, unit := range f.Owned {
		dir := "/run/systemd/system/" + string(unit) + ".d/"
		switch owner := owners[unit]; {
		case owner == nil:
			findings = append(findings, warning(command("rm -f %s %s && systemctl daemon-reload", dir+systemd.OwnDropIn, dir+systemd.ClassDropIn),
				"no resource manages %s, but our drop-in still keeps systemd from restarting it", unit))
		case usesClass(owner) && !f.reverted(owner):
			findings = append(findings, warning(command("rm -f %s && systemctl daemon-reload", dir+systemd.OwnDropIn),
				"%s is back with the systemd class, but still has our drop-in", unit))
		}
	}
	return findings
}
