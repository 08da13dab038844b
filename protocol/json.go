package protocol

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Lenient returns the options with which JSON from a peer or a tool is read, stored and
// written. They let repeated names and bad UTF-8 through. In arguments, the model must
// hear of those from the runtime. In a result, a refusal would lose an outcome.
func Lenient() jsonv2.Options { return lenient }

// AppendEscaped appends a text as the inside of a JSON string, with U+2028 and U+2029
// escaped too. It is faster than the JSON library, which escapes a byte at a time.
func AppendEscaped(out []byte, text string) []byte {
	out = slices.Grow(out, len(text)+len(text)/8)
	for {
		n := plain(text)
		out = append(out, text[:n]...)
		text = text[n:]
		if text == "" {
			return out
		}
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\u2028' || r == '\u2029':
			out = fmt.Appendf(out, `\u%x`, r)
		case r < ' ':
			var quoted [8]byte
			control, _ := jsontext.AppendQuote(quoted[:0], []byte{byte(r)})
			out = append(out, control[1:len(control)-1]...)
		default:
			out = utf8.AppendRune(out, r)
		}
		text = text[size:]
	}
}

// plain counts the leading bytes that are ASCII and need no escape, eight at a time.
func plain(text string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; len(text)-n >= 8; n += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[n : n+8]))
		// Each term sets the high bit of a byte that is a control, a quote, a
		// backslash or not ASCII. A borrow can mark only later bytes wrongly.
		found := ((word - ' '*ones) | (word ^ '"'*ones - ones) | (word ^ '\\'*ones - ones) | word) & highs
		if found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && ' ' <= text[n] && text[n] < utf8.RuneSelf && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}
