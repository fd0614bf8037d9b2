// Package cib holds Pacemaker's cluster information base as a value: read it, build on it, convert
// it, compare it and print it. It does no I/O. A CIB never changes; every edit returns a new one
// that keeps whatever this package does not understand.
package cib

import (
	"bytes"
	"strconv"

	"github.com/beevik/etree"
)

// CIB is a whole CIB, its configuration, its resources section or one resource.
type CIB struct {
	doc *etree.Document
	// byID holds the configuration's elements, never the status section's.
	byID      map[string]*etree.Element
	resources []*Resource
	resource  map[string]*Resource
}

func index(doc *etree.Document) *CIB { return indexLike(doc, &CIB{}) }

// indexLike takes the size of its maps from a CIB that is nearly the same.
func indexLike(doc *etree.Document, like *CIB) *CIB {
	c := &CIB{doc: doc, byID: make(map[string]*etree.Element, len(like.byID)), resource: make(map[string]*Resource, len(like.resource))}
	walk(c.configuration(), func(e *etree.Element) {
		if id := attr(e, "id"); id != "" && !refersByID(e) {
			c.byID[id] = e
		}
	})
	if section := c.section("resources"); section != nil {
		c.indexResources(section.ChildElements(), nil)
	} else {
		c.indexResources([]*etree.Element{doc.Root()}, nil)
	}
	return c
}

// refersByID tells whether the element's id names something else, or lies outside the id space.
func refersByID(e *etree.Element) bool {
	switch e.Tag {
	case "resource_ref", "obj_ref", "role", "node":
		return true
	}
	return false
}

// edit returns a copy that change has altered. change must look elements up in the copy it is given.
func (c *CIB) edit(change func(*CIB)) *CIB {
	draft := indexLike(c.doc.Copy(), c)
	change(draft)
	return indexLike(draft.doc, draft)
}

// Bytes prints the CIB as UTF-8 XML, laid out as it was read.
func (c *CIB) Bytes() []byte { return printed(c.doc) }

func printed(doc *etree.Document) []byte {
	var out bytes.Buffer
	// Only the canonical form escapes a line break in a value, which a reader would turn into a space.
	settings := etree.WriteSettings{CanonicalAttrVal: true, CanonicalText: true}
	for _, token := range doc.Child {
		token.WriteTo(&out, &settings)
	}
	return out.Bytes()
}

// Version orders CIBs. Epoch and AdminEpoch rise with the configuration, Updates with the status.
type Version struct{ AdminEpoch, Epoch, Updates int }

// SameConfiguration tells whether nobody edited the configuration between the two versions.
func (v Version) SameConfiguration(other Version) bool {
	return v.AdminEpoch == other.AdminEpoch && v.Epoch == other.Epoch
}

// Version is zero for a fragment.
func (c *CIB) Version() Version {
	root := c.doc.Root()
	return Version{number(root, "admin_epoch"), number(root, "epoch"), number(root, "num_updates")}
}

// HasQuorum tells whether the partition that wrote this CIB was quorate.
func (c *CIB) HasQuorum() bool { return IsTrue(attr(c.doc.Root(), "have-quorum")) }

// Property is a cluster option, or "" where it is unset.
func (c *CIB) Property(name string) string {
	return c.attributes(c.section("crm_config"), "cluster_property_set").Get(name)
}

// Fences tells whether fencing is on.
func (c *CIB) Fences() bool {
	return !IsFalse(c.Property("fencing-enabled")) && !IsFalse(c.Property("stonith-enabled"))
}

func (c *CIB) configuration() *etree.Element {
	if root := c.doc.Root(); root.Tag != "cib" {
		return root
	}
	return c.doc.Root().SelectElement("configuration")
}

// section is a child of the configuration, or nil.
func (c *CIB) section(tag string) *etree.Element {
	if top := c.configuration(); top == nil || top.Tag == tag {
		return top
	}
	return c.configuration().SelectElement(tag)
}

// resolve follows an id-ref, and gives nil for one that leads nowhere.
func (c *CIB) resolve(e *etree.Element) *etree.Element {
	if ref := attr(e, "id-ref"); ref != "" {
		return c.byID[ref]
	}
	return e
}

// walk, attr, number and children all take nil for an empty element.
func walk(e *etree.Element, visit func(*etree.Element)) {
	if e == nil {
		return
	}
	visit(e)
	for _, token := range e.Child {
		if child, ok := token.(*etree.Element); ok {
			walk(child, visit)
		}
	}
}

func attr(e *etree.Element, key string) string {
	if e != nil {
		for i := range e.Attr {
			if e.Attr[i].Key == key {
				return e.Attr[i].Value
			}
		}
	}
	return ""
}

func number(e *etree.Element, key string) int {
	n, _ := strconv.Atoi(attr(e, key))
	return n
}

func children(e *etree.Element, tag string) []*etree.Element {
	if e == nil {
		return nil
	}
	var found []*etree.Element
	for _, token := range e.Child {
		if child, ok := token.(*etree.Element); ok && child.Tag == tag {
			found = append(found, child)
		}
	}
	return found
}
