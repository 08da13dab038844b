package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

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
