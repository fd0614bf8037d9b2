package cib

import (
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"
)

// HasID tells whether anything in the configuration has that id.
func (c *CIB) HasID(id string) bool { return c.byID[id] != nil }

// FreeID is the preferred id, numbered if need be to be one that is not taken.
func FreeID(preferred string, taken func(string) bool) string {
	id := preferred
	for n := 2; taken(id); n++ {
		id = preferred + "-" + strconv.Itoa(n)
	}
	return id
}

// add appends a new element, whose id is as near to the preferred one as is free.
func (c *CIB) add(parent *etree.Element, tag, preferredID string, attributes ...Attribute) *etree.Element {
	e := etree.NewElement(tag)
	if preferredID != "" {
		id := FreeID(preferredID, c.HasID)
		e.CreateAttr("id", id)
		c.byID[id] = e
	}
	for _, attribute := range attributes {
		if attribute.Value != "" {
			e.CreateAttr(attribute.Name, attribute.Value)
		}
	}
	attach(parent, e)
	return e
}

// attach appends an element, on a line of its own if the document is laid out in lines.
func attach(parent, e *etree.Element) {
	outer, inner := indentation(parent)
	if outer == "" {
		parent.AddChild(e)
		return
	}
	if blankAt(parent, len(parent.Child)-1) == "" {
		parent.CreateText(outer)
	}
	end := len(parent.Child) - 1
	parent.InsertChildAt(end, e)
	parent.InsertChildAt(end, etree.NewText(inner))
}

// indentation gives the white space that goes before an element and before its children.
func indentation(e *etree.Element) (outer, inner string) {
	lastLine := func(blank string) string {
		if i := strings.LastIndexByte(blank, '\n'); i >= 0 {
			return blank[i:]
		}
		return ""
	}
	outer, inner = lastLine(blankAt(e.Parent(), e.Index()-1)), lastLine(blankAt(e, 0))
	switch {
	case len(e.Child) > 1 && inner != "":
		return "\n" + strings.TrimPrefix(outer, "\n"), inner
	case len(e.Child) > 1:
		return "", ""
	}
	return outer, outer + "  "
}

// blankAt is the child at that index if it is white space, or else "".
func blankAt(parent *etree.Element, index int) string {
	if parent == nil || index < 0 || index >= len(parent.Child) {
		return ""
	}
	if text, ok := parent.Child[index].(*etree.CharData); ok && strings.TrimSpace(text.Data) == "" {
		return text.Data
	}
	return ""
}

// remove undoes add, the layout included.
func (c *CIB) remove(e *etree.Element) {
	walk(e, func(inner *etree.Element) {
		if id := attr(inner, "id"); c.byID[id] == inner {
			delete(c.byID, id)
		}
	})
	parent := e.Parent()
	if blankAt(parent, e.Index()-1) != "" {
		parent.RemoveChildAt(e.Index() - 1)
	}
	parent.RemoveChild(e)
	if len(parent.Child) == 1 && blankAt(parent, 0) != "" {
		parent.RemoveChildAt(0)
	}
}

// referenced lists the elements that some id-ref borrows, and that therefore are not one owner's to edit.
func (c *CIB) referenced() map[*etree.Element]bool {
	referenced := map[*etree.Element]bool{}
	walk(c.configuration(), func(e *etree.Element) {
		if target := c.byID[attr(e, "id-ref")]; target != nil {
			referenced[target] = true
		}
	})
	return referenced
}

// setAttribute makes a value the one that counts among the owner's sets, and touches nothing that
// the owner shares.
func (c *CIB) setAttribute(owner *etree.Element, tag string, attribute Attribute, shared map[*etree.Element]bool) {
	var set *etree.Element
	if sets := c.sets(owner, tag); len(sets) > 0 {
		set = sets[0]
	}
	named := func(pair *etree.Element) bool { return c.pair(pair).Name == attribute.Name }
	pairs := children(set, "nvpair")
	i := slices.IndexFunc(pairs, named)
	private := set != nil && set.Parent() == owner && !shared[set] && !hasRule(set)
	switch {
	case private && i >= 0 && !shared[pairs[i]] && attr(pairs[i], "id-ref") == "":
		pairs[i].CreateAttr("value", attribute.Value)
		return
	case !private || i >= 0:
		// Being last, a set with the best score so far comes first.
		set = c.add(owner, tag, attr(owner, "id")+"-"+tag, Attribute{"score", attr(set, "score")})
	}
	c.addPair(set, attribute)
}

func (c *CIB) addPair(set *etree.Element, attribute Attribute) {
	c.add(set, "nvpair", attr(set, "id")+"-"+attribute.Name, Attribute{"name", attribute.Name}).CreateAttr("value", attribute.Value)
}

// ownOperations gives the owner's list of operations, after replacing a borrowed one with a copy.
func (c *CIB) ownOperations(owner *etree.Element) *etree.Element {
	list := owner.SelectElement("operations")
	if list == nil {
		return c.add(owner, "operations", "")
	}
	if source := c.resolve(list); source != list {
		list.RemoveAttr("id-ref")
		for _, op := range children(source, "op") {
			c.addCopy(list, op, attr(owner, "id"))
		}
	}
	return list
}

// addCopy appends a copy of an element, with new ids that begin with a prefix.
func (c *CIB) addCopy(parent, source *etree.Element, prefix string) *etree.Element {
	clone := source.Copy()
	walk(clone, func(e *etree.Element) {
		if id := attr(e, "id"); id != "" {
			id = FreeID(prefix+"-"+id, c.HasID)
			e.CreateAttr("id", id)
			c.byID[id] = e
		}
	})
	attach(parent, clone)
	return clone
}

// ownOp gives the resource's own element for one of its operations, which may be borrowed or
// the template's.
func (r *Resource) ownOp(index int) *etree.Element {
	c := r.cib
	list := c.ownOperations(r.element)
	ops := r.opElements()
	wanted := ops[index]
	if wanted.Parent() == list {
		return wanted
	}
	// One operation overrides all of the template's with that name and role, so take them all.
	var own *etree.Element
	for _, op := range ops {
		if attr(op, "name") == attr(wanted, "name") && attr(op, "role") == attr(wanted, "role") {
			if clone := c.addCopy(list, op, r.ID); op == wanted {
				own = clone
			}
		}
	}
	return own
}

func (r *Resource) addOp(op Op) {
	interval := FormatDuration(op.Interval)
	e := r.cib.add(r.cib.ownOperations(r.element), "op", r.ID+"-"+op.Name+"-"+interval,
		Attribute{"name", op.Name}, Attribute{"interval", interval}, Attribute{"timeout", FormatDuration(op.Timeout)},
		Attribute{"on-fail", op.OnFail})
	for _, attribute := range op.Meta {
		r.cib.setAttribute(e, "meta_attributes", attribute, nil)
	}
}
