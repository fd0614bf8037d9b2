package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ocf-k8s/agent/runfile"
	"ocf-k8s/agent/spec"
)

// loaded is the part of a unit's settings that the drop-ins change.
type loaded struct {
	restart       string
	before, wants []spec.Unit
}

func (c *Client) loaded(ctx context.Context, unit spec.Unit) (loaded, error) {
	l := loaded{restart: "no"}
	q := query{unit: unit}
	get(&q, serviceSection, "Restart", &l.restart)
	get(&q, unitSection, "Before", &l.before)
	get(&q, unitSection, "Wants", &l.wants)
	return l, c.do(ctx, q.calls...)
}

// ErrOverridden means that the drop-ins are loaded but another one switches restarting back on.
var ErrOverridden = errors.New("a drop-in that sorts after " + OwnDropIn + " sets Restart=")

// Enforce makes the unit's drop-ins take effect, with a daemon-reload only if they have not.
func (c *Client) Enforce(ctx context.Context, unit spec.Unit) error {
	var l loaded
	ours := func() bool { return slices.Contains(l.wants, runMarker(unit)) && slices.Contains(l.before, pacemaker) }
	err := c.reloadUnless(ctx, func() (_ bool, err error) {
		l, err = c.loaded(ctx, unit)
		return ours() && l.restart == "no", err
	})
	switch {
	case err != nil:
		return err
	case !ours():
		return errors.New("systemd does not load its drop-ins")
	case l.restart != "no":
		return ErrOverridden
	}
	return nil
}

// Find reads the state of a unit, with a daemon-reload if that might bring its file to light.
func (c *Client) Find(ctx context.Context, unit spec.Unit) (state State, err error) {
	err = c.reloadUnless(ctx, func() (_ bool, err error) {
		state, err = c.State(ctx, unit)
		return state.Load == Loaded || state.Running(), err
	})
	if Refused(err) && state.Load != "" {
		return state, nil
	}
	return state, err
}

// reloadUnless asks again under a lock, so that concurrent actions share one reload, and once more
// after the reload.
func (c *Client) reloadUnless(ctx context.Context, satisfied func() (bool, error)) error {
	if ok, err := satisfied(); ok || err != nil {
		return err
	}
	defer lockReloads(ctx)()
	if ok, err := satisfied(); ok || err != nil {
		return err
	}
	if err := c.do(ctx, manager("Reload")); err != nil {
		return fmt.Errorf("daemon-reload: %w", err)
	}
	_, err := satisfied()
	return err
}

// lockReloads only saves work, so it gives up rather than fail or wait long.
func lockReloads(ctx context.Context) (unlock func()) {
	const patience, pause = 3 * time.Second, 5 * time.Millisecond
	_ = os.MkdirAll(runfile.Dir, 0o755)
	file, err := os.OpenFile(runfile.Dir+"/reload.lock", os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ctx.Err() == nil && errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		time.Sleep(pause)
	}
	return func() { file.Close() }
}

// Pin keeps a stopped unit loaded. Without it, systemd reads the unit's files again for every call.
func (c *Client) Pin(ctx context.Context, unit spec.Unit) error {
	return c.do(ctx, optional(manager("StartUnit", pin(unit), AtOnce)))
}

// Mark starts the markers of a unit that was started without them.
func (c *Client) Mark(ctx context.Context, unit spec.Unit) error {
	return c.do(ctx, manager("StartUnit", pin(unit), AtOnce), manager("StartUnit", runMarker(unit), AtOnce))
}

// Unmark stops a unit's markers.
func (c *Client) Unmark(ctx context.Context, unit spec.Unit) error {
	return c.do(ctx, optional(manager("StopUnit", pin(unit), AtOnce)), optional(manager("StopUnit", runMarker(unit), AtOnce)))
}

// HandBack leaves running units as the systemd class would have: its drop-in in force, and nothing
// of ours. Each key is a unit, and its value the name as the resource gives it.
func (c *Client) HandBack(ctx context.Context, units map[spec.Unit]string) error {
	for unit, asTyped := range units {
		state, err := c.State(ctx, unit)
		if err != nil {
			return err
		}
		if state.Down() {
			err = RemoveDropIns(unit)
		} else {
			err = errors.Join(writeClassDropIn(unit, asTyped), runfile.Remove(dropIn(unit, OwnDropIn)))
		}
		if err := errors.Join(err, c.Unmark(ctx, unit)); err != nil {
			return err
		}
	}
	return c.reloadUnless(ctx, func() (bool, error) { return len(units) == 0, nil })
}

// FileMissing tells whether the unit's file is gone, even if systemd has yet to notice.
func (c *Client) FileMissing(ctx context.Context, unit spec.Unit) (bool, error) {
	var path string
	q := query{unit: unit}
	get(&q, unitSection, "FragmentPath", &path)
	if err := c.do(ctx, q.calls...); err != nil {
		return false, err
	}
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist), nil
}
