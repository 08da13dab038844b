package dyntools_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/persist/sqlite"
)

// simBackend makes an empty store. It is all that the simulation knows of a kind of store.
type simBackend func(*testing.T) *simStore

// simStore is the store of one run.
type simStore struct {
	options dyntools.Options // A runtime opens it with these.
	reader  persist.Store    // It only reads, so it reconciles nothing.
	// lock takes the write lock, as a stalled process would.
	lock func() (unlock func())

	applying sync.Mutex // It keeps one process's fault from reaching the other.
}

// sqliteBackend keeps the file in memory where it can, since syncing to a disk is slow.
func sqliteBackend(t *testing.T) *simStore {
	folder, err := os.MkdirTemp("/dev/shm", "simulation-")
	if err != nil {
		folder = t.TempDir()
	}
	t.Cleanup(func() { is(t, os.RemoveAll(folder), nil) })
	options := dyntools.Options{State: filepath.Join(folder, "state.db"), Agent: "simulated"}
	reader, err := sqlite.Open(options.State, sqlite.Options{Agent: options.Agent, LockTimeout: stuck})
	is(t, err, nil)
	db, err := sql.Open("sqlite", options.State)
	is(t, err, nil)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { is(t, errors.Join(db.Close(), reader.Close()), nil) })
	execute := func(statement string) {
		if _, err := db.Exec(statement); err != nil {
			t.Error(err)
		}
	}
	lock := func() func() {
		execute("BEGIN IMMEDIATE")
		return func() { execute("ROLLBACK") }
	}
	return &simStore{options: options, reader: reader, lock: lock}
}

// apply has a process's connection apply a batch. If fault is set, a batch that needs to
// write fails with it at once, and one that only reads goes through.
func (s *simStore) apply(ctx context.Context, to persist.Store, batch persist.Batch, fault error) ([]error, error) {
	s.applying.Lock()
	defer s.applying.Unlock()
	if fault == nil {
		return to.Apply(ctx, batch)
	}
	unlock := s.lock()
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, 0)
	defer cancel()
	refusals, err := to.Apply(ctx, batch)
	if errors.Is(err, persist.ErrLocked) {
		err = fault
	}
	return refusals, err
}
