package systemd

import (
	"context"
	"fmt"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"ocf-k8s/agent/spec"
)

// LoadState says whether a unit's file was read.
type LoadState string

// The load states that callers tell apart.
const (
	Loaded   LoadState = "loaded"
	NotFound LoadState = "not-found"
	Masked   LoadState = "masked"
)

// ActiveState is a unit's state in outline. Later releases may add more.
type ActiveState string

// The active states.
const (
	Active       ActiveState = "active"
	Reloading    ActiveState = "reloading"
	Refreshing   ActiveState = "refreshing"
	Activating   ActiveState = "activating"
	Deactivating ActiveState = "deactivating"
	Inactive     ActiveState = "inactive"
	Failed       ActiveState = "failed"
)

// JobType is what a queued job will do, or empty when there is none.
type JobType string

// The job types that callers tell apart.
const (
	NoJob         JobType = ""
	StopJob       JobType = "stop"
	RestartJob    JobType = "restart"
	TryRestartJob JobType = "try-restart"
)

// State is a unit's state and job, read at one instant.
type State struct {
	Load   LoadState
	Active ActiveState
	Sub    string
	Job    JobType
}

// Running tells whether the unit is up, whatever is queued for it.
func (s State) Running() bool {
	return s.Active == Active || s.Active == Reloading || s.Active == Refreshing
}

// Down tells whether the unit is stopped with nothing queued.
func (s State) Down() bool {
	return (s.Active == Inactive || s.Active == Failed) && s.Job == NoJob && !s.AwaitsRestart()
}

// Leaving tells whether a stop of the unit is queued or under way.
func (s State) Leaving() bool {
	return s.Job == StopJob || s.Job == RestartJob || s.Job == TryRestartJob
}

// AwaitsRestart tells whether the service has died and systemd means to start it again.
func (s State) AwaitsRestart() bool {
	switch s.Sub {
	case "auto-restart", "auto-restart-queued", "dead-before-auto-restart", "failed-before-auto-restart":
		return true
	}
	return false
}

func (s State) String() string { return fmt.Sprintf("%s (%s)", s.Active, s.Sub) }

func unitPath(unit spec.Unit) dbus.ObjectPath {
	return dbus.ObjectPath(managerPath + "/unit/" + sdbus.PathBusEscape(string(unit)))
}

// State reads one unit's state.
func (c *Client) State(ctx context.Context, unit spec.Unit) (State, error) {
	states, err := c.States(ctx, unit)
	if err != nil {
		return State{}, err
	}
	return states[0], nil
}

// States reads several units' states at one instant, in the order given.
func (c *Client) States(ctx context.Context, units ...spec.Unit) ([]State, error) {
	states := make([]State, len(units))
	if len(units) == 0 {
		return states, nil
	}
	return states, c.do(ctx, c.list(units, states))
}

func (c *Client) list(units []spec.Unit, states []State) *call {
	c.watched, c.changed = []byte(unitPath(units[0])+"\x00"), false
	list := manager("ListUnitsByNames", units)
	list.store = func(reply []any) error {
		var rows []sdbus.UnitStatus
		if err := dbus.Store(reply, &rows); err != nil {
			return err
		}
		// Rows are matched by position, since an alias is answered under its unit's name.
		if len(rows) != len(units) {
			return fmt.Errorf("systemd does not accept the name %s", units[0].Short())
		}
		for i, row := range rows {
			states[i] = State{LoadState(row.LoadState), ActiveState(row.ActiveState), row.SubState, JobType(row.JobType)}
		}
		return nil
	}
	return list
}
