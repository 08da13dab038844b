package rpc

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// encodeResult returns the JSON of a result that has only content items. It may use
// the room of out. U+2028 and U+2029 are escaped, since some hosts end a line at them.
//
// The usual result, one text, is written by hand, because the JSON library escapes a
// byte at a time. With the library, echo with 1 MiB of text is about a fifth slower.
func encodeResult(out []byte, result protocol.CallResult) []byte {
	items := result.ContentItems
	if len(items) != 1 || items[0].Type != protocol.InputText || items[0].Text == nil {
		return wire.EncodeWith(result, items, jsontext.EscapeForJS(true))
	}
	out = append(out[:0], `{"contentItems":[{"type":"inputText","text":"`...)
	out = appendEscaped(out, *items[0].Text)
	out = append(out, `"}],"success":`...)
	return append(strconv.AppendBool(out, result.Success), '}')
}

func appendEscaped(out []byte, text string) []byte {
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
