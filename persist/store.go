// Package persist keeps calls, questions and threads in one SQLite file that
// many processes may share. docs/stored-format.md describes the file.
//
// All work goes through [Store.Do], which runs operations in order on one
// writer and commits many at once. A process owns the calls that it stores for
// as long as it holds a lock file; others touch them only after it has died.
//
// On Linux and macOS, importing the package makes SQLite's locks, for every
// database of the process, outlast the closing of other descriptors of its files.
//
// The package is the storage layer of dyntools, which is the API for programs.
package persist

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	_ "modernc.org/sqlite" // the driver
)

// Options configure a [Store].
type Options struct {
	// Agent partitions the file.
	Agent string
	// Patience is how long an open question or an unused answer lasts, and
	// Retention how long an ended call is kept. Each record keeps the values
	// that it was stored with, so a process with other settings cannot drop it.
	Patience, Retention time.Duration
	// LockTimeout is how long a write waits for another process's.
	LockTimeout time.Duration
	// Skipped hears, once and on the writer's goroutine, of each malformed record
	// that is passed over.
	Skipped func(error)
}

// Store is an open state file.
type Store struct {
	path    string
	file    string // the real path, beside which its folders are
	options Options
	db      *sql.DB
	files   databaseFiles
	stamp   stamp
	release func() // ends the lock of holdInUse
	owner   *owner
	tx      Tx // the writer's alone
	arrears arrears
	behind  atomic.Bool
	sweeper sweeper
	close   func() error

	mu      sync.Mutex
	wake    sync.Cond // on mu: the queue has work, or closing is set
	queue   []operation
	closing bool
	commits int
	stopped chan struct{} // closed when the writer has ended
}

// Open opens the state file at path, and makes it if there is none.
func Open(path string, options Options) (*Store, error) {
	s := &Store{path: path, options: options, stopped: make(chan struct{})}
	s.wake.L = &s.mu
	s.close = sync.OnceValue(s.stop)
	if err := s.open(); err != nil {
		if s.db != nil {
			_ = s.db.Close()
		}
		return nil, s.describe(err)
	}
	go s.write()
	return s, nil
}

func (s *Store) open() error {
	file, err := create(s.path)
	if err != nil {
		return err
	}
	// SQLite would open a read-only file, and leave read-only side files that
	// go on refusing writes after the file's mode is mended.
	if err := checkWritable(file); err != nil {
		return fmt.Errorf("it cannot be written: %w", err)
	}
	if err := checkWritable(filepath.Dir(file)); err != nil {
		return fmt.Errorf("its folder cannot be written: %w", err)
	}
	s.file, s.owner = file, newOwner(file+"-owners")
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"), RawQuery: url.Values{"mode": {"rw"}, "_pragma": {
		busyTimeout(s.options.LockTimeout), "synchronous(FULL)", "fullfsync(1)", "foreign_keys(1)",
		fmt.Sprintf("journal_size_limit(%d)", maxLog),
		"temp_store(MEMORY)", // a savepoint's undo log would otherwise spill to a file
	}}.Encode()}
	if s.db, err = sql.Open("sqlite", address.String()); err != nil {
		return err
	}
	s.db.SetMaxOpenConns(2) // the writer's, and one for the reads that do not wait for it
	conn, err := s.db.Conn(context.Background())
	if err != nil {
		return err
	}
	s.tx = Tx{store: s, conn: conn, statements: map[string]*sql.Stmt{}, skipped: map[string]bool{}}
	err = s.tx.migrate()
	if err == nil {
		err = s.attach()
	}
	if err != nil {
		return errors.Join(err, s.tx.close())
	}
	return nil
}

// attach has both connections open all their files, and notes which files those
// are. A connection that opened later might find others at the same paths.
func (s *Store) attach() error {
	const read = "PRAGMA user_version"
	if err := s.tx.script(read); err != nil {
		return err
	}
	if _, err := s.db.ExecContext(context.Background(), read); err != nil {
		return err
	}
	if err := s.files.identify(s.path, s.file); err != nil {
		return err
	}
	s.release = holdInUse(s.file)
	s.stamp.open(s.file + "-stamp")
	return nil
}

// create makes a missing file with a private mode, which SQLite copies to its
// side files. It returns the real path, by which processes find each other's
// locks. It never opens a file that exists: closing one would drop the POSIX
// locks that another Store of this process has on it.
func create(path string) (string, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	if errors.Is(err, os.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return "", err
		}
		if err := file.Close(); err != nil {
			return "", err
		}
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(resolved)
}

// Close runs the operations that are queued, then gives up the file and this
// process's ownership of its calls. It may be repeated.
func (s *Store) Close() error { return s.close() }

func (s *Store) stop() error {
	s.mu.Lock()
	s.closing = true
	s.wake.Signal()
	s.mu.Unlock()
	<-s.stopped
	s.sweeper.running.Wait()
	unwritten := s.closeArrears()
	s.stamp.close()
	if s.tx.checkFiles() == nil {
		s.release() // The last connection may tidy the log away.
	} else {
		defer s.release() // The log at that path may be another's.
	}
	return s.describe(errors.Join(unwritten, s.tx.close(), s.db.Close(), s.owner.release()))
}

// Commits returns how many transactions this Store has committed.
func (s *Store) Commits() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commits
}

// describe names the file in an error.
func (s *Store) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state file %s: %w", s.path, err)
}
