//go:build unix

package persist

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// unprivilegedDir returns a folder in which modes bind. They do not bind root,
// so the whole test process is another user until the test ends.
func unprivilegedDir(t *testing.T) string {
	if os.Geteuid() == 0 {
		if err := syscall.Seteuid(65534); err != nil {
			t.Skipf("root cannot become another user here: %v", err)
		}
		t.Cleanup(func() { check(t, syscall.Seteuid(0)) })
	}
	dir, err := os.MkdirTemp("/tmp", "persist")
	check(t, err)
	t.Cleanup(func() {
		check(t, os.Chmod(dir, 0o700))
		check(t, os.RemoveAll(dir))
	})
	return dir
}

func TestReadOnlyFolder(t *testing.T) {
	dir := unprivilegedDir(t)
	p := launch(t, filepath.Join(dir, "state.db"))
	p.ask(named("a"))
	p.die()
	check(t, os.Chmod(dir, 0o500))
	for _, path := range []string{p.path, filepath.Join(dir, "new.db"), filepath.Join(dir, "new", "new.db")} {
		_, err := Open(path, options())
		names(t, err, path, "permission denied")
	}
	check(t, os.Chmod(dir, 0o700))
	equal(t, p.successor().inbox("", 0, 10), "a")
}

func TestReadOnlyFile(t *testing.T) {
	p := launch(t, filepath.Join(unprivilegedDir(t), "state.db"))
	p.ask(named("a"))
	p.die()
	check(t, os.Chmod(p.path, 0o400))
	_, err := Open(p.path, options())
	names(t, err, p.path, "cannot be written: permission denied")

	check(t, os.Chmod(p.path, 0o600))
	p = p.successor()
	p.start(named("b"))
	equal(t, p.journal(), "a b")
}

func TestUnreadableFile(t *testing.T) {
	p := launch(t, filepath.Join(unprivilegedDir(t), "state.db"))
	p.die()
	check(t, os.Chmod(p.path, 0))
	_, err := Open(p.path, options())
	names(t, err, p.path, "permission denied")
}

// A real disk fills at the commit, when the log is written.
func TestFailedCommitFailsAllOfItsOperations(t *testing.T) {
	p, big := launch(t, newPath(t)), named("big")
	big.Arguments = []byte(`"` + strings.Repeat("x", 1<<20) + `"`)
	p.ask(named("kept"))
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	errs := p.together(answering("kept", yes()), starting(big))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	for _, err := range errs {
		names(t, err, p.path, "disk I/O error")
	}
	equal(t, p.inbox("", 0, 10), "kept")
	p.start(big)
	p.successor().intact()
}

func TestFilesArePrivate(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	dir := filepath.Join(t.TempDir(), "new")
	launch(t, filepath.Join(dir, "state.db")).ask(named("a"))
	check(t, os.WriteFile(filepath.Join(dir, "touched.db"), nil, 0o644))
	launch(t, filepath.Join(dir, "touched.db")).ask(named("a"))
	seen := 0
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		seen++
		if err == nil && info.Mode() != 0o600 && info.Mode() != fs.ModeDir|0o700 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	equal(t, seen, 1+2*6) // each with its -wal, -shm, -stamp, -owners and one lock
}

func TestOwnerIsFoundThroughASymlink(t *testing.T) {
	p, link := launch(t, newPath(t)), newPath(t)
	p.start(named("a"))
	check(t, os.Symlink(p.path, link))
	q := launch(t, link)
	q.reconcile()
	equal(t, q.standing(named("a")), "running owed other")
}
