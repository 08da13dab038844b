package rpc

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// appendResult appends the JSON of a result that has only content items.
//
// It is written by hand because the JSON library escapes text a byte at a time. With
// the library, echo with 1 MiB of text is about a fifth slower.
func appendResult(out []byte, result protocol.CallResult) []byte {
	// Room is made at once, since a buffer that grows leaves several times its size behind.
	out = slices.Grow(out, wire.MediaSize(result))
	out = append(out, `{"contentItems":[`...)
	for i, item := range result.ContentItems {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendMember(out, `{"type":`, item.Type)
		if item.Text != nil {
			out = appendMember(out, `,"text":`, *item.Text)
		}
		if item.ImageURL != "" {
			out = appendMember(out, `,"imageUrl":`, item.ImageURL)
		}
		if item.AudioURL != "" {
			out = appendMember(out, `,"audioUrl":`, item.AudioURL)
		}
		out = append(out, '}')
	}
	out = append(out, `],"success":`...)
	return append(strconv.AppendBool(out, result.Success), '}')
}

// appendMember escapes U+2028 and U+2029 too, at which some hosts end a line.
func appendMember(out []byte, name, text string) []byte {
	out = append(append(out, name...), '"')
	for {
		n := plain(text)
		out = append(out, text[:n]...)
		text = text[n:]
		if text == "" {
			return append(out, '"')
		}
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\u2028':
			out = append(out, `\u2028`...)
		case r == '\u2029':
			out = append(out, `\u2029`...)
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
		if found := ((word - ' '*ones) | (word ^ '"'*ones - ones) | (word ^ '\\'*ones - ones) | word) & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && ' ' <= text[n] && text[n] < utf8.RuneSelf && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}
