package dyntools_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func nothing(context.Context, *dyntools.Call) (string, error) { return "", nil }

func BenchmarkJournalledCall(b *testing.B) {
	h := newHost(b, dyntools.Options{}, tool("nothing", nothing))
	ids := make(chan int)
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			for id := range ids {
				if result, err := h.Call(b.Context(), params(fmt.Sprint("t/1/", id), "nothing", fmt.Sprintf(`{"n":%d}`, id))); !result.Success {
					b.Error(result.Text(), err)
				}
			}
		})
	}
	for id := range b.N {
		ids <- id
	}
	close(ids)
	callers.Wait()
	b.ReportMetric(float64(h.Commits())/float64(b.N), "commits/call")
}

func BenchmarkWaitingCall(b *testing.B) {
	for _, name := range []string{"approval", "question"} {
		b.Run(name, func(b *testing.B) {
			h := newHost(b, dyntools.Options{QuestionLimit: b.N, LifecycleTimeout: stuck}, tool("question", asker, dyntools.Asks()),
				dyntools.Func("approval", "", func(context.Context, *dyntools.Call, order) (string, error) { return "", nil }, dyntools.Approval()))
			before := held()
			for id := range b.N {
				h.send(fmt.Sprint("t/1/", id), name, `{"item":"tea"}`)
			}
			for range b.N {
				next[protocol.Interaction](h)
			}
			b.ReportMetric(float64(held()-before)/float64(b.N), "B/waiting")
			go func() {
				for range b.N {
					<-h.events
				}
			}()
			wait(b, h.Suspend())
		})
	}
}

// held returns the bytes of heap and stack in use.
func held() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapInuse + m.StackInuse)
}

// BenchmarkFloodOfFailures compares read-only calls that fail, and so are noted in the journal, with
// calls of the same tool that succeed. The two take turns.
func BenchmarkFloodOfFailures(b *testing.B) {
	const turn = 2000
	run := func(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
		result := dyntools.Text("the same text")
		result.Failed = call.Text("ends") == "badly"
		return result, nil
	}
	h := newHost(b, dyntools.Options{}, dyntools.NewTool("look", "", []byte(`{"type":"object"}`), run, dyntools.ReadOnly()))
	spent := map[string]time.Duration{}
	for b.Loop() {
		for _, ends := range []string{"well", "badly"} {
			began := time.Now()
			for range turn {
				h.call("t/1/c", "look", `{"ends":"`+ends+`"}`)
			}
			spent[ends] += time.Since(began)
		}
	}
	b.ReportMetric(float64(spent["badly"])/float64(spent["well"]), "ratio")
	b.ReportMetric(float64(turn*b.N), "failures")
	all := protocol.CallListParams{ListParams: protocol.ListParams{Limit: protocol.MaxPage}}
	b.ReportMetric(float64(len(wait(b, h.Calls(all)).Calls)), "rows")
}
