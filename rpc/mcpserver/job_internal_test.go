package mcpserver

import "testing"

func TestOnlyCodexHasItsWaitShortened(t *testing.T) {
	for _, c := range []struct{ host, arguments, want string }{
		{"codex-mcp-client", `{"job":"j","wait_seconds":3600}`, `{"job":"j","wait_seconds":280}`},
		{"codex-mcp-client", `{"wait_seconds":50}`, `{"wait_seconds":50}`},
		{"codex-mcp-client", `{"wait_seconds":"long"}`, `{"wait_seconds":"long"}`},
		{"other", `{"wait_seconds":3600}`, `{"wait_seconds":3600}`},
	} {
		if got := normalized(withinPatience([]byte(c.arguments), host{name: c.host})); string(got) != c.want {
			t.Errorf("%s with %s: got %s", c.host, c.arguments, got)
		}
	}
}
