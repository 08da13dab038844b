package protocol

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxIndented bounds the arguments that are shown indented, since indenting
// deep JSON multiplies its size.
const maxIndented = 16 << 10

// lineMark begins each line of a text that has several. No line of JSON begins so,
// and so a text cannot pass for other arguments or for the lines after them.
const lineMark = "    | "

// Readable lays out a call's arguments for a person. They must be valid JSON.
func Readable(arguments []byte) []byte { return readableTexts(indentArguments(arguments)) }

// indentArguments formats arguments that have been validated, and so cannot fail.
func indentArguments(arguments []byte) jsontext.Value {
	formatted := jsontext.Value(arguments).Clone()
	if len(arguments) <= maxIndented {
		_ = formatted.Indent(jsontext.WithIndent("  "))
	}
	if len(arguments) > maxIndented || len(formatted) > 4*maxIndented {
		_ = formatted.Compact()
	}
	return formatted
}

// readableTexts makes the strings of valid JSON readable. A value with line breaks
// becomes marked lines, and any other string loses the escapes that it does not need.
func readableTexts(value jsontext.Value) []byte {
	if !bytes.Contains(value, []byte(`\`)) {
		return value
	}
	var out []byte
	copied := 0
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for {
		before := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil {
			return append(out, value[copied:]...)
		}
		if token.Kind() != '"' {
			continue
		}
		start := before + bytes.IndexByte(value[before:], '"')
		out = append(out, value[copied:start]...)
		copied = int(decoder.InputOffset())
		text := token.String()
		isName := bytes.HasPrefix(value[copied:], []byte(":"))
		if isName || !strings.Contains(text, "\n") {
			out, _ = jsontext.AppendQuote(out, text) // The decoder has found it valid.
			continue
		}
		out = fmt.Appendf(out, "%d lines\n%s", strings.Count(text, "\n")+1, lineMark)
		out = append(out, strings.ReplaceAll(text, "\n", "\n"+lineMark)...)
		// What follows starts a line of its own, with no comma that could be the text's.
		rest := bytes.TrimPrefix(value[copied:], []byte(","))
		copied = len(value) - len(rest)
		if !bytes.HasPrefix(rest, []byte("\n")) {
			out = append(out, "\n  "...)
		}
	}
}
