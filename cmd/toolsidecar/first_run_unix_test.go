//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestSetupImportsOnlyAfterAYes(t *testing.T) {
	for keys, imports := range map[string]bool{"y\n": true, "\n": false, "no\n": false, ctrlD: false} {
		t.Run(strconv.Quote(keys), func(t *testing.T) {
			b := newBench(t)
			const servers = "mcp_servers.notes.command = 'cat'"
			b.must(os.WriteFile(filepath.Join(b.dir, "config.toml"), []byte(servers), 0o600))
			cmd := b.command("setup", "--codex", "./absent")
			cmd.Env = append(cmd.Env, "CODEX_HOME="+b.dir)
			terminal, err := pty.Start(cmd)
			b.must(err)
			b.watch(cmd, terminal, terminal).expect("notes").expect("Import them?").send(keys).expect("Next").exits(0)

			text, err := os.ReadFile(filepath.Join(b.dir, "c.toml"))
			b.must(err)
			added, kept := strings.CutPrefix(string(text), benchConfig)
			if !kept || strings.Contains(added, "[tools.notes]") != imports {
				t.Errorf("the config is now:\n%s", text)
			}
		})
	}
}
