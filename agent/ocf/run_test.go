package ocf

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/spec"
)

type variables map[string]string

func run(name spec.ActionName, env variables, action Action) (code Code, stdout, stderr string) {
	var out, errs strings.Builder
	agent := Agent{Spec: spec.Systemd(), Actions: map[spec.ActionName]Action{spec.Start: action, spec.Stop: action, spec.Monitor: action}}
	code = agent.Run(name, func(name string) string { return env[name] }, &out, &errs)
	return code, out.String(), errs.String()
}

func succeed(context.Context, Request) error { return nil }

func TestUnknownNeverReadsAsStopped(t *testing.T) {
	code, _, stderr := run(spec.Monitor, nil, func(context.Context, Request) error { panic("oops") })
	assert.Equal(t, Failed, code)
	assert.Equal(t, "ocf-exit-reason:monitor hit an internal error: oops\n", stderr)

	code, _, _ = run(spec.Monitor, nil, func(context.Context, Request) error { return os.ErrNotExist })
	assert.Equal(t, Failed, code)
}

func TestQuietResults(t *testing.T) {
	for want, err := range map[Code]error{Success: nil, NotRunning: ErrStopped} {
		code, stdout, stderr := run(spec.Monitor, nil, func(context.Context, Request) error { return err })
		assert.Equal(t, want, code)
		assert.Empty(t, stdout+stderr)
	}
}

func TestStuckActionEndsBeforePacemakersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, release := time.Now(), make(chan struct{})
		defer close(release)
		code, _, stderr := run(spec.Stop, variables{"OCF_RESKEY_CRM_meta_timeout": "5000"}, func(context.Context, Request) error {
			<-release
			return nil
		})
		assert.Equal(t, Failed, code)
		assert.Contains(t, stderr, "stuck")
		assert.Equal(t, 4750*time.Millisecond, time.Since(began))
	})
}

func TestGarbageTimeoutFailsOnlyAStart(t *testing.T) {
	for name, want := range map[spec.ActionName]Code{spec.Start: NotConfigured, spec.Stop: Success, spec.Monitor: Success, "promote": Unimplemented} {
		code, _, stderr := run(name, variables{"OCF_RESKEY_CRM_meta_timeout": "-1"}, succeed)
		assert.Equal(t, want, code, name)
		assert.NotEmpty(t, stderr)
	}
}

func TestForgivenActionLogsToTheClustersFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	agent := Agent{Spec: spec.Ready(), Forgiven: spec.Stop, Actions: map[spec.ActionName]Action{
		spec.Stop: func(context.Context, Request) error { return errors.New("no\nluck") },
	}}
	env := variables{"HA_LOGFILE": file, "OCF_RESOURCE_INSTANCE": "r"}
	assert.Equal(t, Success, agent.Run(spec.Stop, func(name string) string { return env[name] }, nil, nil))
	logged, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Regexp(t, `^[^\n]* ready\(r\)\[\d+\]: WARNING: no luck\n$`, string(logged))
}

func TestMetaDataReloadsAllButTheUnit(t *testing.T) {
	code, stdout, _ := run(spec.MetaData, nil, nil)
	require.Equal(t, Success, code)
	document := etree.NewDocument()
	require.NoError(t, document.ReadFromString(stdout))
	assert.Equal(t, "1.0", document.FindElement("/resource-agent/version").Text())
	assert.NotNil(t, document.FindElement("//action[@name='reload']"))
	unique := document.FindElements("//parameter[@unique='1']")
	require.Len(t, unique, 1)
	assert.Equal(t, "unit", unique[0].SelectAttrValue("name", ""))
}

func FuzzEnvironment(f *testing.F) {
	f.Add("a", "20000", "https://localhost/", "/a")
	f.Add("a\nocf-exit-reason:forged", "1e9", "tcp://[::1]:0", "b")
	f.Add(strings.Repeat("é", 100), "99999999999999999999", "http://a/?b c", "/\x00")
	f.Fuzz(func(t *testing.T, unit, timeout, url, text string) {
		env := variables{"OCF_RESKEY_unit": unit, "OCF_RESKEY_CRM_meta_timeout": timeout, "OCF_RESKEY_health_url": url, "OCF_RESKEY_token_file": text}
		code, _, stderr := run(spec.Start, env, func(ctx context.Context, request Request) error {
			return errors.Join(ValidateParams(ctx, request), errors.New("x"+unit+text))
		})
		assert.Contains(t, []Code{Failed, NotConfigured}, code)
		reason, found := strings.CutPrefix(strings.TrimSuffix(stderr, "\n"), "ocf-exit-reason:")
		require.True(t, found)
		assert.True(t, utf8.ValidString(reason) && len(reason) <= maxReason, reason)
		assert.NotContains(t, reason, "\n")
		assert.NotContains(t, reason, "ocf-exit-reason:")
	})
}
