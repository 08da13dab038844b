package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

// openFile is a file that this process has open, and the path at which others find it.
type openFile struct {
	path       string
	info       fs.FileInfo
	neverEmpty bool
}

func identify(path string) (openFile, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return openFile{}, err
	}
	info, err := os.Stat(path)
	return openFile{path: path, info: info}, err
}

// check fails if the path no longer leads to the file.
func (f openFile) check() error {
	now, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return f.lost("removed or moved")
	case err != nil: // It may well be there, as in a folder whose mode has changed.
		return nil
	case !os.SameFile(f.info, now):
		return f.lost("replaced by another file")
	case f.neverEmpty && now.Size() == 0:
		return f.lost("emptied")
	}
	return nil
}

func (f openFile) lost(how string) error {
	const text = "%s was %s while this process had it open, so nothing more can be recorded; restart toolsidecar"
	return fmt.Errorf(text, filepath.Base(f.path), how)
}

// databaseFiles are the three files of an open database. SQLite goes on writing to
// one that has lost its path, where no other process would ever find the commit.
type databaseFiles struct {
	database, log, index openFile
	loss                 atomic.Pointer[error] // the first that was seen; it is final
}

// identify notes the files. named is the database as it was named, and resolved
// is its path without links.
func (f *databaseFiles) identify(named, resolved string) error {
	var errs [3]error
	f.database, errs[0] = identify(named)
	f.log, errs[1] = identify(resolved + "-wal")
	f.index, errs[2] = identify(resolved + "-shm")
	f.database.neverEmpty = true
	return errors.Join(errs[:]...)
}

// check fails for good once a file has lost its path. Any goroutine may call it.
func (f *databaseFiles) check() error {
	for _, file := range []openFile{f.database, f.log, f.index} {
		if err := file.check(); err != nil {
			f.loss.CompareAndSwap(nil, &err)
		}
	}
	if loss := f.loss.Load(); loss != nil {
		return *loss
	}
	return nil
}

// onlyLogIsLost reports whether the log alone has lost its path, and nobody has
// written to another in its place.
func (f *databaseFiles) onlyLogIsLost() bool {
	if f.database.check() != nil || f.index.check() != nil || f.log.check() == nil {
		return false
	}
	other, err := os.Stat(f.log.path)
	return err != nil || other.Size() == 0
}

// checkFiles fails if other processes would not find what this one commits. The
// commits in a log that was removed are first saved to the database. It must be
// called outside a transaction.
func (t *tables) checkFiles() error {
	files := &t.store.files
	err := files.check()
	if err == nil {
		return t.checkLock()
	}
	if !t.logSaved && files.onlyLogIsLost() {
		t.logSaved = true
		t.emptyLog()
	}
	return err
}

const (
	// maxLog is the size to which the write-ahead log is held.
	maxLog = 16 << 20
	// trimPatience bounds the wait for a moment in which nobody uses the log.
	trimPatience = 250 * time.Millisecond
)

// trimLog empties a log that has outgrown maxLog. SQLite starts the log anew only
// if nobody wrote during its own checkpoint, which busy processes can prevent for
// good. A reader that stays in the way is given another maxLog.
func (t *tables) trimLog() {
	info, err := os.Stat(t.store.file + "-wal")
	if err != nil {
		return
	}
	t.pinnedLog = min(t.pinnedLog, info.Size())
	if info.Size() <= t.pinnedLog+maxLog {
		return
	}
	t.pinnedLog = 0
	if !t.emptyLog() {
		t.pinnedLog = info.Size()
	}
}

// emptyLog moves the log's commits into the database, and reports whether it could.
func (t *tables) emptyLog() (emptied bool) {
	contend(trimPatience, func() (busy bool) {
		checkpoint := t.conn.QueryRowContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)")
		emptied = checkpoint.Scan(&busy, new(int), new(int)) == nil && !busy
		return busy
	})
	return emptied
}
