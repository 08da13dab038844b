//go:build unix

package codex

import (
	"context"
	"strings"
	"testing"
)

// wantUsageError runs toolsidecar, which must refuse its command line and name the cause.
func (r *rig) wantUsageError(args []string, causes ...string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr transcript
	cmd := r.command(ctx, "toolsidecar", args...)
	cmd.Stderr = &stderr
	_ = cmd.Run() // the exit code tells
	if code := cmd.ProcessState.ExitCode(); code != 2 {
		r.t.Fatalf("%q exits with %d, want 2:\n%s", args, code, stderr.String())
	}
	contains(r.t, "the error", stderr.String(), causes...)
}

func TestRepeatedFlagIsAnError(t *testing.T) {
	r := newRig(t, plain)
	for _, command := range []string{
		"serve", "proxy", "codex", "mcp", "tools", "call", "check", "init", "connect", "inbox", "answer", "log",
		"artifacts",
	} {
		args := []string{command, "--config", "tools.toml", "--config=other.toml"}
		r.wantUsageError(args, "--config", "only once", "tools.toml", "other.toml")
	}
	for line, flag := range map[string]string{
		"inbox --state a.db --state b.db":                    "--state",
		"log --agent a --agent b":                            "--agent",
		"log --limit 1 --limit 2":                            "--limit",
		"call --thread a where --thread b":                   "--thread",
		"answer id --deny --reason a --reason b":             "--reason",
		"proxy --ask inbox --ask client -- codex app-server": "--ask",
		"codex --codex a --codex b":                          "--codex",
	} {
		r.wantUsageError(strings.Fields(line), flag, "only once")
	}
	r.run("toolsidecar", "tools", "--json", "--json")
	contains(t, "the completions", r.run("toolsidecar", "__complete", "call", "--config", "tools.toml", ""), "greet")
}

func TestAppServerOffStdioIsAnError(t *testing.T) {
	r := newRig(t, plain)
	socket := "unix://" + r.path("socket")
	for _, command := range [][]string{
		{"codex", "app-server", "--listen", "ws://127.0.0.1:0"},
		{"codex", "app-server", "--listen=" + socket},
		{"codex", "-c", "model=x", "app-server", "--analytics-default-enabled", "--listen", "off"},
		{"env", "codex", "app-server", "--listen", "stdio://", "--listen", "off"},
		{"sh", "-c", "exec codex app-server --listen 'off'"},
	} {
		r.wantUsageError(append([]string{"proxy", "--"}, command...), "--listen", "stdin and stdout")
	}
	r.wantUsageError(strings.Fields("proxy -- codex app-server daemon --help"), "daemon", "stdin and stdout")
}

func TestAppServerMayBeToldToUseStdio(t *testing.T) {
	r := newRig(t, plain)
	for _, flags := range []string{"--listen stdio://", "--listen=stdio://", "--stdio"} {
		c := r.connect(nil, "toolsidecar", strings.Fields("proxy -- codex app-server "+flags)...)
		contains(t, "the result", c.use(c.newThread(), "greet", `{"name":"Ada"}`), "hello, Ada")
		c.quit()
	}
}
