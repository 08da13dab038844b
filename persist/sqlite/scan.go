package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/persist"
)

// querier is either of the store's two connections.
type querier interface {
	query(query string, args ...any) (*sql.Rows, error)
}

func (t *tables) query(query string, args ...any) (*sql.Rows, error) {
	statement, err := t.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(context.Background(), args...)
}

func (s *Store) query(query string, args ...any) (*sql.Rows, error) {
	return s.db.QueryContext(context.Background(), query, args...)
}

// scanner makes a value of the current row.
type scanner[T any] func(*sql.Rows) (T, error)

// column scans a row of one column.
func column[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

// all scans each row of a query.
func all[T any](q querier, scan scanner[T], query string, args ...any) ([]T, error) {
	return collect(q, noLimit, nil, scan, query, args...)
}

// first scans the first row of a query. Without one it returns the zero T.
func first[T any](q querier, scan scanner[T], query string, args ...any) (value T, err error) {
	values, err := collect(q, 1, nil, scan, query, args...)
	if len(values) > 0 {
		value = values[0]
	}
	return value, err
}

const noLimit = -1

// collect scans up to limit rows. If skip is not nil, it is given the malformed
// ones, which then neither fail a list nor shorten it.
func collect[T any](
	q querier, limit int, skip func(*persist.MalformedError), scan scanner[T], query string, args ...any,
) ([]T, error) {
	rows, err := q.query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []T
	for len(values) != limit && rows.Next() {
		value, err := scan(rows)
		malformed, isMalformed := errors.AsType[*persist.MalformedError](err)
		switch {
		case err == nil:
			values = append(values, value)
		case isMalformed && skip != nil:
			skip(malformed)
		default:
			return nil, err
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return values, nil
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

// anyJSON accepts whatever a tool or a person may have produced: refusing it
// would lose an outcome.
var anyJSON = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decode reads a JSON column that may be null.
func decode(name string, stored []byte, into any) error {
	if stored == nil {
		return nil
	}
	if err := jsonv2.Unmarshal(stored, into, anyJSON); err != nil {
		return fmt.Errorf("its %s: %w", name, err)
	}
	return nil
}

// jsonColumn binds a value as JSON. A nil pointer, map or slice is null.
type jsonColumn struct{ value any }

func (c jsonColumn) Value() (driver.Value, error) {
	text, err := jsonv2.Marshal(c.value, anyJSON, jsonv2.Deterministic(true),
		jsonv2.FormatNilMapAsNull(true), jsonv2.FormatNilSliceAsNull(true))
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
