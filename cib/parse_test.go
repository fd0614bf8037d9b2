package cib

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func sampleText(t testing.TB) string {
	text, err := os.ReadFile("testdata/cluster.xml")
	require.NoError(t, err)
	return string(text)
}

func mustParse(t testing.TB, text string) *CIB {
	t.Helper()
	c, err := Parse([]byte(text))
	require.NoError(t, err)
	return c
}

func configured(t testing.TB, resources, rest string) *CIB {
	return mustParse(t, "<configuration><resources>"+resources+"</resources>"+rest+"</configuration>")
}

func TestParseKeepsTheText(t *testing.T) {
	assert.Equal(t, sampleText(t), string(mustParse(t, sampleText(t)).Bytes()))
}

func TestParseReadsFilesAsPeopleSaveThem(t *testing.T) {
	clean := sampleText(t)
	declared := func(name string) string { return `<?xml version="1.0" encoding="` + name + `"?>` + "\n" + clean }
	encoded := func(e encoding.Encoding, text string) string {
		out, err := e.NewEncoder().String(text)
		require.NoError(t, err)
		return out
	}
	for name, saved := range map[string]struct{ text, want string }{
		"BOM":              {"\ufeff" + clean, clean},
		"CRLF":             {strings.ReplaceAll(clean, "\n", "\r\n"), clean},
		"blank lines":      {"\n\n" + declared("utf-8"), declared("UTF-8")},
		"Latin-1":          {encoded(charmap.ISO8859_1, declared("ISO-8859-1")), declared("UTF-8")},
		"Windows":          {encoded(charmap.Windows1252, declared("windows-1252")), declared("UTF-8")},
		"Python's UTF-8":   {declared("utf8"), declared("UTF-8")},
		"Python's Windows": {encoded(charmap.Windows1252, declared("cp1252")), declared("UTF-8")},
		"UTF-16":           {encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), declared("UTF-16")), declared("UTF-8")},
		"wrapped text":     {strings.Replace(clean, "café &amp;", "café\r\n&amp;", 1), clean},
	} {
		assert.Equal(t, saved.want, string(mustParse(t, saved.text).Bytes()), name)
	}
}

func TestParseKeepsAnEscapedLineBreak(t *testing.T) {
	const text = `<primitive id="a" description="one&#xA;two"/>`
	assert.Equal(t, text, string(mustParse(t, text).Bytes()))
}

func TestParseNamesTheFault(t *testing.T) {
	sample := sampleText(t)
	for want, texts := range map[string][]string{
		"is empty":                 {"", " \n", "\ufeff"},
		"truncated":                {sample[:len(sample)/2], strings.TrimSuffix(sample, "</cib>\n"), "<cib", "<cib><!-- a"},
		"crm configure show":       {"node 1: n1\nprimitive web systemd:nginx\n", "\ufeffprimitive web systemd:nginx \\\r\n"},
		"not XML":                  {`{"cib": 1}`, "Cluster Name: lab\n"},
		"line 2: element <a>":      {"<cib>\n<a></b></cib>"},
		"invalid UTF-8":            {"<cib a='caf\xe9'/>"},
		"unknown encoding":         {`<?xml version="1.0" encoding="klingon"?><cib/>`},
		"is not a CIB":             {"<html/>", "<status/>"},
		"one top-level element":    {"<cib/><cib/>", "<!-- nothing -->"},
		"stray text":               {"<cib/>\nroot@n1:~# "},
		"deeper than the limit":    {strings.Repeat("<cib>", 1_000_000)},
		"invalid character entity": {`<!DOCTYPE cib [<!ENTITY a "aaaa">]><cib id="&a;"/>`},
	} {
		for _, text := range texts {
			_, err := Parse([]byte(text))
			assert.ErrorContains(t, err, want, "%.40q", text)
		}
	}
	_, err := Parse(make([]byte, MaxSize+1))
	assert.ErrorContains(t, err, "larger than the limit of 128 MiB")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sampleText(f)))
	f.Add(randomCIB(1))
	f.Add([]byte(`<primitive id="a" class="systemd" type="a" template="a"><operations id-ref="a"/></primitive>`))
	f.Add([]byte(`<cib><status><node_state/></status></cib>`))
	f.Fuzz(func(t *testing.T, data []byte) {
		given := bytes.Clone(data)
		c, err := Parse(data)
		require.Equal(t, given, data)
		if err != nil {
			return
		}
		c.Nodes()
		c.PossibleNodes(c.Entangled(IDs(c.Primitives())))
		for _, direction := range []Direction{ToAgent, ToClass} {
			conversion, err := c.Convert(direction, nil)
			require.NoError(t, err)
			Compare(c, conversion.Result.Hold(conversion.Primitives(), nil)).Lines()
			again, err := mustParse(t, string(conversion.Result.Bytes())).Convert(direction, nil)
			require.NoError(t, err)
			require.Empty(t, again.Converted)
		}
	})
}
