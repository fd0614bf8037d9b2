package cib

import (
	"cmp"
	"slices"
	"time"

	"github.com/beevik/etree"
)

// ResourceDefault is a meta attribute's value in rsc_defaults.
func (c *CIB) ResourceDefault(name string) string {
	return c.attributes(c.section("rsc_defaults"), "meta_attributes").Get(name)
}

func (c *CIB) defaultTimeout() time.Duration {
	const builtIn = 20 * time.Second
	timeout, _ := ParseDuration(c.attributes(c.section("op_defaults"), "meta_attributes").Get("timeout"))
	return cmp.Or(timeout, builtIn)
}

func (c *CIB) defaultTimeoutHasRule() bool {
	return slices.ContainsFunc(c.sets(c.section("op_defaults"), "meta_attributes"), func(set *etree.Element) bool {
		return hasRule(set) && c.pairs(set).Get("timeout") != ""
	})
}

// defaultsTellApart tells whether a set of defaults has a rule that names one agent and not the other.
func (c *CIB) defaultsTellApart(a, b Agent) bool {
	sets := append(c.sets(c.section("rsc_defaults"), "meta_attributes"), c.sets(c.section("op_defaults"), "meta_attributes")...)
	return slices.ContainsFunc(sets, func(set *etree.Element) bool { return c.ruleNames(set, a) != c.ruleNames(set, b) })
}

func (c *CIB) ruleNames(set *etree.Element, agent Agent) (named bool) {
	walk(c.resolve(set.SelectElement("rule")), func(e *etree.Element) {
		fits := func(key, value string) bool { return attr(e, key) == "" || attr(e, key) == value }
		named = named || e.Tag == "rsc_expression" && fits("class", agent.Class) && fits("provider", agent.Provider) && fits("type", agent.Type)
	})
	return named
}
