// Package screen lays text out for a terminal or a pipe.
package screen

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Tone is what a piece of text means to its reader.
type Tone string

// The tones, each with its terminal code.
const (
	Plain   Tone = ""
	Heading Tone = "1"
	Bad     Tone = "31"
	Good    Tone = "32"
	Notable Tone = "33"
)

// Cell is a piece of text in one tone.
type Cell struct {
	Text string
	Tone Tone
}

// Screen collects lines.
type Screen struct {
	Colour bool
	text   strings.Builder
}

// Line writes cells with nothing between them.
func (s *Screen) Line(cells ...Cell) {
	for _, cell := range cells {
		// Exit reasons and names come from outside, and must not drive the terminal.
		text := strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, cell.Text)
		if s.Colour && cell.Tone != Plain {
			text = "\x1b[" + string(cell.Tone) + "m" + text + "\x1b[0m"
		}
		s.text.WriteString(text)
	}
	s.text.WriteByte('\n')
}

// Printf writes one line in one tone.
func (s *Screen) Printf(tone Tone, format string, args ...any) {
	s.Line(Cell{fmt.Sprintf(format, args...), tone})
}

// Table aligns rows of equal length. A tabwriter would count the colour codes as text.
func (s *Screen) Table(rows [][]Cell) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell.Text))
		}
	}
	for _, row := range rows {
		line := []Cell{row[0]}
		for i, cell := range row[1:] {
			line = append(line, Cell{Text: strings.Repeat(" ", widths[i]-utf8.RuneCountInString(row[i].Text)+2)}, cell)
		}
		s.Line(line...)
	}
}

// WriteTo writes out all that has been collected.
func (s *Screen) WriteTo(out io.Writer) (int64, error) {
	n, err := io.WriteString(out, s.text.String())
	return int64(n), err
}

// Count words a number of things whose plural takes an s.
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
