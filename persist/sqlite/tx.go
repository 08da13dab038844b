package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/toolsidecar/toolsidecar/persist"
)

// tables is the connection that applies batches. It is a [persist.Tables].
type tables struct {
	*owner
	*session
	store      *Store
	conn       *sql.Conn
	skipped    map[string]bool                                // the malformed records that were reported
	registered bool                                           // This process has a row in owners.
	pinnedLog  int64                                          // the size of the log when it last could not be trimmed
	logSaved   bool                                           // A log that was removed has been copied to the database.
	inFlight   *simplelru.LRU[persist.Digest, persist.Record] // See cache.
	// dataVersion is SQLite's count of other connections' commits, when the lock was last taken.
	dataVersion   int64
	subscriptions any // See ownSubscriptions.
	batch         batch
	row           row // Its room is used again for each call that is saved.
}

// batch is the state of one transaction.
type batch struct {
	deadline time.Time // for the write lock
	blocked  error
	locked   bool
	actingAs string // It is empty for the store's own agent.
	// changesVersion says that it does something that [persist.Reader.Version] tells of.
	changesVersion bool
	// These are what has been looked up of each thread.
	lineages  map[string]string
	mayRepeat map[string]bool
	// No call has a key between these two.
	gapStart, gapEnd string
	// removedOutputs lose their files once the batch is committed.
	removedOutputs []string
}

// forget drops what has been looked up, since it may have changed.
func (b *batch) forget() {
	clear(b.lineages)
	clear(b.mayRepeat)
	b.gapEnd = ""
}

// Apply begins as a read, and becomes a write only when a command takes the lock.
func (s *Store) Apply(ctx context.Context, b persist.Batch) (refusals []error, _ error) {
	t := &s.tables
	t.batch = batch{blocked: b.Blocked, lineages: map[string]string{}, mayRepeat: map[string]bool{}}
	t.batch.deadline, _ = ctx.Deadline()
	t.err = nil
	t.exec("BEGIN")
	t.acquire("PRAGMA user_version", s.options.LockTimeout) // The first read takes the read lock.
	refusals, _ = persist.Run(t, b)
	t.commit()
	if err := t.err; err != nil {
		_ = t.script("ROLLBACK") // It fails if SQLite has rolled back already.
		t.registered = false
		t.inFlight.Purge()
		if mayLackRoom(err) && s.files.check() == nil {
			t.emptyLog() // The log has each page as often as it was written, so the next try may fit.
		}
		if errors.Is(err, b.Blocked) {
			return nil, err
		}
		return nil, s.describe(cmp.Or(s.files.check(), err)) // SQLite's words for a lost file do not name the cause.
	}
	for _, id := range t.batch.removedOutputs {
		_ = s.removeOutput(id) // The next sweep tries again.
	}
	for i, refusal := range refusals {
		if _, malformed := errors.AsType[*persist.MalformedError](refusal); malformed {
			refusals[i] = s.describe(refusal)
		}
	}
	return refusals, nil
}

// mayLackRoom reports whether a write has failed as it does on a full disk, or at a limit on a file's size.
func mayLackRoom(err error) bool {
	e, ok := err.(*driver.Error) //nolint:errorlint // A wrapped one is an earlier batch's.
	return ok && (e.Code() == sqlite3.SQLITE_FULL || e.Code() == sqlite3.SQLITE_IOERR_WRITE)
}

func (t *tables) Lock() {
	t.fail(t.batch.blocked)
	if t.batch.locked || t.err != nil {
		return
	}
	t.exec("ROLLBACK") // A read cannot become a write once another process has committed, so begin anew.
	t.batch.forget()
	t.fail(t.checkFiles())
	t.acquire("BEGIN IMMEDIATE", time.Until(t.batch.deadline))
	t.batch.locked = true
	// A newer toolsidecar may have migrated the file since it was opened.
	if format := value[int](t.session, "PRAGMA user_version"); format > currentFormat {
		t.fail(newerFormat(format))
	}
	// Another process may have cancelled or stopped a call that is in the cache.
	if version := value[int64](t.session, "PRAGMA data_version"); version != t.dataVersion {
		t.dataVersion = version
		t.inFlight.Purge()
	}
}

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

func (t *tables) commit() {
	if !t.batch.locked || t.err != nil {
		t.exec("ROLLBACK")
		return
	}
	t.exec("COMMIT")
	if t.batch.changesVersion {
		_ = t.store.version.renew() // The commit stands either way.
	}
	if t.err == nil {
		t.err = t.checkFiles() // They may have gone during the transaction.
	}
	if t.err == nil {
		t.trimLog()
	}
}

func (t *tables) Err() error { return t.err }

func (t *tables) Now() time.Time { return t.store.options.Now() }

func (t *tables) Skip(err error) {
	if malformed, ok := errors.AsType[*persist.MalformedError](err); ok && !t.skipped[malformed.Record] {
		t.skipped[malformed.Record] = true
		if report := t.store.options.Skipped; report != nil {
			report(t.store.describe(err))
		}
	}
}

func (t *tables) Do(command persist.Command) (refusal error) {
	switch c := command.(type) {
	case *persist.PutThread:
		t.putThread(c)
	case *persist.KeepThread:
		t.keepThread(c.ID)
	case *persist.FindApproval:
		c.By = t.findApproval(c.ThreadID, c.Basis)
	case *persist.ForgetApprovals:
		c.Forgotten = t.forgetApprovals(c.Filter)
	case *persist.ListApprovals:
		c.Approvals = t.listApprovals(c)
	case *persist.ListAgents:
		c.Agents = t.listAgents()
	case *persist.FindOtherAgents:
		c.Agents = t.otherAgentsOf(c.ThreadID)
	case *persist.SumCalls:
		c.Totals = t.sumCalls(c.CallFilter)
	case *persist.TakeNotification:
		t.takeNotification(c)
	case *persist.SettleNotification:
		t.settleNotification(c)
	case *persist.ListAnswers:
		c.Interactions = t.listAnswers()
	case *persist.ListQuestions:
		c.Questions = t.listQuestions(c)
	case *persist.StartProgram:
		t.startProgram(c.Program)
	case *persist.Prune:
		c.More = t.prune()
		c.More = t.pruneOutputs() || c.More
	case *persist.StartInit:
		return t.startInit(c)
	case *persist.SaveInit:
		t.saveInit(c.Job)
	case *persist.CancelInit:
		t.write(`UPDATE init_jobs SET cancelled = 1 WHERE agent = ? AND tool = ? AND completed_at IS NULL`,
			t.agent(), c.Tool)
	case *persist.ReconcileInit:
		t.reconcileInit()
	case *persist.ListInit:
		c.Jobs, refusal = t.listInit(c.Tool)
	case *persist.AddArtifact:
		t.addArtifact(c.Artifact)
	case *persist.ListArtifacts:
		c.Artifacts, refusal = t.listArtifacts(c)
	case *persist.RemoveArtifacts:
		return t.removeArtifacts(c.IDs)
	case *persist.SaveOutput:
		t.saveOutput(c)
	case *persist.DropOutput:
		t.dropOutput(c.ID)
	case *persist.FindOutput:
		c.Output, c.Found = t.findOutput(c)
	default:
		t.fail(fmt.Errorf("it has no command %T", command))
	}
	return refusal
}

// now and expiry return times as they are stored. expiry is the end of a retention that starts now.
func (t *tables) now() int64    { return t.Now().UnixMilli() }
func (t *tables) expiry() int64 { return t.Now().Add(t.store.options.Retention).UnixMilli() }

// write takes the lock, and runs a statement.
func (t *tables) write(query string, args ...any) int64 {
	t.Lock()
	return t.exec(query, args...)
}

// script runs statements without keeping them prepared.
func (t *tables) script(script string) error {
	_, err := t.conn.ExecContext(context.Background(), script)
	return err
}
