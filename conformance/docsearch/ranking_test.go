//go:build unix

package docsearch

import (
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	scifact    = flag.String("scifact", "", "a `folder` with corpus.jsonl.gz and queries.jsonl, for TestSciFact")
	embeddings = flag.String("embeddings", "", "the `table` of a model for TestSciFact to try too, as in the config")
)

type abstract struct{ ID, Title, Text string }

type claim struct {
	Text     string
	Relevant []string
}

func readLines[T any](t *testing.T, name string) (values []T) {
	file, err := os.Open(filepath.Join(*scifact, name))
	check(t, err)
	defer file.Close() //nolint:errcheck // only read
	var lines io.Reader = file
	if strings.HasSuffix(name, ".gz") {
		lines, err = gzip.NewReader(file)
		check(t, err)
	}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var value T
		check(t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

// TestSciFact writes one file for each abstract, and ranks each by its best passage.
func TestSciFact(t *testing.T) {
	if *scifact == "" {
		t.Skip("needs -scifact FOLDER")
	}
	abstracts, claims := readLines[abstract](t, "corpus.jsonl.gz"), readLines[claim](t, "queries.jsonl")
	for _, kind := range []string{"hierarchical_document", "vectorstore"} {
		t.Run(kind, func(t *testing.T) {
			keys, modes := fmt.Sprintf("type = %q\nsource = 'docs'\n", kind), []string{""}
			if *embeddings != "" {
				keys, modes = keys+"embeddings = "+*embeddings, []string{"bm25", "semantic", "hybrid"}
			}
			m := newMachine(t, keys)
			for _, a := range abstracts {
				m.write("docs/"+a.ID+".md", "# "+a.Title+"\n\n"+a.Text+"\n")
			}
			h := m.serve()
			h.completes(fmt.Sprintf("%d documents", len(abstracts)))
			for i, mode := range modes {
				score := meanGain(h, claims, mode)
				t.Logf("nDCG@10 = %.4f over %d claims %s", score, len(claims), mode)
				if i == 0 && score < 0.675 {
					t.Error("that is below 0.675")
				}
			}
		})
	}
}

func meanGain(h *host, claims []claim, mode string) (mean float64) {
	for _, c := range claims {
		var ranked []string
		for _, result := range h.search(query{Query: c.Text, Limit: 50, Mode: mode}).Results {
			if id := strings.TrimSuffix(result.Source, path.Ext(result.Source)); !slices.Contains(ranked, id) {
				ranked = append(ranked, id)
			}
		}
		mean += ndcg(ranked, c.Relevant) / float64(len(claims))
	}
	return mean
}

// ndcg is nDCG@10, where a document is either relevant or not.
func ndcg(ranked, relevant []string) float64 {
	var gain, ideal float64
	for i := range 10 {
		worth := 1 / math.Log2(float64(i+2))
		if i < len(ranked) && slices.Contains(relevant, ranked[i]) {
			gain += worth
		}
		if i < len(relevant) {
			ideal += worth
		}
	}
	return gain / ideal
}

func TestNDCG(t *testing.T) {
	// (1/log2(3)) / (1 + 1/log2(3))
	if got := ndcg([]string{"x", "a", "y"}, []string{"a", "b"}); math.Abs(got-0.38685) > 1e-5 {
		t.Errorf("got %v", got)
	}
}
