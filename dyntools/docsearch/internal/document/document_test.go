package document

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

func blocksOf(t *testing.T, r Reader, name, content string) (blocks []Block, err error) {
	blocks = slices.Collect(func(yield func(Block) bool) { err = r.Read(t.Context(), name, []byte(content), yield) })
	return blocks, err
}

// read shows blocks apart by |, and a heading's level before it.
func read(t *testing.T, r Reader, name, content string) string {
	blocks, err := blocksOf(t, r, name, content)
	if err != nil {
		return "error: " + err.Error()
	}
	var shown []string
	for _, block := range blocks {
		shown = append(shown, strings.TrimPrefix(fmt.Sprint(block.Level, ":", block.Text), "0:"))
	}
	return strings.Join(shown, "|")
}

const table = "bird\nplace\n\nbird: heron\nplace: lake, north"

var cases = []struct{ name, content, want string }{
	{"a.TXT", "# not a heading\r\nb\rc", "# not a heading\nb\nc"},
	{"a.txt", "\ufeffcafé", "café"},
	{"a.txt", "\xff\xfec\x00\xe9\x00", "cé"},
	{"a.txt", "c\x00a\x00", "error: line 1 has a NUL byte, as a binary file or UTF-16 with no byte order mark has; save it as UTF-8"},
	{"a.txt", "\x1b[1;32mok\x1b[0m  \n \nb", "ok\n\nb"},
	{"a.txt", "a\ncaf\xe9", "error: line 2 is not UTF-8; save the file as UTF-8, or set the tool's encoding"},
	{"a.txt", "\ufeff\xe9", "error: line 1 is not UTF-8; save the file as UTF-8, or set the tool's encoding"},
	{"a.txt", "", ""},

	{"a.md", "lead\n# A #\ntext\n\nB\nb\n---\nmore", "lead|1:A|text|2:B b|more"},
	{"a.md", "\ufeff# A\r\ntext\r\n", "1:A|text"},
	{"a.md", "```sh\n# comment\n```\n\n    # code\n\n> # quote\n\n- a\n---\n<!--\n# b\n-->", "```sh\n# comment\n```\n\n    # code\n\n> # quote\n\n- a\n---\n<!--\n# b\n-->"},
	{"a.md", "---\ntitle: T\n---\n# A", "title: T|1:A"},
	{"a.md", "## *Use* [`a_b`](http://x) &amp; snake_case \\*", "2:Use a_b & snake_case *"},
	{"a.md", strings.Repeat("A\n=\n# B\n- c\n- d\n- e\n- f\n- g\n\nh\n\ni\n\n", 2) + "J\n-", strings.Repeat("1:A|1:B|- c\n- d\n- e\n- f\n- g\n\nh\n\ni|", 2) + "2:J"},
	{"a.md", strings.Repeat(">", 40) + "a\n# B", strings.Repeat(">", 40) + "a|1:B"},
	{"a.md", "![yak](data:image/png;base64," + strings.Repeat("iVBO", 99) + ") b", "![yak](data:image/png;base64,…) b"},
	{"a.md", "#tag\n#\ntext", "#tag\n#\ntext"},
	{"a.md", strings.Repeat("a", 600) + "\n---", strings.Repeat("a", 600)},

	{"a.html", "<title>T</title><style>p{}</style><h1>A <em>b</em><a>¶</a></h1><p>one\n  t<b>w</b>o&amp;</p><script>x='<h2>'</script><h2>C</h2>d<br>e", "T|1:A b|one two&|2:C|d\ne"},
	{"a.html", "<table><tr><td>a<td>b<tr><td>c</table><pre>x\n  y</pre><svg><svg></svg>no</svg><script/>z", "a b\nc\n\nx\n  y\n\nz"},
	{"a.html", "<table><tr><th>a</th><th>b<tr><td><td><p>c</p><p>d</table>e", "| a | b |\n|---|---|\n| | c d |\n\ne"},
	{"a.html", "<table><tr><th>a<td>b<tr><th>c<td>d", "| a | b |\n| c | d |"},
	{"a.html", "<meta charset=utf-8><p>caf\xe9", "error: line 1 is not UTF-8; save the file as UTF-8, or set the tool's encoding"},
	{"a.html", "<meta charset=windows-1251><p>\xe4\xee\xec", "дом"},
	{"a.html", "<!--" + strings.Repeat(" ", 2000) + "--><p>дом", "дом"},
	{"a.html", "<h1>Too <b>" + strings.Repeat(" ", longText) + "long<h2>B</h2>", "Too long|2:B"},
	{"a.html", "<h1>Never closed", "1:Never closed"},

	{"a.csv", "bird,place\nheron,\"lake, north\"\n", table},
	{"a.csv", "\ufeffbird;place\r\n\r\n;\r\nheron;lake, north\r\n", table},
	{"a.csv", "sep=|\nbird|place\nheron|lake, north", table},
	{"a.tsv", "bird\tplace\t\t\t\n heron \tlake, north\t\t\t", table},
	{"a.csv", "Birds,\n\nbird,place\nheron,\"lake, north\"", "Birds\n\n" + table},
	{"a.csv", "a,b\n1,2,3\n4", "a\nb\n\na: 1\nb: 2\n3\n\na: 4"},

	{"a.json", `{"a": {"b": ["\u00e9", 9007199254740993]}, "c": [{"d": true}, {"d": null}]}`, "a.b: é\na.b: 9007199254740993\nc.d: true\n\nc.d: null"},
	{"a.jsonl", "{\"a\": 1}\n{\"a\": 2}\n", "a: 1\n\na: 2"},
	{"a.jsonl", "{\"a\": 1}\n\n{\"a\": \"cut", "a: 1\n\n\n{\"a\": \"cut"},
	{"a.json", "{\n\"a\": [1", "error: line 2 is not valid JSON: unexpected EOF"},
	{"a.json", strings.Repeat("[", 20_000), "error: line 1 is not valid JSON: exceeded max depth"},

	{"a.pdf", "", "error: the PDF cannot be read: not a PDF file: invalid header"},
	{"a.pdf", pdfOf("0 0 9 9 re f"), "error: the PDF has no text; it may be a scan"},
	{"a.pdf", pdfOf("BT /F 10 Tf [(wa) 20 (ter) -300 (fowl)] TJ 0 -12 Td (caf\\351) Tj 90 0 Td (regis-) Tj 12 TL (ter) ' ET"), "water fowl\ncafé register"},
	{"a.pdf", strings.Replace(pdfOf("BT /F 10 Tf (two) Tj ET"), "1.4", "2.0", 1) + "\n\x00\x00", "two"},
	{"a.pdf", pdfOf("/Self Do"), "error: the PDF cannot be read: its pages or forms contain themselves"},
}

// pdfOf returns a file of one page. It has the font F, and its content is the form Self.
func pdfOf(content string) string {
	file, table := "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
	for i, object := range []string{
		"<< /Type /Catalog /Pages 2 0 R >>",
		"<< /Type /Pages /Kids [3 0 R] /Count 1 /Resources << /XObject << /Self 4 0 R >> /Font << /F << /Subtype /Type1 /Encoding /WinAnsiEncoding >> >> >> >>",
		"<< /Type /Page /Contents 4 0 R >>",
		fmt.Sprintf("<< /Subtype /Form /Length %d >>\nstream\n%s\nendstream", len(content), content),
	} {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%s%strailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF", file, table, len(file))
}

func TestRead(t *testing.T) {
	for _, c := range cases {
		if got := read(t, Reader{}, c.name, c.content); got != c.want {
			t.Errorf("%s %.200q:\ngot  %q\nwant %q", c.name, c.content, got, c.want)
		}
	}
}

func TestLegacyEncoding(t *testing.T) {
	for _, name := range []string{"a.txt", "a.html"} {
		for _, content := range []string{"\xe4\xee\xec", "дом"} {
			if got := read(t, Reader{Legacy: charmap.Windows1251}, name, content); got != "дом" {
				t.Errorf("%s %q: got %q", name, content, got)
			}
		}
	}
}

func TestPrintedPDF(t *testing.T) {
	words := func(name string) string {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return oneLine(read(t, Reader{}, name, string(content)))
	}
	if got, want := words("testdata/chromium.pdf"), words("testdata/chromium.html"); got != want || !strings.Contains(got, "|2:Herons|") {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLabelsDoNotMultiplyAFile(t *testing.T) {
	content := strings.Repeat("h", 10_000) + ",b\n" + strings.Repeat("1,2\n", 10_000)
	if got := read(t, Reader{}, "a.csv", content); len(got) > 2<<20 || strings.Count(got, "2") != 10_000 {
		t.Errorf("%d bytes became %d", len(content), len(got))
	} else if !strings.Contains(got, "h | b |\n|---|---|\n| 1 | 2 |\n| 1 | 2 |\n") {
		t.Errorf("the last rows are no table: %q", got[len(got)-50:])
	}
}

func TestLongTextComesInPieces(t *testing.T) {
	for name, unit := range map[string]string{
		"a.txt": "a heron\n", "a.md": "- a heron\n", "a.html": "a heron ", "a.jsonl": `"heron"` + "\n", "a.csv": "a,heron\n", "a.json": `{"a": "heron"}`,
	} {
		const count = 170_000
		blocks, err := blocksOf(t, Reader{}, name, strings.Repeat(unit, count))
		found := 0
		for _, block := range blocks {
			if found += strings.Count(block.Text, "heron\n") + strings.Count(block.Text, "heron "); strings.HasSuffix(block.Text, "heron") {
				found++
			}
			if len(block.Text) > 5*longText {
				t.Errorf("%s has a block of %d bytes", name, len(block.Text))
			}
		}
		if err != nil || found != count {
			t.Errorf("%s: %d of %d words, and the error %v", name, found, count, err)
		}
		if err := (Reader{}).Read(t.Context(), name, []byte(strings.Repeat(unit, count)), func(Block) bool { found--; return false }); err != nil || found != count-1 {
			t.Errorf("%s: %d blocks for a reader that stops at the first, and the error %v", name, count-found, err)
		}
	}
}

func TestHeadingsAcrossStretches(t *testing.T) {
	long := func(unit string) string { return strings.Repeat(unit, 5*minChunk/len(unit)) }
	for _, between := range []string{
		"````sh\n" + long("# no\n\n```\n") + "````\n", " ~~~\n" + long("# no\n") + "~~~\n", "<!--\n" + long("# no\n\n") + "-->\n",
		long("- a\n\n  ```\n  # no\n\n  ```\n\n"), long("> # no\n"), "```\n```" + long("\n"), long("a"),
	} {
		blocks, _ := blocksOf(t, Reader{}, "a.md", "# A\n"+between+"\n\nB\n=")
		if got := fmt.Sprint(slices.DeleteFunc(blocks, func(b Block) bool { return b.Level == 0 })); got != "[{1 A} {1 B}]" {
			t.Errorf("%.30q: the headings are %.60s", between, got)
		}
	}
	if got := read(t, Reader{}, "a.md", long("A\n=\ntext\n\n")); strings.ReplaceAll(got+"|", "1:A|text|", "") != "" {
		t.Error("a heading or a text was changed at the end of a stretch")
	}
}

// What is allocated in all bounds both the time and the memory.
func TestOddShapesTakeLittle(t *testing.T) {
	for name, content := range map[string]string{
		"long-name.json": `{"` + strings.Repeat("n", 1<<20) + `": {` + strings.Repeat(`"a": 1, `, 2000) + `"b": "heron"}}`,
		"one-row.csv":    strings.Repeat("a,", 8<<20) + "heron",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := read(t, Reader{}, name, content)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 300<<20 || !strings.HasSuffix(got, "heron") {
			t.Errorf("%s took %d MiB, and gave %.60q", name, (after.TotalAlloc-before.TotalAlloc)>>20, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range cases {
		if len(c.content) < 1000 && formatOf(c.name) != pdfFormat {
			f.Add(c.name, []byte(c.content))
		}
	}
	f.Fuzz(func(t *testing.T, name string, content []byte) {
		if formatOf(name) == pdfFormat {
			t.Skip("the library may not return, which is why it has a child process")
		}
		blocks, _ := blocksOf(t, Reader{}, name, string(content))
		for _, block := range blocks {
			if block.Text == "" || !utf8.ValidString(block.Text) || block.Level > 0 && (len(block.Text) > maxHeading || strings.Contains(block.Text, "\n")) {
				t.Errorf("got %+v", block)
			}
		}
	})
}
