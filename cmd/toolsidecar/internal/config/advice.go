package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// adviceFor says what to write instead of an unknown key that people bring from other
// programs' configs. known are the keys of the table in which it was found. adviceFor
// returns "" if it has no advice for the key.
func adviceFor(key string, known []string) string {
	// Each kind of table is recognized by a key that it takes.
	const (
		topLevel     = "builtins"
		connection   = "from_env"
		anyTool      = "connection"
		server       = "start_timeout"
		serverOrTool = "trust_read_only_hint" // an MCP server, or one of its tools
		withApproval = "approval"
		rule         = "when"
	)
	const noSecret = "secrets do not go in the config; "
	for _, mistake := range []struct{ table, keys, advice string }{
		{topLevel, "mcp_servers mcpServers servers",
			`an MCP server is a [tools.NAME] table with type = "mcp", which 'toolsidecar import FILE' writes`},
		{connection, "client_secret", noSecret + "name the variable that holds it with client_secret_env"},
		{connection, "value api_key key token secret password",
			noSecret + "enter it with `toolsidecar connect NAME`, or use from_env or from_command"},
		{anyTool, "api_key token bearer_token bearer_token_env_var",
			noSecret + "name a [connections.NAME] table with connection"},
		{connection, "redirect_uri redirect_url callback_url",
			"it is http://127.0.0.1:PORT/callback; set the port with redirect_port, at the top of the file"},
		{connection, "auth_url authorize_url authorization_endpoint", `did you mean "authorization_url"?`},
		{connection, "token_endpoint", `did you mean "token_url"?`},
		{connection, "configure_tool", `did you mean "configure_integration_tool"?`},
		{withApproval, "redact deny", `write guardrails = [{ on = "output", redact = 'PATTERN' }]`},
		{withApproval, "approval_prompt approval_message approval_title", `did you mean "approval_text"?`},
		{rule, "if match args arguments", `did you mean "when"?`},
		{rule, "action verdict effect decision", `did you mean "then"?`},
		{withApproval, "async detach detached job run_in_background", `did you mean "background"?`},
		{"success_exit_codes", "exit_codes ok_exit_codes allowed_exit_codes", `did you mean "success_exit_codes"?`},
		{withApproval, "kept_output kept_output_total", "it belongs in the table [limits]"},
		{server, "enabled_tools allowed_tools", `did you mean "include"?`},
		{server, "disabled_tools", `did you mean "exclude"?`},
		{server, "http_headers", `did you mean "headers"?`},
		{server, "startup_timeout_sec startup_timeout", `write start_timeout = "30s"`},
		{server, "tool_timeout_sec", `write timeout = "30s"`},
		{serverOrTool, "trust_read_only read_only_hint", `did you mean "trust_read_only_hint"?`},
		{withApproval, "enabled disabled", "to turn a table off, comment it out; " +
			"to leave out a tool of an MCP server, name it in the server's exclude"},
	} {
		if hasWord(mistake.keys, key) && slices.Contains(known, mistake.table) {
			return mistake.advice
		}
	}
	return ""
}

// checkServerShape refuses an MCP server's table that is laid out as in another
// program's config, and shows how to write the same here.
func checkServerShape(table *node, known []string) error {
	command := table.member("command")
	isKnown := func(n *node) bool { return slices.Contains(known, n.key) }
	for _, entry := range table.all() {
		switch {
		case entry.key == "args" && entry.kind == '[' && command != nil:
			words := command.all()
			if command.kind != '[' {
				words = []*node{command}
			}
			return entry.faultf("the program and its words are one list; write command = %s",
				formatList(slices.Concat(words, entry.all())))
		case entry.key == "tools" && entry.kind == '[':
			return entry.faultf("it holds the settings of single tools; to choose tools, write include = %s",
				formatList(entry.all()))
		case entry.key == "approval" && entry.kind == '[':
			return entry.faultf("it is true or false for the whole server; " +
				"for one tool, write tools.TOOL.approval = true")
		case !isKnown(entry) && slices.ContainsFunc(entry.all(), isKnown):
			return entry.faultf("unknown key; one tool's settings go in [%s.tools%s]",
				table.path(), strings.TrimPrefix(entry.path(), table.path()))
		}
	}
	return nil
}

func formatList(values []*node) string {
	var formatted []string
	for _, value := range values {
		formatted = append(formatted, string(value.json()))
	}
	return "[" + strings.Join(formatted, ", ") + "]"
}

// suggest says which of the known words was probably meant, or lists them.
func suggest(word string, known []string) string {
	if near, ok := closest(word, known); ok {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "choose from " + strings.Join(known, ", ")
}

// closest returns the known word that word is probably a misspelling of. It ignores
// case, underscores and dashes.
func closest(word string, known []string) (near string, ok bool) {
	bare := strings.NewReplacer("_", "", "-", "")
	word = bare.Replace(strings.ToLower(word))
	least := min(len(word)/2, 2) + 1
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(word, bare.Replace(strings.ToLower(candidate)))
		if distance < least {
			near = candidate
			least = distance
		}
	}
	return near, near != ""
}
