package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestConnectionFaults(t *testing.T) {
	const (
		secret = "sk-misplaced"
		key    = "[connections.c]\ntype = 'api_key'\n"
		oauth  = "[connections.c]\ntype = 'oauth'\n"
		user   = key + "env = 'KEY'\n" + head + "connection = 'c'\n"
	)
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"secret_store = 'disk'", 1, `"keyring" or "file"`},
		{"redirect_port = 70000", 1, "at most 65535"},
		{"[connections.c]\nenv = 'KEY'", 1, "type"},
		{"[connections.'a b']\ntype = 'api_key'", 1, "a connection's name"},
		{key + "value = '" + secret + "'", 3, "secrets do not go in the config"},
		{oauth + "client_secret = '" + secret + "'", 3, "with client_secret_env"},
		{oauth + "redirect_uri = 'x'", 3, "redirect_port"},
		{oauth + "auth_url = 'x'", 3, `"authorization_url"?`},
		{oauth + "token_endpoint = 'x'", 3, `"token_url"?`},
		{key + "from_env = '" + secret + "'", 3, "a variable's name alone"},
		{key + "env = '$KEY'", 3, "with no $"},
		{key + "env = 'PATH'", 3, "for something else"},
		{key + "header = 'Authorization: Bearer " + secret + "'", 3, "goes in prefix"},
		{key + "from_env = 'KEY'\nfrom_command = ['pass']", 4, "not both"},
		{key + "scopes = ['read']", 3, `of type "oauth"`},
		{key + "help_url = 'javascript:0'", 3, "https://"},
		{key + "configure_integration_tool = 'setup'", 3, `no tool "setup"`},
		{key + "env = 'KEY'\nconfigure_integration_tool = 't'\n" + head + "connection = 'c'", 4, "needs this connection itself"},
		{oauth, 1, "it needs issuer"},
		{oauth + "issuer = 'http://login.example'", 3, "plain HTTP"},
		{oauth + "issuer = 'https://me:" + secret + "@login.example'", 3, "no user or password"},
		{oauth + "token_url = 'https://login.example'", 3, "authorization_url too"},
		{oauth + "client_id = 'a'\nclient_secret_env = 'S'", 4, "no other server can ask"},
		{oauth + "scopes = ['read write']", 3, "an entry of its own"},
		{oauth + "authorization_params.state = 'x'", 3, "state cannot be set"},
		{head + "connection = 'c'", 4, "add a [connections.NAME] table"},
		{key + head + "connection = 'd'", 6, "no such connection"},
		{key + head + "connection = 'c'", 6, "name one with env"},
		{key + "[tools.oauth_start]\ntype = 'prompt'\ntemplate = 'x'", 3, "taken"},
		{user + "env.KEY = 'x'", 8, "sets this variable"},
		{user + "scope_exit_code = 3", 8, `of type "oauth"`},
		{user + "rejected_exit_code = 256", 8, "1 to 255"},
		{head + "rejected_exit_code = 3", 4, "needs a connection"},
	} {
		_, err := Load(write(t, c.text))
		got := fmt.Sprint(err)
		if !strings.Contains(got, fmt.Sprintf("c.toml:%d: ", c.line)) || !strings.Contains(got, c.want) || strings.Contains(got, secret) {
			t.Errorf("%s\ngot %s, want line %d and %q", c.text, got, c.line, c.want)
		}
	}
}

func TestConnectionWarnings(t *testing.T) {
	t.Setenv("CLIENT_SECRET", "")
	got := fmt.Sprint(mustLoad(t, write(t, `connections.c = { type = "oauth", issuer = "https://login.example", client_id = "a", client_secret_env = "CLIENT_SECRET" }
tools.p = { type = "prompt", description = "x", template = "x", connection = "c" }
tools.s = { type = "mcp", url = "https://example.com", headers = { A = "Bearer ${token}", B = "$TOKEN", C = "$5" } }
`)).Warnings())
	for _, want := range []string{"client_secret_env: this variable is not set", `tools.p.connection: a tool of type "prompt" cannot`, "A: variables are not", "B: variables are not"} {
		if !strings.Contains(got, want) || strings.Contains(got, "headers.C") {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}
