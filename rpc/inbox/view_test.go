package inbox

import (
	"fmt"
	"html"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/persist/sqlite"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// store applies commands as a sidecar of an agent does, which then ends.
func store(tb testing.TB, state, agent string, commands []persist.Command) {
	s := must(sqlite.Open(state, sqlite.Options{Agent: agent, Patience: time.Hour, Retention: time.Hour}))
	for batch := range slices.Chunk(commands, 5000) {
		for _, refusal := range must(s.Apply(tb.Context(), persist.Batch{Commands: batch})) {
			storetest.Check(tb, refusal)
		}
	}
	storetest.Check(tb, s.Close())
}

func asking(call persist.Call) *persist.Ask {
	ask := storetest.Asking(call, call.CallID)
	ask.Interaction.CreatedAt = time.Now()
	return ask
}

// crowded serves a state in which four agents share some open questions and ended calls.
func crowded(tb testing.TB, questions, ended int) person {
	const agents = 4
	state := filepath.Join(tb.TempDir(), "state.db")
	for a := range agents {
		var commands []persist.Command
		for i := range (questions + ended) / agents {
			call := storetest.NewCall(fmt.Sprint("thread", a), "turn", fmt.Sprintf("call-%d-%d", a, i))
			call.Tool = []string{"deploy", "migrate"}[i%2]
			if i >= ended/agents {
				commands = append(commands, asking(call))
				continue
			}
			finish := storetest.Finishing(call, &persist.Result{Success: true})
			commands = append(commands, storetest.Starting(call), finish, &persist.Acknowledge{Key: call.Key})
		}
		store(tb, state, fmt.Sprint("agent", a), commands)
	}
	return newPage(tb, state).signIn("")
}

func TestPagesHaveEachEntryOnce(t *testing.T) {
	t.Parallel()
	p := crowded(t, 44, 20)
	entry := regexp.MustCompile(`data-key="(call-|log_)[^"]*"`)
	next := regexp.MustCompile(`rel="next" href="([^"]*)"`)
	for path, want := range map[string]int{"/": 44, "/?agent=agent1": 11, "/journal": 64, "/journal?tool=deploy": 32} {
		var entries []string
		for link := []string{"", path}; link != nil; {
			page := p.get(html.UnescapeString(link[1]), http.StatusOK)
			has(t, page, `data-title="(44) `)
			entries = append(entries, entry.FindAllString(page, -1)...)
			link = next.FindStringSubmatch(page)
		}
		slices.Sort(entries)
		if len(entries) != want || len(slices.Compact(entries)) != want {
			t.Errorf("%s has %d entries, want %d different ones", path, len(entries), want)
		}
	}
	has(t, p.get("/journal?cursor=x", http.StatusOK), "Not found")
}

func TestPollSendsOnlyNews(t *testing.T) {
	r := newRig(t)
	p := r.signIn("")
	poll := p.request(http.MethodGet, "/", "")
	first := p.send(poll)
	poll.Header.Set("View-Stamp", first.Header().Get("View-Stamp"))
	poll.Header.Set("View-Digest", first.Header().Get("View-Digest"))
	p.expect(poll, http.StatusNoContent)
	r.ask("deploy", `{"service":"billing"}`)
	has(t, p.expect(poll, http.StatusOK), "billing")
}

func TestApprovalOfAnOlderVersionShowsItsBody(t *testing.T) {
	t.Parallel()
	state := filepath.Join(t.TempDir(), "state.db")
	ask := asking(storetest.Named("old"))
	ask.Call.Cwd = "/srv/shop"
	ask.Interaction.Question = persist.Question{Kind: protocol.KindApproval, Title: "Allow?", Body: "one\ntwo"}
	store(t, state, "night", []persist.Command{ask})
	p := newPage(t, state).signIn("")
	page := p.get("/", http.StatusOK)
	has(t, page, "one\ntwo", "9007199254740993", "/srv/shop", "detached", ">Approve<")
	lacks(t, page, ">Edit<", "Remember in")
	has(t, p.post("/questions/old/answer", "intent=approve", http.StatusOK), "when its thread is resumed")
}

// BenchmarkCrowdedPage reports what each view costs with 10,000 open questions and 100,000 ended calls,
// as a ratio to its cost with 100 of each. The two are fetched in turns, and their medians compared.
func BenchmarkCrowdedPage(b *testing.B) {
	few := crowded(b, 100, 100)
	many := crowded(b, 10_000, 100_000)
	timed := func(p person, path string) time.Duration {
		start := time.Now()
		p.get(path, http.StatusOK)
		return time.Since(start)
	}
	for _, path := range []string{
		"/questions", "/questions?agent=agent2", "/jobs", "/approvals", "/journal", "/journal/log_7",
		"/journal?agent=agent1", "/journal?tool=migrate", "/journal?thread=thread1",
		"/journal?state=completed", "/journal?state=waiting", "/journal?state=failed",
		"/journal?agent=agent0&state=waiting", "/journal?agent=agent1&tool=deploy&state=completed",
		"/journal?thread=thread1&state=failed", "/journal?thread=thread1&tool=other",
		"/journal?tool=other&state=waiting",
	} {
		b.Run(strings.ReplaceAll(path[1:], "/", "_"), func(b *testing.B) {
			var small, large []time.Duration
			for b.Loop() {
				small = append(small, timed(few, path))
				large = append(large, timed(many, path))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(large)/float64(time.Millisecond), "ms")
			b.ReportMetric(median(large)/median(small), "ratio")
		})
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}
