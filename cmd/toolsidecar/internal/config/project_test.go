package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

const usersConfig = `builtins = ["echo"]
connections.web = { type = "api_key", from_env = "WEB_KEY" }
connections.free = { type = "api_key", from_env = "FREE_KEY" }
connections.typed = { type = "api_key", env = "KEY" }
connections.login = { type = "oauth" }
tools.my-tool = { type = "prompt", template = "x" }
tools.git = { type = "mcp", url = "https://git.example/mcp", connection = "web" }
tools.mail = { type = "mcp", url = "https://mail.example/mcp", connection = "login" }
tools.look = { type = "command", command = ["true"], read_only = true, allowed_callers = ["programmatic"] }
tools.run = { type = "program", read_only = true }
`

func readProject(t *testing.T, user *Config, text string, more ...string) (*Config, string, error) {
	t.Helper()
	dir := tree(t, append(more, ProjectFile, text)...)
	c, err := Read(Source{Path: filepath.Join(dir, ProjectFile), User: user})
	return c, dir, err
}

func serverAt(url, connection string) string {
	return "[tools.s]\ntype = 'mcp'\nurl = '" + url + "'\nconnection = '" + connection + "'\n"
}

func TestProjectOnlyAddsTools(t *testing.T) {
	user := mustLoad(t, write(t, usersConfig))
	const only = ": a project's file holds only tools and include"
	for text, want := range map[string]string{
		"work_limit = 1":                            ":1: work_limit" + only,
		"builtins = ['ask_user']":                   ":1: builtins" + only,
		"[connections.k]\ntype = 'api_key'":         ":1: connections" + only,
		"[[notify]]\ncommand = ['x']":               ":1: notify" + only,
		"include = ['a.toml']":                      "a.toml:1: programmatic" + only,
		"[tool.t]":                                  `did you mean "tools"?`,
		"[mcp_servers.s]":                           `an MCP server is a [tools.NAME] table`,
		promptNamed("echo"):                         `cannot replace a tool, and the user's config has "echo", at ` + user.Path + ":1",
		promptNamed("my_tool"):                      `the user's config has "my-tool", at ` + user.Path + ":6",
		promptNamed("git_push"):                     "the names that begin with git_ belong to the user's MCP server",
		promptNamed("call_tool"):                    `"call_tool" is the sidecar's own`,
		promptNamed("read-output"):                  `"read_output" is the sidecar's own`,
		promptNamed("oauth_start"):                  "taken by a tool that comes with connections",
		head + "connection = 'other'":               "there is no such connection",
		head + "allowed_callers = ['programmatic']": "the user's tool run is read-only",

		serverAt("https://other.example", "web"):          ":4: tools.s.connection: the secret of the connection web is not meant for https://other.example",
		serverAt("https://other.example", "typed"):        "is not meant for",
		serverAt("http://other.example", "free"):          "in the clear",
		serverAt("https://mail.example/another", "login"): "a token is for one server",
	} {
		if _, _, err := readProject(t, user, text, "a.toml", "programmatic = true"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}

func TestProjectUsesConnectionsWithoutChangingThem(t *testing.T) {
	user := mustLoad(t, write(t, usersConfig))
	for text, want := range map[string]string{
		head: "[]",
		head + "connection = 'typed'\npass_env = ['WEB_KEY']": "[typed web]",
		serverAt("https://git.example/other", "web"):          "[web]",
		serverAt("https://mail.example/mcp", "login"):         "[login]",
		serverAt("https://new.example", "free"):               "[free]",
		"[tools.d]\ntype = 'vectorstore'\nsource = '.'\n" +
			"embeddings = { url = 'https://git.example', model = 'm', connection = 'web' }": "[web]",
	} {
		c, _, err := readProject(t, user, text)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, c.UsedConnections(), want)
	}
	set, options := user.Connections(dyntools.Options{Secrets: &dyntools.Secrets{}})
	rt, err := dyntools.Open(t.Context(), dyntools.Options{Toolsets: []dyntools.Toolset{set.Toolset(options)}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = rt.Close() }()
	var origins []string
	for _, status := range set.List(t.Context()) {
		origins = append(origins, status.Origins...)
	}
	expect(t, origins, "[https://mail.example https://git.example]")
}

func TestProjectOfTheBuiltInConfig(t *testing.T) {
	user := mustRead(t, Source{})
	c, _, err := readProject(t, user, head+"background = true")
	if err != nil {
		t.Fatal(err)
	}
	setup, _ := c.workerSetup(&dyntools.Call{Tool: "t"})
	worker, err := ForWorker(setup, "t")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, listed(t, open(t, worker))[0].Name, "t")
	_, _, err = readProject(t, user, promptNamed("ask_user"))
	if err == nil || !strings.HasSuffix(err.Error(), `the user has "ask_user"`) {
		t.Error(err)
	}
	next := mustRead(t, Source{Path: write(t, usersConfig), Previous: user})
	expect(t, next.NeedsRestart(user), "[]")
}

func TestProjectThatIsTooLargeIsRefused(t *testing.T) {
	user := mustLoad(t, write(t, ""))
	var tables, scripts strings.Builder
	for i := range maxProjectScripts + 1 {
		tables.WriteString(promptNamed(fmt.Sprint("t", i)))
		fmt.Fprintf(&scripts, "sh %d.sh;", i)
	}
	for want, text := range map[string]string{
		"larger than 1 MiB":    "#" + strings.Repeat("x", maxProjectBytes),
		"at most 500 tables":   tables.String(),
		"at most 1000 scripts": "tools.t = { type = 'command', command = ['sh', '-c', '" + scripts.String() + "'] }",
	} {
		_, _, err := readProject(t, user, text)
		contains(t, fmt.Sprint(err), want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q lacks %q", got, want)
	}
}
