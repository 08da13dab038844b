package docsearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

// model stands in for the embeddings API. It knows that cars are automobiles and
// that herons are birds, and lists its answers in reverse.
type model struct {
	*httptest.Server
	mu      sync.Mutex
	texts   []string
	answers []string // given first, as "STATUS BODY"
}

func newModel(t *testing.T) (*model, Config) {
	m := &model{}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m, Config{Hierarchical: true, Embeddings: &Embeddings{URL: m.URL + "/v1/", Model: "m", BatchSize: 2}}
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var request struct {
		Model string
		Input []string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || r.URL.Path != "/v1/embeddings" || request.Model == "" || slices.Contains(request.Input, "poison") {
		http.Error(w, `{"error": {"message": "bad input"}}`, http.StatusBadRequest)
		return
	}
	if len(m.answers) > 0 {
		var status int
		_, _ = fmt.Sscan(m.answers[0], &status)
		http.Error(w, m.answers[0][4:], status)
		m.answers = m.answers[1:]
		return
	}
	var data []string
	for i, text := range slices.Backward(request.Input) {
		count := func(a, b string) int { return strings.Count(text, a) + strings.Count(text, b) }
		data = append(data, fmt.Sprintf(`{"index": %d, "embedding": [%d, %d]}`, i, count("car", "automobile"), count("heron", "bird")))
	}
	m.texts = append(m.texts, request.Input...)
	fmt.Fprintf(w, `{"data": [%s]}`, strings.Join(data, ","))
}

// take returns the texts that were embedded since it was last called, and sets the
// next answers.
func (m *model) take(answers ...string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	texts := fmt.Sprintf("%q", m.texts)
	m.texts, m.answers = nil, answers
	return texts
}

func TestModes(t *testing.T) {
	m, config := newModel(t)
	config.Embeddings.QueryPrefix, config.Embeddings.DocumentPrefix = "q: ", "d: "
	h := newHost(t, config, map[string]string{"a.md": "# Heron\nheron", "b.md": "car", "c.md": "zero", "d.md": "red car car heron"})
	h.prepare(false, "completed")
	h.contains(m.take(), `"d: car"`, `"d: Heron\nheron"`)
	for more, want := range map[string]string{
		`, "mode": "bm25"`: "bm25: d.md", `, "mode": "semantic"`: "semantic: b.md d.md a.md", "": "hybrid: d.md b.md a.md", `, "limit": 1`: "hybrid: d.md",
	} {
		if a := h.search("red automobile", more); fmt.Sprint(a.Mode, ": ", sources(a)) != want {
			t.Errorf("%s: got %+v, want %s", more, a, want)
		}
	}
	h.contains(m.take("500 down", "500 down"), `"q: red automobile"`)
	h.contains(h.call("red", ""), `"mode":"bm25"`, "could not be embedded", "500", "d.md")
	h.contains(h.call("red", `, "mode": "hybrid"`), "failure: ", "500")
	h.finds("zero", "c.md")

	m.take()
	h.write("a.md", "# Heron\nheron")
	h.write("d.md", "bird")
	h.check(os.Remove(h.path("b.md")))
	h.prepare(false, "completed")
	h.contains(m.take(), `["d: bird"]`)
	if a := h.search("automobile", `, "mode": "semantic"`); len(a.Results) != 2 || a.Results[0].Score != 0 {
		t.Errorf("a dropped vector is still found: %+v", a)
	}

	config.Embeddings.Model = "other"
	h.restart(config)
	h.contains(h.call("bird", ""), `"mode":"bm25"`, "being rebuilt", "d.md")
	h.settle()
	h.contains(h.call("bird", ""), `{"mode":"hybrid","results"`)
}

func TestFailedEmbeddingFailsTheJob(t *testing.T) {
	m, config := newModel(t)
	h := newHost(t, config, map[string]string{"a.md": "car"})
	h.prepare(false, "completed")
	h.write("b.md", "heron")
	h.write("c.md", "heron car")
	const one = `{"index": 0, "embedding": [1, 2]}`
	for answer, want := range map[string]string{
		`404 {"error": {"message": "no such model"}}`: `from "b.md" to "c.md": the endpoint answered 404 Not Found: no such model`,
		"307 moved":                   "307",
		"200 <html>":                  "not a list of embeddings",
		`200 {"data": [` + one + `]}`: "1 embeddings for 2 texts",
		`200 {"data": [` + one + "," + one + `]}`:                "not numbered",
		`200 {"data": [` + one + `, {"index": 1}]}`:              "differ in length",
		`200 {"data": [{"embedding": [1]}, {"embedding": [2]}]}`: "now gives 1 dimensions",
	} {
		m.take(answer)
		h.prepare(false, "failed", want)
		h.finds("heron", "a.md")
	}
	m.take("429 busy")
	h.prepare(false, "completed", "3 documents")
	h.finds("bird", "b.md c.md a.md")
}

func TestMendedDocumentEndsTheFailure(t *testing.T) {
	_, config := newModel(t)
	h := newHost(t, config, map[string]string{"a.md": "car", "b.md": "poison"})
	h.prepare(false, "failed", "bad input")
	h.write("0.md", "heron")
	h.write("b.md", "mended")
	h.prepare(false, "completed", "2 new or changed, 1 unchanged")
	h.finds("automobile", "a.md 0.md")
}

func TestResumedJobCountsWhatIsEmbedded(t *testing.T) {
	_, config := newModel(t)
	h := newHost(t, config, map[string]string{"a.md": "car", "b.md": "car", "c.md": "poison", "d.md": "car", "e.md": "car"})
	h.prepare(false, "failed", "passage_size")
	if h.prepare(false, "failed", "going on with an unfinished job"); h.progress.DocumentsProcessed != 2 {
		t.Errorf("two of five documents have vectors, and the progress is %+v", h.progress)
	}
	h.write("c.md", "mended")
	h.prepare(false, "completed", "where an unfinished job stopped")
}
