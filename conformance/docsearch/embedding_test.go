//go:build unix

package docsearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// model stands in for the embeddings API. Its vectors count the letters of a text.
type model struct {
	*httptest.Server
	texts   atomic.Int32 // how many it has embedded
	stallAt atomic.Int32 // from that many on it does not answer; 0 is never
	stalled chan struct{}
}

const modelKey = "sk-test-0123456789"

func newModel(t *testing.T) *model {
	m := &model{stalled: make(chan struct{}, 16)}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		if key := r.Header.Get("Authorization"); key != "Bearer "+modelKey {
			http.Error(w, fmt.Sprintf(`{"error": {"message": "no access for %s"}}`, key), http.StatusForbidden)
			return
		}
		if at := m.stallAt.Load(); at > 0 && m.texts.Load() >= at && len(request.Input) > 1 {
			m.stalled <- struct{}{}
			<-r.Context().Done()
			return
		}
		var data []map[string]any
		for i, text := range request.Input {
			vector := make([]int, 26)
			for letter := range vector {
				vector[letter] = strings.Count(text, string(rune('a'+letter)))
			}
			data = append(data, map[string]any{"index": i, "embedding": vector})
		}
		m.texts.Add(int32(len(data)))
		_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
	}))
	t.Cleanup(m.Close)
	return m
}

func (m *model) machine(t *testing.T, key string) *machine {
	machine := newMachine(t, fmt.Sprintf(`source = 'docs'
embeddings = { url = '%s/v1', model = 'letters', batch_size = 10, connection = 'key' }
[connections.key]
type = 'api_key'
from_env = 'KEY'`, m.URL), "KEY="+key)
	for i := range 50 {
		machine.write(fmt.Sprintf("docs/%02d.md", i), fmt.Sprintf("word%d", i))
	}
	return machine
}

func TestJobGoesOnAfterACrash(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	model.stallAt.Store(30)
	m := model.machine(t, modelKey)
	h := m.serve()
	said, success := h.call("docs", query{Query: "word1"})
	if contains(t, said, "not ready yet"); success {
		t.Fatal("a search with no index succeeded")
	}
	<-model.stalled
	for h.job.Progress.DocumentsProcessed < 39 {
		h.next()
	}
	said, _ = m.serve().call("docs", query{Query: "word1"})
	contains(t, said, "39 of 50 documents")
	h.Close()

	model.stallAt.Store(0)
	h = m.serve()
	if h.completes("50 documents: 20 new or changed"); model.texts.Load() != 50 {
		t.Errorf("%d texts were embedded for 50 passages", model.texts.Load())
	}
	if a := h.search(query{Query: "word", Mode: "semantic", Limit: 100}); len(a.Results) != 50 {
		t.Errorf("%d passages have a vector", len(a.Results))
	}
}

func TestOldIndexAnswersDuringARebuild(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	m := model.machine(t, modelKey)
	builder, other := m.serve(), m.serve()
	builder.completes()
	m.write("docs/00.md", "changed")
	model.stallAt.Store(70)
	builder.start(true)
	<-model.stalled
	old := func(h *host) {
		t.Helper()
		if a := h.search(query{Query: "word0 word49 changed", Mode: "bm25"}); fmt.Sprint(a.Results) != "[{00.md word0} {49.md word49}]" {
			t.Fatalf("got %+v", a)
		}
	}
	old(builder)
	old(other)
	builder.Close()
	old(other)

	model.stallAt.Store(0)
	other.completes("30 new or changed")
	if a := other.search(query{Query: "changed"}); a.Mode != "hybrid" || a.Results[0].Text != "changed" {
		t.Errorf("got %+v", a)
	}
}

func TestKeyStaysSecret(t *testing.T) {
	t.Parallel()
	const key = "sk-wrong-9876543210"
	h := newModel(t).machine(t, key).serve()
	lacks(t, h.fails("403", "no access for").ErrorDetail+h.Stderr(), key)
}

func TestWordsNeedNoKey(t *testing.T) {
	t.Parallel()
	m := newModel(t).machine(t, modelKey)
	m.serve().completes()
	m.env = nil
	h := m.serve()
	h.finds("word7", "07.md")
	contains(t, h.search(query{Query: "word7"}).Note, "Only words were matched", "KEY")
	if said, success := h.call("docs", query{Query: "word7", Mode: "semantic"}); success {
		t.Errorf("got %s", said)
	}
}
