package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc"
)

// head is three lines, so what a test adds to it begins on line 4.
const head = "[tools.t]\ntype = \"command\"\ncommand = [\"true\"]\n"

// write makes c.toml and further files, given as name and text, in a new folder.
func write(t testing.TB, text string, more ...string) string {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(append(more, "c.toml", text), 2) {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "c.toml")
}

func mustLoad(t *testing.T, path string) *Config {
	t.Helper()
	c, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func open(t *testing.T, c *Config) *dyntools.Runtime {
	t.Helper()
	rt, err := dyntools.Open(t.Context(), c.Runtime(""))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rt.Close() })
	return rt
}

func TestFaultsHaveFileLineAndCause(t *testing.T) {
	const promptHead = "[tools.t]\ntype = \"prompt\"\ntemplate = \"x\"\n"
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"\nwork_limt = 3", 2, `work_limt: unknown key; did you mean "work_limit"?`},
		{"[tool.t]\ntype = 'command'", 1, `did you mean "tools"?`},
		{"[limits]\nlines = 3", 2, `limits.lines: unknown key; did you mean "line"?`},
		{"[limits]\nzzz = 3", 2, `choose from line, depth,`},
		{head + "readOnly = true", 4, `did you mean "read_only"?`},
		{head + "Approval = false", 4, `did you mean "approval"?`},
		{head + "work_limit = 3", 4, `it belongs at the top of the file`},
		{head + "guardrails = { on = 'input' }", 4, `tools.t.guardrails: must be a list of tables`},
		{head + "template = 'x'", 4, `for tools of type "prompt", not "command"`},
		{promptHead + "env = {}", 4, `for tools of type "command", not "prompt"`},
		{promptHead + "args.a = { allow_dash = true }", 4, `allow_dash is for tools of type "command"`},
		{promptHead + "output_schema = { type = 'object' }", 4, `a prompt returns text`},
		{"[tools.t]\ntype = 'prompt'", 1, `tools.t: template: it must not be empty`},
		{"[tools.t]\ntype = 'comand'", 2, `did you mean "command"?`},
		{"[tools.t]\ntype = 'shell'", 2, `unknown type "shell"; choose from command, `},
		{"[tools.t]\ntype = 3", 2, `must be a string, not 3`},
		{"[tools.t]\ncommand = ['x']", 1, `it has no type`},
		{"[tools.t]\n\ntpye = 'command'", 3, `did you mean "type"?`},
		{"[tools.a.b]\ntype = 'command'\ndescription = 'x'", 1, `cannot have a dot`},
		{"[[tools]]\nname = 'x'", 1, `tools: must be a table, not a list; a table's header has single brackets`},
		{"[[tools.t]]\ntype = 'command'", 1, `a tool begins with [tools.NAME]`},
		{"[tools.t]\ntype = 'command'", 1, `it needs a program`},
		{"[tools.t]\ntype = 'command'\ncommand = 'wc -l'", 3, `must be a list of strings`},
		{"[tools.t]\ntype = 'command'\nsuccess_exit_codes = 1", 3, `must be a list of whole numbers`},
		{"[tools.t]\ntype = 'command'\ncommand = [\n'sleep',\n5]", 5, `tools.t.command[1]: must be a string, not 5`},
		{"[tools.t]\ntype = 'command'\nargs.a = {}\ncommand = ['sh', '-c', 'echo {a}']", 4, `"$1"`},
		{head + "approval = 'yes'", 4, `must be true or false, not the string "yes"`},
		{head + "timeout = 30", 4, `must be a duration above 0 such as "30s"`},
		{head + "timeout = '0s'", 4, `must be a duration above 0`},
		{head + "timeout = '-1s'", 4, `must be a duration above 0`},
		{head + "timeout = '999999999d'", 4, `must be a duration above 0`},
		{head + "output = 'xml'", 4, `tools.t.output: it must be "text", "json" or "image"`},
		{head + "pass_env = ['A=b']", 4, `tools.t.pass_env: `},
		{head + "env.PIN = 1234", 4, `must be a string, not a number`},
		{head + "allowed_callers = []", 4, `must not be empty`},
		{head + "allowed_callers = ['direct', 'direct']", 4, `is repeated`},
		{head + "allowed_callers = ['model']", 4, `not "model"`},
		{head + "args = ['a']", 4, `must be a table, not a list`},
		{head + "args.a = 'string'", 4, `must be a table such as { type = "string" }`},
		{head + "args.a = {}\nargs.b = { type = 'strnig' }", 5, `tools.t.args.b: input schema:`},
		{head + "args.a = { type = 'string', pattern = '(' }", 4, `pattern`},
		{head + "args.a = { type = 'integer', default = 'x' }", 4, `the default of "a" does not fit`},
		{head + "args.a = {}\nargs.b.items.properties.n = { minimum = 1, default = 0 }", 5, `the default of "b[].n" does not fit`},
		{head + "args.a = { minimun = 1 }", 4, `tools.t.args.a.minimun: not a JSON Schema keyword; did you mean "minimum"?`},
		{head + "args.a = { max = 1 }", 4, `did you mean "maximum"?`},
		{head + "args.a = { optinal = true }", 4, `did you mean "optional"?`},
		{head + "args.a = { optional = 1 }", 4, `must be true or false`},
		{head + "args.a = { required = true }", 4, `required unless it has a default`},
		{head + "args.a = { maximum = inf }", 4, `inf is not a number that JSON can hold`},
		{head + "args.a = { maximum = 99999999999999999999 }", 4, `not valid TOML`},
		{head + "[tools.t.args.a]\nitems.anyOf = [\n{ max_length = 1 }]", 6, `did you mean "maxLength"?`},
		{head + "args.a.properties.b = { optional = true }", 4, `only an entry of args`},
		{head + "args.a = {}\ninput_schema = { type = 'object' }", 5, `only one of the two`},
		{head + "input_schema = { type = 'array' }", 4, `"type": "object"`},
		{head + "input_schema = { type = 'object', requierd = [] }", 4, `did you mean "required"?`},
		{head + "input_schema = 3", 4, `a table or a JSON file's path`},
		{head + "input_schema = '{}'", 4, `a string here is a file's path`},
		{head + "input_schema = 'none.json'", 4, `none.json`},
		{head + "input_schema = 'bad.json'", 4, `bad.json:3: not valid JSON`},
		{head + "output = 'json'\noutput_schema = { type = 'object' }", 5, `"additionalProperties": false`},
		{head + "output_schema = { type = 'object', additionalProperties = false }", 4, `it needs output = "json"`},
		{"\n" + strings.Replace(head, ".t", ".exec", 1), 2, `hidden by Codex's own tool`},
		{strings.Replace(head, ".t", ".mcp__x", 1), 1, `reserved by Codex`},
		{strings.Replace(head, ".t", ".'a b'", 1), 1, `tools."a b": a name has only the characters`},
		{strings.Replace(promptHead, ".t", ".wait", 1), 1, `hidden by Codex's own tool`},
		{strings.Replace(head, ".t", ".b-c", 1) + strings.Replace(head, ".t", ".b_c", 1), 4, `"b-c" and "b_c" are one name`},
		{strings.Replace(head, ".t", ".2d", 1) + strings.Replace(head, ".t", ".3d", 1), 4, `"2d" and "3d" are one name`},
		{"builtins = ['echo']\n" + strings.Replace(head, ".t", ".echo", 1), 2, `builtins has a tool named "echo" already`},
		{"builtins = ['ask_user']\n" + strings.Replace(head, ".t", ".ask-user", 1), 2, `are one name`},
		{"builtins = [\n'echo',\n'echo']", 3, `already`},
		{"builtins = ['eco']", 1, `did you mean "echo"?`},
		{"work_limit = 0", 1, `a whole number above 0, not 0`},
		{"work_limit = 1.5", 1, `a whole number above 0`},
		{"limits.line = '1,5MB'", 1, `a size such as "64MiB"`},
		{"limits.line = '9EiB'", 1, `a size such as`},
		{"limits.output = -1", 1, `a number of bytes above 0`},
		{head + "description =\u00a0'x'", 4, `U+00A0`},
		{head + "description = “x”", 4, `U+201C '“'`},
		{head + head, 4, `not valid TOML`},
		{head + "approval = true\napproval = false", 5, `not valid TOML`},
		{head + "description = \"caf\xe9\"", 4, `UTF-8`},
		{"\n" + strings.Repeat("a.", 300) + "a = 1", 2, `more than 256 levels deep`},
	} {
		path := write(t, c.text, "bad.json", "{\n\"type\": \"object\",\n'a': 1}")
		_, err := Load(path)
		fault, ok := errors.AsType[*Error](err)
		if !ok || fault.File != path || fault.Line != c.line || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q:\n got %v\nwant line %d and %s", c.text, err, c.line, c.want)
		}
	}
}

func TestEachToolsFaultIsReported(t *testing.T) {
	path := write(t, head+"timeout = 1\n[tools.u]\n")
	_, err := Load(path)
	if got := strings.Split(fmt.Sprint(err), "\n"); len(got) != 2 || !strings.HasPrefix(got[0], path+":4: ") || !strings.HasPrefix(got[1], path+":5: ") {
		t.Errorf("got %v", err)
	}
}

func TestArgsBecomeAStrictSchemaInOrder(t *testing.T) {
	c := mustLoad(t, write(t, head+`
args.z = { type = "integer", maximum = 9_007_199_254_740_993, minimum = -0, multipleOf = 0x1 }
args.m = { type = "string", optional = true, allow_dash = true, x-ui = "wide" }
args.a = { type = "number", default = +1_0.10 }
args.type = { format = "date-time", default = 2026-01-31 09:30:00Z, optional = false }
[[tools.t.args.b.anyOf]]
const = { optional = "é<" }
[[tools.t.args.b.anyOf]]
[tools.t.args.b.anyOf.not]
enum = [[], true]
`))
	const want = `{"type":"object","properties":{` +
		`"z":{"type":"integer","maximum":9007199254740993,"minimum":0,"multipleOf":1},` +
		`"m":{"type":"string","x-ui":"wide"},"a":{"type":"number","default":10.10},` +
		`"type":{"format":"date-time","default":"2026-01-31T09:30:00Z"},` +
		`"b":{"anyOf":[{"const":{"optional":"é<"}},{"not":{"enum":[[],true]}}]}` +
		`},"required":["z","b"],"additionalProperties":false}`
	if got := c.commands[0]; string(got.InputSchema) != want || !slices.Equal(got.AllowDash, []string{"m"}) {
		t.Errorf("got %s, dashed %v\nwant %s", got.InputSchema, got.AllowDash, want)
	}
}

func TestSettings(t *testing.T) {
	path := write(t, `work_limit = 3
max_jobs = 4
lifecycle_timeout = "1.5s"
question_expiry = "7d"
journal_retention = "1d12h"
[limits]
line = "64MiB"
depth = 9
output = 100
kept_output = "1MiB"
kept_output_total = "3GiB"
queued_calls = 5
queued_bytes = "1.5 kB"
questions = 6
fence_memory = 7`)
	c := mustLoad(t, path)
	want := dyntools.Options{
		Guarded: []string{path}, WorkLimit: 3, JobLimit: 4, LifecycleTimeout: 1500 * time.Millisecond, OutputLimit: 100,
		KeptOutputLimit: 1 << 20, KeptOutputTotal: 3 << 30,
		QuestionLimit: 6, FenceMemory: 7, QuestionExpiry: 168 * time.Hour, JournalRetention: 36 * time.Hour,
	}
	if got := c.Runtime(""); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := c.Limits(); got != (rpc.Limits{Line: 64 << 20, Depth: 9, QueuedCalls: 5, QueuedBytes: 1500}) {
		t.Errorf("got %+v", got)
	}
}

func TestToolKeysReachTheRuntime(t *testing.T) {
	const out = `{"type":"object","additionalProperties":false}`
	rt := open(t, mustLoad(t, write(t, `[tools]
approved = { type = "command", command = ["true"], approval = true }
asking = { type = "command", command = ["true"], asks = true }
later = { type = "prompt", template = "x", defer = true }
plain = { type = "command", command = ["true"], approval = false, output = "json", output_schema = "out.json", allowed_callers = ["direct", "programmatic"] }
`, "out.json", out)))
	spaces := map[string]string{}
	for _, declared := range rt.Declaration().DynamicTools {
		for _, tool := range declared.Tools {
			spaces[tool.Name] = declared.Name
		}
	}
	for _, own := range []string{protocol.ToolJobStatus, protocol.ToolJobStop, protocol.ToolReadOutput, protocol.ToolFindTools, protocol.ToolCallTool} {
		delete(spaces, own)
	}
	if want := map[string]string{"approved": protocol.Namespace, "asking": protocol.Namespace, "later": protocol.DeferredNamespace}; !reflect.DeepEqual(spaces, want) {
		t.Errorf("namespaces: got %v", spaces)
	}
	if plain := listed(t, rt)[3]; string(plain.OutputSchema) != out || !slices.Equal(plain.AllowedCallers, []protocol.CallerType{protocol.Direct, protocol.Programmatic}) {
		t.Errorf("got %+v", plain)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const text = "[tools.t]\ntype = 'prompt'\ndescription = '''é\n2'''\ntemplate = \"\"\"\n{a}\n!\"\"\"\ninput_schema = 's.json'\n"
	const schema = "{\"type\": \"object\",\n\"properties\": {\"a\": {\"default\": 9007199254740993}}}\n"
	wide := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return s
		}
	}
	for name, save := range map[string]func(string) string{
		"plain":    func(s string) string { return s },
		"bom":      func(s string) string { return "\ufeff" + s },
		"crlf":     func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"unended":  strings.TrimSpace,
		"utf-16le": wide(unicode.LittleEndian),
		"utf-16be": wide(unicode.BigEndian),
	} {
		rt := open(t, mustLoad(t, write(t, save(text), "s.json", save(schema))))
		result, err := rt.Call(t.Context(), protocol.CallParams{ThreadID: "t", TurnID: "u", CallID: "c", Tool: "t"})
		if about := listed(t, rt)[0].Description; err != nil || result.Text() != "9007199254740993\n!" || about != "é\n2" {
			t.Errorf("%s: got %q, %q, %v", name, result.Text(), about, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs file modes")
	}
	path := write(t, `[tools]
a = { type = "command", description = "x", command = ["./gone"] }
b = { type = "command", description = "x", command = ["./plain"] }
c = { type = "command", description = "x", command = ["sh"], env.PATH = "/nonexistent" }
d = { type = "command", description = "x", command = ["wc", "{pth}"], args.path = {} }
e = { type = "prompt", template = "${nam} {name} {other}", args.name = {} }
f = { type = "prompt", description = "x", template = "x", input_schema = "s.json" }
`, "plain", "", "s.json", "{\"type\": \"object\",\n\"requierd\": []}")
	want := []string{
		`c.toml:2: tools.a.command: the program "gone" does not exist`,
		`c.toml:3: tools.b.command: the program "plain" is not executable`,
		`c.toml:4: tools.c.command: the program "sh" was not found in PATH`,
		`c.toml:5: tools.d.command: {pth} is not an argument, and stays as it is; did you mean {path}?`,
		`c.toml:6: tools.e: it has no description, so the model cannot tell what it does`,
		`s.json:2: requierd: not a JSON Schema keyword; did you mean "required"?`,
	}
	got := strings.ReplaceAll(fmt.Sprint(errors.Join(mustLoad(t, path).Warnings()...)), filepath.Dir(path)+"/", "")
	if got != strings.Join(want, "\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestOnlyTheDefaultFileMayBeAbsent(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", home)
	if got := mustLoad(t, "").Names(); !slices.Equal(got, []string{"ask_user", "echo"}) {
		t.Errorf("with no file: %v", got)
	}
	path := filepath.Join(home, "toolsidecar", "config.toml")
	if _, err := Load(path); err == nil || !strings.HasPrefix(err.Error(), path+": cannot read") {
		t.Errorf("named and missing: %v", err)
	}
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if c := mustLoad(t, ""); c.Path != path || len(c.Names()) != 0 {
		t.Errorf("with an empty file: %q, %v", c.Path, c.Names())
	}
}

func TestAnOversizedFileIsRefused(t *testing.T) {
	if _, err := Load(write(t, strings.Repeat("\n", maxFileBytes+1))); err == nil || !strings.Contains(err.Error(), "larger than 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestFolders(t *testing.T) {
	root := t.TempDir()
	for _, c := range []struct{ system, xdg, home, want string }{
		{"linux", "", root, ".config"},
		{"linux", "relative", root, ".config"},
		{"linux", "", "relative", ""},
		{"linux", "", "", ""},
		{"darwin", "", root, "Library/Application Support"},
		{"darwin", filepath.Join(root, "xdg"), "", "xdg"},
		{"windows", "", "", "Roaming"},
	} {
		t.Setenv("XDG_CONFIG_HOME", c.xdg)
		t.Setenv("HOME", c.home)
		t.Setenv("AppData", filepath.Join(root, "Roaming"))
		got, err := folder{"XDG_CONFIG_HOME", "AppData", ".config"}.file(c.system, "f")
		if (err != nil) != (c.want == "") || err == nil && got != filepath.Join(root, c.want, "toolsidecar", "f") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func listed(t *testing.T, rt *dyntools.Runtime) []protocol.Tool {
	t.Helper()
	list, err := rt.Tools().Wait(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return list.Tools
}
