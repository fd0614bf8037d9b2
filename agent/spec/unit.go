package spec

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Unit is a valid unit name with its suffix, safe as a file name and in a unit file.
type Unit string

// MaxUnitLength leaves room, within systemd's 255 bytes, for the names derived from a unit's.
const MaxUnitLength = 230

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// ParseUnit reads a name as Pacemaker's systemd class does.
func ParseUnit(name string) (Unit, error) {
	if name == "" {
		return "", errors.New("the unit name is empty")
	}
	full := name
	if !slices.Contains([]string{".service", ".socket", ".mount", ".timer", ".path"}, path.Ext(name)) {
		full += ".service"
	}
	if len(full) > MaxUnitLength {
		return "", fmt.Errorf("the unit name is longer than %d bytes", MaxUnitLength)
	}
	for _, r := range name {
		if !strings.ContainsRune(alphanumerics+`:-_.\@`, r) {
			return "", fmt.Errorf("unit name %.40q holds %q", name, r)
		}
	}
	prefix, instance, templated := strings.Cut(Unit(full).Stem(), "@")
	switch {
	case strings.Contains(full, ".."):
		return "", fmt.Errorf("unit name %.40q holds \"..\" or ends in a dot", name)
	case prefix == "":
		return "", fmt.Errorf("unit name %.40q has nothing before its suffix or @", name)
	case templated && instance == "":
		return "", fmt.Errorf("%.40q is a template; name an instance after the @", name)
	case templated && Unit(full).Kind() == "mount":
		return "", fmt.Errorf("mount unit %.40q cannot be a template's instance; write its @ as \\x40", name)
	}
	return Unit(full), nil
}

// Kind is the suffix without its dot, such as "service".
func (u Unit) Kind() string { return strings.TrimPrefix(path.Ext(string(u)), ".") }

// IsService tells whether the unit has a main process.
func (u Unit) IsService() bool { return u.Kind() == "service" }

// Stem is the name without its suffix.
func (u Unit) Stem() string { return strings.TrimSuffix(string(u), path.Ext(string(u))) }

// Snap names the snap that the unit belongs to, or is empty.
func (u Unit) Snap() string {
	parts := strings.Split(u.Stem(), ".")
	if len(parts) < 3 || parts[0] != "snap" {
		return ""
	}
	return parts[1]
}

// Short is the name cut in the middle if need be, to leave room for a cause in an exit reason.
func (u Unit) Short() string {
	const keep = 28
	if len(u) <= 2*keep {
		return string(u)
	}
	return string(u[:keep] + "..." + u[len(u)-keep+3:])
}
