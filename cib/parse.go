package cib

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/beevik/etree"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse refuses input past these limits.
const (
	MaxSize  = 128 << 20
	MaxDepth = 64
)

// Parse reads a whole CIB, or the fragment that cibadmin prints for its configuration, its
// resources or one resource.
func Parse(data []byte) (*CIB, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the CIB is larger than the limit of %d MiB", MaxSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("cannot decode the CIB: %w", err)
	}
	decoded := len(text) != len(data)
	text = bytes.TrimLeft(text, " \t\r\n")
	if len(text) == 0 {
		return nil, errors.New("the CIB is empty")
	}
	if text[0] != '<' {
		return nil, notXML(text)
	}
	text = unwrapValues(text)
	doc := etree.NewDocument()
	doc.ReadSettings = etree.ReadSettings{MaxDepth: MaxDepth, CharsetReader: charsetReader(decoded)}
	if err := doc.ReadFromBytes(text); err != nil {
		return nil, malformed(text, doc.ReadSettings, err)
	}
	if err := checkRoot(doc); err != nil {
		return nil, err
	}
	for _, token := range doc.Child {
		if declaration, ok := token.(*etree.ProcInst); ok && declaration.Target == "xml" && strings.Contains(declaration.Inst, "encoding") {
			declaration.Inst = `version="1.0" encoding="UTF-8"`
		}
	}
	return index(doc), nil
}

// charsetReader honours the declared encoding, unless a byte order mark has already settled it.
func charsetReader(decoded bool) func(string, io.Reader) (io.Reader, error) {
	return func(name string, input io.Reader) (io.Reader, error) {
		if decoded {
			return input, nil
		}
		encoding, err := htmlindex.Get(name)
		if err != nil {
			return nil, errors.New("unknown encoding; save the file as UTF-8")
		}
		return encoding.NewDecoder().Reader(input), nil
	}
}

// unwrapValues turns a line break or tab inside an attribute's value into a space. XML requires
// that and Pacemaker does it, but Go's decoder does not, so we would write back another value.
func unwrapValues(text []byte) []byte {
	out := text[:0]
	var inTag bool
	var quote byte
	for i := 0; i < len(text); i++ {
		b := text[i]
		switch {
		case b > '>':
		case quote != 0 && b == '\r' && bytes.HasPrefix(text[i+1:], []byte("\n")):
			continue
		case quote != 0 && (b == '\r' || b == '\n' || b == '\t'):
			b = ' '
		case quote != 0 && b == quote:
			quote = 0
		case quote != 0:
		case inTag && (b == '"' || b == '\''):
			quote = b
		case b == '<' && bytes.HasPrefix(text[i:], []byte("<!--")):
			comment, _, _ := bytes.Cut(text[i:], []byte("-->"))
			out, i = append(out, comment...), i+len(comment)-1
			continue
		case b == '<' || b == '>':
			inTag = b == '<' && !bytes.HasPrefix(text[i:], []byte("<!")) && !bytes.HasPrefix(text[i:], []byte("<?"))
		}
		out = append(out, b)
	}
	return out
}

func notXML(text []byte) error {
	const remedy = "save the XML with `cibadmin --query`"
	word, _, _ := bytes.Cut(text[:min(len(text), 20)], []byte(" "))
	if slices.Contains([]string{"node", "primitive", "property", "clone", "group", "rsc_template", "rsc_defaults"}, string(word)) {
		return errors.New("this is `crm configure show` text, not XML; " + remedy)
	}
	return fmt.Errorf("the CIB is not XML: it begins with %q; %s", word, remedy)
}

// malformed asks the strict decoder where the fault is, since etree does not say.
func malformed(text []byte, settings etree.ReadSettings, err error) error {
	if errors.Is(err, etree.ErrMaxDepth) {
		return fmt.Errorf("the CIB nests deeper than the limit of %d levels", MaxDepth)
	}
	if errors.Is(err, etree.ErrXML) {
		decoder := xml.NewDecoder(bytes.NewReader(text))
		decoder.CharsetReader = settings.CharsetReader
		for err = nil; err == nil; {
			_, err = decoder.Token()
		}
	}
	var syntax *xml.SyntaxError
	if errors.As(err, &syntax) && strings.HasPrefix(syntax.Msg, "unexpected EOF") {
		return fmt.Errorf("the CIB is truncated: it ends on line %d with an element still open", syntax.Line)
	}
	return fmt.Errorf("the CIB is not well-formed: %w", err)
}

func checkRoot(doc *etree.Document) error {
	roots := doc.ChildElements()
	if len(roots) != 1 {
		return fmt.Errorf("a CIB has one top-level element, and this has %d", len(roots))
	}
	for _, token := range doc.Child {
		if text, ok := token.(*etree.CharData); ok && strings.TrimSpace(text.Data) != "" {
			return fmt.Errorf("the CIB is followed by stray text: %.30q", strings.TrimSpace(text.Data))
		}
	}
	if tag := roots[0].Tag; tag != "cib" && tag != "configuration" && tag != "resources" && kindOf(roots[0]) == "" {
		return fmt.Errorf("<%.30s> is not a CIB, its configuration or its resources; save one with `cibadmin --query`", tag)
	}
	return nil
}
