// Package systemd reads and drives units over D-Bus. No D-Bus type leaves it.
package systemd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// The private socket outlives dbus-daemon, at shutdown too, and carries signals. The bus serves
	// users other than root, and a connection to it costs PID 1 nothing.
	privateSocket = "/run/systemd/private"
	busSocket     = "/run/dbus/system_bus_socket"

	serviceName  = "org.freedesktop.systemd1"
	managerPath  = "/org/freedesktop/systemd1"
	managerIface = serviceName + ".Manager"
	busName      = "org.freedesktop.DBus"

	// busPatience bounds one attempt over the bus, which can wedge while the private socket works.
	busPatience = 2 * time.Second
	// glancePatience is what a wedged bus may add to a monitor.
	glancePatience = 300 * time.Millisecond
	redialPause    = 20 * time.Millisecond
)

// Client talks to systemd. It connects on first use, and again after a re-execution or a lost bus,
// for as long as a call's context allows. It is not safe for concurrent use.
type Client struct {
	// glancing limits the client to one attempt, over the bus.
	glancing bool

	link  *link
	onBus bool
	// watched holds the object path of the unit last asked about, and changed whether a signal
	// has named it since.
	watched []byte
	changed bool
}

// ErrAbsent means that this machine was not booted with systemd.
var ErrAbsent = errors.New("systemd is not running on this machine")

// NewClient returns a client of this machine's systemd.
func NewClient() *Client { return &Client{} }

// Close drops the connection.
func (c *Client) Close() {
	if c.link != nil {
		c.link.conn.Close()
		c.link = nil
	}
}

// Refusal is the name of a D-Bus error.
type Refusal string

// The refusals that callers tell apart.
const (
	NoSuchUnit       Refusal = serviceName + ".NoSuchUnit"
	OnlyByDependency Refusal = serviceName + ".OnlyByDependency"
	UnitExists       Refusal = serviceName + ".UnitExists"
)

// RefusalError is systemd's answer to a call that it would not carry out.
type RefusalError struct {
	Name    Refusal
	Message string
}

func (e RefusalError) Error() string { return e.Message }

// Refused tells whether err is one of the named refusals, or with no names, whether it is a refusal.
func Refused(err error, names ...Refusal) bool {
	refusal, ok := errors.AsType[RefusalError](err)
	return ok && (len(names) == 0 || slices.Contains(names, refusal.Name))
}

// unreachable picks out the errors that come from the bus, not from systemd.
func unreachable(err error) bool {
	const prefix = busName + ".Error."
	return Refused(err, prefix+"NoReply", prefix+"ServiceUnknown", prefix+"NameHasNoOwner", prefix+"Disconnected", prefix+"TimedOut")
}

// do sends the calls as one batch, which must be safe to send again.
func (c *Client) do(ctx context.Context, calls ...*call) error {
	cause := errors.New("no answer")
	for {
		err := c.attempt(ctx, calls)
		if err == nil {
			return firstFailure(calls)
		}
		c.Close()
		if c.glancing || errors.Is(err, ErrAbsent) {
			return err
		}
		if ctx.Err() == nil {
			cause = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("cannot reach systemd in time: %w", cause)
		case <-time.After(redialPause):
		}
	}
}

func firstFailure(calls []*call) error {
	for _, c := range calls {
		if c.err != nil && (!c.optional || !Refused(c.err)) {
			return c.err
		}
	}
	return nil
}

func (c *Client) attempt(ctx context.Context, calls []*call) error {
	if c.link == nil {
		if err := c.connect(ctx); err != nil {
			return err
		}
	}
	if c.onBus {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, busPatience)
		defer cancel()
		if c.link.serial == 0 {
			calls = append([]*call{{destination: busName, path: "/org/freedesktop/DBus", iface: busName, member: "Hello"}}, calls...)
		}
	}
	if err := c.link.exchange(ctx, calls); err != nil {
		return err
	}
	for _, call := range calls {
		if unreachable(call.err) {
			return errors.New(call.err.Error())
		}
	}
	return nil
}

func (c *Client) connect(ctx context.Context) (err error) {
	if !c.glancing {
		if c.link, err = dial(ctx, privateSocket, c.noteSignal); err == nil {
			c.onBus = false
			return nil
		}
		if _, err := os.Stat(runtimeUnits); errors.Is(err, os.ErrNotExist) {
			return ErrAbsent
		}
	}
	ctx, cancel := context.WithTimeout(ctx, busPatience)
	defer cancel()
	c.onBus = true
	c.link, err = dial(ctx, busSocket, c.noteSignal)
	return err
}

func manager(member string, arguments ...any) *call {
	return &call{destination: serviceName, path: managerPath, iface: managerIface, member: member, arguments: arguments}
}

func optional(c *call) *call {
	c.optional = true
	return c
}

// noteSignal skips UnitNew and UnitRemoved, which merely asking about a stopped unit causes.
func (c *Client) noteSignal(frame []byte) {
	if c.watched != nil && !c.changed && bytes.Contains(frame, c.watched) {
		c.changed = !bytes.Contains(frame, []byte("UnitNew\x00")) && !bytes.Contains(frame, []byte("UnitRemoved\x00"))
	}
}

// AwaitChange waits until a signal names the first unit of the last States call, or for pause.
// Signals only shorten the wait: the bus sends us none, and a re-execution loses some.
func (c *Client) AwaitChange(ctx context.Context, pause time.Duration) error {
	if c.link == nil {
		time.Sleep(min(pause, redialPause))
	} else if err := c.link.readSignals(ctx, time.Now().Add(pause), func() bool { return c.changed }); err != nil {
		c.Close()
	}
	return ctx.Err()
}
