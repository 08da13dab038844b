package soak

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // to hold the state's write lock
)

// The tools named hold and stubborn say that they run, and go on until they are killed.
const runtimeTools = `
builtins = ["echo", "ask_user"]

[tools]
hold = { type = "command", description = "Run.", command = ["sh", "-c", '"$TOOLSIDECAR" progress running; exec sleep 600'], timeout = "10m" }
stubborn = { type = "command", description = "Run.", command = ["sh", "-c", 'trap "" TERM; "$TOOLSIDECAR" progress running; exec sleep 600'], timeout = "10m" }
patient = { type = "command", description = "Run.", command = ["sleep", "0.2"], timeout = "1m" }
hasty = { type = "command", description = "Run.", command = ["sh", "-c", 'trap "" TERM; while :; do echo more; done'], timeout = "200ms" }
guarded = { type = "command", description = "Run.", command = ["true"], guardrails = [{ on = "input", command = ["sleep", "0.2"] }], guardrail_timeout = "1m" }
unguarded = { type = "command", description = "Run.", command = ["true"], guardrails = [{ on = "input", command = ["sleep", "600"] }], guardrail_timeout = "200ms" }
`

func calling(turn, tool, arguments string) func(id string) string {
	return func(id string) string { return call(turn+tool+id, "t", turn, tool, arguments) }
}

// interrupt expects that many calls of the turn to be fenced, and then the reply.
func (p *process) interrupt(turn string, calls int, reply string) {
	p.t.Helper()
	p.write(request("stop", "turn/interrupt", `{"threadId":"t","turnId":"`+turn+`"}`))
	for range calls {
		p.skipTo(`"error"`, `"fenced"`)
	}
	p.skipTo(`"id":"stop"`, reply)
}

func TestRuntimeLimits(t *testing.T) {
	slots, crowd, questions := sized(4, 64), sized(8, 200), sized(200, 20_000)
	const perCommand, perQuestion = 2 * mib, 32 * kib // a thread waits for each command, and its stack counts
	tryLimits(t, runtimeTools, []limit{
		{name: "work_limit", config: fmt.Sprint("work_limit = ", slots), memory: slots * perCommand, try: func(p *process) {
			const waiting = 4000
			p.batches(slots-1, calling("held", "hold", "{}"), "running")
			p.exchange(calling("held", "echo", `{"text":"the last slot"}`)("0"), succeeded)
			p.exchange(calling("held", "hold", "{}")("last"), "running")
			p.pour(0, waiting, calling("queued", "echo", `{"text":""}`))()
			p.exchange(request("status", "status", "{}"), fmt.Sprintf(`"tasks":%d,`, slots+waiting))
			p.write(request("stop", "turn/interrupt", `{"threadId":"t","turnId":"held"}`))
			for range waiting {
				p.skipTo(`"id":"queued`, succeeded)
			}
		}},
		{name: "timeout", config: `lifecycle_timeout = "2s"`, try: func(p *process) {
			p.exchange(calling("u", "patient", "{}")("0"), succeeded)
			p.batches(sized(1, 16), calling("u", "hasty", "{}"), failed, "timed out after 200ms", "outcome is unknown")
		}},
		{name: "guardrail_timeout", memory: crowd * perCommand, try: func(p *process) {
			p.exchange(calling("u", "guarded", "{}")("0"), succeeded)
			p.batches(crowd, calling("u", "unguarded", "{}"), failed, "no verdict within 200ms")
		}},
		{name: "lifecycle_timeout, below", config: fmt.Sprint("work_limit = ", crowd), memory: crowd * perCommand, try: func(p *process) {
			p.batches(crowd, calling("u", "stubborn", "{}"), "running")
			p.interrupt("u", crowd, `"result":{}`)
		}},
		{name: "lifecycle_timeout, above", config: `lifecycle_timeout = "500ms"`, memory: questions * perQuestion, try: func(p *process) {
			p.batches(questions, calling("u", "ask_user", `{"question":"Well?"}`), "interaction/requested")
			p.lockState()
			p.interrupt("u", questions, `"timeout"`)
			p.exchange(calling("u", "echo", `{"text":""}`)("late"), `"fenced"`)
		}},
		{name: "question_expiry, below", config: `question_expiry = "1m"`, try: func(p *process) {
			p.exchange(call("1", "t", "u", "ask_user", `{"question":"Well?"}`), "interaction/requested")
			p.write(request("2", "interaction/resolve", `{"threadId":"t","callId":"1","action":"submit","value":"in time"}`))
			p.skipTo(`"id":"1"`, succeeded, "in time")
		}},
		{name: "question_expiry, above", config: `question_expiry = "100ms"`, try: func(p *process) {
			questions := sized(200, 3000)
			wait := p.pour(0, questions, calling("u", "ask_user", `{"question":"Well?"}`))
			for range questions {
				p.skipTo(`"result"`, failed, "expired")
			}
			wait()
			p.exchange(request("list", "interaction/list", "{}"), `"interactions":[]`)
		}},
	})
}

// lockState holds the write lock until the test ends, as a stalled process would.
func (p *process) lockState() {
	db, err := sql.Open("sqlite", filepath.Join(p.dir, "state.db")+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	check(p.t, err)
	tx, err := db.Begin()
	check(p.t, err)
	p.t.Cleanup(func() { _, _ = tx.Rollback(), db.Close() })
}

func TestInitJobLimit(t *testing.T) {
	const jobs = 3 // the default
	origin := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(origin.Close)
	tools := sized(100, 1000)
	var config strings.Builder
	for i := range tools {
		fmt.Fprintf(&config, "tools.docs%d = { type = 'vectorstore', description = 'Search.', source = '%s/a.md' }\n", i, origin.URL)
	}
	tryLimits(t, config.String(), []limit{{name: "max_init_jobs", try: func(p *process) {
		send := func(method string, tool int, reply string) {
			id := p.newID()
			p.write(request(id, "tool/init/"+method, fmt.Sprintf(`{"tool":"docs%d"}`, tool)))
			p.skipTo(`"id":"`+id+`"`, reply)
		}
		for i := range jobs {
			send("start", i, `"pending"`)
		}
		for i := jobs; i < tools; i++ {
			send("start", i, `"busy"`)
		}
		send("cancel", 0, `"failed"`)
		send("start", jobs, `"pending"`)
	}}})
}
