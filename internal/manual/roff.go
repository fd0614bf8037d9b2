package manual

import (
	"fmt"
	"strings"
)

type roff struct{ strings.Builder }

// newRoff leaves the date out, so that the page changes only with the program.
func newRoff(name string, section int, summary string) *roff {
	r := &roff{}
	fmt.Fprintf(r, ".\\\" %s\n.TH %s %d \"\" ocf\\-k8s\n.nh\n.ad l\n", notice, escapeRoff(strings.ToUpper(name)), section)
	r.heading("Name")
	fmt.Fprintln(r, escapeRoff(name+" - "+summary))
	return r
}

func (r *roff) heading(text string)    { fmt.Fprintf(r, ".SH %s\n", escapeRoff(strings.ToUpper(text))) }
func (r *roff) subheading(text string) { fmt.Fprintf(r, ".SS %s\n", escapeRoff(text)) }
func (r *roff) paragraph(text string)  { fmt.Fprintf(r, ".PP\n%s\n", escapeRoff(text)) }
func (r *roff) literal(text string) {
	fmt.Fprintf(r, ".PP\n.RS 4\n.nf\n%s\n.fi\n.RE\n", escapeRoff(text))
}

func (r *roff) definitions(_ string, list []definition) {
	for _, item := range list {
		fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n%s\n", escapeRoff(item.term), escapeRoff(item.meaning))
	}
}

// escapeRoff keeps hyphens and quotes as typed, and a line's leading dot from becoming a request.
func escapeRoff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n.", "\n\\&.").Replace("\n" + text)[1:]
}
