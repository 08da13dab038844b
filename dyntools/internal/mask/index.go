package mask

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// index finds forms in about one pass over a text, however many forms there are. It
// looks for their last four bytes, since tokens often begin alike, and then searches
// the text for only those forms whose ending it has seen.
//
// An Aho-Corasick automaton does not suit this job. The index is built again after
// every change, and each thread may bring secrets of its own. For 1,000 keys, or for 32
// tokens of 2 kB, the automata of three Go libraries took 0.3 to 1 s to build and held
// 20 to 700 MB. This index takes 2 ms and 0.5 MB at most, and searches faster.
type index struct {
	byEnding map[ending][]string
	// filter is true at the hash of each key of byEnding. It saves a map lookup at
	// nearly every byte of a text.
	filter  [1 << 16]bool
	longest int
	// sorted has all the forms, and begins is true at the first byte of each. They are for a [Stream].
	sorted []string
	begins [256]bool
}

// ending is the last four bytes of a form, as a big-endian number.
type ending uint32

// hash is Knuth's multiplicative hash.
func (e ending) hash() uint16 { return uint16(e * 0x9E3779B1 >> 16) }

// span is the part text[start:end] of a text.
type span struct{ start, end int }

func (x *index) add(forms []string) {
	for _, form := range forms {
		key := ending(binary.BigEndian.Uint32([]byte(form[len(form)-minSecret:])))
		x.byEnding[key] = append(x.byEnding[key], form)
		x.filter[key.hash()] = true
		x.longest = max(x.longest, len(form))
		x.sorted = append(x.sorted, form)
		x.begins[form[0]] = true
	}
}

// find returns the spans of text that hold a form, sorted by their starts. The spans of
// different forms may overlap.
func (x *index) find(text string) []span {
	if x.longest == 0 {
		return nil
	}
	var spans []span
	searched := map[ending]bool{}
	var window ending
	for i := range len(text) {
		window = window<<8 | ending(text[i])
		if !x.filter[window.hash()] {
			continue
		}
		forms := x.byEnding[window]
		if forms == nil || searched[window] {
			continue
		}
		searched[window] = true
		for _, form := range forms {
			spans = appendOccurrences(spans, text, form)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}

// appendOccurrences appends the spans that [strings.ReplaceAll] would replace.
func appendOccurrences(spans []span, text, form string) []span {
	end := 0
	for {
		at := strings.Index(text[end:], form)
		if at < 0 {
			return spans
		}
		start := end + at
		end = start + len(form)
		spans = append(spans, span{start, end})
	}
}

// minBase64 is the length of the shortest base64 form that is looked for. A shorter
// one would often turn up by chance in unrelated base64.
const minBase64 = 2 * minSecret

// formsOf returns the forms in which a secret is looked for, without repeats. None is
// shorter than minSecret.
func formsOf(secret string) []string {
	// Neither encoder fails to give a string: both replace invalid UTF-8.
	quoted, _ := jsontext.AppendQuote(nil, secret)
	quotedForHTML, _ := json.Marshal(secret)
	forms := []string{
		secret,
		string(quoted[1 : len(quoted)-1]),
		string(quotedForHTML[1 : len(quotedForHTML)-1]),
		url.QueryEscape(secret),
		url.PathEscape(secret),
	}
	forms = append(forms, base64Forms(base64.RawStdEncoding, secret)...)
	forms = append(forms, base64Forms(base64.RawURLEncoding, secret)...)
	slices.Sort(forms)
	return slices.Compact(forms)
}

// base64Forms returns what a secret becomes when it is part of a longer text that is
// encoded. Base64 works on groups of three bytes, so there is a form for each offset at
// which the secret can start in a group. A form leaves out the first and last character
// where these also hold bits of the neighbouring bytes.
func base64Forms(encoding *base64.Encoding, secret string) []string {
	var forms []string
	for offset := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
		start := (offset*8 + 5) / 6
		end := (offset + len(secret)) * 8 / 6
		if end-start >= minBase64 {
			forms = append(forms, encoded[start:end])
		}
	}
	return forms
}
