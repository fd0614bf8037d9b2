package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/stretchr/testify/require"
)

// An undoLog holds what puts a shared node back as its fixture left it.
type undoLog struct {
	mutex sync.Mutex
	steps []func(*Node)
}

func (u *undoLog) add(step func(*Node)) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.steps = append(u.steps, step)
}

func (u *undoLog) take() []func(*Node) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	steps := u.steps
	u.steps = nil
	return steps
}

// Path returns the host's name for a file in the node. Only a running node has /run and /tmp.
func (n *Node) Path(path string) string {
	if n.Up() {
		return fmt.Sprintf("/proc/%d/root%s", n.initPID.Load(), path)
	}
	return n.root + path
}

// Exists reports whether the node has a file.
func (n *Node) Exists(path string) bool { return exists(n.Path(path)) }

// Read returns a file's content.
func (n *Node) Read(path string) string {
	n.t.Helper()
	content, err := os.ReadFile(n.Path(path))
	require.NoError(n.t, err)
	return string(content)
}

// Write creates or replaces a file, and its directory. A shared cluster's reset undoes it.
func (n *Node) Write(path, content string) {
	n.t.Helper()
	if before, err := os.ReadFile(n.Path(path)); err == nil {
		n.changes.add(func(n *Node) { require.NoError(n.t, os.WriteFile(n.Path(path), before, 0o644)) })
	} else {
		n.changes.add(func(n *Node) { require.NoError(n.t, os.RemoveAll(n.Path(path))) })
	}
	require.NoError(n.t, os.MkdirAll(filepath.Dir(n.Path(path)), 0o755))
	require.NoError(n.t, os.WriteFile(n.Path(path), []byte(content), 0o644))
}
