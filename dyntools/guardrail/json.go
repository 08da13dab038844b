package guardrail

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// errNotJSON has no cause, which would quote the text.
var errNotJSON = errors.New("it is not valid JSON, so it cannot be checked")

// plain returns JSON as compact text with no needless escape, and with its
// numbers as they are.
func plain(raw []byte) (jsontext.Value, error) {
	text := jsontext.Value(raw).Clone()
	if text.Format() != nil {
		return nil, errNotJSON
	}
	return text, nil
}

// scalar is a name, a string or a number of a JSON text.
type scalar struct {
	start, end int // with its quotes
	decoded    string
	isName     bool
}

// scalars walks a valid text.
func scalars(text []byte) iter.Seq[scalar] {
	return func(yield func(scalar) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
		for {
			start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ",: \t\r\n"))
			token, err := decoder.ReadToken()
			if err != nil {
				return
			}
			within, read := decoder.StackIndex(decoder.StackDepth())
			if (token.Kind() == '"' || token.Kind() == '0') && !yield(scalar{start, int(decoder.InputOffset()), token.String(), within == '{' && read%2 == 1}) {
				return
			}
		}
	}
}

func (p pattern) inJSON(raw []byte) (bool, error) {
	if raw == nil {
		return false, nil
	}
	text, err := plain(raw)
	if err != nil {
		return false, err
	}
	for s := range scalars(text) {
		if p.MatchString(s.decoded) {
			return true, nil
		}
	}
	return p.Match(text) || !bytes.Equal(raw, text) && p.Match(raw), nil
}

// redactJSON returns a text that may no longer be JSON. Values go first, so that
// an open-ended pattern such as key=\S+ stops with its string. Names go together
// with the whole text, since a match there may need a name to find its value.
func (p pattern) redactJSON(raw []byte) (jsontext.Value, error) {
	if !jsontext.Value(raw).IsValid() {
		return nil, errNotJSON
	}
	spaced := p.redactValues(raw)
	text := spaced.Clone()
	_ = text.Compact() // it is valid
	return mask(text, slices.Concat(p.FindAllIndex(text, -1), p.inSpaced(spaced, text), p.inNames(text))), nil
}

// redactValues also drops each needless escape, and keeps the spaces.
func (p pattern) redactValues(text []byte) (out jsontext.Value) {
	done := 0
	for s := range scalars(text) {
		if !s.isName && p.MatchString(s.decoded) {
			s.decoded = p.replace(s.decoded)
		} else if text[s.start] != '"' {
			continue
		}
		out, _ = jsontext.AppendQuote(append(out, text[done:s.start]...), s.decoded) // it is UTF-8
		done = s.end
	}
	return append(out, text[done:]...)
}

// inSpaced finds the matches in a text as its tool spaced it, which is what the
// pattern's author saw, and returns their spans in the compact text.
func (p pattern) inSpaced(spaced, compact []byte) (spans [][]int) {
	if len(spaced) == len(compact) {
		return nil
	}
	from, to := 0, 0
	move := func(offset int) int {
		for ; from < offset && to < len(compact); from++ {
			if spaced[from] == compact[to] {
				to++
			}
		}
		return to
	}
	for _, span := range p.FindAllIndex(spaced, -1) {
		if start, end := move(span[0]), move(span[1]); start < end {
			spans = append(spans, []int{start, end})
		}
	}
	return spans
}

// inNames returns the spans of the text to take out of names. One that has an
// escape goes whole.
func (p pattern) inNames(text jsontext.Value) (spans [][]int) {
	for s := range scalars(text) {
		if !s.isName {
			continue
		}
		start, end := s.start+1, s.end-1
		for _, span := range p.FindAllStringIndex(s.decoded, -1) {
			if end-start != len(s.decoded) {
				span = []int{0, end - start}
			}
			spans = append(spans, []int{start + span[0], start + span[1]})
		}
	}
	return spans
}

// mask puts one marker in place of each run of spans that overlap.
func mask(text []byte, spans [][]int) (out []byte) {
	slices.SortFunc(spans, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })
	done := 0
	for _, span := range spans {
		if span[0] >= done {
			out = append(append(out, text[done:span[0]]...), marker...)
		}
		done = max(done, span[1])
	}
	return append(out, text[done:]...)
}
