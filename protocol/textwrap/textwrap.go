// Package textwrap breaks text into the rows of a terminal, so that whoever shows
// a question knows how much room it takes and how each row begins.
package textwrap

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Continued is a mark for the rows that continue a line. With it, the middle of a
// long line cannot be mistaken for the start of another.
const Continued = "    ↳"

// tab replaces a tab character, which Codex's terminal UI would drop.
const tab = "    "

// Row is one row of a terminal.
type Row struct {
	Text string
	// Position grows from row to row. A place in the text has the same position at
	// every width.
	Position int
}

// Wrap breaks printable text into rows that are at most width columns wide, at a
// space if there is one. A row that continues a line begins with mark. If mark is
// empty, the space at a break is dropped. Nothing else is ever left out.
func Wrap(text string, width int, mark string) []Row {
	var rows []Row
	position := 0
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", tab), "\n") {
		rows = append(rows, wrapLine(line, position, width, mark)...)
		position += len(line) + 1
	}
	return rows
}

func wrapLine(line string, position, width int, mark string) []Row {
	end := rowEnd(line, width)
	rows := []Row{{Text: line[:end], Position: position}}
	for end < len(line) {
		start := end
		if mark == "" && line[start] == ' ' {
			start++
		}
		end = start + rowEnd(line[start:], width-Width(mark))
		rows = append(rows, Row{Text: mark + line[start:end], Position: position + start})
	}
	return rows
}

// rowEnd returns how many bytes of a line go into its first row. That is at least
// one character, however narrow the row.
func rowEnd(line string, width int) int {
	used := 0
	lastSpace := 0
	for at, r := range line {
		// A space in the first half, as in an indent, would waste most of the row.
		if r == ' ' && used > width/2 {
			lastSpace = at
		}
		used += runeWidth(r)
		if used <= width || at == 0 {
			continue
		}
		if lastSpace > 0 {
			return lastSpace
		}
		return letterStart(line, at)
	}
	return len(line)
}

// letterStart moves a break back so that it does not part a letter from its accent.
func letterStart(line string, at int) int {
	for start := at; start > 0; {
		r, _ := utf8.DecodeRuneInString(line[start:])
		if !unicode.IsMark(r) {
			return start
		}
		_, size := utf8.DecodeLastRuneInString(line[:start])
		start -= size
	}
	return at
}

// Width returns the most columns that a line of printable text may take.
func Width(line string) int {
	width := 0
	for _, r := range line {
		width += runeWidth(r)
	}
	return width
}

// runeWidth is an upper bound. Programs disagree about emoji and about characters
// newer than their tables, and a row that is too short hides nothing.
func runeWidth(r rune) int {
	const firstWide = 0x1100
	switch {
	case r < firstWide:
		return 1
	case r == '\u17d8' || r == '\u2e3a' || r == '\u2e3b': // a Khmer sign and the longest dashes
		return 4
	}
	return 2
}
