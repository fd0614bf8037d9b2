package systemd

import (
	"context"
	"syscall"
	"time"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/spec"
)

// Helper is a service of our own, which has no unit file and vanishes when it stops.
type Helper struct {
	Unit        spec.Unit
	Description string
	Command     []string
	Environment []string
}

func property[T any](name string, value T) sdbus.Property {
	return sdbus.Property{Name: name, Value: dbus.MakeVariant(value)}
}

func microseconds(d time.Duration) uint64 { return uint64(d.Microseconds()) }

// StartDaemon starts a helper that systemd keeps running, and kills when it goes without a
// heartbeat for the given time. No shutdown stops it: Pacemaker needs it to the end.
func (c *Client) StartDaemon(ctx context.Context, h Helper, heartbeat time.Duration) error {
	const restartPause = 100 * time.Millisecond
	return c.startTransient(ctx, h,
		sdbus.PropType("notify"), sdbus.PropExecStart(h.Command, false),
		property("DefaultDependencies", false), property("IgnoreOnIsolate", true),
		property("Restart", "always"), property("RestartUSec", microseconds(restartPause)),
		property("StartLimitIntervalUSec", uint64(0)),
		property("WatchdogUSec", microseconds(heartbeat)), property("WatchdogSignal", int32(syscall.SIGKILL)),
		property("KillSignal", int32(syscall.SIGKILL)), property("SuccessExitStatus", exitStatuses{Signals: []int32{int32(syscall.SIGKILL)}}),
		property("TimeoutStartUSec", microseconds(3*heartbeat)), property("TimeoutStopUSec", microseconds(heartbeat)),
	)
}

type exitStatuses struct{ Codes, Signals []int32 }

// StartCompanion arms a helper whose command runs, for at most limit, before any stop or restart
// of the principal. At a shutdown it also runs before Pacemaker is stopped.
func (c *Client) StartCompanion(ctx context.Context, h Helper, principal spec.Unit, limit time.Duration) error {
	onStop := sdbus.PropExecStart(h.Command, false)
	onStop.Name = "ExecStop"
	return c.startTransient(ctx, h,
		sdbus.PropType("oneshot"), sdbus.PropRemainAfterExit(true), onStop,
		property("PartOf", []spec.Unit{principal}), property("After", []spec.Unit{principal, pacemaker, pacemakerRemote}),
		property("TimeoutStopUSec", microseconds(limit)),
	)
}

func (c *Client) startTransient(ctx context.Context, h Helper, properties ...sdbus.Property) error {
	properties = append(properties, sdbus.PropDescription(h.Description), sdbus.PropSlice("system.slice"),
		property("Environment", h.Environment), property("CollectMode", "inactive-or-failed"))
	start := manager("StartTransientUnit", h.Unit, AtOnce, properties, []sdbus.PropertyCollection{})
	if err := c.do(ctx, start); !Refused(err, UnitExists) {
		return err
	}
	return c.Start(ctx, h.Unit, AtOnce)
}

// Report is what systemd knows of a helper.
type Report struct {
	State
	Environment []string
	// Status is the helper's last STATUS= line, and Heartbeat the time of its last WATCHDOG=1.
	Status    string
	Heartbeat mono.Instant
}

// Report reads a helper's report.
func (c *Client) Report(ctx context.Context, unit spec.Unit) (Report, error) {
	var r Report
	states := make([]State, 1)
	q := query{unit, []*call{c.list([]spec.Unit{unit}, states)}}
	get(&q, serviceSection, "Environment", &r.Environment)
	get(&q, serviceSection, "StatusText", &r.Status)
	getMicroseconds(&q, serviceSection, "WatchdogTimestampMonotonic", &r.Heartbeat)
	err := c.do(ctx, q.calls...)
	r.State = states[0]
	return r, err
}
