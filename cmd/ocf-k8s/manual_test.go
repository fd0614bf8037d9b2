package main

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/internal/manual"
)

var rewriteManual = flag.Bool("rewrite-manual", false, "write the manual pages and the reference")

func TestManualMatchesProgram(t *testing.T) {
	for name, want := range manual.Files(rootCommand()) {
		path := filepath.Join("../..", name)
		if *rewriteManual {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		}
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, want == string(got), "%s is out of date; run `make docs`", name)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range rootCommand().Commands() {
		if cmd.IsAvailableCommand() {
			assert.Contains(t, cmd.Example, cmd.CommandPath())
		}
	}
}
