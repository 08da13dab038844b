package soak

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const (
	callsPerTurn   = 100
	turnsPerThread = 10
	interruptEvery = 4 // turns
	noteSize       = 4 * kib
)

const tools = `
builtins = ["echo", "ask_user"]
work_limit = 256
limits.fence_memory = 100

[tools.note]
type = "command"
description = "Have an effect, once approved."
command = ["echo", "noted"]
approval = true
args.text = { type = "string" }

[tools.hold]
type = "command"
description = "Run until stopped."
command = ["sh", "-c", '"$TOOLSIDECAR" progress running; exec sleep 600']
args.text = { type = "string", optional = true }
`

// host plays turns, and checks that each request gets the one right reply.
type host struct {
	*process
	tidy   bool // it reports the end of each turn, and closes its threads
	atOnce int  // turns, each on its own thread
	turns  int
	lines  chan string
	open   map[string]func(sidecar.Message) bool
	counts struct{ calls, questions, interrupts, fenced int }
}

func newHost(p *process, tidy bool, atOnce int) *host {
	h := &host{process: p, tidy: tidy, atOnce: atOnce, lines: make(chan string, 2*atOnce*callsPerTurn), open: map[string]func(sidecar.Message) bool{}}
	var writer sync.WaitGroup
	writer.Go(func() {
		for line := range h.lines {
			_, _ = h.Write([]byte(line)) // the reader misses the reply
		}
	})
	p.t.Cleanup(func() { close(h.lines); writer.Wait() })
	return h
}

func (h *host) send(id, line string, right func(sidecar.Message) bool) {
	h.open[`"`+id+`"`] = right
	h.lines <- line
}

func (h *host) request(id, method, params string) {
	h.send(id, request(id, method, params), func(m sidecar.Message) bool { return m.Error == nil })
}

// threads plays atOnce threads from start to end.
func (h *host) threads() {
	first := h.turns / turnsPerThread
	each := func(f func(i int, thread string)) {
		for i := range h.atOnce {
			f(i, fmt.Sprint("thread-", first+i))
		}
	}
	each(func(_ int, thread string) { h.request(thread, "thread/declare", `{"threadId":"`+thread+`"}`) })
	for round := range turnsPerThread {
		interrupted := func(i int) bool { return (i+round)%interruptEvery == 0 }
		turn := func(i int) string {
			if interrupted(i) {
				return fmt.Sprint("interrupted-", h.turns+i)
			}
			return fmt.Sprint("turn-", h.turns+i)
		}
		each(func(i int, thread string) { h.turn(thread, turn(i), interrupted(i)) })
		h.settle()
		if h.tidy {
			each(func(i int, thread string) { h.complete(thread, turn(i), interrupted(i)) })
		}
		h.turns += h.atOnce
	}
	if h.tidy {
		each(func(_ int, thread string) { h.request(thread, "thread/close", `{"threadId":"`+thread+`"}`) })
		h.settle()
	}
}

func (h *host) turn(thread, turn string, interrupted bool) {
	for i := range callsPerTurn {
		id := fmt.Sprint(turn, "/", i)
		tool, arguments, want := "echo", `{"text":"`+id+`"}`, `"text":"`+id+`"`
		switch {
		case i == 0:
			tool, arguments, want = "note", `{"text":"`+id+strings.Repeat("x", noteSize)+`"}`, `"noted\n"`
		case i == 1:
			tool, arguments, want = "ask_user", `{"question":"Go on with `+id+`?"}`, `"yes"`
		case i == 2:
			arguments, want = `{"text":2}`, `"success":false`
		case i == 3 && interrupted:
			tool = "hold"
		}
		h.counts.calls++
		h.send(id, call(id, thread, turn, tool, arguments), func(m sidecar.Message) bool {
			if m.Kind() == "fenced" {
				h.counts.fenced++
				return interrupted
			}
			return strings.Contains(string(m.Result), want)
		})
	}
}

func (h *host) complete(thread, turn string, interrupted bool) {
	status := "completed"
	if interrupted {
		status = "interrupted"
	}
	h.lines <- `{"method":"turn/completed","params":{"threadId":"` + thread + `","turn":{"id":"` + turn + `","status":"` + status + `"}}}` + "\n"
}

// settle reads until every request has its reply.
func (h *host) settle() {
	for len(h.open) > 0 {
		m := h.next()
		if m.ID == nil {
			h.react(m)
		} else if right := h.open[string(m.ID)]; right == nil || !right(m) {
			h.t.Fatalf("a wrong or second reply: %.300s", m.Line)
		}
		delete(h.open, string(m.ID))
	}
}

// react answers questions, and interrupts a turn once its command runs. That
// turn's text question is left open, and its approval races with the interrupt.
func (h *host) react(m sidecar.Message) {
	var e struct{ ID, ThreadID, TurnID, Kind string }
	check(h.t, json.Unmarshal(m.Params, &e))
	interrupted := strings.HasPrefix(e.TurnID, "interrupted-")
	switch m.Method {
	case "item/tool/progress":
		h.counts.interrupts++
		h.request(e.TurnID, "turn/interrupt", `{"threadId":"`+e.ThreadID+`","turnId":"`+e.TurnID+`"}`)
	case "interaction/requested":
		h.counts.questions++
		if e.Kind == "approval" {
			h.send(e.ID, request(e.ID, "interaction/resolve", `{"id":"`+e.ID+`","action":"submit"}`), func(m sidecar.Message) bool {
				return m.Error == nil || interrupted && (m.Kind() == "conflict" || m.Kind() == "not_found") // cancelled, or even expired
			})
		} else if !interrupted {
			h.request(e.ID, "interaction/resolve", `{"id":"`+e.ID+`","action":"submit","value":"yes"}`)
		}
	}
}
