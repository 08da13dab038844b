package sqlite_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/persist/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Fixture { return fixtureAt(newFile(t)) })
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "state.db") }

// emptyState is the content of a new state file. To run the migrations for each test
// would take longer than most tests do.
var emptyState = sync.OnceValues(func() (_ []byte, err error) {
	dir, err := os.MkdirTemp("", "sqlite")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	store, err := sqlite.Open(filepath.Join(dir, "state.db"), sqlite.Options{})
	if err != nil {
		return nil, err
	}
	if err := store.Close(); err != nil {
		return nil, err
	}
	return os.ReadFile(store.File())
})

// newFile returns the path of a state file that holds nothing.
func newFile(t testing.TB) string {
	path := newPath(t)
	content, err := emptyState()
	storetest.Check(t, err)
	storetest.Check(t, os.WriteFile(path, content, 0o600))
	return path
}

func fixtureAt(path string) storetest.Fixture {
	damages := map[storetest.Kind]string{
		storetest.CallRecord:     `UPDATE calls SET arguments = '{' WHERE call_id = ?`,
		storetest.QuestionRecord: `UPDATE interactions SET question = '{' WHERE id = ?`,
		storetest.ThreadRecord:   `UPDATE threads SET tools = '[1]' WHERE id = ?`,
		storetest.InitRecord:     `UPDATE init_jobs SET state = 'paused' WHERE tool = ?`,
		storetest.ArtifactRecord: `UPDATE artifacts SET metadata = '[' WHERE id = ?`,
	}
	return storetest.Fixture{
		Open: func(o storetest.Options) (persist.Store, error) {
			return sqlite.Open(path, sqlite.Options{
				Agent:         o.Agent,
				AllAgents:     o.AllAgents,
				Subscriptions: o.Subscriptions,
				Patience:      o.Patience,
				Retention:     o.Retention,
				LockTimeout:   o.LockTimeout,
				Skipped:       o.Skipped,
				Now:           o.Now,
			})
		},
		Damage: func(kind storetest.Kind, id string) error { return editFile(path, damages[kind], id) },
	}
}

// editFile changes a file as another program would.
func editFile(path, script string, args ...any) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	_, err = db.Exec(script, args...)
	return errors.Join(err, db.Close())
}
