package textwrap

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestWrap(t *testing.T) {
	for _, c := range []struct {
		text, mark string
		want       []string
	}{
		{"one two three four", "", []string{"one two", "three four"}},
		{"rm -rf /a /", ">", []string{"rm -rf /a", "> /"}},
		{"rm -rf /ab/", ">", []string{"rm -rf", "> /ab/"}},
		{"  abcdefghijk", ">", []string{"  abcdefgh", ">ijk"}},
		{"日本語日本語", "", []string{"日本語日本", "語"}},
		{"aaaaaaaaae\u0301", "", []string{"aaaaaaaaa", "e\u0301"}},
		{"a\tb\n\n", "", []string{"a    b", "", ""}},
	} {
		var got []string
		for _, row := range Wrap(c.text, 10, c.mark) {
			got = append(got, row.Text)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q gave %q, want %q", c.text, got, c.want)
		}
	}
}

// FuzzWrap holds that the rows fit, and that they join up to the text again.
func FuzzWrap(f *testing.F) {
	f.Add("a\tb\n\n"+strings.Repeat("word 日本語 e\u0301\u0301", 9), uint8(3))
	f.Add(strings.Repeat("\u0301", 40), uint8(0))
	f.Fuzz(func(t *testing.T, text string, extra uint8) {
		text = protocol.Printable(strings.ReplaceAll(text, "↳", ""))
		width := 10 + int(extra)
		var joined strings.Builder
		position := -1
		for _, row := range Wrap(text, width, Continued) {
			if Width(row.Text) > width || row.Position <= position {
				t.Fatalf("the row %+v, after position %d, at width %d", row, position, width)
			}
			position = row.Position
			rest, continues := strings.CutPrefix(row.Text, Continued)
			if !continues {
				joined.WriteString("\n")
			}
			joined.WriteString(rest)
		}
		want := "\n" + strings.ReplaceAll(text, "\t", tab)
		if joined.String() != want && !strings.Contains(text, "↳") {
			t.Fatalf("the rows join up to %q, want %q", joined.String(), want)
		}
	})
}
