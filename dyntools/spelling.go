package dyntools

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// spellings returns the forms in which a secret is looked for. None is shorter
// than minSecret.
func spellings(secret string) []string {
	plain, _ := jsontext.AppendQuote(nil, secret) // both mend invalid UTF-8
	html, _ := json.Marshal(secret)
	forms := []string{secret, string(plain[1 : len(plain)-1]), string(html[1 : len(html)-1]), url.QueryEscape(secret), url.PathEscape(secret)}
	// Within other text, base64 spells it in three ways. Leave out the characters
	// at each end that depend on its neighbours.
	for shift := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString(append(make([]byte, shift), secret...))
			if core := encoded[(shift*8+5)/6 : (shift+len(secret))*8/6]; len(core) >= 2*minSecret {
				forms = append(forms, core)
			}
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// formIndex finds spellings in about one pass over a text, however many there
// are. It knows them by their last four bytes, since tokens often begin alike.
type formIndex struct {
	byEnding map[string][]string
	filter   [1 << 16]bool // by the hash of an ending
	longest  int
}

func hashEnding(window uint32) uint16 { return uint16(window * 0x9E3779B1 >> 16) }

func (x *formIndex) add(forms []string) {
	for _, form := range forms {
		ending := form[len(form)-minSecret:]
		x.byEnding[ending], x.longest = append(x.byEnding[ending], form), max(x.longest, len(form))
		x.filter[hashEnding(binary.BigEndian.Uint32([]byte(ending)))] = true
	}
}

// find returns the spans of text that hold a form, in the order of their starts.
func (x *formIndex) find(text string) (spans [][2]int) {
	if x == nil {
		return nil
	}
	var searched map[string]bool
	var window uint32
	for i := range len(text) {
		if window = window<<8 | uint32(text[i]); !x.filter[hashEnding(window)] || i+1 < minSecret {
			continue
		}
		ending := text[i+1-minSecret : i+1]
		forms := x.byEnding[ending]
		if forms == nil || searched[ending] {
			continue
		}
		if searched == nil {
			searched = map[string]bool{}
		}
		searched[ending] = true
		for _, form := range forms {
			spans = appendSpans(spans, text, form)
		}
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	return spans
}

func appendSpans(spans [][2]int, text, form string) [][2]int {
	for from := 0; ; {
		at := strings.Index(text[from:], form)
		if at < 0 {
			return spans
		}
		spans, from = append(spans, [2]int{from + at, from + at + len(form)}), from+at+len(form)
	}
}
