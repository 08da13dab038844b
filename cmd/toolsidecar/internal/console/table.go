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

// filled is a column with its printable cells.
type filled[T any] struct {
	Column[T]
	cells []string
	width int
	left  bool
}

// Width returns how many columns a terminal has, and 0 for anything else.
func Width(out io.Writer) int {
	columns, _ := windowOf(out)
	return columns
}

// WriteTable writes a table for a window of some width. With 0, each entry gets exactly one line.
func WriteTable[T any](out io.Writer, width int, columns []Column[T], entries []T) error {
	table := fill(columns, entries)
	for width > 0 && widthOf(table) > width {
		if !yieldOne(table) {
			break
		}
	}
	buffer := bufio.NewWriter(out)
	writeRow(buffer, table, func(c *filled[T]) string { return c.Heading })
	for i := range entries {
		writeRow(buffer, table, func(c *filled[T]) string { return cmp.Or(c.cells[i], "-") })
		for _, line := range linesBelow(table, i, width-len(indent)) {
			_, _ = buffer.WriteString(indent + line + "\n") // Flush reports a failure.
		}
	}
	return buffer.Flush()
}

func fill[T any](columns []Column[T], entries []T) (table []*filled[T]) {
	for _, column := range columns {
		c := &filled[T]{Column: column}
		for _, entry := range entries {
			cell := Line(column.Cell(entry))
			c.cells = append(c.cells, cell)
			c.width = max(c.width, utf8.RuneCountInString(cell))
		}
		if c.width > 0 || !c.Sparse {
			c.width = max(c.width, len(c.Heading))
			table = append(table, c)
		}
	}
	return table
}

func widthOf[T any](table []*filled[T]) int {
	width := -len(gap)
	for _, c := range table {
		if !c.left {
			width += c.width + len(gap)
		}
	}
	return width
}

// yieldOne has the next column leave the table, and reports false if none may.
func yieldOne[T any](table []*filled[T]) bool {
	able := slices.DeleteFunc(slices.Clone(table), func(c *filled[T]) bool { return c.left || c.Yield == 0 })
	if len(able) == 0 {
		return false
	}
	slices.MinFunc(able, func(a, b *filled[T]) int { return a.Yield - b.Yield }).left = true
	return true
}

func writeRow[T any](out *bufio.Writer, table []*filled[T], cell func(*filled[T]) string) {
	padding := ""
	for _, c := range table {
		if !c.left {
			text := cell(c)
			_, _ = out.WriteString(padding + text) // Flush reports a failure.
			padding = strings.Repeat(" ", c.width-utf8.RuneCountInString(text)) + gap
		}
	}
	_ = out.WriteByte('\n')
}

// linesBelow returns the cells of a row that have left the table. Short ones share a line.
func linesBelow[T any](table []*filled[T], row, width int) (lines []string) {
	const between = "   "
	for _, c := range table {
		if !c.left || c.Spare || c.cells[row] == "" {
			continue
		}
		text := c.Label + c.cells[row]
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
