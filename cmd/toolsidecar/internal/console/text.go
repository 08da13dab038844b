// Package console shows questions to a person at a terminal and reads the
// answers, a line at a time. What a model or a tool wrote stays text: it cannot
// move the cursor, or pass for a line of ours.
package console

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// IsTerminal reports whether a person may be at the other end of a file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Line makes text printable, and keeps it to one line and one cell of a table.
func Line(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(protocol.Printable(text), "\n", `\n`), "\t", `\t`)
}

// quoted makes text printable, with a bar before each of its lines.
func quoted(text string) string {
	const bar = "  | "
	return bar + strings.ReplaceAll(protocol.Printable(strings.TrimRight(text, "\n")), "\n", "\n"+bar) + "\n"
}

// Describe returns the lines that put a question: nothing of it is cut.
func Describe(question protocol.Interaction) string {
	verb := "asks"
	if question.Kind == protocol.KindApproval {
		verb = "needs approval"
	}
	text := fmt.Sprintf("%s %s:\n%s", Line(question.Tool), verb, quoted(question.Title))
	if question.Body != "" {
		text += quoted(question.Body)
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
