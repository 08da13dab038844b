package config

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestMCPFaultsHaveLineAndCause(t *testing.T) {
	const (
		bare  = "[tools.s]\ntype = 'mcp'\n"
		stdio = bare + "command = ['true']\n"
		web   = bare + "url = 'https://example.com/mcp'\n"
		key   = "\n[connections.k]\ntype = 'api_key'\n"
	)
	for text, want := range map[string]string{
		bare:                                         ":1: tools.s: an MCP server needs a command or a url",
		bare + "command = []":                        ":3: tools.s.command: it names no program",
		bare + "command = 'npx server'":              ":3: tools.s.command: must be a list of strings",
		bare + "url = 'example.com/mcp'":             ":3: tools.s.url: it must be an http or https URL",
		stdio + "url = 'https://example.com'":        ":4: tools.s.url: an MCP server has a command or a url, not both",
		stdio + "headers.A = 'b'":                    ":4: tools.s.headers: it is for a server with a url",
		stdio + "pass_env = ['A=b']":                 `:4: tools.s.pass_env: a variable's name cannot hold "="`,
		stdio + "include = ['a[']":                   `:4: tools.s.include: "a[" is not a pattern`,
		stdio + "scope = 'session'":                  `:4: tools.s.scope: `,
		stdio + "max_sessions = 0":                   ":4: tools.s.max_sessions: ",
		stdio + "redact = 'x'":                       ":4: tools.s.redact: unknown key; write guardrails = ",
		stdio + "[tools.z.tools.x]\napproval = true": "tools.z: it has settings for a server's tools",
		stdio + "[tools.s_x]\napproval = true":       ":4: tools.s_x: it has no type; the settings of an MCP server's tool go in",
		stdio + "include = []":                       ":4: tools.s.include: it names no tool",
		stdio + "exclued = ['a']":                    `:4: tools.s.exclued: unknown key; did you mean "exclude"?`,
		stdio + "start_timeout = 5":                  ":4: tools.s.start_timeout: must be a duration",
		stdio + "args.x = { type = 'string' }":       ":4: tools.s.args: this key is for tools of type",
		stdio + "allowed_callers = ['nobody']":       ":4: tools.s.allowed_callers: an allowed caller must be",
		stdio + "tools.x.aproval = true":             `:4: tools.s.tools.x.aproval: unknown key; did you mean "approval"?`,
		stdio + "tools.x.connection = 'k'":           ":4: tools.s.tools.x.connection: this key is for the server",
		stdio + "tools.x.allowed_callers = []":       ":4: tools.s.tools.x.allowed_callers: the allowed callers must not be empty",
		stdio + "connection = 'k'" + key:             ":4: tools.s.connection: a command gets the secret in a variable",
		web + "env.A = 'b'":                          ":4: tools.s.env: it is for a server with a command",
		web + "headers = 'Authorization: marker'":    ":4: tools.s.headers: must be a table, not a string",
		web + "headers.'A: b' = ''":                  ":4: tools.s.headers: a header's name has no spaces",
		web + `headers.A = "b\n"`:                    ":4: tools.s.headers: the value of A holds a line break",
		web + "headers.Idempotency-Key = '1'":        ":4: tools.s.headers: Idempotency-Key would mark every call",

		bare + "command = 'npx'\nargs = ['-y', 'foo']": `:4: tools.s.args: the program and its words are one list; write command = ["npx", "-y", "foo"]`,
		stdio + "args = ['a']":                         `write command = ["true", "a"]`,
		stdio + "tools = ['a']":                        `write include = ["a"]`,
		stdio + "approval = ['a']":                     "write tools.TOOL.approval = true",
		stdio + "[tools.s.'a.b']\napproval = true":     `go in [tools.s.tools."a.b"]`,
		stdio + "enabled_tools = ['a']":                `did you mean "include"?`,
		stdio + "enabled = false":                      "comment it out",
		stdio + "tools.x.read_only_hint = true":        `did you mean "trust_read_only_hint"?`,
		stdio + "startup_timeout_sec = 5":              `write start_timeout = "30s"`,
		web + "api_key = 'marker'":                     "secrets do not go in the config",
		"[mcp_servers.s]\ncommand = 'npx'":             `[tools.NAME] table with type = "mcp"`,

		"[tools.'a b']\ntype = 'mcp'\ncommand = ['true']":                           `:1: tools."a b": a name has only`,
		stdio + "tools.x.allowed_callers = ['programmatic']":                        ":4: tools.s.tools.x.allowed_callers: only a program may call it",
		stdio + "tools.x.guardrails = [{ on = 'input', deny = '(' }]":               ":4: tools.s.tools.x.guardrails[0].deny:",
		stdio + "tools.x.output_schema = { type = 'object' }":                       ":4: tools.s.tools.x.output_schema: output schema: its root must",
		stdio + "output_schema = { type = 'object', additionalProperties = false }": ":4: tools.s.output_schema: it describes one tool",
		stdio + "env.KEY = 'x'\nconnection = 'k'" + key + "env = 'KEY'":             ":4: tools.s.env.KEY: the connection k sets this variable",
		bare + "url = 'http://example.com'\nconnection = 'k'" + key:                 ":4: tools.s.connection: the secret of the connection k would go to http://example.com in the clear",
	} {
		if _, err := Load(write(t, text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// mirrorServer serves tools that claim to be read-only, and return their arguments.
func mirrorServer(t *testing.T, names ...string) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "mirror"}, nil)
	for _, name := range names {
		tool := &mcp.Tool{Name: name, Description: "Mirrors.", InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		server.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}}, nil
		})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	return web.URL
}

func TestOnlyAStrayGuardIsGrave(t *testing.T) {
	c := mustLoad(t, write(t, fmt.Sprintf(`[tools.s]
type = "mcp"
url = %q
tools.s_look.approval = true
tools.a.approval = true
tools.b.guardrails = [{ on = "output", redact = "pear" }]
tools.c.approval = false
`, mirrorServer(t, "look"))))
	var got []string
	rt, err := dyntools.Open(t.Context(), dyntools.Options{Toolsets: c.Servers("", nil, func(f ServerFault) {
		at, _ := errors.AsType[*Error](f)
		got = append(got, fmt.Sprint(at.Key, " ", f.Unguarded))
	})})
	if err == nil {
		_, err = rt.Tools().Wait(t.Context())
		err = errors.Join(err, rt.Close())
	}
	if want := "[tools.s.tools.a true tools.s.tools.b true tools.s.tools.c false]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestToolsSettingsLieOverTheServers(t *testing.T) {
	c := mustLoad(t, write(t, fmt.Sprintf(`[tools.s]
type = "mcp"
url = %q
description = "Of the mirror."
exclude = ["drop*", "typo"]
approval = true
trust_read_only_hint = true
guardrails = [{ on = "output", redact = "apple" }]
tools.look = { approval = false, description = "Looks.", guardrails = [{ on = "output", redact = "pear" }] }
tools."a.b" = { approval = false, read_only = false }
tools."no.such".timeout = "1s"
`, mirrorServer(t, "look", "a.b", "other", "drop_all"))))
	var warnings []string
	options := c.Runtime("")
	options.Toolsets = c.Servers(filepath.Join(t.TempDir(), "state.db"), nil, func(err ServerFault) { warnings = append(warnings, err.Error()) })
	rt, err := dyntools.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = rt.Close() }()

	if _, err := rt.Tools().Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, tool := range rt.Declaration().DynamicTools {
		for _, waiter := range tool.Tools {
			if strings.HasPrefix(waiter.Name, "s_") {
				got = append(got, fmt.Sprintf("waits: %s %q", waiter.Name, waiter.Description))
			}
		}
		if strings.HasPrefix(tool.Name, "s_") {
			result, err := rt.Call(t.Context(), protocol.CallParams{ThreadID: "t", TurnID: "1", CallID: "c", Tool: tool.Name, Arguments: []byte(`{"a":"apple pear"}`)})
			got = append(got, fmt.Sprintf("%s %q %s %v", tool.Name, tool.Description, result.Text(), err))
		}
	}
	journal, _ := rt.Calls(protocol.CallListParams{}).Wait(t.Context())
	for _, call := range journal.Calls {
		got = append(got, "journalled: "+call.Tool)
	}
	if want := []string{
		`s_a_b_2e7336dc "Of the mirror.\n\nMirrors." {"a":"[redacted] pear"} <nil>`,
		`s_look "Looks." {"a":"[redacted] [redacted]"} <nil>`,
		`waits: s_other "Of the mirror.\n\nMirrors."`,
		"journalled: s_a_b_2e7336dc",
	}; !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	for _, want := range []string{`:5: tools.s.exclude: "typo" matches none`, `:11: tools.s.tools."no.such": these settings do nothing: the MCP server has no tool "no.such"`} {
		if !strings.Contains(fmt.Sprint(warnings), want) {
			t.Errorf("%q lacks %q", warnings, want)
		}
	}
}
