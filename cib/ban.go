package cib

import (
	"strings"
	"time"

	"github.com/beevik/etree"
)

// Origin is the command that made a constraint, as its id shows.
type Origin string

// The origins, each with the prefix of its ids.
const (
	ByDrain   Origin = "ocf-k8s-drain-"
	ByRestart Origin = "ocf-k8s-restart-"
	// ByBan is `crm_resource --ban`, and its like in crm and pcs.
	ByBan Origin = "cli-ban-"
)

// Ban keeps a resource off a node for the time being.
type Ban struct {
	ID             string
	Origin         Origin
	Resource, Node string
	// Until is zero for a ban that lasts until it is removed.
	Until time.Time
}

// NewBan gives the ban an id that depends on neither the time nor the rest of the CIB, so that
// making it twice leaves one.
func NewBan(origin Origin, resource, node string, until time.Time) Ban {
	suffix := strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_", r) {
			return r
		}
		return '.'
	}, node)
	return Ban{string(origin) + resource + "-on-" + suffix, origin, resource, node, until}
}

// InForce is false once the ban has run out.
func (b Ban) InForce(now time.Time) bool { return b.Until.IsZero() || now.Before(b.Until) }

const banTimeLayout = "2006-01-02 15:04:05Z07:00"

// OnlyNode is the one node that the location is about, or "".
func (l Location) OnlyNode() string {
	if l.Rule != nil && len(l.Rule.Expressions) == 1 {
		if test := l.Rule.Expressions[0]; test.Attribute == "#uname" && test.Operation == "eq" {
			return test.Value
		}
	}
	return l.Node
}

// Bans lists the bans that commands have made, expired ones included.
func (c *CIB) Bans() []Ban {
	var bans []Ban
	for _, location := range c.Locations() {
		for _, origin := range []Origin{ByDrain, ByRestart, ByBan} {
			if strings.HasPrefix(location.ID, string(origin)) {
				bans = append(bans, Ban{location.ID, origin, location.Resource, location.OnlyNode(), c.End(location)})
			}
		}
	}
	return bans
}

// End is when a location with a lifetime runs out, or zero.
func (c *CIB) End(location Location) time.Time {
	var end time.Time
	walk(c.byID[location.ID], func(e *etree.Element) {
		if e.Tag == "date_expression" && attr(e, "operation") == "lt" {
			// Pacemaker writes a space before a numeric offset.
			date, clock, _ := strings.Cut(attr(e, "end"), " ")
			end, _ = time.Parse(banTimeLayout, date+" "+strings.ReplaceAll(clock, " ", ""))
		}
	})
	return end
}

// WithBans adds bans, in place of any with the same ids.
func (c *CIB) WithBans(bans ...Ban) *CIB {
	var d Definition
	for _, ban := range bans {
		location := Location{ID: ban.ID, Resource: ban.Resource, Node: ban.Node, Score: -Infinity}
		if !ban.Until.IsZero() {
			location.Rule = &Rule{Expressions: []Expression{{"#uname", "eq", ban.Node}}}
		}
		d.Locations = append(d.Locations, location)
	}
	return c.edit(func(c *CIB) {
		c.putConstraints(d)
		for _, ban := range bans {
			if rule := c.byID[ban.ID].SelectElement("rule"); rule != nil {
				end := Attribute{"end", ban.Until.UTC().Format(banTimeLayout)}
				c.add(rule, "date_expression", ban.ID+"-end", Attribute{"operation", "lt"}, end)
			}
		}
	})
}
