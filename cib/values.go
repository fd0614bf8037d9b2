package cib

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"
)

// Score is a Pacemaker score, from -Infinity to Infinity.
type Score int

// Infinity makes a preference mandatory.
const Infinity Score = 1_000_000

// ParseScore gives 0 for what is not a score, as Pacemaker does.
func ParseScore(text string) Score {
	n, _ := strconv.Atoi(strings.Replace(text, "INFINITY", "1000000", 1))
	return max(-Infinity, min(Score(n), Infinity))
}

func (s Score) String() string {
	switch {
	case s >= Infinity:
		return "INFINITY"
	case s <= -Infinity:
		return "-INFINITY"
	}
	return strconv.Itoa(int(s))
}

// IsTrue reads a Pacemaker boolean. An unset one is neither true nor false.
func IsTrue(text string) bool {
	return slices.Contains([]string{"true", "on", "yes", "y", "1"}, strings.ToLower(text))
}

// IsFalse is the other half of IsTrue.
func IsFalse(text string) bool {
	return slices.Contains([]string{"false", "off", "no", "n", "0"}, strings.ToLower(text))
}

// ParseDuration reads "20", "20s", "500ms", "2min", "1h" or ISO 8601's "PT20S".
func ParseDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if period, ok := strings.CutPrefix(text, "p"); ok {
		date, clock, _ := strings.Cut(period, "t")
		d, err := time.ParseDuration(cmp.Or(clock, "0"))
		return d, err == nil && strings.Trim(date, "0ymwd") == ""
	}
	amount := strings.TrimRight(text, " abcdefghijklmnopqrstuvwxyz")
	unit := strings.TrimSpace(text[len(amount):])
	for _, short := range []string{"ms", "us", "s", "m", "h"} {
		if strings.HasPrefix(cmp.Or(unit, "s"), short) {
			d, err := time.ParseDuration(amount + short)
			return d, err == nil
		}
	}
	return 0, false
}

// FormatDuration writes a duration as every Pacemaker tool reads it.
func FormatDuration(d time.Duration) string {
	if d%time.Second != 0 {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return fmt.Sprintf("%ds", d/time.Second)
}

// Attribute is one name and value.
type Attribute struct{ Name, Value string }

// Attributes are listed by precedence: the first of a name counts.
type Attributes []Attribute

// Get is "" for an unset name.
func (a Attributes) Get(name string) string {
	for _, attribute := range a {
		if attribute.Name == name {
			return attribute.Value
		}
	}
	return ""
}

// Effective drops the attributes that an earlier one overrides.
func (a Attributes) Effective() Attributes {
	var effective Attributes
	seen := map[string]bool{}
	for _, attribute := range a {
		if !seen[attribute.Name] {
			seen[attribute.Name] = true
			effective = append(effective, attribute)
		}
	}
	return effective
}

// sets lists an element's sets of one kind by precedence, with id-refs followed.
func (c *CIB) sets(owner *etree.Element, tag string) []*etree.Element {
	var sets []*etree.Element
	for _, set := range children(owner, tag) {
		if set = c.resolve(set); set != nil {
			sets = append(sets, set)
		}
	}
	rank := func(set *etree.Element) Score {
		if attr(set, "id") == "cib-bootstrap-options" {
			return Infinity + 1
		}
		return ParseScore(attr(set, "score"))
	}
	slices.Reverse(sets) // of sets with equal scores, Pacemaker prefers the last
	slices.SortStableFunc(sets, func(a, b *etree.Element) int { return cmp.Compare(rank(b), rank(a)) })
	return sets
}

// attributes leaves out sets that depend on a rule, which only Pacemaker can evaluate.
func (c *CIB) attributes(owner *etree.Element, tag string) Attributes {
	var attributes Attributes
	for _, set := range c.sets(owner, tag) {
		if !hasRule(set) {
			attributes = append(attributes, c.pairs(set)...)
		}
	}
	return attributes
}

func (c *CIB) pairs(set *etree.Element) Attributes {
	var attributes Attributes
	for _, pair := range children(set, "nvpair") {
		attributes = append(attributes, c.pair(pair))
	}
	return attributes
}

// pair follows an id-ref, which may give the value that it borrows another name.
func (c *CIB) pair(e *etree.Element) Attribute {
	source := c.resolve(e)
	return Attribute{cmp.Or(attr(e, "name"), attr(source, "name")), attr(source, "value")}
}

func hasRule(set *etree.Element) bool { return set.SelectElement("rule") != nil }
