// Package passage cuts a document into the pieces that a search returns. Nothing
// is lost but the white space at a cut, and nothing is repeated but a table's header.
package passage

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/document"
)

// Passage is a piece of a document.
type Passage struct {
	// Headings are those above the text, highest first.
	Headings []string
	Text     string
}

// evenOver is how many bytes are gathered before they are cut.
const evenOver = 128 << 10

// Even cuts a document into passages of about equal length, of at most size bytes.
// Headings are text like any other.
func Even(blocks iter.Seq[document.Block], size int) iter.Seq[Passage] {
	return func(yield func(Passage) bool) {
		s := splitter{size: size, yield: yield}
		var texts []string
		length := 0
		for block := range blocks {
			if length >= evenOver {
				if !s.split(nil, strings.Join(texts, "\n\n")) {
					return
				}
				texts = nil
				length = 0
			}
			texts = append(texts, block.Text)
			length += len(block.Text)
		}
		s.split(nil, strings.Join(texts, "\n\n"))
	}
}

// ByHeadings cuts a document at its headings, and a long section as [Even] does. A
// heading with nothing under it is its own text, so that it can be found.
func ByHeadings(blocks iter.Seq[document.Block], size int) iter.Seq[Passage] {
	return func(yield func(Passage) bool) {
		s := splitter{size: size, yield: yield}
		var levels []int
		var chain []string
		var last document.Block
		for block := range blocks {
			if block.Level > 0 && block.Level <= last.Level && !s.split(chain, last.Text) {
				return
			}
			last = block
			if block.Level > 0 {
				s.openTable = ""
				above, _ := slices.BinarySearch(levels, block.Level)
				levels = append(levels[:above], block.Level)
				chain = append(chain[:above:above], block.Text)
			} else if !s.split(chain, block.Text) {
				return
			}
		}
		if last.Level > 0 {
			s.split(chain, last.Text)
		}
	}
}

// splitter cuts a document's texts, one after another.
type splitter struct {
	size  int
	yield func(Passage) bool
	// openTable is the header of a table that the last text ended in, or "".
	openTable string
}

// split yields the passages of a text, and reports whether more are wanted. A passage that
// begins within a table repeats the table's header, if that takes at most half of its size.
func (s *splitter) split(headings []string, text string) bool {
	text = strings.TrimSpace(text)
	tables := findTables(text, s.openTable)
	s.openTable = ""
	if len(tables) > 0 && tables[len(tables)-1].end == len(text) {
		s.openTable = tables[len(tables)-1].header
	}
	for rest := text; rest != ""; {
		at := len(text) - len(rest)
		for len(tables) > 0 && !s.repeatsHeader(tables[0], at) {
			tables = tables[1:]
		}
		header := ""
		if len(tables) > 0 && tables[0].start < at {
			header = tables[0].header
			rest = strings.TrimSpace(text[max(at, tables[0].rows):])
		}
		end := cut(rest, s.size-len(header))
		if !s.yield(Passage{headings, header + strings.TrimSpace(rest[:end])}) {
			return false
		}
		rest = strings.TrimLeftFunc(rest[end:], unicode.IsSpace)
	}
	return true
}

// repeatsHeader reports whether a passage that begins at or after an offset may need t's
// header. That is so if t has rows, has not ended there, and its header is short enough.
func (s *splitter) repeatsHeader(t table, at int) bool {
	return t.end > at && t.end != t.rows && 2*len(t.header) <= s.size
}

// cut returns where the first passage ends. The ideal length would make all passages equal.
// cut picks the best kind of break within a quarter of that length, and the nearest of that
// kind.
func cut(text string, size int) int {
	if len(text) <= size {
		return len(text)
	}
	ideal := len(text) / ((len(text) + size - 1) / size)
	_, best := utf8.DecodeRuneInString(text) // for a size below that of a character
	bestKind := none
	for at := max(ideal-ideal/4, 1); at <= min(ideal+ideal/4, size); at++ {
		kind := breakAt(text, at)
		isNearer := distance(at, ideal) < distance(best, ideal)
		if kind > bestKind || kind == bestKind && kind != none && isNearer {
			best = at
			bestKind = kind
		}
	}
	return best
}

func distance(a, b int) int { return max(a-b, b-a) }

// The kinds of break, from worst to best.
const (
	none = iota
	character
	word
	line
	sentence
	row
	paragraph
)

func breakAt(text string, at int) int {
	if !utf8.RuneStart(text[at]) {
		return none
	}
	last, _ := utf8.DecodeLastRuneInString(text[:at])
	next, _ := utf8.DecodeRuneInString(text[at:])
	switch {
	case strings.HasPrefix(text[at:], "\n\n"):
		return paragraph
	case last == '|' && next == '\n':
		return row
	case last == '。' || last == '！' || last == '？',
		unicode.IsSpace(next) && unicode.Is(unicode.Sentence_Terminal, last):
		return sentence
	case next == '\n':
		return line
	case unicode.IsSpace(next) || last == '，' || last == '、':
		return word
	}
	return character
}
