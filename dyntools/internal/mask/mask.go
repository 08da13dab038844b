package mask

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Placeholder takes the place of a secret.
const Placeholder = "[masked]"

// Text returns text with [Placeholder] in place of each secret. Secrets that overlap
// share one placeholder.
func (s *Set) Text(text string) string {
	if s == nil {
		return text
	}
	spans := s.currentIndex().find(text)
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	done := 0 // All of text[:done] has been copied or masked.
	for _, found := range spans {
		if found.start >= done {
			out.WriteString(text[done:found.start])
			out.WriteString(Placeholder)
		}
		done = max(done, found.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

// JSON masks the names, strings and numbers of a JSON value, however they are escaped.
// A number that holds a secret becomes a string, and a value that is not valid JSON is
// masked as text. JSON returns value itself if it holds no secret.
func (s *Set) JSON(value []byte) []byte {
	if s.Longest() == 0 {
		return value
	}
	return MapJSON(value, s.Text)
}

// MapJSON is [Set.JSON] with another function in the place of [Set.Text].
func MapJSON(value []byte, mask func(string) string) []byte {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), protocol.Lenient())
	var out []byte
	done := 0 // All of value[:done] has been copied or masked.
	for {
		previousEnd := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			if masked := mask(string(value)); masked != string(value) {
				return []byte(masked)
			}
			return value
		}
		if kind := token.Kind(); kind != '"' && kind != '0' {
			continue
		}
		text := token.String()
		if masked := mask(text); masked != text {
			// The token starts after the separators that follow the previous one.
			start := len(value) - len(bytes.TrimLeft(value[previousEnd:], ",: \t\r\n"))
			out = append(out, value[done:start]...)
			out, _ = jsontext.AppendQuote(out, masked) // It replaces invalid UTF-8.
			done = int(decoder.InputOffset())
		}
	}
	if out == nil {
		return value
	}
	return append(out, value[done:]...)
}

// Writer returns a writer that masks what it passes on. It masks each write on its own,
// as suits a log, so it misses a secret that is split between two writes.
func (s *Set) Writer(to io.Writer) io.Writer { return writer{secrets: s, to: to} }

type writer struct {
	secrets *Set
	to      io.Writer
}

func (w writer) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, w.secrets.Text(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
