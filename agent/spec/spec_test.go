package spec

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnitNames(t *testing.T) {
	for name, want := range map[string]Unit{
		"nginx": "nginx.service", "a.service": "a.service", "snap.kube-apiserver.daemon": "snap.kube-apiserver.daemon.service",
		"getty@tty1": "getty@tty1.service", "a.socket": "a.socket", `srv-a\x2db.mount`: `srv-a\x2db.mount`,
		"a.timer": "a.timer", "a.path": "a.path", "a.target": "a.target.service",
	} {
		unit, err := ParseUnit(name)
		require.NoError(t, err)
		assert.Equal(t, want, unit)
	}
	for name, cause := range map[string]string{
		"": "empty", "a@": "template", "a@.service": "template", "a@b.mount": "template", "a/b": `'/'`, "..": `".."`, "a\nb": `'\n'`,
		"a b": `' '`, "@a": "nothing before", "a%i": `'%'`, strings.Repeat("a", 300): "longer than",
	} {
		_, err := ParseUnit(name)
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzParseUnit(f *testing.F) {
	for _, seed := range []string{"a", "a@b.socket", "../a", "a\x00", ".service", "a@@", strings.Repeat("x", 222)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		unit, err := ParseUnit(name)
		if err != nil {
			assert.Empty(t, unit)
			assert.NotContains(t, err.Error(), "\n")
			return
		}
		assert.Equal(t, string(unit), filepath.Base(string(unit)))
		assert.False(t, strings.ContainsAny(string(unit), " \t\r\n%$\"'"))
		assert.LessOrEqual(t, len(unit.Short()), 56)
		again, err := ParseUnit(string(unit))
		require.NoError(t, err)
		assert.Equal(t, unit, again)
	})
}

type params map[ParamName]string

func (p params) value(name ParamName) string { return p[name] }

func TestBadParameterKeepsTheUnitAndItsSecret(t *testing.T) {
	for cause, bad := range map[string]params{
		"password":       {ParamHealthURL: "https://user:s3cret@localhost/"},
		"want http://":   {ParamHealthURL: "localhost:80/s3cret"},
		"needs a port":   {ParamHealthURL: "tcp://localhost"},
		"absolute path":  {ParamTokenFile: "s3cret"},
		"go together":    {ParamCertFile: "/a"},
		"excludes":       {ParamKubeconfig: "/a", ParamTokenFile: "/b"},
		"need an https":  {ParamHealthURL: "http://localhost/", ParamTokenFile: "/b"},
		"is not auto, n": {ParamProfile: "apache"},
	} {
		bad[ParamUnit] = "a"
		config, err := Systemd().Parse(bad.value)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "s3cret")
		assert.Equal(t, Unit("a.service"), config.Unit)
	}
}

func TestReadyNeedsNoParameter(t *testing.T) {
	config, err := Ready().Parse(params{}.value)
	require.NoError(t, err)
	assert.Equal(t, Config{Profile: ProfileAuto, Attribute: DefaultAttribute}, config)
}
