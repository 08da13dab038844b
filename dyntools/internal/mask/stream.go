package mask

import (
	"cmp"
	"slices"
	"strings"
)

// Stream masks a text that comes in pieces, so it finds a secret that is split between them.
// It holds back only an end that may be the start of a secret. It is not safe for concurrent use.
type Stream struct {
	sets []*Set
	held string
	// covered counts the first bytes of held that belong to a secret whose placeholder is out.
	covered int
}

// NewStream returns a stream that masks the secrets of all the sets, as they are at each piece.
func NewStream(sets ...*Set) *Stream { return &Stream{sets: sets} }

// Next takes a piece, and returns what is now safe to pass on. That may be piece itself.
func (s *Stream) Next(piece []byte) []byte { return s.next(piece, false) }

// End returns what was held back.
func (s *Stream) End() []byte { return s.next(nil, true) }

func (s *Stream) next(piece []byte, last bool) []byte {
	if s.held == "" && !slices.ContainsFunc(s.sets, func(set *Set) bool { return set.Longest() > 0 }) {
		return piece
	}
	text := s.held + string(piece)
	spans, safe := s.search(text)
	if last {
		safe = len(text)
	}
	out := make([]byte, 0, safe)
	done := s.covered // All of text[:done] has been copied or masked.
	for _, found := range spans {
		if found.start >= safe {
			break
		}
		if found.start >= done {
			out = append(out, text[done:found.start]...)
			out = append(out, Placeholder...)
		}
		done = max(done, found.end)
	}
	out = append(out, text[min(done, safe):safe]...)
	s.held = strings.Clone(text[safe:])
	s.covered = max(done-safe, 0)
	return out
}

// search returns the spans of text that hold a form, sorted by their starts, and where the
// end begins that later text could make into one.
func (s *Stream) search(text string) (spans []span, unfinished int) {
	unfinished = len(text)
	for _, set := range s.sets {
		if set.Longest() > 0 {
			x := set.currentIndex()
			spans = append(spans, x.find(text)...)
			unfinished = min(unfinished, x.unfinished(text))
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans, unfinished
}

// unfinished returns where the longest end of text starts with which a longer form begins.
func (x *index) unfinished(text string) int {
	for start := max(len(text)-x.longest+1, 0); start < len(text); start++ {
		if !x.begins[text[start]] {
			continue
		}
		end := text[start:]
		at, _ := slices.BinarySearch(x.sorted, end)
		for at < len(x.sorted) && x.sorted[at] == end {
			at++
		}
		if at < len(x.sorted) && strings.HasPrefix(x.sorted[at], end) {
			return start
		}
	}
	return len(text)
}
