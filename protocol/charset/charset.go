// Package charset is the one place where bytes become text.
//
// Bytes that start with a byte order mark are read as the mark says (UTF-8,
// UTF-16LE or UTF-16BE) and come out as UTF-8 without the mark. All other bytes
// pass unchanged, even if they are not valid UTF-8, so that the caller's parser
// can refuse them and name the line.
package charset

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// longestMark is the size in bytes of UTF-8's byte order mark.
const longestMark = 3

// decoder obeys a byte order mark, and reads bytes that have none as unmarked.
func decoder(unmarked encoding.Encoding) transform.Transformer {
	return unicode.BOMOverride(unmarked.NewDecoder())
}

// Decode returns data as text. If data has no byte order mark, the result is
// data itself and not a copy.
func Decode(data []byte) []byte {
	if !HasMark(data) {
		return data
	}
	return DecodeAs(data, encoding.Nop)
}

// DecodeAs is [Decode] for data that is in the given encoding, such as
// Windows-1252, unless a byte order mark says otherwise. It returns a copy.
func DecodeAs(data []byte, unmarked encoding.Encoding) []byte {
	// A decoder does not fail. It writes U+FFFD for what it cannot read.
	text, _, _ := transform.Bytes(decoder(unmarked), data)
	return text
}

// HasMark reports whether data starts with a byte order mark.
func HasMark(data []byte) bool {
	head := data[:min(len(data), longestMark)]
	return !bytes.Equal(DecodeAs(head, encoding.Nop), head)
}

// NewReader returns a reader of the text in r.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, decoder(encoding.Nop))
}

// NewWriter returns a writer that passes the text of its input to w. Close
// writes the last bytes, and leaves w open.
func NewWriter(w io.Writer) io.WriteCloser { return &writer{to: w} }

// writer decodes only if its first byte may begin a mark. A decoder holds back the first
// bytes until there are three, which would hide a short first line, such as "1\n".
type writer struct {
	to      io.Writer
	begun   bool
	decoder io.WriteCloser // It is nil unless the input may have a mark.
}

func (w *writer) Write(p []byte) (int, error) {
	if !w.begun && len(p) > 0 {
		w.begun = true
		if p[0] == 0xEF || p[0] == 0xFE || p[0] == 0xFF {
			w.decoder = transform.NewWriter(w.to, decoder(encoding.Nop))
		}
	}
	if w.decoder != nil {
		return w.decoder.Write(p)
	}
	return w.to.Write(p)
}

func (w *writer) Close() error {
	if w.decoder != nil {
		return w.decoder.Close()
	}
	return nil
}
