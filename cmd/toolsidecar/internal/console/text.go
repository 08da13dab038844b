// Package console shows questions to a person at a terminal and reads the
// answers, a line at a time. What a model or a tool wrote stays text: it cannot
// move the cursor, or pass for a line of ours.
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

// quoted makes text printable, with a bar before each of its lines. For a terminal it
// wraps them, since a row that the terminal itself began would have no bar.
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

// Describe returns the lines that put a question, for writing to out. Nothing of it is
// cut. If its start will have scrolled out of a terminal's window, the last line says so.
func Describe(question protocol.Interaction, out io.Writer) string {
	columns, rows := windowOf(out)
	text := describe(question, columns)
	const rowsBelow = 2 // for the prompt
	lines := strings.Count(text, "\n")
	if rows > 0 && lines > rows-rowsBelow {
		const notice = "That was %d lines, more than this window shows. " +
			"Scroll up, or pipe `toolsidecar inbox` to a pager.\n"
		text += fmt.Sprintf(notice, lines)
	}
	return text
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

// describe wraps nothing if columns is 0.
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
