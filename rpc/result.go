package rpc

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// streamable reports whether [output.result] can write a result.
func streamable(r protocol.CallResult) bool { return r.ContentItems != nil && r.Caller == nil }

// result writes content items piece by piece, so that the host reads the start
// of a large one while the rest is escaped, and no copy of it is made.
func (o *output) result(id string, r *protocol.CallResult) {
	o.text(`{"jsonrpc":"2.0","id":`, id, `,"result":{"contentItems":[`)
	for i, item := range r.ContentItems {
		if i > 0 {
			o.text(",")
		}
		o.member(`{"type":`, item.Type)
		if item.Text != nil {
			o.member(`,"text":`, *item.Text)
		}
		if item.ImageURL != "" {
			o.member(`,"imageUrl":`, item.ImageURL)
		}
		if item.AudioURL != "" {
			o.member(`,"audioUrl":`, item.AudioURL)
		}
		o.text("}")
	}
	if r.Success {
		o.text(`],"success":true}}`, "\n")
	} else {
		o.text(`],"success":false}}`, "\n")
	}
}

func (o *output) member(name, value string) {
	o.text(name, `"`)
	for value != "" {
		o.piece, value = escape(o.piece[:0], value)
		_, _ = o.buffer.Write(o.piece)
	}
	o.text(`"`)
}

const pieceSize = 16 << 10

// escape appends about pieceSize bytes of a JSON string's inside, and returns
// the rest of text. It escapes U+2028 and U+2029, at which some hosts end a line.
func escape(out []byte, text string) (_ []byte, rest string) {
	for text != "" && len(out) < pieceSize {
		n := plain(text[:min(len(text), pieceSize)])
		if out, text = append(out, text[:n]...), text[n:]; text == "" {
			break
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
	return out, text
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
