package persist

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
)

// malformedError reports a record that this package cannot have written.
type malformedError struct {
	record string
	cause  error
}

func (e *malformedError) Error() string {
	return fmt.Sprintf("the record of %s is malformed: %v", e.record, e.cause)
}

// skipMalformed reports a malformed record, and returns any other error.
func (tx *Tx) skipMalformed(err error) error {
	malformed, ok := errors.AsType[*malformedError](err)
	if !ok {
		return err
	}
	if skipped := tx.store.options.Skipped; skipped != nil && !tx.skipped[malformed.record] {
		tx.skipped[malformed.record] = true
		skipped(tx.store.describe(err))
	}
	return nil
}

// noLimit has [wellFormed] read every row.
const noLimit = -1

// wellFormed returns what scan makes of the first limit rows of a query that
// are not malformed, so that a bad record neither fails a list nor shortens it.
func wellFormed[T any](tx *Tx, limit int, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := tx.query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []T
	for len(values) != limit && rows.Next() {
		if value, err := scan(rows); err == nil {
			values = append(values, value)
		} else if err := tx.skipMalformed(err); err != nil {
			return nil, err
		}
	}
	return values, rows.Err()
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

func scanDigest(name string, stored []byte, into *Digest) error {
	if len(stored) != len(into) {
		return fmt.Errorf("its %s has %d bytes", name, len(stored))
	}
	copy(into[:], stored)
	return nil
}

// decode reads a nullable JSON column.
func decode(name string, stored []byte, into any) error {
	if stored == nil {
		return nil
	}
	if err := jsonv2.Unmarshal(stored, into, anyJSON()); err != nil {
		return fmt.Errorf("its %s: %w", name, err)
	}
	return nil
}
