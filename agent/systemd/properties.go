package systemd

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/spec"
)

// query gathers reads of one unit's properties. Single reads are far cheaper for systemd than
// GetAll, and a batch costs one round trip.
type query struct {
	unit  spec.Unit
	calls []*call
}

type section string

const (
	unitSection    section = "Unit"
	serviceSection section = "Service"
)

// ownSection holds the properties particular to the unit's kind.
func ownSection(unit spec.Unit) section {
	kind := unit.Kind()
	return section(strings.ToUpper(kind[:1]) + kind[1:])
}

// read hands a property to use. A service's property is skipped for any other kind of unit.
func read[T any](q *query, from section, name string, use func(T)) {
	if from == serviceSection && !q.unit.IsService() {
		return
	}
	q.calls = append(q.calls, &call{
		destination: serviceName, path: unitPath(q.unit), iface: busName + ".Properties", member: "Get",
		arguments: []any{serviceName + "." + string(from), name},
		store: func(reply []any) error {
			var value T
			err := dbus.Store(reply, &value)
			use(value)
			return err
		},
	})
}

func get[T any](q *query, from section, name string, field *T) {
	read(q, from, name, func(value T) { *field = value })
}

// Forever stands for a timeout of "infinity".
const Forever = time.Duration(math.MaxInt64)

func getMicroseconds[T ~int64](q *query, from section, name string, field *T) {
	read(q, from, name, func(microseconds uint64) {
		*field = T(Forever)
		if microseconds < uint64(Forever/time.Microsecond) {
			*field = T(time.Duration(microseconds) * time.Microsecond)
		}
	})
}

// Run identifies one run of a unit.
type Run struct {
	// Began changes with every start.
	Began   mono.Instant
	MainPID uint32
	// Restarts counts systemd's own restarts since the last start that was asked for.
	Restarts uint32
}

// Snapshot is all that a routine monitor needs.
type Snapshot struct {
	State
	Run
	// Marked tells whether the unit's run marker is up: no stop has been asked for since its start.
	Marked bool
}

// Snapshot reads an owned unit's state, run and marker in one round trip.
func (c *Client) Snapshot(ctx context.Context, unit spec.Unit) (Snapshot, error) {
	states, run, err := c.statesAndRun(ctx, unit, runMarker(unit))
	return Snapshot{states[0], run, states[1].Running() && states[1].Job != StopJob}, err
}

// Glance is Snapshot for an action that may ask nothing else. It tries the bus first, since PID 1
// spends twenty times as long on setting up a private connection as on the answer.
func (c *Client) Glance(ctx context.Context, unit spec.Unit) (Snapshot, error) {
	briefly, cancel := context.WithTimeout(ctx, glancePatience)
	defer cancel()
	bus := Client{glancing: true}
	defer bus.Close()
	if snapshot, err := bus.Snapshot(briefly, unit); err == nil {
		return snapshot, nil
	}
	return c.Snapshot(ctx, unit)
}

// Observe is Snapshot without the marker, which would only be loaded for nothing.
func (c *Client) Observe(ctx context.Context, unit spec.Unit) (Snapshot, error) {
	states, run, err := c.statesAndRun(ctx, unit)
	return Snapshot{State: states[0], Run: run}, err
}

func (c *Client) statesAndRun(ctx context.Context, units ...spec.Unit) (states []State, run Run, err error) {
	states = make([]State, len(units))
	q := query{units[0], []*call{c.list(units, states)}}
	run.ask(&q)
	err = c.do(ctx, q.calls...)
	return states, run, err
}

func (r *Run) ask(q *query) {
	getMicroseconds(q, unitSection, "InactiveExitTimestampMonotonic", &r.Began)
	get(q, serviceSection, "MainPID", &r.MainPID)
	get(q, serviceSection, "NRestarts", &r.Restarts)
}

// Timing says when a unit last changed state, and how long it may take over the next change.
type Timing struct {
	Changed mono.Instant
	// The timeouts hold for each phase, and are zero for a unit that is not a service.
	StartTimeout, StopTimeout time.Duration
}

// Timing reads a unit's timing.
func (c *Client) Timing(ctx context.Context, unit spec.Unit) (Timing, error) {
	var t Timing
	q := query{unit: unit}
	getMicroseconds(&q, unitSection, "StateChangeTimestampMonotonic", &t.Changed)
	getMicroseconds(&q, serviceSection, "TimeoutStartUSec", &t.StartTimeout)
	getMicroseconds(&q, serviceSection, "TimeoutStopUSec", &t.StopTimeout)
	return t, c.do(ctx, q.calls...)
}

// Settings is how a unit is configured, as systemd has loaded it.
type Settings struct {
	File string
	// FileState is what `systemctl is-enabled` prints.
	FileState   string
	DropIns     []string
	Restart     string
	Before      []spec.Unit
	WantedBy    []spec.Unit
	TriggeredBy []spec.Unit
}

// Settings reads a unit's settings. It makes systemd scan the unit directories.
func (c *Client) Settings(ctx context.Context, unit spec.Unit) (Settings, error) {
	var s Settings
	q := query{unit: unit}
	get(&q, unitSection, "FragmentPath", &s.File)
	get(&q, unitSection, "UnitFileState", &s.FileState)
	get(&q, unitSection, "DropInPaths", &s.DropIns)
	get(&q, serviceSection, "Restart", &s.Restart)
	get(&q, unitSection, "Before", &s.Before)
	get(&q, unitSection, "WantedBy", &s.WantedBy)
	get(&q, unitSection, "TriggeredBy", &s.TriggeredBy)
	return s, c.do(ctx, q.calls...)
}
