package elicit

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/protocol/textwrap"
)

// A message that takes more than this much of a terminal counts as long. It is what
// Codex's terminal UI has left for a form's message in a window of 80 by 24.
const (
	shortColumns = 76
	shortRows    = 13
)

// Paragraphs joins the parts that are not empty, with a blank line between them.
func Paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}

// Size says how long a text is, as in "52 lines, 2310 characters".
func Size(text string) string {
	lines := strings.Count(text, "\n") + 1
	if lines == 1 {
		return fmt.Sprintf("1 line, %d characters", utf8.RuneCountInString(text))
	}
	return fmt.Sprintf("%d lines, %d characters", lines, utf8.RuneCountInString(text))
}

// LeadWithSize puts the size of a long message before it, since a client may cut off
// its end with no mark. flags are those that `toolsidecar inbox` needs.
func LeadWithSize(message, flags string) string {
	mayBeShort := len(message) <= shortRows*shortColumns*utf8.UTFMax
	if mayBeShort && len(textwrap.Wrap(message, shortColumns, "")) <= shortRows {
		return message
	}
	const lead = "This prompt is long: %s. If you cannot see all of it, read it with `toolsidecar inbox%s`."
	return Paragraphs(fmt.Sprintf(lead, Size(message), flags), message)
}
