// Package console shows questions to a person at a terminal and reads the
// answers, a line at a time. Text from a model or a tool is escaped and marked, so
// that it cannot move the cursor or look like a line that toolsidecar wrote.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/textwrap"
)

// IsTerminal reports whether a person may be at the other end of a file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Line makes text printable, and keeps it to one line and one cell of a table.
func Line(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(protocol.Printable(text), "\n", `\n`), "\t", `\t`)
}

// quoted makes text printable, with a bar before each line. If columns is not 0 it
// wraps the lines itself, since a row that the terminal wrapped would have no bar.
func quoted(text string, columns int) string {
	const bar = "  | "
	text = protocol.Printable(strings.TrimRight(text, "\n"))
	if columns == 0 {
		return bar + strings.ReplaceAll(text, "\n", "\n"+bar) + "\n"
	}
	var out strings.Builder
	for _, row := range textwrap.Wrap(text, columns-len(bar), textwrap.Continued) {
		out.WriteString(bar + row.Text + "\n")
	}
	return out.String()
}

// Quote formats a model's or a tool's text for writing to out, with a bar before each line.
func Quote(text string, out io.Writer) string { return quoted(text, Width(out)) }

// Restate is like [Describe], for a question that is part of a longer text.
func Restate(question protocol.Interaction, out io.Writer) string {
	return describe(question, Width(out))
}

// Describe formats a question for writing to out, and leaves nothing out. If its start
// will scroll out of a terminal's window, a last line says so.
func Describe(question protocol.Interaction, out io.Writer) string {
	columns, _ := windowOf(out)
	text := describe(question, columns)
	if lines, scrolls := Scrolls(text, out); scrolls {
		const notice = "That was %d lines, more than this window shows. " +
			"Scroll up, or pipe `toolsidecar inbox` to a pager.\n"
		text += fmt.Sprintf(notice, lines)
	}
	return text
}

// Scrolls counts the lines of a text, and reports whether the first will have left a terminal's window
// once a prompt stands below them.
func Scrolls(text string, out io.Writer) (lines int, scrolls bool) {
	const rowsBelow = 2 // for the prompt
	_, rows := windowOf(out)
	lines = strings.Count(text, "\n")
	return lines, rows > 0 && lines > rows-rowsBelow
}

// windowOf returns the size of a terminal, and zeros for anything else.
func windowOf(out io.Writer) (columns, rows int) {
	file, isFile := out.(*os.File)
	if !isFile {
		return 0, 0
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, 0
	}
	return columns, rows
}

// describe formats a question for a window that is columns wide. With 0 it wraps nothing.
func describe(question protocol.Interaction, columns int) string {
	verb := "asks"
	if question.Kind == protocol.KindApproval {
		verb = "needs approval"
	}
	text := fmt.Sprintf("%s %s:\n%s", Line(question.Tool), verb, quoted(question.Title, columns))
	if question.Body != "" {
		text += quoted(question.Body, columns)
	}
	for i, choice := range question.Choices {
		if numbered(question.Choices) {
			text += fmt.Sprintf("  %d. %s\n", i+1, Line(choice))
		} else {
			text += "  - " + Line(choice) + "\n"
		}
	}
	if question.Kind == protocol.KindForm {
		for _, field := range Fields(question.Schema) {
			text += "  - " + field.describe() + "\n"
		}
	}
	return text
}
