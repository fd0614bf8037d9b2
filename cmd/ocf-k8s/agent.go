package main

import (
	"os"
	"path/filepath"
	"runtime/debug"

	"ocf-k8s/agent"
	"ocf-k8s/agent/ocf"
	"ocf-k8s/agent/ready"
	"ocf-k8s/agent/spec"
)

// runAgent acts as the resource agent whose name the program was started under, if any.
func runAgent() (status int, ran bool) {
	var named ocf.Agent
	switch filepath.Base(os.Args[0]) {
	case "systemd":
		named = agent.Systemd()
	case "ready":
		named = ready.Agent()
	default:
		return 0, false
	}
	// A fatal error must end in a signal: Go's exit status for it is 2, which can count as stopped.
	debug.SetTraceback("crash")
	named.Version = version
	var action spec.ActionName
	if len(os.Args) > 1 {
		action = spec.ActionName(os.Args[1])
	}
	return int(named.Run(action, os.Getenv, os.Stdout, os.Stderr)), true
}
