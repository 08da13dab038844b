//go:build unix

package sqlite_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
)

// unprivilegedDir returns a folder in which modes bind. They do not bind root,
// so the whole test process is another user until the test ends.
func unprivilegedDir(t *testing.T) string {
	if os.Geteuid() == 0 {
		if err := syscall.Seteuid(65534); err != nil {
			t.Skipf("root cannot become another user here: %v", err)
		}
		t.Cleanup(func() { storetest.Check(t, syscall.Seteuid(0)) })
	}
	dir, err := os.MkdirTemp("/tmp", "sqlite")
	storetest.Check(t, err)
	t.Cleanup(func() {
		storetest.Check(t, os.Chmod(dir, 0o700))
		storetest.Check(t, os.RemoveAll(dir))
	})
	return dir
}

func TestReadOnlyFolder(t *testing.T) {
	dir := unprivilegedDir(t)
	p := launch(t, filepath.Join(dir, "state.db"))
	p.Ask(named("a"))
	p.Die()
	storetest.Check(t, os.Chmod(dir, 0o500))
	for _, path := range []string{p.path, filepath.Join(dir, "new.db"), filepath.Join(dir, "new", "new.db")} {
		openFails(t, path, "permission denied")
	}
	storetest.Check(t, os.Chmod(dir, 0o700))
	storetest.Equal(t, p.successor().Inbox(), "a")
}

func TestReadOnlyFile(t *testing.T) {
	p := launch(t, filepath.Join(unprivilegedDir(t), "state.db"))
	p.Ask(named("a"))
	p.Die()
	storetest.Check(t, os.Chmod(p.path, 0o400))
	openFails(t, p.path, "cannot be written: permission denied")

	storetest.Check(t, os.Chmod(p.path, 0o600))
	p = p.successor()
	p.Start(named("b"))
	storetest.Equal(t, p.Journal(), "a b")
}

func TestUnreadableFile(t *testing.T) {
	p := launch(t, filepath.Join(unprivilegedDir(t), "state.db"))
	p.Die()
	storetest.Check(t, os.Chmod(p.path, 0))
	openFails(t, p.path, "permission denied")
}

// A real disk fills at the commit, when the log is written.
func TestFailedCommitFailsItsWholeBatch(t *testing.T) {
	p := launch(t, newFile(t))
	p.Ask(named("kept"))
	var limit syscall.Rlimit
	storetest.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	storetest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	err := p.Try(storetest.Approving("kept"), storetest.Starting(bigCall()))
	storetest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	p.blames(err, "disk I/O error")
	storetest.Equal(t, p.Inbox(), "kept")
	p.Start(bigCall())
	p.successor().isIntact()
}

func TestFilesArePrivate(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	dir := filepath.Join(t.TempDir(), "new")
	p := launch(t, filepath.Join(dir, "state.db"))
	p.Ask(named("a"))
	p.putBlob("picture")
	storetest.Check(t, os.WriteFile(filepath.Join(dir, "touched.db"), nil, 0o644))
	launch(t, filepath.Join(dir, "touched.db")).Ask(named("a"))
	seen := 0
	storetest.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		seen++
		if err == nil && info.Mode() != 0o600 && info.Mode() != fs.ModeDir|0o700 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	// Each database has its -wal, -shm, -stamp, -owners and one lock. One has -content, a lock and a blob.
	storetest.Equal(t, seen, 1+2*6+3)
}

func TestOwnerIsFoundThroughASymlink(t *testing.T) {
	p := launch(t, newFile(t))
	p.Start(named("a"))
	link := newPath(t)
	storetest.Check(t, os.Symlink(p.path, link))
	other := launch(t, link)
	other.Reconcile()
	storetest.Equal(t, other.Standing(named("a")), "running owed other")
}

func TestNothingIsWrittenOnceAFileHasLostItsPath(t *testing.T) {
	for _, suffix := range []string{"", "-wal", "-shm", "-owners"} {
		t.Run("state.db"+suffix, func(t *testing.T) {
			p := launch(t, newFile(t))
			p.Start(named("a"))
			storetest.Check(t, os.Rename(p.path+suffix, p.path+".moved"))
			p.blames(p.Try(starting("b")), "removed or moved")
			storetest.Equal(t, p.Journal(), "a")
		})
	}
}

func TestCommitsOfARemovedLogAreSaved(t *testing.T) {
	p := launch(t, newFile(t))
	p.Ask(named("a"))
	storetest.Check(t, os.Remove(p.path+"-wal"))
	p.blames(p.Try(starting("b")), "state.db-wal was removed")
	storetest.Equal(t, p.successor().Inbox(), "a")
}

func TestFileThatIsMovedDuringABatchFailsIt(t *testing.T) {
	p := launch(t, newFile(t))
	p.Ask(named("a"))
	move := func() { storetest.Check(t, os.Rename(p.path, p.path+".moved")) }
	p.blames(p.WhileLocked("a", move), "removed or moved")

	storetest.Check(t, os.Rename(p.path+".moved", p.path))
	p.blames(p.Try(starting("b")), "removed or moved") // The loss is final.
}
