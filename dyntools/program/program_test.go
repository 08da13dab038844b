package program_test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/guardrail"
	"github.com/toolsidecar/toolsidecar/dyntools/program"
)

func TestOutput(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{})
	for code, want := range map[string]string{
		``:                                "The program ended with no output.",
		`text(""); text("é\0😀"); text(1)`: "\né\x00😀\n1",
		`text("\ud800")`:                  "\uFFFD",
		`console.log("n", {a: [1]}, null, undefined, NaN); console.error(new Error("e"))`: "n {\"a\":[1]} null undefined NaN\nError: e",
		`text({m: new Map([["k", new Set([1])]]), e: new TypeError("x")})`:                `{"m":{"k":[1]},"e":"TypeError: x"}`,
		`text(1); if (true) return {a: 2}; text(3) // a comment`:                          "1\n{\"a\":2}",
		`const a = await 1; a + 1`:                     "2",
		"```js\r\nreturn `a\nb`\r\n```\n":              "a\nb",
		`text("only this"); 5`:                         "only this",
		`async function main() { return 7 } main()`:    "7",
		`const a = {}; a.a = a`:                        "The last value cannot be shown: TypeError: circular reference",
		`const text = 1, image = 2; console.log(text)`: "1",
		`text("x".repeat(200000))`:                     strings.Repeat("x", 200000),
		`const p = Promise.reject(1); await tools.raw(); try { await p } catch { text("late") }`: "late",
	} {
		h.prints(code, want)
	}
}

func TestCalls(t *testing.T) {
	t.Parallel()
	id := tool("__proto__", func(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
		return dyntools.Text(strings.TrimPrefix(call.CallID, call.Caller.CallerID)), nil
	})
	h := newHost(t, program.Config{}, id)
	for code, want := range map[string]string{
		`typeof await tools.echo({text: "{}"})`:                                                               "string",
		`(await tools.parse({json: '{"a": [1, 2.5]}'})).a[1]`:                                                 "2.5",
		`text(await tools["b-c"]({a: 1}), await tools.b_c())`:                                                 `{"a":1} {}`,
		`await tools.raw(); await tools.__proto__()`:                                                          "/2",
		`(await tools.echo({text: 1})).error`:                                                                 "Invalid arguments: text: got number, want string",
		`text("error" in await tools.raw("x"), "error" in await tools.raw({a: "\ud800"}))`:                    "true true",
		`text(Object.keys(tools).join(), typeof tools.js, typeof tools.ask_user)`:                             "__proto__,b-c,echo,hang,parse,raw undefined undefined",
		`(await Promise.all([1, 2, 3, 4].map(() => tools.echo({text: "x".repeat(900000)})))).join("").length`: "3600000",
	} {
		h.prints(code, want)
	}
}

func TestCallsRunAtOnce(t *testing.T) {
	t.Parallel()
	var arrived atomic.Int64
	all := make(chan struct{})
	h := newHost(t, program.Config{}, tool("meet", func(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
		if arrived.Add(1) == 9 {
			close(all)
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
		return raw(ctx, call)
	}))
	h.prints(`(await Promise.all([..."123456789"].map(n => tools.meet({n})))).map(r => JSON.parse(r).n).join("")`, "123456789")
	h.prints(`tools.meet().then(() => tools.meet()).then(() => text("later")); text("first")`, "first\nlater")
}

func TestFailures(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{}, tool("write", raw))
	for code, passages := range map[string][]string{
		"text('so far');\nawait tools.write({n: 1});\n  throw new Error('boom')": {
			"The program failed at line 3: Error: boom\n  3 | throw new Error('boom')\nIts output so far:\nso far\n", `/1: write({"n":1}): completed`},
		"function f(x) {\r\n return x.y }\r\nreturn f(null)":       {"failed at line 2: TypeError"},
		"await tools.write();\nlet x = ;":                          {"did not run at line 2: SyntaxError", "no call with effects"},
		"return 1;\nif (x) {":                                      {"did not run at line 2: SyntaxError"},
		"\n(async () => { await 1; null.x })();\ntext('end')":      {"left a rejected promise unhandled at line 2: TypeError", "end"},
		"\ntools.raw().then(() => { throw new Error('late') }); 1": {"unhandled at line 2: Error: late"},
		"\nJSON.parse('{')":                                        {"at line 2: SyntaxError"},
		"\nawait tools.nope()":                                     {"at line 2: TypeError", `there is no tool "nope"`},
		"\ntext(tools.raw())":                                      {"at line 2: TypeError: a promise must be awaited"},
		"\ntools.raw({n: NaN})":                                    {"at line 2: RangeError: JSON cannot hold NaN"},
		"tools.hang(); throw new Error('does not wait')":           {"does not wait"},
		`throw {code: 5}`:                                          {`The program failed: it threw {"code":5}`},
		"\n```\nnull.x\n```":                                       {"at line 3: TypeError", "3 | null.x"},
		`throw null`:                                               {"it threw null"},
		`throw new Proxy({}, {getPrototypeOf() { throw 1 }})`:      {"an exception that cannot be shown"},
		`await new Promise(() => {})`:                              {"can never settle"},
		`await tools.raw(); await Promise.race([])`:                {"can never settle"},
	} {
		h.fails(code, passages...)
	}
}

func TestGuardrailSeesAThrownErrorWhole(t *testing.T) {
	t.Parallel()
	keys, _ := guardrail.Redact(`sk-\d{20}`)
	h := newHost(t, program.Config{Options: []dyntools.Option{keys}})
	result := h.run(`throw new Error(["s", "k-", "1".repeat(20)].join("").repeat(1000))`)
	if text := result.Text(); strings.Count(text, "[redacted]") != 1000 || strings.Contains(text, "sk-") {
		t.Errorf("the failure ends with %q", text[len(text)-200:])
	}
}

func TestNothingOutsideIsInReach(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{})
	h.prints(`["std", "os", "require", "process", "fetch", "print", "scriptArgs", "setTimeout", "sendCall"].filter(name => name in globalThis)`, "[]")
	h.fails(`await import("os")`, "could not load module", "no modules")
	h.fails(`require("fs")`, "no modules")
	h.fails(`import fs from "fs"`, "did not run at line 1: SyntaxError", "no modules")
	h.fails(`Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)`, "cannot block")
}

func TestHelperThatFails(t *testing.T) {
	t.Parallel()
	newHostWith(t, self(t, "report"), program.Config{}).fails("1", `its engine failed (HOME is "").`)
	newHostWith(t, []string{t.TempDir() + "/absent"}, program.Config{}).fails("1", "its engine did not start", "absent")
}

func TestTamperingHarmsNoCall(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{})
	const use = `; text(await tools.raw({n: 9007199254740993n}), await tools.parse({json: "[9007199254740993]"}))`
	for _, tamper := range []string{
		`JSON.stringify = JSON.parse = JSON.rawJSON = () => "}\n{"; globalThis.JSON = null`,
		`BigInt.prototype.toJSON = function () { return Number(this) }`,
		`Promise.prototype.then = Promise.withResolvers = RegExp.prototype.exec = Function.prototype.call = Array.prototype.push = null`,
		`Object.defineProperty(Object.prototype, "1", {set() {}}); Object.prototype.kind = "D"; String = BigInt = Promise = 0`,
	} {
		h.prints(tamper+use, `{"n":9007199254740993} [9007199254740993]`)
	}
	h.prints(`Object.prototype.toJSON = () => "D\0\0\0\0\0\0\0\0"; (await tools.raw({})).error.slice(0, 17)`, "Invalid arguments")
}

func TestLargeIntegers(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{})
	for code, want := range map[string]string{
		`(await tools.parse({json: "[9007199254740991, -9007199254740992, 1e18, 6.02e23, 0.1234567890123456]"})).map(n => typeof n).join()`:  "number,bigint,bigint,number,number",
		`await tools.parse({json: "[9007199254740993.0, 9.007199254740993e15, 6.02e23, 1e-7]"})`:                                             "[9007199254740993,9007199254740993,6.02e+23,1e-7]",
		`JSON.stringify(JSON.parse('{"id": 9007199254740993}', (k, v) => k ? v + 1n : v))`:                                                   `{"id":9007199254740994}`,
		"text('9007199254740993', `9007199254740993`, /9007199254740993/.source, 0.9007199254740993, 9007199254740993n) // 9007199254740993": "9007199254740993 9007199254740993 9007199254740993 0.9007199254740993 9007199254740993",
		`1000000000000000000 / 1e17`: "10",
	} {
		h.prints(code, want)
	}
	for _, literal := range []string{"9007199254740993", "9_007_199_254_740_993", "0x20000000000001", "`${123456789012345678901234567890}`"} {
		h.fails("text('ran');\nString("+literal+")", "did not run at line 2: an integer there is too large")
	}
	for _, code := range []string{`text(2 ** 53 + 1)`, `text({a: [-(2 ** 70)]})`, `tools.raw({id: Number("9007199254740993")})`} {
		h.fails(code, "at line 1: RangeError", "may have been rounded")
	}

	h.fails(`return 2 ** 60`, "may have been rounded")

	random := rand.New(rand.NewPCG(1, 2))
	var numbers []string
	for range 500 {
		n := new(big.Int).Lsh(big.NewInt(random.Int64N(1<<62)>>random.IntN(62)), random.UintN(1100)>>random.IntN(8))
		numbers = append(numbers, n.Sub(big.NewInt(random.Int64N(3)), n).String())
	}
	list := `{"n":[` + strings.Join(numbers, ",") + `]}`
	h.prints(fmt.Sprintf(`const r = await tools.parse({json: %q}); text(r); text(await tools.raw(r))`, list), list+"\n"+list)
}

func TestImages(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{}, tool("shot", func(context.Context, *dyntools.Call) (dyntools.Result, error) {
		return dyntools.Media("image/png", []byte("picture")), nil
	}))
	items := h.run(`image(await tools.shot()); text("look")`).ContentItems
	if len(items) != 2 || items[1].ImageURL != "data:image/png;base64,cGljdHVyZQ==" {
		t.Errorf("got %+v", items)
	}
	h.fails(`image("http://127.0.0.1/a.png")`, "at line 1: TypeError: image() takes a data URL")
	h.fails(`image("data:image/png;base64,%%")`, "holds no image")
	h.fails(`for (;;) image("data:image/png;base64,AAAA")`, "its images are over the limit")
	h.fails(`image("data:image/png;base64," + "A".repeat(33 << 20))`, "its images are over the limit")
}

func TestRunawaysEndWhileOtherCallsGoOn(t *testing.T) {
	t.Parallel()
	timed := newHost(t, program.Config{Options: []dyntools.Option{dyntools.Timeout(time.Second)}})
	small := newHost(t, program.Config{Memory: 8 << 20})
	var programs sync.WaitGroup
	for _, code := range []string{
		`for (;;) {}`, `tools.hang(); for (;;) {}`, `tools.hang(); await tools.raw(); for (;;) {}`, `for (;;) await 0`,
		`for (;;) text("x")`, `new Array(2**32-1).join("")`,
	} {
		programs.Go(func() { timed.fails(code, "timed out after 1s", "unknown, as it did not reach its end. Check") })
	}
	if result := timed.call("echo", "text", "alive"); result.Text() != "alive" {
		t.Errorf("echo gave %+v", result)
	}
	programs.Wait()
	for _, code := range []string{
		`const storm = () => { Promise.resolve().then(storm); Promise.resolve().then(storm) }; storm()`,
		`for (let s = "x"; ; s = (s + s).toUpperCase()) {}`,
		`const all = []; for (;;) try { all.push({}) } catch {}`,
		`new ArrayBuffer(2 ** 30)`,
		`const padding = "x".repeat(1 << 20); for (;;) tools.hang({padding})`,
		`const padding = "x".repeat(1 << 19); for (let i = 0; i < 20; i++) tools.raw({padding}); for (;;) {}`,
	} {
		small.fails(code, "ran out of memory (the limit is 8.0 MiB)")
	}
	small.fails(`for (let s = "x"; ; ) s += s`, "at line 1: InternalError: string too long")
	small.fails("\nconst f = () => f() + 1; f()", "at line 2: InternalError: stack overflow")
	small.prints(`for (let i = 0; i < 500; i++) { const a = {big: new ArrayBuffer(1e5)}; a.a = a } "collected"`, "collected")
}

func TestLimits(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{MaxCalls: 3})
	h.prints(`for (const n of "123") text(await tools.echo({text: n}))`, "1\n2\n3")
	h.fails(`for (const n of "1234") try { text(await tools.echo({text: n})) } catch {}`, "more than 3 calls", "1\n2\n3\nThe program made")
	h.fails(`tools.raw({a: "x".repeat(32 << 20)})`, "arguments are over the limit of 32 MiB")
	newHost(t, program.Config{Memory: 512 << 20}).fails(`throw new Error("x".repeat(32 << 20))`, "threw an error of over 32 MiB")
	const nest = `const nest = (levels) => levels ? {a: nest(levels - 1)} : "[{";`
	h.prints(nest+`typeof await tools.raw(nest(256))`, "string")
	h.prints(nest+`(await tools.raw(nest(257))).error`, "Invalid arguments: they nest deeper than 256 levels")
	text := h.run(`text("start"); const line = "x".repeat(9999); for (let i = 0; i < 1000; i++) text(line); text("end")`).Text()
	if len(text) > 1<<20+300 || !strings.Contains(text, "read_output.]\nstart\n") || !strings.HasSuffix(text, "\nend") || !strings.Contains(text, "[... 8951433 bytes cut") {
		t.Errorf("got %d bytes: %.50s", len(text), text)
	}
	newHost(t, program.Config{Memory: 1 << 20}).prints(`await tools.raw()`, "{}")
}

func TestWaitingIsNotRunningTime(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{Options: []dyntools.Option{dyntools.Timeout(3 * time.Second)}},
		tool("slow", hang, dyntools.ReadOnly(), dyntools.Timeout(4*time.Second)))
	h.prints(`const slow = tools.slow(); await tools.raw(); (await slow).error.split(".")[0]`, "The tool slow gave no result: it timed out after 4s")
}

// BenchmarkHundredCalls reports the time of a program that makes 100 calls, one
// after the other, over that of an empty program and 100 direct calls.
func BenchmarkHundredCalls(b *testing.B) {
	h := newHost(b, program.Config{})
	var full, empty, direct time.Duration
	for b.Loop() {
		start := time.Now()
		h.prints(`let n = 0; while (n < 100) n = +await tools.echo({text: String(n + 1)}); n`, "100")
		full, start = full+time.Since(start), time.Now()
		h.prints(``, "The program ended with no output.")
		empty, start = empty+time.Since(start), time.Now()
		for range 100 {
			if !h.call("echo", "text", "1").Success {
				b.Fatal("echo failed")
			}
		}
		direct += time.Since(start)
	}
	b.ReportMetric(float64(full)/float64(empty+direct), "ratio")
	for unit, total := range map[string]time.Duration{"ms/program": full, "ms/empty": empty, "ms/direct": direct} {
		b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
	}
}

// BenchmarkQuickCalls shows what the record costs a program of 5,000 read-only calls.
func BenchmarkQuickCalls(b *testing.B) {
	for name, code := range map[string]string{
		"in turn": `for (let n = 0; n < 5000; n++) await tools.raw({n}); "done"`,
		"at once": `for (let i = 0; i < 50; i++) await Promise.all(Array.from({length: 100}, (_, n) => tools.raw({n}))); "done"`,
	} {
		b.Run(name, func(b *testing.B) {
			h := newHost(b, program.Config{MaxCalls: 5000})
			for b.Loop() {
				h.prints(code, "done")
			}
		})
	}
}

func TestFaultyConfigNamesItsKeyAndTool(t *testing.T) {
	for key, config := range map[string]program.Config{"memory": {Name: "js", Memory: 1}, "max_calls": {Name: "js", MaxCalls: -1}} {
		_, err := program.Toolset([]string{"engine"}, config).Open(t.Context())
		if fault, ok := errors.AsType[*dyntools.ConfigError](err); !ok || fault.Key != key || !strings.HasPrefix(err.Error(), `tool "js": `) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
