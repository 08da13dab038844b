package console

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/protocol/textwrap"
)

const (
	gap    = "  "
	indent = "    "
)

// Column is one column of a table of entries.
type Column[T any] struct {
	Heading string
	// Cell may return any text. An empty one shows as a dash.
	Cell func(T) string
	// Sparse leaves the column out if all of its cells are empty.
	Sparse bool

	// Yield, if over 0, lets the column leave a table that is too wide for the window. The
	// lowest leaves first. Its cells then stand below their rows, each after the Label.
	Yield int
	Label string
	// Spare has the column not shown at all once it has left.
	Spare bool
	// Whole has a cell below its row wrapped, and not cut at the window's edge.
	Whole bool
}

// Entries calls use for each entry in turn, and stops at the first error.
type Entries[T any] func(use func(T) error) error

// EntriesOf returns the entries of a slice.
func EntriesOf[T any](all []T) Entries[T] {
	return func(use func(T) error) error {
		for _, entry := range all {
			if err := use(entry); err != nil {
				return err
			}
		}
		return nil
	}
}

// placed is a column with its place in a table.
type placed[T any] struct {
	Column[T]
	width int
	left  bool
}

// cell returns an entry's printable text.
func (c *placed[T]) cell(entry T) string { return Line(c.Cell(entry)) }

// Width returns how many columns a terminal has, and 0 for anything else.
func Width(out io.Writer) int {
	columns, _ := windowOf(out)
	return columns
}

// WriteTable writes a table for a window of some width. With 0, each entry gets exactly one line.
// It goes through the entries twice, to measure and to write, so that it need keep none.
func WriteTable[T any](out io.Writer, width int, columns []Column[T], entries Entries[T]) error {
	table, err := measure(columns, entries)
	if err != nil {
		return err
	}
	for width > 0 && widthOf(table) > width {
		if !yieldOne(table) {
			break
		}
	}
	buffer := bufio.NewWriter(out)
	_, _ = buffer.WriteString(row(table, func(c *placed[T]) string { return c.Heading })) // Flush reports a failure.
	err = entries(func(entry T) error {
		text := row(table, func(c *placed[T]) string { return cmp.Or(c.cell(entry), "-") })
		for _, line := range linesBelow(table, entry, width-len(indent)) {
			text += indent + line + "\n"
		}
		_, err := buffer.WriteString(text)
		return err
	})
	return cmp.Or(err, buffer.Flush())
}

// measure returns the columns that the table needs, each as wide as its cells.
func measure[T any](columns []Column[T], entries Entries[T]) (table []*placed[T], err error) {
	for _, column := range columns {
		table = append(table, &placed[T]{Column: column})
	}
	err = entries(func(entry T) error {
		for _, c := range table {
			c.width = max(c.width, utf8.RuneCountInString(c.cell(entry)))
		}
		return nil
	})
	table = slices.DeleteFunc(table, func(c *placed[T]) bool { return c.Sparse && c.width == 0 })
	for _, c := range table {
		c.width = max(c.width, len(c.Heading))
	}
	return table, err
}

func widthOf[T any](table []*placed[T]) int {
	width := -len(gap)
	for _, c := range table {
		if !c.left {
			width += c.width + len(gap)
		}
	}
	return width
}

// yieldOne has the next column leave the table, and reports false if none may.
func yieldOne[T any](table []*placed[T]) bool {
	able := slices.DeleteFunc(slices.Clone(table), func(c *placed[T]) bool { return c.left || c.Yield == 0 })
	if len(able) == 0 {
		return false
	}
	slices.MinFunc(able, func(a, b *placed[T]) int { return a.Yield - b.Yield }).left = true
	return true
}

// row returns one line. A cell that has grown since it was measured pushes the others aside.
func row[T any](table []*placed[T], cell func(*placed[T]) string) string {
	var line strings.Builder
	padding := ""
	for _, c := range table {
		if !c.left {
			text := cell(c)
			line.WriteString(padding + text)
			padding = strings.Repeat(" ", max(c.width-utf8.RuneCountInString(text), 0)) + gap
		}
	}
	return line.String() + "\n"
}

// linesBelow returns the cells of a row that have left the table. Short ones share a line.
func linesBelow[T any](table []*placed[T], entry T, width int) (lines []string) {
	const between = "   "
	for _, c := range table {
		if !c.left || c.Spare || c.cell(entry) == "" {
			continue
		}
		text := c.Label + c.cell(entry)
		switch last := len(lines) - 1; {
		case last >= 0 && textwrap.Width(lines[last]+between+text) <= width:
			lines[last] += between + text
		case c.Whole:
			for _, part := range textwrap.Wrap(text, width, "") {
				lines = append(lines, part.Text)
			}
		default:
			lines = append(lines, cut(text, width))
		}
	}
	return lines
}

// cut shortens printable text to a width, and adds an ellipsis if it was wider.
func cut(text string, width int) string {
	const ellipsis = "…"
	if textwrap.Width(text) <= width {
		return text
	}
	used := textwrap.Width(ellipsis)
	for at, r := range text {
		if used += textwrap.Width(string(r)); used > width {
			return text[:at] + ellipsis
		}
	}
	return text
}
