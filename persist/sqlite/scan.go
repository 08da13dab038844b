package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// session runs statements on one of the store's two connections. It keeps the first
// fault, and does nothing after it.
type session struct {
	conn       preparer
	statements map[string]*sql.Stmt
	err        error
}

type preparer interface {
	PrepareContext(context.Context, string) (*sql.Stmt, error)
}

func newSession(conn preparer) *session {
	return &session{conn: conn, statements: map[string]*sql.Stmt{}}
}

func (s *session) fail(err error) { s.err = cmp.Or(s.err, err) }

// statement prepares each query once. It returns nil after a fault.
func (s *session) statement(query string) *sql.Stmt {
	if s.err != nil {
		return nil
	}
	if s.statements[query] == nil {
		s.statements[query], s.err = s.conn.PrepareContext(context.Background(), query)
	}
	return s.statements[query]
}

func (s *session) close() (err error) {
	for _, statement := range s.statements {
		if statement != nil {
			err = errors.Join(err, statement.Close())
		}
	}
	return err
}

// exec returns the id of the row that an INSERT has made, or 0 if it has made none.
func (s *session) exec(query string, args ...any) (id int64) {
	statement := s.statement(query)
	if statement == nil {
		return 0
	}
	result, err := statement.Exec(args...)
	if s.fail(err); err != nil {
		return 0
	}
	if rows, _ := result.RowsAffected(); rows > 0 { // The driver fails neither.
		id, _ = result.LastInsertId()
	}
	return id
}

// rows yields the rows of a query.
func (s *session) rows(query string, args ...any) iter.Seq[*sql.Rows] {
	return func(yield func(*sql.Rows) bool) {
		statement := s.statement(query)
		if statement == nil {
			return
		}
		rows, err := statement.Query(args...)
		if err != nil {
			s.fail(err)
			return
		}
		for more := true; more; {
			more = rows.Next() && yield(rows)
		}
		s.fail(cmp.Or(rows.Err(), rows.Close()))
	}
}

// values returns the one column of a query.
func values[T any](s *session, query string, args ...any) (found []T) {
	for row := range s.rows(query, args...) {
		var value T
		s.fail(row.Scan(&value))
		found = append(found, value)
	}
	return found
}

// value is values for a query with one row. Without any it returns the zero T.
func value[T any](s *session, query string, args ...any) (found T) {
	for row := range s.rows(query, args...) {
		s.fail(row.Scan(&found))
	}
	return found
}

// scanner makes a record of a row. Its error is a [*persist.MalformedError].
type scanner[T any] func(*sql.Rows) (T, error)

// all returns the records of a query, unless one is malformed.
func all[T any](s *session, scan scanner[T], query string, args ...any) (found []T, _ error) {
	for row := range s.rows(query, args...) {
		record, err := scan(row)
		if err != nil {
			return nil, err
		}
		found = append(found, record)
	}
	return found, nil
}

// one is all for a query with one row. Without any it returns the zero T.
func one[T any](s *session, scan scanner[T], query string, args ...any) (found T, _ error) {
	for row := range s.rows(query, args...) {
		return scan(row)
	}
	return found, nil
}

const noLimit = -1

// list returns up to limit records. Malformed ones neither fail it nor shorten it.
func list[T any](t *tables, limit int, scan scanner[T], query string, args ...any) (found []T) {
	for row := range t.rows(query, args...) {
		record, err := scan(row)
		t.Skip(err)
		if err == nil {
			found = append(found, record)
		}
		if len(found) == limit {
			break
		}
	}
	return found
}

func expect(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}

func oneOf[T ~string](name string, value T, known ...T) error {
	if slices.Contains(known, value) {
		return nil
	}
	return fmt.Errorf("its %s is %q", name, value)
}

func scanDigest(name string, stored []byte, into *persist.Digest) error {
	if len(stored) != len(into) {
		return fmt.Errorf("its %s has %d bytes", name, len(stored))
	}
	copy(into[:], stored)
	return nil
}

// decode reads a JSON column that may be null.
func decode(name string, stored []byte, into any) error {
	if stored == nil {
		return nil
	}
	if err := jsonv2.Unmarshal(stored, into, protocol.Lenient()); err != nil {
		return fmt.Errorf("its %s: %w", name, err)
	}
	return nil
}

// jsonColumn binds a value as JSON. A nil pointer, map or slice is null.
type jsonColumn struct{ value any }

var columnOptions = jsonv2.JoinOptions(protocol.Lenient(), jsonv2.Deterministic(true),
	jsonv2.FormatNilMapAsNull(true), jsonv2.FormatNilSliceAsNull(true))

func (c jsonColumn) Value() (driver.Value, error) {
	text, err := jsonv2.Marshal(c.value, columnOptions)
	if err != nil || string(text) == "null" {
		return nil, err
	}
	return string(text), nil
}

// digestColumn binds a digest. The zero one is null.
type digestColumn persist.Digest

func (c digestColumn) Value() (driver.Value, error) {
	if c == (digestColumn{}) {
		return nil, nil
	}
	return c[:], nil
}

func moment(milliseconds int64) time.Time { return time.UnixMilli(milliseconds).UTC() }

// textColumn binds a text. The empty one is null.
type textColumn string

func (c textColumn) Value() (driver.Value, error) {
	if c == "" {
		return nil, nil
	}
	return string(c), nil
}
