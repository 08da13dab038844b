package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/toolsidecar/toolsidecar/persist"
)

// tables is the connection that applies batches. It is a [persist.Tables].
type tables struct {
	*owner
	store      *Store
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	skipped    map[string]bool                                // the malformed records that were reported
	registered bool                                           // This process has a row in owners.
	pinnedLog  int64                                          // the size of the log when it last could not be trimmed
	logSaved   bool                                           // A log that was removed has been copied to the database.
	inFlight   *simplelru.LRU[persist.Digest, persist.Record] // See cache.
	batch      batch
}

// batch is the state of one transaction.
type batch struct {
	deadline time.Time // for the write lock
	blocked  error
	locked   bool
	// changesVersion says that it stores a thread or a question.
	changesVersion bool
	// lineages are those of the threads that were looked up.
	lineages map[string]string
}

// Apply begins as a read, and becomes a write only when a command takes the lock.
func (s *Store) Apply(ctx context.Context, b persist.Batch) (refusals []error, err error) {
	t := &s.tables
	t.batch = batch{blocked: b.Blocked, lineages: map[string]string{}}
	t.batch.deadline, _ = ctx.Deadline()
	if err = t.exec("BEGIN"); err == nil {
		refusals, err = persist.Run(t, b)
	}
	if err == nil {
		err = t.commit()
	}
	if err != nil {
		_ = t.exec("ROLLBACK") // It fails if SQLite has rolled back already.
		t.registered = false
		t.inFlight.Purge()
		if errors.Is(err, b.Blocked) {
			return nil, err
		}
		return nil, s.describe(cmp.Or(s.files.check(), err)) // SQLite's words for a lost file do not name the cause.
	}
	for i, refusal := range refusals {
		if _, malformed := errors.AsType[*persist.MalformedError](refusal); malformed {
			refusals[i] = s.describe(refusal)
		}
	}
	return refusals, nil
}

func (t *tables) Lock() error {
	if t.batch.locked || t.batch.blocked != nil {
		return t.batch.blocked
	}
	// A read cannot become a write once another process has committed, so begin anew.
	if err := t.exec("COMMIT"); err != nil {
		return err
	}
	clear(t.batch.lineages)
	if err := t.checkFiles(); err != nil {
		return err
	}
	if err := t.acquire("BEGIN IMMEDIATE", time.Until(t.batch.deadline)); err != nil {
		return err
	}
	t.batch.locked = true
	return t.checkFormat()
}

func (t *tables) commit() error {
	if !t.batch.locked {
		return t.exec("ROLLBACK")
	}
	if err := t.exec("COMMIT"); err != nil {
		return err
	}
	if t.batch.changesVersion {
		_ = t.store.version.renew() // The commit stands either way.
	}
	if err := t.checkFiles(); err != nil { // They may have gone during the transaction.
		return err
	}
	t.trimLog()
	return nil
}

func (t *tables) Now() time.Time { return t.store.options.Now() }

func (t *tables) Skip(err *persist.MalformedError) {
	if report := t.store.options.Skipped; report != nil && !t.skipped[err.Record] {
		t.skipped[err.Record] = true
		report(t.store.describe(err))
	}
}

func (t *tables) Do(command persist.Command) (err error) {
	switch c := command.(type) {
	case *persist.PutThread:
		return t.putThread(c)
	case *persist.KeepThread:
		return t.keepThread(c.ID)
	case *persist.FindApproval:
		c.By, err = t.findApproval(c.ThreadID, c.Basis)
	case *persist.ForgetApprovals:
		return t.write(`DELETE FROM approvals WHERE agent = ? AND thread_id = ?`, t.agent(), c.ThreadID)
	case *persist.ListAnswers:
		c.Interactions, err = t.listAnswers()
	case *persist.ListQuestions:
		c.Questions, err = t.listQuestions(c)
	case *persist.StartProgram:
		return t.startProgram(c.Program)
	case *persist.Prune:
		c.More, err = t.prune()
	case *persist.StartInit:
		return t.startInit(c)
	case *persist.SaveInit:
		return t.saveInit(c.Job)
	case *persist.CancelInit:
		return t.cancelInit(c.Tool)
	case *persist.ReconcileInit:
		return t.reconcileInit()
	case *persist.ListInit:
		c.Jobs, err = t.listInit(c.Tool)
	case *persist.AddArtifact:
		return t.addArtifact(c.Artifact)
	case *persist.FindArtifact:
		c.Artifact, err = t.findArtifact(c.ID)
	case *persist.ListArtifacts:
		c.Artifacts, err = t.listArtifacts(c.ThreadID)
	case *persist.RemoveArtifacts:
		return t.removeArtifacts(c.IDs)
	default:
		return fmt.Errorf("it has no command %T", command)
	}
	return err
}

func (t *tables) agent() string { return t.store.options.Agent }

// now and expiry return times as they are stored. expiry is the end of a retention that starts now.
func (t *tables) now() int64    { return t.Now().UnixMilli() }
func (t *tables) expiry() int64 { return t.Now().Add(t.store.options.Retention).UnixMilli() }

func (t *tables) prepare(query string) (*sql.Stmt, error) {
	if statement := t.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := t.conn.PrepareContext(context.Background(), query)
	if err == nil {
		t.statements[query] = statement
	}
	return statement, err
}

func (t *tables) exec(query string, args ...any) error {
	statement, err := t.prepare(query)
	if err == nil {
		_, err = statement.ExecContext(context.Background(), args...)
	}
	return err
}

// write takes the lock, and runs a statement.
func (t *tables) write(query string, args ...any) error {
	if err := t.Lock(); err != nil {
		return err
	}
	return t.exec(query, args...)
}

// script runs statements without keeping them prepared.
func (t *tables) script(script string) error {
	_, err := t.conn.ExecContext(context.Background(), script)
	return err
}

func (t *tables) close() error {
	var errs []error
	for _, statement := range t.statements {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, t.conn.Close())...)
}
