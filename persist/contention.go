package persist

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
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
// SQLite's own wait backs off to ten tries a second, and so can miss for seconds
// the short gaps between a busy process's commits.
func (tx *Tx) contend(patience time.Duration, try func() (busy bool)) {
	// If either pragma fails, the wait is only of another length.
	_ = tx.script("PRAGMA " + busyTimeout(0))
	for began := time.Now(); try() && time.Since(began) < patience; {
		time.Sleep(time.Millisecond)
	}
	_ = tx.script("PRAGMA " + busyTimeout(tx.store.options.LockTimeout))
}

// acquire runs a statement that takes a lock of the file.
func (tx *Tx) acquire(statement string) (err error) {
	tx.contend(tx.store.options.LockTimeout, func() bool {
		err = tx.script(statement)
		e, ok := errors.AsType[*sqlite.Error](err)
		return ok && e.Code()&0xff == sqlite3.SQLITE_BUSY
	})
	return err
}

// trimLog empties a log that has outgrown maxLog. SQLite starts the log anew only
// if nobody wrote during its own checkpoint, which busy processes can prevent for
// good. A reader that stays in the way is given another maxLog.
func (tx *Tx) trimLog() {
	info, err := os.Stat(tx.store.file + "-wal")
	if err != nil {
		return
	}
	if tx.pinnedLog = min(tx.pinnedLog, info.Size()); info.Size() <= tx.pinnedLog+maxLog {
		return
	}
	tx.contend(trimPatience, func() bool {
		busy, err := first(all(tx, func(rows *sql.Rows) (busy bool, err error) {
			err = rows.Scan(&busy, new(int), new(int))
			return busy, err
		}, "PRAGMA wal_checkpoint(TRUNCATE)"))
		if tx.pinnedLog = 0; busy || err != nil {
			tx.pinnedLog = info.Size()
		}
		return busy
	})
}
