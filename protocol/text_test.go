package protocol

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"état\n\t状態":     "état\n\t状態",
		"👩\u200d💻":       "👩\u200d💻",
		"\x1b[2Jok\r":    `\u001b[2Jok\u000d`,
		"\x7f\u009b":     `\u007f\u009b`,
		"a\u202eb\u2028": `a\u202eb\u2028`,
		"\U000e0041":     `\udb40\udc41`,
		"a\x9b":          "a\uFFFD",
		"\x00\xff":       `\u0000` + "\uFFFD",
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzPrintable(f *testing.F) {
	for _, seed := range []string{"plain", "\\\u202e\"", "\x1b\r\x7f\u0085", "\U000e0041\ufeff", "\xff\x9b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		shown := Printable(text)
		control := func(r rune) bool { return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, control) || Printable(shown) != shown {
			t.Fatalf("%q became %q", text, shown)
		}
		text = strings.ToValidUTF8(text, "?")
		encoded, err := jsonv2.Marshal(map[string]string{text: text})
		if err != nil {
			t.Fatal(err)
		}
		var back map[string]string
		if err := jsonv2.Unmarshal([]byte(Printable(string(encoded))), &back); err != nil || len(back) != 1 || back[text] != text {
			t.Fatalf("%s came back as %q: %v", encoded, back, err)
		}
	})
}
