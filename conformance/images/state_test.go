//go:build unix

package images

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// The working folder holds the state, as when an agent starts in the home folder.
func TestStateIsNoImageToEdit(t *testing.T) {
	m := newMachine(t, "")
	m.work = m.home
	h := m.open()
	h.make("generate_image", `{"prompt":"a cat"}`)
	m.ok(os.Mkdir(m.home+"/state.secrets", 0o700))
	m.write("state.secrets/key.json", png(1))
	artifact := must(filepath.Glob(m.home + "/state.db-content/????????*"))[0]
	log := must(os.Stat(m.home + "/state.db-wal"))

	targets := []string{
		"state.db", "state.db-shm", "state.db-wal", "state.secrets/key.json", must(filepath.Rel(m.home, artifact)),
	}
	var failures []string
	for i, target := range targets {
		symbolic := fmt.Sprintf("symbolic-%d.png", i)
		hard := fmt.Sprintf("hard-%d.png", i)
		m.ok(os.Symlink(target, m.home+"/"+symbolic))
		m.ok(os.Link(m.home+"/"+target, m.home+"/"+hard))
		for _, path := range []string{target, symbolic, hard} {
			failure := h.failure(h.fresh(), "edit_image", fmt.Sprintf(`{"prompt":"a dog","path":%q}`, path))
			m.run(0, "log")
			now, err := os.Stat(m.home + "/state.db-wal")
			m.ok(err)
			m.same(os.SameFile(log, now), true)
			failures = append(failures, failure)
		}
	}
	for _, failure := range failures {
		m.has(failure, "toolsidecar's state")
	}
	m.posts(1)
	h.make("generate_image", `{"prompt":"a later cat"}`)
	m.has(m.run(0, "log"), "a later cat")
}
