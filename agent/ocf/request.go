package ocf

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"ocf-k8s/agent/spec"
)

// Environment looks up a variable, as os.Getenv does.
type Environment func(name string) string

// ParamPrefix starts the name of each variable that carries a parameter.
const ParamPrefix = "OCF_RESKEY_"

// defaultTimeout is Pacemaker's own.
const defaultTimeout = 20 * time.Second

// Param returns a parameter, or "" when it is unset.
func (env Environment) Param(name spec.ParamName) string { return env(ParamPrefix + string(name)) }

// Meta returns a meta attribute of the resource or the operation.
func (env Environment) Meta(name string) string {
	return env(ParamPrefix + "CRM_meta_" + strings.ReplaceAll(name, "-", "_"))
}

// Resource returns the resource's id, without a clone's instance number.
func (env Environment) Resource() string {
	id, _, _ := strings.Cut(env("OCF_RESOURCE_INSTANCE"), ":")
	return id
}

// IsProbe tells a one-off monitor from a recurring one.
func (env Environment) IsProbe() bool {
	interval := env.Meta("interval")
	return interval == "" || interval == "0"
}

// MayInspectHost is false when validate-all is asked to check the definition alone.
func (env Environment) MayInspectHost() bool {
	return cmp.Or(env("OCF_CHECK_LEVEL"), env.Param("OCF_CHECK_LEVEL")) != "0"
}

// Timeout returns the time that Pacemaker allows the action. Beside an error it returns the default.
func (env Environment) Timeout() (time.Duration, error) {
	text := env.Meta("timeout")
	if text == "" {
		return defaultTimeout, nil
	}
	milliseconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return defaultTimeout, fmt.Errorf("the timeout %.20q is not a number of milliseconds", text)
	}
	return cmp.Or(time.Duration(milliseconds)*time.Millisecond, defaultTimeout), nil
}

func (env Environment) reasonPrefix() string {
	return cmp.Or(env("OCF_EXIT_REASON_PREFIX"), "ocf-exit-reason:")
}
