package jobs

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// host talks to one process of the sidecar.
type host struct {
	*machine
	process *sidecar.Process
	lastID  int
	unread  []sidecar.Message
}

func (m *machine) start(args ...string) *host {
	m.Helper()
	process, err := sidecar.Start(m.command(args...))
	m.must(err)
	m.Cleanup(func() {
		process.Close()
		if m.Failed() {
			m.Logf("the log of %q:\n%.3000s", args, process.Stderr())
		}
	})
	return &host{machine: m, process: process}
}

func (m *machine) serve() *host { return m.start("serve") }

// resume starts a sidecar, and has it take over the thread t.
func (m *machine) resume() *host {
	m.Helper()
	h := m.serve()
	h.request("thread/declare", object{"threadId": "t", "acceptChanges": true})
	return h
}

func (h *host) send(method string, params object) (id string) {
	h.Helper()
	h.lastID++
	h.must(h.process.Send(h.lastID, method, params))
	return strconv.Itoa(h.lastID)
}

func (h *host) notify(method string, params object) {
	h.Helper()
	h.must(h.process.Send(nil, method, params))
}

// take returns the first message that fits, and keeps the others for later.
func (h *host) take(what string, fits func(sidecar.Message) bool) sidecar.Message {
	h.Helper()
	for {
		if i := slices.IndexFunc(h.unread, fits); i >= 0 {
			found := h.unread[i]
			h.unread = slices.Delete(h.unread, i, i+1)
			return found
		}
		next, err := h.process.Next()
		if err != nil {
			h.Fatalf("waited in vain for %s: %v; got:\n%s", what, err, h.transcript())
		}
		h.unread = append(h.unread, next)
	}
}

func (h *host) transcript() string {
	var lines strings.Builder
	for _, message := range h.unread {
		lines.WriteString(message.Line + "\n")
	}
	return lines.String()
}

func (h *host) reply(id string) sidecar.Message {
	h.Helper()
	return h.take("the reply "+id, func(m sidecar.Message) bool { return string(m.ID) == id })
}

func (h *host) request(method string, params object) []byte {
	h.Helper()
	reply := h.reply(h.send(method, params))
	if reply.Error != nil {
		h.Fatalf("%s: %s", method, reply.Line)
	}
	return reply.Result
}

func (h *host) event(method string) []byte {
	h.Helper()
	return h.take(method, func(m sidecar.Message) bool { return m.Method == method }).Params
}

// none checks, after a round trip through the state, that no such notification has come.
func (h *host) none(method string) {
	h.Helper()
	h.request("job/list", nil)
	h.lacks(h.transcript(), `"method":"`+method+`"`)
}

type result struct {
	Success      bool
	ContentItems []struct{ Type, Text string }
}

func (r result) text() string {
	var texts []string
	for _, item := range r.ContentItems {
		texts = append(texts, item.Text)
	}
	return strings.Join(texts, "\n")
}

// submit sends a call, whose place is THREAD/TURN/CALL.
func (h *host) submit(place, tool string, arguments object) (id string) {
	h.Helper()
	ids := strings.Split(place, "/")
	params := object{"threadId": ids[0], "turnId": ids[1], "callId": ids[2], "tool": tool, "arguments": arguments}
	return h.send("item/tool/call", params)
}

func (h *host) result(id string) result {
	h.Helper()
	reply := h.reply(id)
	if reply.Error != nil {
		h.Fatalf("the call has no result: %s", reply.Line)
	}
	return decode[result](h.machine, reply.Result)
}

func (h *host) call(place, tool string, arguments object) result {
	h.Helper()
	return h.result(h.submit(place, tool, arguments))
}

type handle struct{ Job, Status, Note, Output string }

func (h *host) handle(r result) handle {
	h.Helper()
	if !r.Success || len(r.ContentItems) == 0 {
		h.Fatalf("want a handle, got %+v", r)
	}
	got := decode[handle](h.machine, []byte(r.ContentItems[len(r.ContentItems)-1].Text))
	if got.Job == "" || got.Status != "running" {
		h.Fatalf("want a handle, got %+v", r)
	}
	return got
}

// begin makes a job of the tool hold in the turn t/1, waits until it runs, and returns its id.
func (h *host) begin(name string) string {
	h.Helper()
	id := h.handle(h.call("t/1/"+name, "hold", object{"name": name})).Job
	h.held(name)
	return id
}

type outcome struct {
	Job, ThreadID, TurnID, CallID, State string
	Result                               result
}

// completed waits for a job's outcome, and checks its state and its text.
func (h *host) completed(job, state string, parts ...string) outcome {
	h.Helper()
	fits := func(m sidecar.Message) bool {
		return m.Method == "call/completed" && decode[outcome](h.machine, m.Params).Job == job
	}
	got := decode[outcome](h.machine, h.take("the outcome of "+job, fits).Params)
	if got.State != state || got.Result.Success != (state == "completed") {
		h.Fatalf("want the state %s, got %+v", state, got)
	}
	h.contains(got.Result.text(), parts...)
	return got
}

type question struct{ ID, Job, Kind, Title string }

func (h *host) asked() question {
	h.Helper()
	return decode[question](h.machine, h.event("interaction/requested"))
}

func (h *host) completeTurn(turn, status string) {
	h.Helper()
	h.notify("turn/completed", object{"threadId": "t", "turn": object{"id": turn, "status": status}})
}

// exits reads stdout to its end, which comes only once no process holds the pipe.
func (h *host) exits(code int) {
	h.Helper()
	for {
		message, err := h.process.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		h.must(err)
		h.unread = append(h.unread, message)
	}
	got, err := h.process.Wait()
	h.must(err)
	h.equal(got, code)
}

func (h *host) signal(signal syscall.Signal, code int) {
	h.Helper()
	h.must(h.process.Signal(signal))
	h.exits(code)
}

func (h *host) signalGroup(signal syscall.Signal, code int) {
	h.Helper()
	h.must(syscall.Kill(-h.process.Pid(), signal))
	h.exits(code)
}

func (h *host) crash() {
	h.Helper()
	h.signal(syscall.SIGKILL, -1)
}

func (h *host) quit() {
	h.Helper()
	h.must(h.process.CloseInput())
	h.exits(0)
}
