package guardrail

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// errNotJSON does not wrap the parser's error, because that would quote the text.
var errNotJSON = errors.New("it is not valid JSON, so it cannot be checked")

// normalize returns JSON as compact text with no needless escapes. Numbers stay as they are.
func normalize(raw []byte) (jsontext.Value, error) {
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

// scalars yields the scalars of a valid JSON text, in order.
func scalars(text []byte) iter.Seq[scalar] {
	return func(yield func(scalar) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
		for {
			start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ",: \t\r\n"))
			token, err := decoder.ReadToken()
			if err != nil {
				return
			}
			if token.Kind() != '"' && token.Kind() != '0' {
				continue
			}
			within, read := decoder.StackIndex(decoder.StackDepth())
			s := scalar{
				start:   start,
				end:     int(decoder.InputOffset()),
				decoded: token.String(),
				isName:  within == '{' && read%2 == 1,
			}
			if !yield(s) {
				return
			}
		}
	}
}

// inJSON reports whether the pattern matches a decoded scalar of raw, or its text as a whole.
func (p pattern) inJSON(raw []byte) (bool, error) {
	if raw == nil {
		return false, nil
	}
	text, err := normalize(raw)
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

// redactJSON replaces the matches in a JSON text. The result may no longer be JSON.
//
// Each value is redacted by itself first, so that an open-ended pattern such as key=\S+ stops
// at the end of its string. Member names are redacted afterwards, in one pass with the whole
// text, because a match in the whole text may need a name to find its value.
func (p pattern) redactJSON(raw []byte) (jsontext.Value, error) {
	if !jsontext.Value(raw).IsValid() {
		return nil, errNotJSON
	}
	spaced := p.redactValues(raw)
	text := spaced.Clone()
	_ = text.Compact() // it is valid
	spans := slices.Concat(p.FindAllIndex(text, -1), p.inSpaced(spaced, text), p.inNames(text))
	return mask(text, spans), nil
}

// redactValues replaces the matches within each string and number. It also drops needless
// escapes, and keeps the whitespace.
func (p pattern) redactValues(text []byte) (out jsontext.Value) {
	done := 0
	for s := range scalars(text) {
		if !s.isName && p.MatchString(s.decoded) {
			s.decoded = p.replace(s.decoded)
		} else if text[s.start] != '"' {
			continue
		}
		out = append(out, text[done:s.start]...)
		out, _ = jsontext.AppendQuote(out, s.decoded) // it is UTF-8
		done = s.end
	}
	return append(out, text[done:]...)
}

// inSpaced finds the matches in the text as the tool formatted it, since the pattern was
// probably written for that form. It returns their spans in the compact text.
func (p pattern) inSpaced(spaced, compact []byte) (spans [][]int) {
	if len(spaced) == len(compact) {
		return nil
	}
	from := 0 // an offset in spaced
	to := 0   // the same place in compact
	move := func(offset int) int {
		for ; from < offset && to < len(compact); from++ {
			if spaced[from] == compact[to] {
				to++
			}
		}
		return to
	}
	for _, span := range p.FindAllIndex(spaced, -1) {
		start := move(span[0])
		end := move(span[1])
		if start < end {
			spans = append(spans, []int{start, end})
		}
	}
	return spans
}

// inNames returns the spans of the matches in member names. If a matching name has an escape,
// the span is the whole name, since its decoded offsets differ from those in the text.
func (p pattern) inNames(text jsontext.Value) (spans [][]int) {
	for s := range scalars(text) {
		if !s.isName {
			continue
		}
		start := s.start + 1
		end := s.end - 1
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
			out = append(out, text[done:span[0]]...)
			out = append(out, marker...)
		}
		done = max(done, span[1])
	}
	return append(out, text[done:]...)
}
