package protocol

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Printable makes text safe to show to a person. Characters that could redraw
// a terminal, reorder a line or hide in it become \uXXXX escapes, so JSON stays
// the same JSON. Newlines and tabs are kept.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unprintable) {
		return strings.ToValidUTF8(text, "\uFFFD")
	}
	var out strings.Builder
	for _, r := range text {
		if !unprintable(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func unprintable(r rune) bool {
	switch r {
	case '\n', '\t', '\u200c', '\u200d': // Emoji and several scripts need the two joiners.
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Sentence formats a message for a person or a model. It drops the package name
// with which the JSON parser starts its errors, however deeply one is wrapped.
func Sentence(format string, args ...any) string {
	return strings.ReplaceAll(fmt.Sprintf(format, args...), "jsontext: ", "")
}
