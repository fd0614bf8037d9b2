package definition

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
)

// Format is a syntax for a definition.
type Format string

// The formats.
const (
	XML       Format = "xml"
	CRM       Format = "crm"
	PCS       Format = "pcs"
	Hacluster Format = "hacluster"
)

// Formats lists every format.
func Formats() []Format { return []Format{XML, CRM, PCS, Hacluster} }

// ParseFormat checks a format's name.
func ParseFormat(name string) (Format, error) {
	if format := Format(strings.ToLower(name)); slices.Contains(Formats(), format) {
		return format, nil
	}
	return "", fmt.Errorf("unknown format %.20q; name xml, crm, pcs or hacluster", name)
}

// Generate writes the definition for a request. The cluster matters only if it has one of the same
// things under another id, or the reverse; the definition is then made to fit it.
func Generate(request Request, cluster *cib.CIB, format Format) (text string, err error) {
	request.ForHacluster = format == Hacluster
	design := Build(request, cib.Empty())
	if clashes(cib.Empty().With(design.Definition), cluster) {
		if design = Build(request, cluster); len(design.Conflicts) > 0 {
			return "", errors.New(strings.Join(design.Conflicts, "; "))
		}
		// An entry cannot restate a member of a group.
		design.Entries = slices.DeleteFunc(design.Entries, func(entry cib.Entry) bool {
			r := cluster.Resource(entry.ID)
			return r != nil && r.Parent != nil && r.Parent.Kind != cib.Clone
		})
	}
	switch format {
	case XML:
		text = string(design.XML())
	case CRM:
		text = crmText(design.Definition)
	case PCS:
		text = pcsScript(design.Definition)
	case Hacluster:
		text, err = RelationData(design.Definition)
	}
	return text, err
}

// clashes tells whether loading a definition would define something twice, or redefine something else.
func clashes(defined, cluster *cib.CIB) bool {
	type purpose struct {
		managed, observed spec.Unit
		address           netip.Addr
	}
	purposeOf := func(r *cib.Resource) purpose {
		p := purpose{managed: r.Unit(), address: r.Address()}
		if r.Agent == cib.ReadyAgent() {
			config, _ := r.Config()
			p.observed = cmp.Or(config.Unit, "an endpoint")
		}
		return p
	}
	ours := map[purpose]*cib.Resource{}
	for _, r := range defined.Primitives() {
		ours[purposeOf(r)] = r
	}
	return slices.ContainsFunc(cluster.Primitives(), func(r *cib.Resource) bool {
		twin := ours[purposeOf(r)]
		return twin != defined.Resource(r.ID) || twin != nil && twin.Agent != r.Agent
	})
}

// isPlain tells whether a word needs no quoting in crm syntax or in a shell.
func isPlain(word string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@"
	return word != "" && strings.Trim(word, plain) == ""
}

// Quote makes one word of any text, for a shell or for crm, which splits words as a shell does.
func Quote(text string) string {
	if isPlain(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// pairs writes a keyword and its attributes, or nothing where there are none.
func pairs(keyword string, attributes cib.Attributes) []string {
	if len(attributes) == 0 {
		return nil
	}
	words := []string{keyword}
	for _, attribute := range attributes {
		words = append(words, attribute.Name+"="+Quote(attribute.Value))
	}
	return []string{strings.TrimSpace(strings.Join(words, " "))}
}

// clauses is a primitive's body, which crm and pcs spell alike but for the word before the parameters.
func clauses(entry cib.Entry, paramsKeyword string) []string {
	clauses := slices.Concat(pairs(paramsKeyword, entry.Params), pairs("meta", entry.Meta))
	for _, op := range entry.Ops {
		// crm takes an operation's attributes in this order only.
		attributes := cib.Attributes{
			{Name: "interval", Value: cib.FormatDuration(op.Interval)}, {Name: "timeout", Value: cib.FormatDuration(op.Timeout)},
			{Name: "role", Value: op.Role}, {Name: "on-fail", Value: op.OnFail},
		}
		attributes = slices.DeleteFunc(attributes, func(a cib.Attribute) bool { return a.Value == "" || a.Name == "timeout" && op.Timeout == 0 })
		clauses = append(clauses, pairs("op "+op.Name, attributes)...)
	}
	return clauses
}

// ruleText is a rule's expressions, which crm and pcs spell alike.
func ruleText(rule *cib.Rule) string {
	var tests []string
	for _, test := range rule.Expressions {
		if test.Value == "" {
			tests = append(tests, test.Operation+" "+test.Attribute)
		} else {
			tests = append(tests, test.Attribute+" "+test.Operation+" "+test.Value)
		}
	}
	if rule.Any {
		return strings.Join(tests, " or ")
	}
	return strings.Join(tests, " and ")
}

const continued = " \\\n    "
