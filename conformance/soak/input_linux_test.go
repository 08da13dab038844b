package soak

import (
	"fmt"
	"strings"
	"testing"
)

const inputTools = `
builtins = ["echo", "ask_user"]

[tools.any]
type = "prompt"
description = "Take anything."
template = "taken"
input_schema = { type = "object", properties.n = { type = "number", minimum = 0 } }

[tools.texts]
type = "command"
description = "Take texts, with an effect."
command = ["true"]
args.a = { type = "array", items.type = "string" }

[tools.hold]
type = "command"
description = "Run until stopped."
command = ["sleep", "600"]
read_only = true
timeout = "10m"
`

const mcpHello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":` +
	`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"soak","version":"1"}}}` + "\n"

func mcpCall(id, tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":"` + id + `","method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + "}}\n"
}

func TestLineLimits(t *testing.T) {
	line := sized(mib, 64*mib)
	config, below, above := fmt.Sprint("limits.line = ", line), line-200, base+4*line
	tryLimits(t, inputTools, []limit{
		{name: "a long text", config: config, memory: 8 * line, try: func(p *process) {
			p.flood(call("1", "t", "u", "echo", `{"text":"FILL"}`), "x", below)
			p.expect(succeeded)
			p.flood(call("2", "t", "u", "echo", `{"text":"FILL"}`), "x", above)
			p.expect(`"id":"2"`, tooLarge)
		}},
		{name: "values", slow: true, memory: 512 * mib, try: func(p *process) {
			const zeros = 2 * (1_000_000 - 3) // bytes; the object, the array and the last item count too
			p.flood(call("1", "t", "u", "any", `{"a":[FILL0]}`), "0,", zeros)
			p.expect(succeeded)
			p.flood(call("2", "t", "u", "texts", `{"a":[FILL0]}`), "0,", zeros)
			p.about(len(p.expect(failed, "want string").Line), kib)
		}},
		{name: "values far above", memory: 8 * line, try: func(p *process) {
			for _, tool := range []string{"any", "texts"} {
				p.flood(call("1", "t", "u", tool, `{"a":[FILL0]}`), "0,", sized(6*mib, below))
				p.expect(failed, "more than 1000000 JSON values")
			}
		}},
		{name: "other shapes far above", slow: true, config: config, memory: 4 * line, try: func(p *process) {
			for shape, unit := range map[string]string{`{"id":"FILL"}`: "x", `{"FILL":1}`: "x", `{FILL"id":1}`: `"a":1,`, `{"id":1,"params":FILL`: "["} {
				p.flood(shape+"\n", unit, above)
				p.expect(tooLarge)
			}
		}},
		{name: "mcp", slow: true, config: config, door: []string{"mcp"}, memory: 12 * line, try: func(p *process) {
			p.exchange(mcpHello, "serverInfo")
			p.flood(mcpCall("1", "echo", `{"text":"FILL"}`), "x", below)
			p.expect(`"text":"xxx`)
			p.flood(mcpCall("2", "echo", `{"text":"FILL"}`), "x", above)
			p.expect(`"id":"2"`, tooLarge)
			p.exchange(mcpCall("3", "any", `{"a":`+nest(253)+`}`), "taken")
			p.exchange(mcpCall("4", "any", `{"a":`+nest(below/2)+`}`), tooLarge)
		}},
		{name: "proxy", slow: true, config: config, door: []string{"proxy", "--", "cat"}, memory: 8 * line, try: func(p *process) {
			const frame = `{"method":"foreign","params":"FILL"}` + "\n"
			p.flood(frame, "x", below)
			if got := p.expect(`"foreign"`); len(got.Line) != len(frame)-len("FILL\n")+below {
				p.t.Errorf("%d bytes came back", len(got.Line))
			}
			p.flood(request("2", "foreign", `"FILL"`), "x", above)
			p.expect(`"id":"2"`, tooLarge)
		}},
		{name: "depth", config: config, memory: 4 * line, try: func(p *process) {
			p.exchange(call("1", "t", "u", "any", `{"a":`+nest(253)+`}`), succeeded)
			p.exchange(call("2", "t", "u", "any", `{"a":`+nest(below/2)+`}`), `"id":"2"`, tooLarge)
		}},
		{name: "ids", config: config, memory: 8 * line, try: func(p *process) {
			id := strings.Repeat("x", 1024)
			p.exchange(call(id, id, id, "any", `{}`), succeeded)
			for _, line := range []string{call("1", "FILL", "u", "any", "{}"), call("1", "t", "u", "FILL", "{}")} {
				p.flood(line, "x", below)
				p.expect("longer than 1024 bytes")
			}
		}},
		{name: "digits", config: config, memory: 8 * line, try: func(p *process) {
			p.exchange(call("1", "t", "u", "any", `{"n":`+strings.Repeat("9", 4096)+`}`), succeeded)
			p.exchange(call("2", "t", "u", "any", `{"n":1e4000}`), succeeded)
			p.exchange(call("3", "t", "u", "any", `{"n":1e999999999}`), failed)
			p.flood(call("4", "t", "u", "any", `{"n":FILL}`), "9", below)
			p.expect(failed, "4096")
		}},
		{name: "an answer", memory: 8 * line, try: func(p *process) {
			p.exchange(call("1", "t", "u", "ask_user", `{"question":"Well?"}`), "interaction/requested")
			answer := request("2", "interaction/resolve", `{"threadId":"t","callId":"1","action":"submit","value":"FILL"}`)
			p.flood(answer, "x", sized(4*mib, below))
			p.expect(tooLarge)
			p.flood(answer, "x", mib-100)
			p.skipTo(`"id":"1"`, succeeded)
		}},
	})
}

func TestQueueLimits(t *testing.T) {
	const oneSlot = "work_limit = 1"
	bytes, questions := sized(8*mib, 256*mib), sized(1200, 100_000)
	serve := func(id, tool, arguments string) string { return call(id, "t", "u", tool, arguments) }
	padded := `{"text":"` + strings.Repeat("x", mib-kib) + `"}`
	tryLimits(t, inputTools, []limit{
		{name: "calls", config: oneSlot, try: func(p *process) { p.overfill(serve, `{"text":""}`, 4096, sized(8000, 100_000)) }},
		{name: "bytes", config: fmt.Sprint(oneSlot, "\nlimits.queued_bytes = ", bytes), memory: 3 * bytes, try: func(p *process) {
			p.overfill(serve, padded, bytes/mib, sized(40, 1000))
		}},
		{name: "calls to mcp", slow: true, config: oneSlot, door: []string{"mcp"}, memory: 128 * mib, try: func(p *process) {
			p.exchange(mcpHello, "serverInfo")
			p.overfill(mcpCall, `{"text":""}`, 4096, 40_000)
		}},
		{name: "bytes to mcp", slow: true, config: oneSlot, door: []string{"mcp"}, memory: 4 * bytes, try: func(p *process) {
			p.exchange(mcpHello, "serverInfo")
			p.overfill(mcpCall, padded, bytes/mib, 600)
		}},
		{name: "questions and pages", config: fmt.Sprint("limits.questions = ", questions), memory: questions * 24 * kib, try: func(p *process) {
			ask := func(id string) string { return serve(id, "ask_user", `{"question":"Go on with `+id+`?"}`) }
			p.batches(questions, ask, "interaction/requested")
			p.batches(questions, func(id string) string { return ask("late-" + id) }, failed, "busy")
			for limit, want := range map[int]int{999: 999, 1 << 30: 1000} {
				for _, method := range []string{"interaction/list", "call/list"} {
					if got := strings.Count(p.exchange(request("list", method, fmt.Sprintf(`{"limit":%d}`, limit))).Line, `"callId"`); got != want {
						p.t.Errorf("%s gave %d for a limit of %d", method, got, limit)
					}
				}
			}
		}},
		{name: "fences", slow: true, try: func(p *process) {
			const turns = 50_000
			turn := func(id any) string { return fmt.Sprint(id, strings.Repeat("x", 1000)) }
			p.batches(turns, func(id string) string {
				return request(id, "turn/interrupt", `{"threadId":"t","turnId":"`+turn(id)+`"}`)
			}, `"result":{}`)
			p.exchange(call("1", "t", turn(turns-10_000), "any", "{}"), "fenced")
			p.exchange(call("2", "t", turn(turns-10_001), "any", "{}"), succeeded)
		}},
	})
}

// overfill sends calls while the one slot is held. The first that fit must
// wait, and the rest be busy. The call that crosses a limit of bytes is taken.
func (p *process) overfill(line func(id, tool, arguments string) string, arguments string, fit, sent int) {
	p.write(line("held", "hold", "{}"))
	wait := p.pour(0, sent, func(id string) string { return line(id, "echo", arguments) })
	first := p.expect("too many calls")
	taken := 0
	_, _ = fmt.Sscanf(string(first.ID), `"%d"`, &taken)
	if taken < fit || taken > fit+1 {
		p.t.Fatalf("%d calls were taken, not %d", taken, fit)
	}
	for range sent - taken - 1 {
		p.expect("too many calls")
	}
	wait()
}
