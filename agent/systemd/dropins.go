package systemd

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"ocf-k8s/agent/runfile"
	"ocf-k8s/agent/spec"
)

const (
	runtimeUnits = "/run/systemd/system"

	// ClassDropIn is the file that Pacemaker's systemd class writes and removes. All ordering goes
	// there, so that nothing of ours can block the class's stop.
	ClassDropIn = "50-pacemaker.conf"
	// OwnDropIn sorts after any name that people give a drop-in, and the last name wins.
	OwnDropIn = "zz~ocf-k8s.conf"

	pacemaker       spec.Unit = "pacemaker.service"
	pacemakerRemote spec.Unit = "pacemaker_remote.service"

	banner = "# Written by ocf-k8s while the cluster owns a unit.\n"
)

// Two empty targets accompany each owned unit. The pin keeps it loaded, so that systemd remembers
// when and how it ended. The run marker goes down with any stop that somebody asks for, but stays
// up when the process ends by itself; nothing else tells `systemctl stop` from `kill`.
func pin(unit spec.Unit) spec.Unit       { return "ocf-k8s@" + unit + ".target" }
func runMarker(unit spec.Unit) spec.Unit { return "ocf-k8s-run@" + unit + ".target" }

func markerTemplate(description, relation string) string {
	return banner + "[Unit]\nDescription=" + description + "\nDefaultDependencies=no\nIgnoreOnIsolate=yes\n" + relation + "=%i\n"
}

func dropIn(unit spec.Unit, name string) string {
	return filepath.Join(runtimeUnits, string(unit)+".d", name)
}

// strayDropIn is where the class, before Pacemaker 2.1.10, looks for its file when the unit's
// suffix is written out.
func strayDropIn(unit spec.Unit) string { return dropIn(unit+".service", ClassDropIn) }

func serviceOnly(unit spec.Unit, settings string) string {
	if !unit.IsService() {
		return ""
	}
	return "[Service]\n" + settings
}

// WriteDropIns writes the files that put a unit under the cluster. asTyped is its name as the
// resource gives it, and patient lets it take any time to start. A unit that systemd has already
// loaded also needs Enforce.
func WriteDropIns(unit spec.Unit, asTyped string, patient bool) error {
	settings := "Restart=no\nRestartForceExitStatus=\n"
	if patient {
		settings += "TimeoutStartSec=infinity\n"
	}
	own := banner + "[Unit]\nWants=" + string(pin(unit)) + " " + string(runMarker(unit)) + "\n" + serviceOnly(unit, settings)
	return errors.Join(
		runfile.Ensure(filepath.Join(runtimeUnits, string(pin(""))), markerTemplate("Cluster ownership of %i", "Before")),
		runfile.Ensure(filepath.Join(runtimeUnits, string(runMarker(""))), markerTemplate("Current run of %i", "PartOf")),
		writeClassDropIn(unit, asTyped),
		runfile.Ensure(dropIn(unit, OwnDropIn), own),
	)
}

func writeClassDropIn(unit spec.Unit, asTyped string) error {
	text := "[Unit]\nDescription=Cluster Controlled " + unit.Stem() + "\nBefore=" + string(pacemaker) + " " + string(pacemakerRemote) + "\n" +
		serviceOnly(unit, "Restart=no\n")
	if asTyped != string(unit) {
		return runfile.Ensure(dropIn(unit, ClassDropIn), text)
	}
	// Whichever of the two paths the class removes, the ordering is gone.
	if err := runfile.Ensure(strayDropIn(unit), text); err != nil {
		return err
	}
	return runfile.Link(dropIn(unit, ClassDropIn), strayDropIn(unit))
}

// RemoveDropIns undoes WriteDropIns. The directories stay: changing the one above them makes
// systemd scan every unit file again.
func RemoveDropIns(unit spec.Unit) error {
	return runfile.Remove(dropIn(unit, OwnDropIn), dropIn(unit, ClassDropIn), strayDropIn(unit))
}

// HasDropIns tells whether the unit's files are in place.
func HasDropIns(unit spec.Unit) bool {
	_, errOwn := os.Stat(dropIn(unit, OwnDropIn))
	_, errClass := os.Stat(dropIn(unit, ClassDropIn))
	return errOwn == nil && errClass == nil
}

// Owned lists the units that have our drop-in.
func Owned() []spec.Unit {
	paths, _ := filepath.Glob(dropIn("*", OwnDropIn)) // the pattern is valid
	units := make([]spec.Unit, len(paths))
	for i, path := range paths {
		units[i] = spec.Unit(strings.TrimSuffix(filepath.Base(filepath.Dir(path)), ".d"))
	}
	return units
}
