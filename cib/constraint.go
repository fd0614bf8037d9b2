package cib

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// Location is a location constraint on one resource: a Node with a Score, or a Rule.
type Location struct {
	ID, Resource string
	Node         string
	Score        Score
	Rule         *Rule
}

// Rule gives a location's Score to the nodes that match all of its expressions, or with Any, one.
// Nested rules and dates are not read.
type Rule struct {
	Any         bool
	Expressions []Expression
}

// Expression tests a node attribute.
type Expression struct{ Attribute, Operation, Value string }

// Tests tells whether the location has a rule on that node attribute.
func (l Location) Tests(attribute string) bool {
	return l.Rule != nil && slices.ContainsFunc(l.Rule.Expressions, func(e Expression) bool { return e.Attribute == attribute })
}

// OrderKind says how binding an order is.
type OrderKind string

// The kinds of order.
const (
	Optional  OrderKind = "Optional"
	Mandatory OrderKind = "Mandatory"
)

// Order runs one resource's action before another's.
type Order struct {
	ID                 string
	First, FirstAction string
	Then, ThenAction   string
	Kind               OrderKind
	Symmetrical        bool
}

// Colocation places Resource relative to With.
type Colocation struct {
	ID, Resource, With string
	Score              Score
}

// Locations has one entry for each resource and rule of each constraint. Like Orders and
// Colocations, it expands sets, tags and templates.
func (c *CIB) Locations() []Location {
	var locations []Location
	for _, e := range children(c.section("constraints"), "rsc_location") {
		for _, id := range c.located(e) {
			location := Location{ID: attr(e, "id"), Resource: id, Node: attr(e, "node"), Score: ParseScore(attr(e, "score"))}
			if location.Node != "" {
				locations = append(locations, location)
			}
			for _, rule := range children(e, "rule") {
				rule = c.resolve(rule)
				location.Score, location.Rule = ParseScore(attr(rule, "score")), ruleOf(rule)
				locations = append(locations, location)
			}
		}
	}
	return locations
}

func (c *CIB) located(e *etree.Element) []string {
	ids := append(c.expand(attr(e, "rsc")), slices.Concat(c.resourceSets(e)...)...)
	text, inverted := strings.CutPrefix(attr(e, "rsc-pattern"), "!")
	if pattern, err := regexp.CompilePOSIX(text); text != "" && err == nil {
		for _, r := range c.resources {
			if r.Parent == nil && pattern.MatchString(r.ID) != inverted {
				ids = append(ids, r.ID)
			}
		}
	}
	return ids
}

func ruleOf(e *etree.Element) *Rule {
	rule := &Rule{Any: attr(e, "boolean-op") == "or"}
	for _, test := range children(e, "expression") {
		rule.Expressions = append(rule.Expressions, Expression{attr(test, "attribute"), attr(test, "operation"), attr(test, "value")})
	}
	return rule
}

// Orders lists the order constraints as pairs.
func (c *CIB) Orders() []Order {
	var orders []Order
	for _, e := range children(c.section("constraints"), "rsc_order") {
		order := Order{
			ID: attr(e, "id"), Kind: cmp.Or(OrderKind(attr(e, "kind")), Mandatory), Symmetrical: !IsFalse(attr(e, "symmetrical")),
			FirstAction: cmp.Or(attr(e, "first-action"), "start"),
		}
		order.ThenAction = cmp.Or(attr(e, "then-action"), order.FirstAction)
		if attr(e, "kind") == "" && attr(e, "score") == "0" {
			order.Kind = Optional
		}
		within, between := c.setPairs(e)
		for _, pair := range slices.Concat(product(c.expand(attr(e, "first")), c.expand(attr(e, "then"))), within, between) {
			order.First, order.Then = pair[0], pair[1]
			orders = append(orders, order)
		}
	}
	return orders
}

// Colocations lists the colocation constraints as pairs.
func (c *CIB) Colocations() []Colocation {
	var colocations []Colocation
	for _, e := range children(c.section("constraints"), "rsc_colocation") {
		add := func(resource, with string) {
			colocations = append(colocations, Colocation{attr(e, "id"), resource, with, ParseScore(attr(e, "score"))})
		}
		within, between := c.setPairs(e)
		for _, pair := range slices.Concat(product(c.expand(attr(e, "rsc")), c.expand(attr(e, "with-rsc"))), between) {
			add(pair[0], pair[1])
		}
		for _, pair := range within {
			add(pair[1], pair[0])
		}
	}
	return colocations
}

// expand gives the resources that an id in a constraint stands for.
func (c *CIB) expand(id string) []string {
	var ids []string
	switch e := c.byID[id]; {
	case id == "":
	case e != nil && e.Tag == "tag":
		for _, ref := range children(e, "obj_ref") {
			ids = append(ids, attr(ref, "id"))
		}
	case e != nil && kindOf(e) == Template:
		for _, r := range c.resources {
			if r.template == e {
				ids = append(ids, r.ID)
			}
		}
	default:
		ids = []string{id}
	}
	return ids
}

func (c *CIB) resourceSets(constraint *etree.Element) [][]string {
	var sets [][]string
	for _, set := range children(constraint, "resource_set") {
		var ids []string
		for _, ref := range children(c.resolve(set), "resource_ref") {
			ids = append(ids, c.expand(attr(ref, "id"))...)
		}
		sets = append(sets, ids)
	}
	return sets
}

// setPairs pairs neighbours within each sequential set, and the members of neighbouring sets.
func (c *CIB) setPairs(constraint *etree.Element) (within, between [][2]string) {
	elements, sets := children(constraint, "resource_set"), c.resourceSets(constraint)
	for i, ids := range sets {
		for j := 1; j < len(ids) && !IsFalse(attr(c.resolve(elements[i]), "sequential")); j++ {
			within = append(within, [2]string{ids[j-1], ids[j]})
		}
		if i > 0 {
			between = append(between, product(sets[i-1], ids)...)
		}
	}
	return within, between
}

func product(left, right []string) [][2]string {
	var pairs [][2]string
	for _, a := range left {
		for _, b := range right {
			pairs = append(pairs, [2]string{a, b})
		}
	}
	return pairs
}
