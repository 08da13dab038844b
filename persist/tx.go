package persist

import (
	"context"
	"database/sql"
	"errors"
)

// Tx is the state file as one operation sees it. It is valid only inside
// [Store.Do].
type Tx struct {
	store      *Store
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	skipped    map[string]bool // the malformed records that were reported
	batch      batchState
	writing    bool  // the current operation has a savepoint
	visited    int   // records that it has been through
	pinnedLog  int64 // the size of the log when it last could not be trimmed
	logSaved   bool  // a log that was removed has been copied to the database
}

// batchState lasts for one transaction.
type batchState struct {
	now     int64
	locked  bool  // the write transaction has begun
	owning  bool  // it has this process in owners
	restamp bool  // it stores a thread or a question
	paid    int   // how many of the arrears it holds
	refused error // it could not begin, or takes no more
	broken  error // SQLite rolled it back
}

// lock must come before an operation writes, and before it reads what it will
// write by. One that never calls it works while the file is locked or full,
// unless it follows a write in a transaction that then fails.
func (tx *Tx) lock() error {
	if tx.writing || tx.batch.refused != nil {
		return tx.batch.refused
	}
	if !tx.batch.locked {
		if tx.batch.refused = tx.begin(); tx.batch.refused != nil {
			return tx.batch.refused
		}
		tx.batch.locked = true
		if tx.batch.broken = tx.catchUp(); tx.batch.broken != nil {
			return tx.batch.broken
		}
	}
	_, tx.batch.broken = tx.exec("SAVEPOINT operation")
	tx.writing = tx.batch.broken == nil
	return tx.batch.broken
}

func (tx *Tx) begin() error {
	if err := tx.checkFiles(); err != nil {
		return err
	}
	if err := tx.acquire("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if err := tx.checkFormat(); err != nil {
		_, _ = tx.exec("ROLLBACK")
		return unusableError{err}
	}
	return nil
}

// run keeps an operation's writes, or undoes them if it fails.
func (tx *Tx) run(operation func(*Tx) error) error {
	tx.visited = 0
	err := operation(tx)
	if !tx.writing {
		// A read that fails may roll the transaction back too. A later savepoint
		// would then commit by itself, and be reported as failed.
		if tx.batch.locked && passing(err) && !errors.Is(err, tx.batch.refused) {
			tx.batch.broken = err
		}
		return err
	}
	tx.writing = false
	if tx.visited >= stretch && passing(err) { // its savepoint no longer undoes all of it
		tx.batch.broken = err
		return err
	}
	if err != nil {
		tx.batch.owning = false
		if _, undoErr := tx.exec("ROLLBACK TO operation"); undoErr != nil {
			tx.batch.broken = err
			return err
		}
	}
	_, tx.batch.broken = tx.exec("RELEASE operation")
	return err
}

// stretch is how many records an operation changes under one savepoint. SQLite
// walks a savepoint's undo log after each statement, which takes quadratic time.
const stretch = 64

// advance follows each whole change of one record among many.
func (tx *Tx) advance() error {
	if tx.visited++; tx.visited%stretch != 0 {
		return nil
	}
	_, err := tx.exec("RELEASE operation")
	if err == nil {
		_, err = tx.exec("SAVEPOINT operation")
	}
	return err
}

func (tx *Tx) commit() error {
	err := tx.batch.broken
	if err == nil {
		_, err = tx.exec("COMMIT")
	}
	if err != nil {
		_, _ = tx.exec("ROLLBACK") // fails if SQLite has done it already
		return err
	}
	if tx.batch.restamp {
		_ = tx.store.stamp.renew() // the commit stands either way
	}
	if err := tx.checkFiles(); err != nil { // They may have gone during the transaction.
		return err
	}
	tx.store.mu.Lock()
	defer tx.store.mu.Unlock()
	tx.store.commits++
	return nil
}

func (tx *Tx) prepare(query string) (*sql.Stmt, error) {
	if statement := tx.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := tx.conn.PrepareContext(context.Background(), query)
	if err == nil {
		tx.statements[query] = statement
	}
	return statement, err
}

func (tx *Tx) exec(query string, args ...any) (sql.Result, error) {
	statement, err := tx.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(context.Background(), args...)
}

func (tx *Tx) query(query string, args ...any) (*sql.Rows, error) {
	statement, err := tx.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(context.Background(), args...)
}

// write locks, then runs a statement.
func (tx *Tx) write(query string, args ...any) error {
	if err := tx.lock(); err != nil {
		return err
	}
	_, err := tx.exec(query, args...)
	return err
}

func (tx *Tx) close() error {
	var errs []error
	for _, statement := range tx.statements {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, tx.conn.Close())...)
}

// all returns what scan makes of each row of a query.
func all[T any](tx *Tx, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := tx.query(query, args...)
	if err != nil {
		return nil, err
	}
	return collect(rows, scan)
}

func collect[T any](rows *sql.Rows, scan func(*sql.Rows) (T, error)) ([]T, error) {
	defer rows.Close()
	var values []T
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return values, nil
}

// first returns the first of some rows, or the zero T.
func first[T any](values []T, err error) (T, error) {
	if len(values) == 0 {
		var zero T
		return zero, err
	}
	return values[0], nil
}

// column scans a row of one column.
func column[T any](rows *sql.Rows) (T, error) {
	var value T
	err := rows.Scan(&value)
	return value, err
}
