package guardrail

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// plain returns JSON as compact text with no needless escape, and with its
// numbers as they are.
func plain(raw []byte) (jsontext.Value, error) {
	text := jsontext.Value(raw).Clone()
	if text.Format() != nil {
		return nil, errors.New("it is not valid JSON, so it cannot be checked") // the cause would quote it
	}
	return text, nil
}

// scalar is a name, a string or a number of a JSON text.
type scalar struct {
	start, end int // with its quotes
	decoded    string
	isName     bool
}

// scalars walks a text that [plain] gave.
func scalars(text jsontext.Value) iter.Seq[scalar] {
	return func(yield func(scalar) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
		for {
			start := int(decoder.InputOffset())
			token, err := decoder.ReadToken()
			if err != nil {
				return
			}
			if text[start] == ',' || text[start] == ':' {
				start++
			}
			end := int(decoder.InputOffset())
			if (token.Kind() == '"' || token.Kind() == '0') && !yield(scalar{start, end, token.String(), end < len(text) && text[end] == ':'}) {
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
	text, err := plain(raw)
	if err != nil {
		return nil, err
	}
	text = p.redactValues(text)
	return mask(text, append(p.FindAllIndex(text, -1), p.inNames(text)...)), nil
}

func (p pattern) redactValues(text jsontext.Value) (out jsontext.Value) {
	done := 0
	for s := range scalars(text) {
		if !s.isName && p.MatchString(s.decoded) {
			out = append(out, text[done:s.start]...)
			out, _ = jsontext.AppendQuote(out, p.ReplaceAllLiteralString(s.decoded, Marker)) // it is UTF-8
			done = s.end
		}
	}
	return append(out, text[done:]...)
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
			out = append(append(out, text[done:span[0]]...), Marker...)
		}
		done = max(done, span[1])
	}
	return append(out, text[done:]...)
}
