//go:build lab

package lone

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"ocf-k8s/lab"
)

const listFiles = "find /run/systemd/system /run/ocf-k8s /etc/systemd /tmp 2>/dev/null | sort || true"

func TestBadUnitNameIsRefused(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	before := n.Run(listFiles)
	agents := map[string]lab.Agent{"no unit": n.Agent("systemd", "rsc")}
	for _, name := range []string{"", "a@", "a@.service", "a@b.mount", "a/b", "../../../tmp/a", "..", "a\nb", "a b", "a&<\"'", ".service", "é", strings.Repeat("a", 300)} {
		agents[name] = n.Agent("systemd", "rsc", "unit="+name)
	}
	for name, agent := range agents {
		for _, action := range []string{"validate-all", "start", "monitor", lab.Probe} {
			assertReason(t, agent.Expect(action, lab.NotConfigured))
		}
		assert.Regexp(t, "unit|template", agent.Try("start").Reason(), name)
		agent.Expect("stop", lab.Success)
	}
	assert.Equal(t, before, n.Run(listFiles))
}

func TestBadSettingNeverFailsAStop(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	good := define(n, unit, lab.Sleeper)
	settings := []string{
		"CRM_meta_timeout=soon", "CRM_meta_timeout=-5", "CRM_meta_timeout=99999999999999999999",
		"profile=nonsense", "health_url=ftp://127.0.0.1/", "cert_file=/root/a.crt",
	}
	before := n.Run(listFiles)
	for _, setting := range settings {
		name, _, _ := strings.Cut(strings.TrimPrefix(setting, "CRM_meta_"), "=")
		assertReason(t, good.With(setting).Expect("validate-all", lab.NotConfigured), name)
		start := good.With(setting).Try("start")
		assert.Contains(t, []int{lab.BadArguments, lab.NotConfigured}, start.Code)
		assertReason(t, start, name)
		good.With(setting).Expect("stop", lab.Success)
	}
	assert.Equal(t, before, n.Run(listFiles))
	for _, setting := range settings {
		good.Expect("start", lab.Success)
		good.With(setting).Expect("monitor", lab.Success)
		good.With(setting).Expect("stop", lab.Success)
		assertStopped(t, n, unit)
	}
}

func TestOtherActionsAreUnimplemented(t *testing.T) {
	t.Parallel()
	agent := define(lab.Lone(t, lab.Bookworm), unit, lab.Sleeper)
	for _, action := range []string{"promote", "demote", "notify", "migrate_to", "migrate_from", "nonsense"} {
		agent.Expect(action, lab.Unimplemented)
	}
}

func TestAgentNeedsNothingFromPacemaker(t *testing.T) {
	t.Parallel()
	n := lab.Lone(t, lab.Bookworm)
	n.WriteUnit(unit, lab.Sleeper)
	n.Run("for action in start monitor stop; do env -i OCF_RESKEY_unit=a /usr/lib/ocf/resource.d/k8s/systemd $action; done")
	assertStopped(t, n, unit)
}

func TestStockToolsAcceptTheAgent(t *testing.T) {
	onEachRelease(t, func(t *testing.T, n *lab.Node) {
		n.WriteUnit(unit, lab.Sleeper)
		assert.Contains(t, n.Run("ocf-tester -n rsc -o unit=a /usr/lib/ocf/resource.d/k8s/systemd"), "passed all tests")
		assert.Contains(t, n.Run("crm ra info ocf:k8s:systemd"), "health_url")
		assert.Contains(t, n.Run("pcs resource describe ocf:k8s:systemd"), "health_url")
	})
}
