package agent

import (
	"fmt"

	"ocf-k8s/agent/ocf"
)

// aside runs work that an action can do without, so that neither a hung file system nor a fault in
// it can fail the action. After a panic the result is the zero value.
func aside[T any](work func() T, report func(string)) <-chan T {
	done := make(chan T, 1)
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				report(fmt.Sprint("was not fully checked, after an internal error: ", cause))
			}
		}()
		ocf.GrowStack()
		done <- work()
	}()
	return done
}
