package sqlite

import (
	"database/sql"
	"maps"
	"slices"
)

// This file has all that the tests know of a store's insides.

// Writer returns the connection that applies batches.
func (s *Store) Writer() *sql.Conn { return s.tables.conn }

// Reader returns the connection of the reads that do not wait for a batch.
func (s *Store) Reader() *sql.DB { return s.db }

// Queries returns the statements that the store has run.
func (s *Store) Queries() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(s.tables.statements)), maps.Keys(s.reader.statements))
}
