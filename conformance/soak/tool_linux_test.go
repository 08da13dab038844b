package soak

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Most of these run the file named script, which each try writes.
const scriptTools = `
builtins = ["echo"]
secret_store = "file"

[tools]
text = { type = "command", description = "Run.", command = ["sh", "script"], asks = true }
json = { type = "command", description = "Run.", command = ["sh", "script"], output = "json" }
word = { type = "command", description = "Run.", command = ["true", "{a}"], args.a.type = "string" }
redacted = { type = "command", description = "Run.", command = ["sh", "script"], guardrails = [{ on = "output", redact = "sk-[a-z]+" }], guardrail_timeout = "1m" }
rejected = { type = "command", description = "Run.", command = ["true"], guardrails = [{ on = "input", command = ["sh", "script"] }], guardrail_timeout = "1m" }
keyed = { type = "command", description = "Run.", command = ["sh", "-c", 'echo "${#KEY} bytes"'], connection = "key" }
take = { type = "prompt", description = "Take.", template = "taken", input_schema.type = "object", allowed_callers = ["programmatic"] }
js = { type = "program" }

[connections.key]
type = "api_key"
env = "KEY"
from_command = ["sh", "script"]
`

// letters is a shell command that prints so many bytes.
func letters(size int) string { return fmt.Sprintf("head -c %d /dev/zero | tr '\\0' x", size) }

// script calls a tool that runs the script, and returns the size of its reply.
func (p *process) script(tool, script string, texts ...string) int {
	p.t.Helper()
	p.file("script", script)
	p.write(call(p.newID(), "t", "u", tool, "{}"))
	return len(p.skipTo(`"result"`, texts...).Line)
}

func (p *process) program(code string, texts ...string) {
	p.t.Helper()
	quoted, err := json.Marshal(code)
	check(p.t, err)
	p.exchange(call(p.newID(), "t", "u", "js", `{"code":`+string(quoted)+`}`), texts...)
}

func (p *process) about(got, want int) {
	p.t.Helper()
	if got < want-kib || got > want+kib {
		p.t.Errorf("a reply of %d bytes, not about %d", got, want)
	}
}

func TestCommandLimits(t *testing.T) {
	const above = base
	zeros := fmt.Sprintf("head -c %d /dev/zero", above)
	tryLimits(t, scriptTools, []limit{
		{name: "text", slow: true, try: func(p *process) {
			p.about(p.script("text", letters(mib), succeeded), mib)
			p.about(p.script("text", letters(mib)+";"+zeros+";"+letters(mib), succeeded, "bytes cut"), mib)
		}},
		{name: "a failure's streams", slow: true, try: func(p *process) {
			p.about(p.script("text", letters(4096)+"; exit 1", failed, strings.Repeat("x", 4096)), 4096)
			p.about(p.script("text", letters(above)+" >&2; exit 1", failed), 4096)
		}},
		{name: "json", slow: true, memory: 128 * mib, try: func(p *process) {
			p.script("json", `printf '"';`+letters(16*mib-2)+`; printf '"'`, succeeded, "bytes cut")
			p.script("json", zeros, failed, "limit of 16 MiB")
		}},
		{name: "a word", slow: true, memory: 64 * mib, try: func(p *process) {
			p.flood(call("1", "t", "u", "word", `{"a":"FILL"}`), "x", 128*kib-1)
			p.expect(succeeded)
			p.flood(call("2", "t", "u", "word", `{"a":"FILL"}`), "x", 4*mib)
			p.expect(failed, "too long")
		}},
		{name: "a question", try: func(p *process) {
			form := func(size int) string {
				return `{ printf '{"type":"object","description":"';` + letters(size) + `; printf '"}'; } >form; "$TOOLSIDECAR" ask Well --schema form`
			}
			p.script("text", form(512*kib), failed, "limit of 256 KiB")
			p.script("text", `"$TOOLSIDECAR" ask Well --schema /dev/zero`, failed, "MiB")
			p.file("script", form(255*kib))
			p.exchange(call("1", "t", "u", "text", "{}"), "interaction/requested")
		}},
		{name: "questions of one call", slow: true, try: func(p *process) {
			p.file("script", `for i in $(seq 200); do { "$TOOLSIDECAR" ask Well || echo $? >>refused; } & done
				until [ "$(wc -l <refused)" -ge 136 ]; do sleep 0.1; done; sleep 1; echo "refused $(grep -c '^1$' refused)."`)
			p.file("refused", "")
			p.write(call("1", "t", "u", "text", "{}"))
			p.skipTo(`"result"`, "refused 136.")
		}},
		{name: "a guarded stream", slow: true, memory: 256 * mib, try: func(p *process) {
			p.script("redacted", letters(32*mib-7)+"; printf ' sk-abc'", succeeded, "redacted")
			p.script("redacted", zeros, failed)
		}},
		{name: "a guardrail's message", slow: true, try: func(p *process) {
			p.about(p.script("rejected", letters(4096)+"; exit 1", failed, strings.Repeat("x", 4096)), 4096)
			p.about(p.script("rejected", letters(above)+"; exit 1", failed), 4096)
		}},
		{name: "a key", try: func(p *process) {
			p.script("keyed", "yes", failed, "16 KiB")
			p.script("keyed", letters(16*kib), succeeded, "16384 bytes")
		}},
	})
}

func TestProgramLimits(t *testing.T) {
	const image = `image("data:image/png;base64," + "AAAA".repeat(%d));`
	tryLimits(t, scriptTools, []limit{
		{name: "memory", slow: true, memory: 256 * mib, try: func(p *process) {
			p.program(`new ArrayBuffer(120 << 20).byteLength`, succeeded)
			p.program(`for (const all = []; ; ) all.push(new ArrayBuffer(1 << 20))`, failed, "128 MiB")
		}},
		{name: "calls", memory: 128 * mib, try: func(p *process) {
			p.program(`for (let i = 0; i < 1000; i++) tools.take({})`, succeeded)
			p.program(`for (;;) tools.take({})`, failed, "more than 1000 calls")
		}},
		{name: "arguments", slow: true, memory: 384 * mib, try: func(p *process) {
			p.program(`await tools.take({a: "x".repeat((32 << 20) - 200)})`, succeeded, "taken")
			p.program(`await tools.take({a: "x".repeat(100 << 20)})`, failed)
		}},
		{name: "depth", memory: 128 * mib, try: func(p *process) {
			const nested = `let a = {}; for (let i = 1; i < %d; i++) a = {a}; await tools.take(a)`
			p.program(fmt.Sprintf(nested, 256), "taken")
			p.program(fmt.Sprintf(nested, 100_000), failed)
			const recursive = `const f = (n) => n && 1 + f(n - 1); f(%d)`
			p.program(fmt.Sprintf(recursive, 4000), succeeded, "4000")
			p.program(fmt.Sprintf(recursive, 1<<30), failed, "stack overflow")
		}},
		{name: "output", slow: true, memory: 512 * mib, try: func(p *process) {
			p.program(`const line = "x".repeat(1 << 20); for (let i = 0; i < 100; i++) text(line)`, succeeded, "bytes cut")
			p.program(`for (let i = 0; i < 100; i++) `+fmt.Sprintf(image, 80_000), succeeded)
			p.program(`for (;;) `+fmt.Sprintf(image, mib/4), failed, "images are over the limit")
		}},
	})
}
