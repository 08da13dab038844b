package persist

import (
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
	if _, ok := errors.AsType[*malformedError](err); !ok {
		return err
	}
	if skipped := tx.store.options.Skipped; skipped != nil {
		skipped(tx.store.describe(err))
	}
	return nil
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
	if err := jsonv2.Unmarshal(stored, into); err != nil {
		return fmt.Errorf("its %s: %w", name, err)
	}
	return nil
}
