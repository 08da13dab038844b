// Package sqlite keeps toolsidecar's state in one SQLite file, which many processes
// on one machine may share. docs/stored-format.md describes the file.
//
// On Linux and macOS, importing the package makes SQLite's locks, for every
// database of the process, outlast the closing of other descriptors of its files.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	_ "modernc.org/sqlite" // It registers the driver.

	"github.com/toolsidecar/toolsidecar/persist"
)

// Options configure a [Store].
type Options struct {
	// Agent partitions the file.
	Agent string
	// AllAgents has the store see the other agents too. See [persist.AgentTable].
	AllAgents bool
	// Subscriptions are stored with each call that this process holds.
	Subscriptions persist.Subscriptions
	// Patience is how long an open question or an unused answer lasts, and
	// Retention how long an ended call is kept. Each record keeps the values
	// that it was stored with, so a process with other settings cannot drop it.
	Patience, Retention time.Duration
	// LockTimeout is how long the opening of the file, or a read, waits for another process.
	LockTimeout time.Duration
	// Skipped hears once of each malformed record that is passed over. It may be nil.
	Skipped func(error)
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
}

// Store is an open state file. It is a [persist.Store].
type Store struct {
	*owner
	path    string // as it was named
	file    string // without links
	options Options
	db      *sql.DB
	files   databaseFiles
	version versionFile
	release func() // It ends the lock of holdInUse.
	tables  tables

	reading sync.Mutex // It guards reader.
	reader  *session
}

// Open opens the state file at path, and makes it if there is none.
func Open(path string, options Options) (*Store, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	s := &Store{path: path, options: options}
	if err := s.open(); err != nil {
		if s.db != nil {
			_ = s.db.Close()
		}
		return nil, s.describe(err)
	}
	return s, nil
}

func (s *Store) open() (err error) {
	if s.file, err = create(s.path); err != nil {
		return err
	}
	// SQLite would open a read-only file, and leave read-only side files that
	// go on refusing writes after the file's mode is mended.
	if err := checkWritable(s.file); err != nil {
		return fmt.Errorf("it cannot be written: %w", err)
	}
	if err := checkWritable(filepath.Dir(s.file)); err != nil {
		return fmt.Errorf("its folder cannot be written: %w", err)
	}
	s.owner = &owner{id: persist.NewOwner(), dir: s.file + "-owners"}
	if s.db, err = sql.Open("sqlite", s.address()); err != nil {
		return err
	}
	s.db.SetMaxOpenConns(2) // One is for Apply, and one for the reads that do not wait for it.
	conn, err := s.db.Conn(context.Background())
	if err != nil {
		return err
	}
	s.reader = newSession(s.db)
	s.tables = tables{owner: s.owner, session: newSession(conn), store: s, conn: conn, skipped: map[string]bool{}}
	s.tables.subscriptions = s.options.ownSubscriptions()
	s.tables.inFlight, _ = simplelru.NewLRU[persist.Digest, persist.Record](1024, nil) // It cannot fail.
	if err = s.tables.migrate(); err == nil {
		err = s.attach()
	}
	if err != nil {
		return errors.Join(err, s.tables.close(), conn.Close())
	}
	return nil
}

func (s *Store) address() string {
	pragmas := []string{
		busyTimeout(s.options.LockTimeout),
		"synchronous(FULL)",
		"fullfsync(1)",
		"foreign_keys(1)",
		fmt.Sprintf("journal_size_limit(%d)", maxLog),
		"temp_store(MEMORY)", // A statement's undo log would otherwise spill to a file.
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(s.file), "/"),
		RawQuery: url.Values{"mode": {"rw"}, "_pragma": pragmas}.Encode(),
	}
	return address.String()
}

// attach has both connections open all their files, and notes which files those
// are. A connection that opened later might find others at the same paths.
func (s *Store) attach() error {
	const read = "PRAGMA user_version"
	s.tables.acquire(read, s.options.LockTimeout)
	s.reader.exec(read)
	if err := cmp.Or(s.tables.err, s.reader.err, s.files.identify(s.path, s.file)); err != nil {
		return err
	}
	s.release = holdInUse(s.file)
	s.version.open(s.file + "-stamp")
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
		if err := makeFolder(filepath.Dir(path)); err != nil {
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

// makeFolder also syncs the parent of each folder that it makes, since a power cut
// could otherwise lose the folder with all its commits.
func makeFolder(dir string) error {
	_, err := os.Stat(dir)
	if parent := filepath.Dir(dir); errors.Is(err, os.ErrNotExist) && parent != dir {
		err = cmp.Or(makeFolder(parent), os.MkdirAll(dir, 0o700))
		_ = syncDir(parent) // Some systems cannot.
	}
	return err
}

// Close gives up the file. It must not be called during [Store.Apply].
func (s *Store) Close() error {
	s.version.close()
	if s.tables.checkFiles() == nil {
		s.release() // The last connection may tidy the log away.
	} else {
		defer s.release() // The log at that path may be another's.
	}
	return s.describe(errors.Join(s.tables.close(), s.tables.conn.Close(), s.db.Close(), s.unlock()))
}

// read runs a query that does not wait for Apply. Its own error is for a malformed record.
func (s *Store) read(query func(*session) error) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.reader.err = nil
	malformed := query(s.reader)
	if s.reader.err != nil { // SQLite's words for a lost file do not name the cause.
		return s.describe(cmp.Or(s.files.check(), s.reader.err))
	}
	return s.describe(malformed)
}

// readValues is read for a query of one column.
func readValues[T any](s *Store, query string, args ...any) (found []T, err error) {
	err = s.read(func(reader *session) error {
		found = values[T](reader, query, args...)
		return nil
	})
	return found, err
}

// Name names the file as the user did.
func (s *Store) Name() string { return "state file " + s.path }

// File returns the file's real path.
func (s *Store) File() string { return s.file }

// describe names the file in an error.
func (s *Store) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.Name(), err)
}
