package cib

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"
)

// Changes turn one CIB's resources and constraints into another's, each top-level one as a whole.
type Changes []change

type change struct {
	section string
	// One of these is nil for an addition or a removal.
	old, next *etree.Element
	position  int
}

// Compare ignores layout and the order of top-level elements.
func Compare(old, next *CIB) Changes {
	var changes Changes
	for _, tag := range []string{"resources", "constraints"} {
		kept := map[*etree.Element]bool{}
		for position, token := range content(next.section(tag)) {
			e, ok := token.(*etree.Element)
			if !ok {
				continue
			}
			was := old.byID[attr(e, "id")]
			if was != nil && was.Parent() != old.section(tag) {
				was = nil
			}
			if kept[was] = true; was == nil || !sameElement(was, e) {
				changes = append(changes, change{tag, was, e, position})
			}
		}
		for _, token := range content(old.section(tag)) {
			if e, ok := token.(*etree.Element); ok && !kept[e] {
				changes = append(changes, change{section: tag, old: e})
			}
		}
	}
	return changes
}

// content lists the children that Pacemaker keeps: elements and comments.
func content(e *etree.Element) []etree.Token {
	if e == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.Child), func(token etree.Token) bool {
		_, text := token.(*etree.CharData)
		return text
	})
}

func sameElement(a, b *etree.Element) bool {
	return a.Tag == b.Tag && len(a.Attr) == len(b.Attr) &&
		!slices.ContainsFunc(a.Attr, func(x etree.Attr) bool { return b.SelectAttrValue(x.FullKey(), "\x00") != x.Value }) &&
		slices.EqualFunc(a.ChildElements(), b.ChildElements(), sameElement)
}

// Patch is for `cibadmin --patch`, which refuses it unless the CIB is still at that version.
func (changes Changes) Patch(at Version) []byte {
	doc := etree.NewDocument()
	diff := doc.CreateElement("diff")
	diff.CreateAttr("format", "2")
	versions := diff.CreateElement("version")
	version := func(tag string, v Version) {
		e := versions.CreateElement(tag)
		e.CreateAttr("admin_epoch", strconv.Itoa(v.AdminEpoch))
		e.CreateAttr("epoch", strconv.Itoa(v.Epoch))
		e.CreateAttr("num_updates", strconv.Itoa(v.Updates))
	}
	version("source", at)
	version("target", Version{AdminEpoch: at.AdminEpoch, Epoch: at.Epoch + 1})
	step := func(operation, path string) *etree.Element {
		e := diff.CreateElement("change")
		e.CreateAttr("operation", operation)
		e.CreateAttr("path", "/cib/configuration/"+path)
		return e
	}
	for _, c := range changes {
		if c.old != nil {
			step("delete", c.section+"/"+c.old.Tag+"[@id='"+attr(c.old, "id")+"']")
		}
	}
	for _, c := range changes {
		if c.next != nil {
			create := step("create", c.section)
			create.CreateAttr("position", strconv.Itoa(c.position))
			create.AddChild(c.next.Copy())
		}
	}
	return printed(doc)
}

// Lines shows the changes to an operator, marking what goes with "-" and what comes with "+".
// Of a resource that stays, only what differs is shown.
func (changes Changes) Lines() []string {
	var lines []string
	for _, c := range changes {
		old, next := outline(c.old, "", ""), outline(c.next, "", "")
		for i, line := range next {
			mark := "+ "
			if slices.ContainsFunc(old, line.same) {
				mark = "  "
			}
			if mark == "+ " || line.heading || i == 0 {
				lines = append(lines, mark+line.text)
			}
			for _, gone := range old {
				if line.heading && gone.owner == line.owner && !slices.ContainsFunc(next, gone.same) {
					lines = append(lines, "- "+gone.text)
				}
			}
		}
		if c.next == nil {
			lines = append(lines, "- "+old[0].text)
		}
	}
	return lines
}

// outlineLine is one fact about the resource or constraint that owns it.
type outlineLine struct {
	owner, text string
	heading     bool
}

func (l outlineLine) same(other outlineLine) bool { return l == other }

func outline(e *etree.Element, owner, indent string) []outlineLine {
	if e == nil {
		return nil
	}
	words := []string{e.Tag}
	heading := owner == "" || kindOf(e) != ""
	if heading {
		owner = attr(e, "id")
		words = append(words, owner)
	}
	for _, a := range e.Attr {
		if a.Key != "id" {
			words = append(words, a.Key+"="+a.Value)
		}
	}
	var lines []outlineLine
	switch e.Tag {
	case "instance_attributes", "meta_attributes", "operations":
	case "nvpair":
		kind := strings.Replace(strings.TrimSuffix(e.Parent().Tag, "_attributes"), "instance", "param", 1)
		return []outlineLine{{owner, indent + kind + " " + cmp.Or(attr(e, "name"), attr(e, "id-ref")) + "=" + attr(e, "value"), false}}
	default:
		lines = append(lines, outlineLine{owner, indent + strings.Join(words, " "), heading})
		indent += "  "
	}
	// A collection's own attributes read better before its members.
	inner := e.ChildElements()
	slices.SortStableFunc(inner, func(a, b *etree.Element) int { return cmp.Compare(min(len(kindOf(a)), 1), min(len(kindOf(b)), 1)) })
	for _, child := range inner {
		lines = append(lines, outline(child, owner, indent)...)
	}
	return lines
}
