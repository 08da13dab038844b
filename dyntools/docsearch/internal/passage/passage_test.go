package passage

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/document"
)

func heading(level int, text string) document.Block { return document.Block{Level: level, Text: text} }
func body(text string) document.Block               { return document.Block{Text: text} }

func TestHeadingChains(t *testing.T) {
	blocks := []document.Block{
		body("lead"), heading(1, "A"), heading(3, "B"), body("b"), heading(2, "C"), body("c"),
		heading(3, "Empty"), heading(2, "D"), body("d d d d"), heading(1, "Last"),
	}
	const want = "[{[] lead} {[A B] b} {[A C] c} {[A C Empty] Empty} {[A D] d d} {[A D] d d} {[Last] Last}]"
	if got := fmt.Sprint(slices.Collect(ByHeadings(slices.Values(blocks), 6))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCutsAtTheBestBreak(t *testing.T) {
	for text, want := range map[string]string{
		"one two three four\n\nfive. six seven eight n": "one two three four",
		"one two three four\nfive. six seven eight ni":  "one two three four\nfive.",
		"one two three four\nfive six seven eight nin":  "one two three four",
		"one two three four five six seven eight nine":  "one two three four five",
		"一二三四五。六七八九十一二三四":                               "一二三四五。",
		strings.Repeat("é", 21):                         strings.Repeat("é", 10),
	} {
		if got := slices.Collect(Even(slices.Values([]document.Block{body(text)}), 30)); got[0].Text != want {
			t.Errorf("%q: got %q, want %q first", text, got, want)
		}
	}
}

func TestPassagesAreEven(t *testing.T) {
	for sentences := 60; sentences < 400; sentences += 7 {
		var lengths []int
		for p := range Even(slices.Values([]document.Block{body(strings.Repeat("A heron waits in the shallow water. ", sentences))}), 2000) {
			lengths = append(lengths, len(p.Text))
		}
		if 2*slices.Min(lengths) < slices.Max(lengths) {
			t.Errorf("%d sentences are cut into %v", sentences, lengths)
		}
	}
}

func TestEveryPassageOfATableHasItsHeader(t *testing.T) {
	const rows = 20_000 // which is more than one block
	for name, content := range map[string]string{
		"a.md":   "Birds\n\n| bird     | note |\n|:---------|------|\n| - | - |\n" + strings.Repeat("| heron | It waits. It is grey. |\n", rows) + "\n" + strings.Repeat("So on. ", 99),
		"a.html": "<table><tr><th>bird<th><p>note</p>" + strings.Repeat("<tr><td>heron<td><p>It waits.<br>It is grey.", rows) + "</table>" + strings.Repeat("So on. ", 99),
	} {
		for _, split := range []func(iter.Seq[document.Block], int) iter.Seq[Passage]{Even, ByHeadings} {
			found := 0
			for p := range split(func(yield func(document.Block) bool) {
				_ = document.Reader{}.Read(t.Context(), name, []byte(content), yield)
			}, 300) {
				own := strings.Count(p.Text, "\n| heron | It waits. It is grey. |")
				if found += own; len(p.Text) > 300 || (own > 0) != strings.Contains(p.Text, "| note |\n|") {
					t.Fatalf("%s has the passage %q", name, p.Text)
				}
			}
			if found != rows {
				t.Errorf("%s: %d of %d rows are whole", name, found, rows)
			}
		}
	}
}

// FuzzSplit goes through the Markdown reader, so that its headings are fuzzed too.
func FuzzSplit(f *testing.F) {
	f.Add("# A\n\nOne. Two three\nfour.\n\n## B\nC\n===\n\n### D", uint16(8))
	f.Add("苍鹭在水边。它等着鱼，很久。\u3000e\u0301e\u0301e\u0301", uint16(0))
	f.Add("---\na: b\n---\n- a\n  # b\n```\n# c\n", uint16(3))
	f.Add("a | b\n:--|--\n1 | 2\n3 | 4\n5 | 6\n7 | 8\n9 | 0\n\nc|\n-|\n# D", uint16(28))
	f.Fuzz(func(t *testing.T, text string, extra uint16) {
		size := utf8.UTFMax + int(extra)
		blocks := slices.Collect(func(yield func(document.Block) bool) {
			_ = document.Reader{}.Read(t.Context(), "a.md", []byte(text), yield) // what is not text has no blocks
		})
		var all, bodies strings.Builder
		for _, block := range blocks {
			if all.WriteString(block.Text); block.Level == 0 {
				bodies.WriteString(block.Text)
			}
		}
		mayRepeat := strings.Contains(all.String(), "|") // a table's header
		holds := func(got, text string) bool {
			if mayRepeat { // a repeated header's rule is drawn anew
				return within(strings.NewReplacer("|", "", ":", "", "-", "").Replace(squeezed(text)), got)
			}
			return within(squeezed(text), got)
		}
		if got := joined(t, slices.Collect(Even(slices.Values(blocks), size)), size); !holds(got, all.String()) || !mayRepeat && got != squeezed(all.String()) {
			t.Errorf("even passages hold %q of %q", got, all.String())
		}
		passages := slices.Collect(ByHeadings(slices.Values(blocks), size))
		if got := joined(t, passages, size); !holds(got, bodies.String()) || !mayRepeat && !within(got, squeezed(all.String())) {
			t.Errorf("sections hold %q of %q", got, all.String())
		}
		for _, block := range blocks {
			if block.Level > 0 && !slices.ContainsFunc(passages, func(p Passage) bool { return slices.Contains(p.Headings, block.Text) }) {
				t.Errorf("the heading %q is lost", block.Text)
			}
		}
	})
}

func joined(t *testing.T, passages []Passage, size int) string {
	var all strings.Builder
	for _, p := range passages {
		if p.Text == "" || len(p.Text) > size || !utf8.ValidString(p.Text) || strings.TrimSpace(p.Text) != p.Text || len(p.Headings) > 6 {
			t.Errorf("a passage of at most %d bytes is %q", size, p)
		}
		all.WriteString(p.Text)
	}
	return squeezed(all.String())
}

func squeezed(text string) string { return strings.Join(strings.Fields(text), "") }

// within reports whether whole has the bytes of part, in order.
func within(part, whole string) bool {
	for i := 0; i < len(whole) && part != ""; i++ {
		if whole[i] == part[0] {
			part = part[1:]
		}
	}
	return part == ""
}
