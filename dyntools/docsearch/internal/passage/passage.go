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
				texts, length = nil, 0
			}
			texts, length = append(texts, block.Text), length+len(block.Text)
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
			if last = block; block.Level > 0 {
				s.openTable = ""
				above, _ := slices.BinarySearch(levels, block.Level)
				levels, chain = append(levels[:above], block.Level), append(chain[:above:above], block.Text)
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

// split reports whether more passages are wanted. One that begins within a table
// begins with the table's header, if that leaves half of the room.
func (s *splitter) split(headings []string, text string) bool {
	text = strings.TrimSpace(text)
	tables := findTables(text, s.openTable)
	if s.openTable = ""; len(tables) > 0 && tables[len(tables)-1].end == len(text) {
		s.openTable = tables[len(tables)-1].header
	}
	for rest := text; rest != ""; {
		at, header := len(text)-len(rest), ""
		for len(tables) > 0 && (tables[0].end <= at || tables[0].end == tables[0].rows || 2*len(tables[0].header) > s.size) {
			tables = tables[1:]
		}
		if len(tables) > 0 && tables[0].start < at {
			header, rest = tables[0].header, strings.TrimSpace(text[max(at, tables[0].rows):])
		}
		end := cut(rest, s.size-len(header))
		if !s.yield(Passage{headings, header + strings.TrimSpace(rest[:end])}) {
			return false
		}
		rest = strings.TrimLeftFunc(rest[end:], unicode.IsSpace)
	}
	return true
}

// cut returns the end of the first passage: the best break within a quarter of the
// length that would make all passages equal, and the nearest of those as good.
func cut(text string, size int) int {
	if len(text) <= size {
		return len(text)
	}
	ideal := len(text) / ((len(text) + size - 1) / size)
	_, best := utf8.DecodeRuneInString(text) // for a size below that of a character
	bestKind := none
	for at := max(ideal-ideal/4, 1); at <= min(ideal+ideal/4, size); at++ {
		if kind := breakAt(text, at); kind > bestKind || kind == bestKind && kind != none && distance(at, ideal) < distance(best, ideal) {
			best, bestKind = at, kind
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
	case last == '。' || last == '！' || last == '？', unicode.IsSpace(next) && unicode.Is(unicode.Sentence_Terminal, last):
		return sentence
	case next == '\n':
		return line
	case unicode.IsSpace(next) || last == '，' || last == '、':
		return word
	}
	return character
}
