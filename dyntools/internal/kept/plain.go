package kept

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// cleaner takes out of a text what only steers a terminal: the escape sequences of ECMA-48,
// and control characters other than the tab. A newline ends any sequence, so a broken one costs
// at most its line, and lines keep their numbers. A carriage return stays only between two
// pieces of text on one line, as in a progress bar. The text may come in pieces.
//
// The libraries for this take a whole string, and let an unended sequence swallow the rest of it.
type cleaner struct {
	state    cleanerState
	midLine  bool // The line has text.
	returned bool // A carriage return has come since that text.
}

type cleanerState int

const (
	inText          cleanerState = iota
	afterEscape                  // ESC
	inIntermediates              // ESC (, as in ESC ( B
	inControl                    // ESC [, as in a colour code
	inString                     // ESC ] and its like, as in a title or a link
)

const (
	escape = 0x1b
	bell   = 0x07
	del    = 0x7f
)

// append appends what is left of text to out.
func (c *cleaner) append(out, text []byte) []byte {
	for len(text) > 0 {
		n := 0
		for c.state == inText && n < len(text) && isText(text[n]) {
			n++
		}
		if n == 0 {
			n = 1
			out = c.step(out, text[0])
		} else {
			out = c.appendText(out, text[:n]...)
		}
		text = text[n:]
	}
	return out
}

func isText(b byte) bool { return b >= ' ' && b != del || b == '\t' }

func (c *cleaner) appendText(out []byte, text ...byte) []byte {
	if c.returned && c.midLine {
		out = append(out, '\r')
	}
	*c = cleaner{midLine: true}
	return append(out, text...)
}

// step takes a control character, or a byte within a sequence.
func (c *cleaner) step(out []byte, b byte) []byte {
	switch {
	case b == '\n':
		*c = cleaner{}
		return append(out, b)
	case b == escape: // It also begins the ESC \ that ends a string.
		c.state = afterEscape
	case c.state == inString:
		if b == bell {
			c.state = inText
		}
	case b == '\r':
		c.returned = true
	case b < ' ' || b == del:
	case b > del: // No sequence goes on so.
		return c.appendText(out, b)
	default:
		c.state = c.state.after(b)
	}
	return out
}

// after returns the state that a printable ASCII character leads to within a sequence.
func (s cleanerState) after(b byte) cleanerState {
	switch {
	case s == afterEscape && b == '[':
		return inControl
	case s == afterEscape && strings.IndexByte("]PX^_", b) >= 0:
		return inString
	case s == inControl && b < '@':
		return inControl
	case b < '0':
		return inIntermediates
	}
	return inText
}

// plainText returns a whole text cleaned and valid, with a newline for each carriage return.
func plainText(raw []byte) string {
	text := new(cleaner).append(nil, raw)
	return readable(bytes.ReplaceAll(text, []byte{'\r'}, []byte{'\n'}))
}

// readable replaces what is not UTF-8, and drops the control characters from U+0080 to U+009F.
func readable(text []byte) string {
	return strings.Map(func(r rune) rune {
		if r >= 0x80 && r <= 0x9f {
			return -1
		}
		return r
	}, strings.ToValidUTF8(string(text), "\uFFFD"))
}

// firstBytes returns at most the first n bytes of text, and splits no character.
func firstBytes(text []byte, n int) []byte { return text[:runeStart(text, min(n, len(text)))] }

// lastBytes returns at most the last n bytes of text, and splits no character.
func lastBytes(text []byte, n int) []byte {
	at := max(len(text)-n, 0)
	for limit := at + utf8.UTFMax - 1; at < min(limit, len(text)) && !utf8.RuneStart(text[at]); {
		at++
	}
	return text[at:]
}

// runeStart returns where the character starts that text[at] is part of.
func runeStart(text []byte, at int) int {
	for start := at; start >= 0 && start < len(text) && start > at-utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) {
			return start
		}
	}
	return at
}

// TerminalWriter passes on a text so that it is safe to show on a terminal.
type TerminalWriter struct {
	To      io.Writer
	cleaner cleaner
	split   []byte // It is the start of a character whose rest has yet to come.
}

func (w *TerminalWriter) Write(raw []byte) (int, error) {
	text := w.cleaner.append(w.split, raw)
	whole := len(text)
	if last := runeStart(text, whole-1); whole > 0 && !utf8.FullRune(text[last:]) {
		whole = last
	}
	w.split = bytes.Clone(text[whole:])
	shown := protocol.Printable(strings.ReplaceAll(string(text[:whole]), "\r", "\n"))
	if _, err := io.WriteString(w.To, shown); err != nil {
		return 0, err
	}
	return len(raw), nil
}
