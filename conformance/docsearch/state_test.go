//go:build unix

package docsearch

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// The source is the home folder, which holds the state.
func TestStateIsNotIndexed(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "source = '.'")
	m.write("notes.md", "The walrus sleeps.")
	m.write("state/state.secrets/github.json", `{"secret": "walrus"}`)
	m.write("state/state.mcp/server.json", `{"tool": "walrus"}`)
	m.write("state/state.digests/old.json", `{"digest": "walrus"}`)
	h := m.serve()
	h.completes()
	h.finds("walrus", "notes.md")

	for i, target := range []string{"state.db", "state.db-shm", "state.db-wal", "state.secrets/github.json"} {
		target = filepath.Join(m.home, "state", target)
		check(t, os.Symlink(target, filepath.Join(m.home, fmt.Sprintf("symbolic-%d.txt", i))))
		check(t, os.Link(target, filepath.Join(m.home, fmt.Sprintf("hard-%d.txt", i))))
	}
	h.completes("toolsidecar's state")
	h.finds("walrus", "notes.md")
}

// The secrets lie beside the link, not beside the database.
func TestSecretsOfALinkedStateAreNotIndexed(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "source = '.'")
	m.write("notes.md", "The walrus sleeps.")
	m.write("state/state.secrets/github.json", `{"secret": "walrus"}`)
	m.write("disk/real.db", "")
	check(t, os.Symlink(filepath.Join(m.home, "disk", "real.db"), filepath.Join(m.home, "state", "state.db")))
	h := m.serve()
	h.completes()
	h.finds("walrus", "notes.md")
}

func TestStateIsNoSource(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"state.db", "state.db-shm", "state.secrets/github.json", "state.secrets"} {
		m := newMachine(t, "source = 'link.txt'")
		m.write("state/state.secrets/github.json", `{"secret": "walrus"}`)
		check(t, os.Symlink(filepath.Join(m.home, "state", target), filepath.Join(m.home, "link.txt")))
		m.serve().fails("toolsidecar's state")
	}
}
