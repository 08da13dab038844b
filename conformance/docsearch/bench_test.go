//go:build unix

package docsearch

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var documents = flag.Int("documents", 2000, "the size of the benchmarks' smaller collection")

// library has documents of three sections and about 2 KB, whose words follow Zipf's law.
func library(b *testing.B, count int) *machine {
	m := newMachine(b, "source = 'docs'")
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 200_000)
	words := func(count int) string {
		var text []byte
		for range count {
			for n := zipf.Uint64()*7919 + 700; n > 0; n /= 26 {
				text = append(text, byte('a'+n%26))
			}
			text = append(text, ' ')
		}
		return string(text)
	}
	for i := range count {
		text := "# " + words(4)
		for range 3 {
			text += "\n\n## " + words(3) + "\n\n" + words(110)
		}
		m.write(fmt.Sprintf("docs/%d/%d.md", i/500, i), text)
	}
	return m
}

func (h *host) timeJob(force bool) float64 {
	began := time.Now()
	if h.start(force); h.await().State != "completed" {
		h.Fatal(h.job.ErrorDetail)
	}
	return time.Since(began).Seconds()
}

// peakMiB is the process's highest resident memory. It is 0 outside Linux.
func (h *host) peakMiB() (peak float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.Pid()))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(line, &peak)
	return peak / 1024
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// BenchmarkIndexing compares a collection with one of ten times the documents, and
// the first job with one that finds nothing changed.
func BenchmarkIndexing(b *testing.B) {
	small, large := library(b, *documents).serve(), library(b, 10**documents).serve()
	var few, many, again []float64
	for b.Loop() {
		few = append(few, small.timeJob(true))
		many = append(many, large.timeJob(true))
		again = append(again, large.timeJob(false))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(10**documents)/median(many), "documents/s")
	b.ReportMetric(median(many)/median(few), "tenfold/single")
	b.ReportMetric(median(again)/median(many), "unchanged/first")
	b.ReportMetric(large.peakMiB(), "peak-MiB")
}

// BenchmarkEchoDuringJob compares the median latency of echo with and without a job.
func BenchmarkEchoDuringJob(b *testing.B) {
	h := library(b, 2**documents).serve()
	echo := func() float64 {
		began := time.Now()
		if text, success := h.call("echo", map[string]string{"text": "a"}); !success {
			b.Fatal(text)
		}
		return float64(time.Since(began).Nanoseconds()) / 1000
	}
	var usual, during []float64
	for b.Loop() {
		for range 5000 {
			usual = append(usual, echo())
		}
		for h.start(true); !h.job.ended(); {
			during = append(during, echo())
		}
		contains(b, h.job.State, "completed")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(usual), "usual-µs")
	b.ReportMetric(median(during)/median(usual), "during/usual")
}

// BenchmarkSearch looks for three words of a title in the larger collection.
func BenchmarkSearch(b *testing.B) {
	m := library(b, 10**documents)
	h := m.serve()
	h.timeJob(false)
	text, err := os.ReadFile(m.home + "/docs/0/0.md")
	check(b, err)
	q := query{Query: strings.Join(strings.Fields(string(text))[1:4], " ")}
	for b.Loop() {
		if len(h.search(q).Results) == 0 {
			b.Fatal("nothing was found")
		}
	}
}

// BenchmarkLargeFile indexes one file near max_file_size, in the shapes that take
// the most memory.
func BenchmarkLargeFile(b *testing.B) {
	for _, shape := range []struct{ name, start, unit, end string }{
		{"list.md", "", "- a\n", ""},
		{"line.md", "", "a heron ", ""},
		{"table.csv", "identifier,description\n", "1,a\n", ""},
		{"row.csv", "", "a,", ""},
		{"text.html", "<p>", "a ", ""},
		{"heading.html", "<h1>", "a ", ""},
		{"array.json", `{"values": [`, "1,", "1]}"},
		{"string.json", `"`, `a heron\n`, `"`},
	} {
		b.Run(shape.name, func(b *testing.B) {
			m := newMachine(b, "type = 'vectorstore'\nsource = 'docs'")
			m.write("docs/"+shape.name, shape.start+strings.Repeat(shape.unit, 30<<20/len(shape.unit))+shape.end)
			h := m.serve()
			for b.Loop() {
				h.timeJob(true)
			}
			contains(b, h.job.Message, "1 new")
			b.ReportMetric(h.peakMiB(), "peak-MiB")
		})
	}
}
