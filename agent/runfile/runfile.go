// Package runfile writes files under /run so that a SIGKILL at any point leaves each one whole.
package runfile

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// Dir holds what the agents remember between actions. Nothing in it outlives a boot.
const Dir = "/run/ocf-k8s"

// Ensure gives a file this text, readable by all, and leaves it alone if it already has it.
func Ensure(path, text string) error {
	if current, err := os.ReadFile(path); err == nil && string(current) == text {
		return nil
	}
	return replace(path, func(draft string) error {
		// The fixed time keeps systemd from asking for a reload over a drop-in that it has loaded.
		longAgo := time.Unix(1, 0)
		return errors.Join(os.WriteFile(draft, []byte(text), 0o644), os.Chmod(draft, 0o644), os.Chtimes(draft, longAgo, longAgo))
	})
}

// Secret writes a file that only its owner can read.
func Secret(path string, content []byte) error {
	return replace(path, func(draft string) error {
		os.Remove(draft) // one left by a killed process would keep its mode
		return os.WriteFile(draft, content, 0o600)
	})
}

// Link makes path a symbolic link to target.
func Link(path, target string) error {
	if current, err := os.Readlink(path); err == nil && current == target {
		return nil
	}
	return replace(path, func(draft string) error { return os.Symlink(target, draft) })
}

func replace(path string, create func(draft string) error) error {
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); err != nil {
		// Pacemaker's umask would hide the directory from `systemctl cat`.
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return err
		}
	}
	draft := filepath.Join(dir, ".ocf-k8s-"+strconv.Itoa(os.Getpid()))
	err := create(draft)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		os.Remove(draft)
	}
	return err
}

// Remove removes those of the files that exist.
func Remove(paths ...string) error {
	var failures []error
	for _, path := range paths {
		if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
