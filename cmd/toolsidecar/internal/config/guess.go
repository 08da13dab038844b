package config

import (
	"slices"
	"strings"
)

// adviceFor says what to write in place of a key that people carry over from other
// programs, in a table that takes the known keys. It is empty for any other key.
func adviceFor(key string, known []string) string {
	const noSecret = "secrets do not go in the config; "
	// beside is a key of the table in which the guess is made.
	for _, g := range []struct{ guesses, beside, advice string }{
		{"mcp_servers mcpServers servers", "builtins", `an MCP server is a [tools.NAME] table with type = "mcp"`},
		{"client_secret", "from_env", noSecret + "name the variable that holds it with client_secret_env"},
		{"value api_key key token secret password", "from_env", noSecret + "enter it with `toolsidecar connect NAME`, or use from_env or from_command"},
		{"api_key token bearer_token bearer_token_env_var", "connection", noSecret + "name a [connections.NAME] table with connection"},
		{"redirect_uri redirect_url callback_url", "from_env", "it is http://127.0.0.1:PORT/callback; set the port with redirect_port, at the top of the file"},
		{"auth_url authorize_url authorization_endpoint", "from_env", `did you mean "authorization_url"?`},
		{"token_endpoint", "from_env", `did you mean "token_url"?`},
		{"configure_tool", "from_env", `did you mean "configure_integration_tool"?`},
		{"enabled_tools allowed_tools", "start_timeout", `did you mean "include"?`},
		{"disabled_tools", "start_timeout", `did you mean "exclude"?`},
		{"http_headers", "start_timeout", `did you mean "headers"?`},
		{"startup_timeout_sec startup_timeout", "start_timeout", `write start_timeout = "30s"`},
		{"tool_timeout_sec", "start_timeout", `write timeout = "30s"`},
		{"trust_read_only read_only_hint", "trust_read_only_hint", `did you mean "trust_read_only_hint"?`},
		{"enabled disabled", "approval", "to turn a table off, comment it out; to leave out a tool of an MCP server, name it in the server's exclude"},
	} {
		if slices.Contains(strings.Fields(g.guesses), key) && slices.Contains(known, g.beside) {
			return g.advice
		}
	}
	return ""
}

// checkServerShape refuses an MCP server's table that is laid out as for another
// program, and shows the same in our form.
func checkServerShape(table *node, known []string) error {
	for _, entry := range table.all() {
		switch command := table.member("command"); {
		case entry.key == "args" && entry.kind == '[' && command != nil:
			words := command.all()
			if command.kind != '[' {
				words = []*node{command}
			}
			return entry.faultf("the program and its words are one list; write command = %s", spellList(slices.Concat(words, entry.all())))
		case entry.key == "tools" && entry.kind == '[':
			return entry.faultf("it holds the settings of single tools; to choose tools, write include = %s", spellList(entry.all()))
		case entry.key == "approval" && entry.kind == '[':
			return entry.faultf("it is true or false for the whole server; for one tool, write tools.TOOL.approval = true")
		case !slices.Contains(known, entry.key) && slices.ContainsFunc(entry.all(), func(n *node) bool { return slices.Contains(known, n.key) }):
			return entry.faultf("unknown key; one tool's settings go in [%s.tools%s]", table.path(), strings.TrimPrefix(entry.path(), table.path()))
		}
	}
	return nil
}

func spellList(values []*node) string {
	var spelled []string
	for _, value := range values {
		spelled = append(spelled, string(value.json()))
	}
	return "[" + strings.Join(spelled, ", ") + "]"
}
