//go:build lab

package lone

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/lab"
)

// onEachRelease runs a test on a new node of each release, all at once.
func onEachRelease(t *testing.T, test func(*testing.T, *lab.Node)) {
	t.Helper()
	t.Parallel()
	for _, release := range lab.Releases() {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			test(t, lab.Lone(t, release))
		})
	}
}

func TestPackageRuns(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		assert.Contains(t, n.Run("ocf-k8s version"), n.Run("dpkg-query --show --showformat='${Version}' ocf-k8s"))
		assert.Equal(t, "running", n.Run("systemctl is-system-running --wait"))
	})
}
