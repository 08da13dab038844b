package sqlite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/toolsidecar/toolsidecar/persist"
)

const (
	// maxLog is the size to which the write-ahead log is held.
	maxLog = 16 << 20
	// trimPatience bounds the wait for a moment in which nobody uses the log.
	trimPatience = 250 * time.Millisecond
)

// busyTimeout returns the pragma for a wait. SQLite reads a number that is over
// 32 bits as 0, and would then not wait at all.
func busyTimeout(wait time.Duration) string {
	return fmt.Sprintf("busy_timeout(%d)", min(wait.Milliseconds(), math.MaxInt32))
}

// contend repeats try every millisecond while another connection is in its way.
// SQLite's own wait is off on this connection. It backs off to ten tries a second,
// and so can miss for seconds the short gaps between a busy process's commits.
func contend(patience time.Duration, try func() (busy bool)) {
	for began := time.Now(); try() && time.Since(began) < patience; {
		time.Sleep(time.Millisecond)
	}
}

// acquire runs a statement that takes a lock of the file.
func (t *tables) acquire(statement string, patience time.Duration) {
	if t.err != nil {
		return
	}
	contend(patience, func() bool {
		t.err = nil
		t.exec(statement)
		if e, ok := errors.AsType[*driver.Error](t.err); ok && e.Code()&0xff == sqlite3.SQLITE_BUSY {
			t.err = persist.ErrLocked
		}
		return errors.Is(t.err, persist.ErrLocked)
	})
}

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
