package kept

import (
	"bytes"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/persist"
)

// reader asks queries of one text.
type reader struct {
	testing.TB
	text *Text
}

// newReader holds a whole text in memory.
func newReader(t testing.TB, text string) reader {
	return reader{t, &Text{parts: []persist.OutputPart{{Size: int64(len(text)), ReaderAt: strings.NewReader(text)}}}}
}

// newStoredReader keeps a text within a limit.
func newStoredReader(t testing.TB, text string, limit int64) reader {
	place := newPlace(t, limit)
	newTestLog(place).Finish(true, []byte(text))
	return reader{t, openText(t, place)}
}

// read returns an answer without its first line.
func (r reader) read(q Query) string {
	r.Helper()
	q.Size = 1 << 20
	q.Mask = strings.NewReplacer("hunter2", "[masked]").Replace
	answer, err := r.text.Read(r.Context(), persist.Output{ID: testID, Tool: strings.Repeat("t", 128)}, q)
	must(r, err)
	if len(answer) >= Long || !utf8.ValidString(answer) {
		r.Fatalf("the answer has %d bytes: %.200q", len(answer), answer)
	}
	_, rest, _ := strings.Cut(answer, "\n")
	return rest
}

// readAll goes on as each answer says, and returns the rows of all.
func (r reader) readAll(q Query) (rows []string) {
	r.Helper()
	goOn := regexp.MustCompile(`^\[There is more\. Go on with offset (\d+)(?: and column (\d+))?\.`)
	for {
		page := strings.Split(r.read(q), "\n")
		rows = append(rows, page[:len(page)-1]...)
		next := goOn.FindStringSubmatch(page[len(page)-1])
		if next == nil {
			return rows
		}
		last := q
		q.Offset, _ = strconv.ParseInt(next[1], 10, 64)
		q.Column, _ = strconv.ParseInt(next[2], 10, 64)
		if q.Offset < last.Offset || q.Offset == last.Offset && q.Column <= last.Column {
			r.Fatalf("%+v leads to %+v", last, q)
		}
	}
}

func TestOffsetsAndLimits(t *testing.T) {
	r := newReader(t, "a\r\n\n\x1b[31mc\x1b[0m\nd")
	const all = "1: a\n2: \n3: c\n4: d\n[That is the end.]"
	equal(t, r.read(Query{}), all)
	equal(t, r.read(Query{Offset: -99, Limit: -1, Column: -1}), all)
	equal(t, r.read(Query{Offset: 2, Limit: 2}), "2: \n3: c\n[There is more. Go on with offset 4.]")
	equal(t, r.read(Query{Offset: -1}), "4: d\n[That is the end.]")
	contains(t, r.read(Query{Offset: 5}), "There is no line 5.")
	equal(t, newReader(t, "").read(Query{Grep: "a"}), "[It is empty.]")
}

func TestPagesGiveEveryLineOnce(t *testing.T) {
	whole := numbered(20_000) + strings.Repeat("é", 4000) + "\nlast\n"
	lines := strings.Split(whole, "\n")
	rows := newStoredReader(t, whole, int64(len(whole))).readAll(Query{})
	for i, row := range rows {
		equal(t, row, fmt.Sprintf("%d: %s", i+1, lines[i]))
	}
	if len(rows) != len(lines)-1 {
		t.Errorf("there are %d rows", len(rows))
	}
}

func TestLinesKeepTheirNumbersAfterTheLostMiddle(t *testing.T) {
	r := newStoredReader(t, numbered(50_000), 32_000)
	contains(t, r.read(Query{Grep: "line 49500$"}), "49499- line 49499\n49500: line 49500\n")
	contains(t, r.read(Query{Offset: -1}), "50000: line 50000\n")
	if got := r.read(Query{Offset: 25_000}); !strings.HasPrefix(got, "[... ") {
		t.Errorf("got %.100q", got)
	}
	contains(t, strings.Join(r.readAll(Query{}), "\n"), "1: line 1\n", "bytes were not kept; the text goes on in line 48")
	contains(t, r.read(Query{Grep: "line 25000"}), "Nothing matches", "middle")
}

func TestEveryByteOfAHugeLineIsReached(t *testing.T) {
	var line strings.Builder
	for i := 0; line.Len() < maxStretch+200_000; i++ {
		fmt.Fprintf(&line, `{"é":%d},`, i)
	}
	r := newReader(t, "before\n"+line.String()+"\nafter\n")
	page := r.read(Query{})
	contains(t, page, `2: {"é":0},`, "},\n3: after\n")
	rest := regexp.MustCompile(`2: (.*) \[\.\.\. \d+ bytes left out: read them with offset 2 and column (\d+)`)
	found := rest.FindStringSubmatch(page)
	column, _ := strconv.ParseInt(found[2], 10, 64)
	got := found[1]
	for _, row := range r.readAll(Query{Offset: 2, Column: column}) {
		if _, text, ok := strings.Cut(row, "] "); ok {
			got += text
		}
	}
	equal(t, got, line.String())
}

func TestGrepGivesContext(t *testing.T) {
	r := newReader(t, numbered(30))
	want := "1- line 1\n2: line 2\n3- line 3\n4: line 4\n5- line 5\n6- line 6\n7- line 7\n--\n" +
		"27- line 27\n28- line 28\n29- line 29\n30: line 30\n[There are no more matches.]"
	equal(t, r.read(Query{Grep: ` (2|4|30)$`}), want)
	equal(t, r.read(Query{Grep: "line 2", Offset: 20, Limit: 1}), "20: line 20\n[There is more. Go on with offset 21.]")
}

func TestGrepTakesPlainTextToo(t *testing.T) {
	const text = "call foo(1)\na[0] = 1+1\nspin\r\x1b[2KF\x1b[1mAIL x\n\nkey hun\x1b[31mter2\n"
	for grep, want := range map[string]string{
		"foo(":     "1: call foo(1)",
		"a[0]":     "2: a[0] = 1+1",
		"1+1":      "2: a[0]",
		"^FAIL":    "3: spin␍FAIL x",
		"(?i)fail": "3: spin",
		"^$":       "4: \n",
		"key":      "5: key [masked]",
		"hunter":   "Nothing matches",
		"(":        "taken as plain text",
	} {
		contains(t, newReader(t, text).read(Query{Grep: grep}), want)
	}
}

func TestGrepPagesThroughManyMatches(t *testing.T) {
	var matches []string
	for _, row := range newReader(t, numbered(20_000)).readAll(Query{Grep: "0$"}) {
		if strings.Contains(row, ":") {
			matches = append(matches, row)
		}
	}
	for i, row := range matches {
		equal(t, row, fmt.Sprintf("%d: line %[1]d", 10*(i+1)))
	}
	if len(matches) != 2000 {
		t.Errorf("there are %d matches", len(matches))
	}
}

func TestGrepFindsEachMatchInAHugeLine(t *testing.T) {
	line := bytes.Repeat([]byte("x"), 3*maxStretch)
	places := []int{0, maxStretch - 3, maxStretch + readSize - 3, 2*maxStretch + readSize - 100, len(line) - 8}
	for at := 10_000; at < 200_000; at += 10_000 {
		places = append(places, at)
	}
	for i, at := range places {
		copy(line[at:], fmt.Sprintf("needle%02d", i))
	}
	got := strings.Join(newReader(t, string(line)).readAll(Query{Grep: "needle"}), "\n")
	for i := range places {
		if n := strings.Count(got, fmt.Sprintf("needle%02d", i)); n != 1 {
			t.Errorf("match %d is given %d times", i, n)
		}
	}
}

func FuzzEveryQueryEnds(f *testing.F) {
	f.Add("a\xff\r\x1b[0mé\n", uint16(3000), "é", int16(1), int16(0), int8(0))
	f.Add("\xff\x80a\r", uint16(9000), "", int16(-1), int16(5), int8(1))
	f.Add("hunter2", uint16(5000), "x*", int16(0), int16(9), int8(2))
	f.Fuzz(func(t *testing.T, text string, repeats uint16, grep string, offset, column int16, limit int8) {
		if len(text) > 100 || len(grep) > 20 || limit > 0 && strings.Count(text, "\n")*int(repeats) > 300 {
			return
		}
		q := Query{Grep: grep, Offset: int64(offset), Column: int64(column), Limit: int64(limit)}
		newReader(t, strings.Repeat(text, int(repeats)%(1+50_000/(len(text)+1)))).readAll(q)
	})
}

// BenchmarkRead256MiB searches a whole output of the largest size, and reports what that allocates.
func BenchmarkRead256MiB(b *testing.B) {
	for name, line := range map[string]string{
		"lines":    "ok   example.com/some/package/TestSomething (0.01s)\n",
		"coloured": "\x1b[32mok\x1b[0m example.com/some/package/TestSomething\r\n",
		"one line": `{"name":"TestSomething","passed":true,"time":0.01},`,
	} {
		place := newPlace(b, 256<<20)
		log := newTestLog(place)
		source := log.NewSource()
		block := bytes.Repeat([]byte(line), 1<<20/len(line))
		for range 256 {
			source.Add(block)
		}
		log.Finish(true, []byte("FAIL here"))
		r := reader{b, openText(b, place)}
		for _, grep := range []string{"FAIL", "FAIL|panic:", "(?i)fail"} {
			b.Run(name+"/"+grep, func(b *testing.B) {
				var memory runtime.MemStats
				for b.Loop() {
					contains(b, r.read(Query{Grep: grep}), "FAIL here")
				}
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapSys)/(1<<20), "heap-MiB")
			})
		}
	}
}
