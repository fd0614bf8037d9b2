package manual

import (
	"fmt"
	"strings"
)

type markdown struct{ strings.Builder }

func newMarkdown(title string) *markdown {
	m := &markdown{}
	fmt.Fprintf(m, "<!-- %s -->\n\n# %s\n", notice, title)
	return m
}

func (m *markdown) heading(text string)    { fmt.Fprintf(m, "\n## %s\n", text) }
func (m *markdown) subheading(text string) { fmt.Fprintf(m, "\n### %s\n", text) }
func (m *markdown) paragraph(text string)  { fmt.Fprintf(m, "\n%s\n", escapeMarkdown(text)) }
func (m *markdown) literal(text string)    { fmt.Fprintf(m, "\n```\n%s\n```\n", text) }

func (m *markdown) definitions(termTitle string, list []definition) {
	fmt.Fprintf(m, "\n| %s | Meaning |\n| --- | --- |\n", termTitle)
	for _, item := range list {
		fmt.Fprintf(m, "| `%s` | %s |\n", strings.ReplaceAll(item.term, "|", `\|`), escapeMarkdown(item.meaning))
	}
}

func escapeMarkdown(text string) string {
	return strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "*", `\*`).Replace(text)
}
