package persist

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func (p *process) intact() {
	p.t.Helper()
	equal(p.t, get(p, func(tx *Tx) ([]string, error) { return all(tx, column[string], "PRAGMA integrity_check") }), []string{"ok"})
}

func TestOpenRefusesAFileAndLeavesItUntouched(t *testing.T) {
	for _, c := range []struct {
		name, cause string
		make        func(t *testing.T, path string)
	}{
		{"text", "not a database", func(t *testing.T, path string) { check(t, os.WriteFile(path, []byte("builtins = []\n"), 0o600)) }},
		{"foreign", "another program's database", func(t *testing.T, path string) { foreign(t, path, "CREATE TABLE notes (text)") }},
		{"foreign with our number", "another program's database", func(t *testing.T, path string) {
			foreign(t, path, "CREATE TABLE calls (id); PRAGMA user_version = 1")
		}},
		{"newer", "format 99, which is newer", func(t *testing.T, path string) {
			launch(t, path).die()
			foreign(t, path, "PRAGMA user_version = 99")
		}},
		{"cut short", "malformed", func(t *testing.T, path string) {
			launch(t, path).die()
			check(t, os.Truncate(path, 5000))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := newPath(t)
			c.make(t, path)
			before, err := os.ReadFile(path)
			check(t, err)
			filesBefore, err := os.ReadDir(filepath.Dir(path))
			check(t, err)
			_, err = Open(path, options())
			names(t, err, path, c.cause)
			after, err := os.ReadFile(path)
			check(t, err)
			files, err := os.ReadDir(filepath.Dir(path))
			check(t, err)
			if !bytes.Equal(before, after) || len(files) != len(filesBefore) {
				t.Errorf("the file changed, or its folder did: %v", files)
			}
		})
	}
}

func TestOpenRefusesAFolder(t *testing.T) {
	path := t.TempDir()
	_, err := Open(path, options())
	names(t, err, path, "not a regular file")
}

func TestFileMigratedByANewerProcessIsNotWritten(t *testing.T) {
	p := launch(t, newPath(t))
	p.start(named("a"))
	foreign(t, p.path, "PRAGMA user_version = 99")
	names(t, p.try(starting(named("b"))), p.path, "format 99, which is newer")
	equal(t, p.journal(), "a")
}

func TestFullDisk(t *testing.T) {
	p, kept, big := launch(t, newPath(t)), named("kept"), named("big")
	big.Arguments = []byte(`"` + strings.Repeat("x", 1<<20) + `"`)
	p.start(kept)
	p.sql("PRAGMA max_page_count = 1") // no more than it has
	calls := []Call{named("before"), big, named("after")}
	errs := p.together(starting(calls[0]), starting(calls[1]), starting(calls[2]))
	names(t, errs[1], p.path, "disk is full")
	for i, c := range calls {
		equal(t, p.record(c) != nil, errs[i] == nil)
	}
	names(t, p.try(finishing(kept, Result{Structured: big.Arguments})), p.path, "disk is full")
	equal(t, p.standing(kept), "running owed self")

	p.sql("PRAGMA max_page_count = 100000")
	p.start(big)
	p.intact()
}

func TestLockedFile(t *testing.T) {
	p := launch(t, newPath(t))
	p.ask(named("a"))
	locked, release := make(chan error), make(chan struct{})
	unlock := sync.OnceFunc(func() { close(release) })
	defer unlock()
	p.Do(func(tx *Tx) error { locked <- tx.lock(); <-release; return nil }, func(error) {})
	check(t, <-locked)

	q := launch(t, p.path, func(o *Options) { o.LockTimeout = 20 * time.Millisecond })
	errs := q.together(starting(named("b")), asking(named("c"), "c"), func(tx *Tx) error { _, err := tx.Claim(named("d")); return err })
	names(t, errs[0], p.path, "locked")
	names(t, errs[1], p.path, "locked")
	check(t, errs[2])
	equal(t, q.inbox("", 0, 10), "a")

	unlock()
	equal(t, p.journal(), "a")
	q.start(named("b"))
}

func TestMalformedCallIsReportedAndBlocksNoOther(t *testing.T) {
	for damage, cause := range map[string]string{
		"state = 'paused'": `state is "paused"`, "delivery = 'soon'": `delivery is "soon"`, "arguments = '{'": "arguments are not JSON",
		"key = x'00'": "key has 1 bytes", "caller = '7'": "its caller", "result = '['": "its result", "state = 'completed'": "no result",
		"started = 7": "started",
	} {
		t.Run(damage, func(t *testing.T) {
			p, bad := launch(t, newPath(t)), named("bad")
			p.start(bad)
			p.ask(named("a"))
			p.start(named("b"))
			p.sql("UPDATE calls SET " + damage + " WHERE call_id = 'bad'")
			p = p.successor()
			equal(t, p.reconcile(), protocol.Reconciled{Detached: 1, Unknown: 1})
			for _, c := range []Call{bad, retry(bad, "again")} {
				_, err := tryGet(p, claiming(c))
				names(t, err, p.path, cause)
			}
			names(t, p.try(starting(bad)), p.path, "call 1 (bad) is malformed")
			equal(t, ids(p.takeThread("thread")), "a b")
			equal(t, ids(p.list(protocol.CallListParams{}, 0, 2)), "a b")
			equal(t, len(p.skipped), 1)
			names(t, p.skipped[0], p.path, cause)
		})
	}
}

func TestMalformedInteractionIsReportedAndBlocksNoOther(t *testing.T) {
	for damage, cause := range map[string]string{
		"question = '{'": "its question", `question = '{"kind":"quiz"}'`: `kind is "quiz"`, "basis = x''": "basis has 0 bytes",
		`answer = '{"action":"submit"}'`: "disagree", "state = 'answered'": "disagree", "state = 'answered', answer = '{}'": `action is ""`,
	} {
		t.Run(damage, func(t *testing.T) {
			p := launch(t, newPath(t))
			for _, id := range []string{"bad", "a", "b"} {
				p.ask(named(id))
			}
			p.answer("b")
			p.sql("UPDATE calls SET state = 'ready' WHERE call_id = 'bad'; UPDATE interactions SET " + damage + " WHERE id = 'bad'")
			equal(t, p.inbox("", 0, 1), "a")
			equal(t, len(get(p, (*Tx).Answered)), 1)
			names(t, errors.Join(p.skipped...), p.path, cause)
			names(t, p.try(answering("bad", yes())), p.path, "interaction bad is malformed")
			equal(t, ids(p.successor().takeThread("thread")), "a b")
		})
	}
}

func TestMalformedThread(t *testing.T) {
	p := launch(t, newPath(t))
	p.do(func(tx *Tx) error { return tx.PutThread(Thread{ID: "a"}) })
	p.sql("UPDATE threads SET tools = '[1]'")
	_, err := p.Thread("a")
	names(t, err, p.path, "thread a is malformed")
}

func TestPathsAreTakenLiterally(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"my state.db", "état 状態.db", "a#b", "100%", "a%20b", "a&b=c+d", "a?mode=ro", "file:a", ":memory:"} {
		if filepath.Separator == '\\' && strings.ContainsAny(name, "?:") {
			continue
		}
		path := filepath.Join(name, name)
		p := launch(t, path)
		p.ask(named("a"))
		equal(t, p.successor().inbox("", 0, 10), "a")
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			t.Errorf("%s was not written: %v", path, err)
		}
	}
}

func TestSixOpenANewFileAtOnce(t *testing.T) {
	for range 5 {
		path := filepath.Join(t.TempDir(), "new", "state.db")
		var wg sync.WaitGroup
		for i := range 6 {
			wg.Go(func() {
				s, err := Open(path, options())
				if err == nil {
					err = errors.Join((&process{Store: s}).try(starting(named(fmt.Sprint(i)))), s.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		p := launch(t, path)
		equal(t, p.reconcile(), protocol.Reconciled{Unknown: 6})
		p.intact()
	}
}

func TestReadThatRollsBackEndsItsTransaction(t *testing.T) {
	p := launch(t, newPath(t))
	nowhere := filepath.Join(t.TempDir(), "missing", "other.db")
	errs := p.together(starting(named("before")), func(tx *Tx) error {
		_, _ = tx.exec("ROLLBACK") // as SQLite does when a read meets an I/O error
		_, err := tx.exec("ATTACH ? AS other", nowhere)
		return err
	}, starting(named("after")))
	stored := get(p, func(tx *Tx) ([]string, error) { return all(tx, column[string], "SELECT call_id FROM calls") })
	if !passing(errs[0]) || errs[2] != nil || !slices.Equal(stored, []string{"after"}) {
		t.Fatalf("the file has %q, after the errors %v", stored, errs)
	}
}

func TestRestoredCopyIsPutInWALMode(t *testing.T) {
	backup := newPath(t)
	launch(t, newPath(t)).do(func(tx *Tx) error { _, err := tx.exec("VACUUM INTO ?", backup); return err })
	mode := get(launch(t, backup), func(tx *Tx) (string, error) { return first(all(tx, column[string], "PRAGMA journal_mode")) })
	if mode != "wal" {
		t.Fatalf("the journal mode is %s", mode)
	}
}

func TestLongestLockTimeoutStillWaits(t *testing.T) {
	p := launch(t, newPath(t), func(o *Options) { o.LockTimeout = 1000 * time.Hour })
	equal(t, get(p, func(tx *Tx) (int, error) { return first(all(tx, column[int], "PRAGMA busy_timeout")) }) > 0, true)
}

func TestLogIsTrimmedWhenSQLiteDoesNotStartItAnew(t *testing.T) {
	p := launch(t, newPath(t))
	p.sql("PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF; CREATE TABLE filler (data)") // as if others kept writing
	grow := func() int64 {
		p.do(func(tx *Tx) error { return tx.write("INSERT INTO filler VALUES (zeroblob(?))", maxLog) })
		p.sql("SELECT 1") // comes after the trimming
		info, err := os.Stat(p.path + "-wal")
		check(t, err)
		return info.Size()
	}
	reader, err := p.db.Query("SELECT name FROM sqlite_schema")
	check(t, err)
	equal(t, grow() > maxLog, true) // a reader pins it, and holds up no write
	check(t, errors.Join(reader.Err(), reader.Close()))
	equal(t, grow(), 0)
}

func TestInsistAloudSaysWhetherATryIsDue(t *testing.T) {
	p := launch(t, newPath(t))
	_, unopened := p.db.ExecContext(t.Context(), "ATTACH ? AS other", filepath.Join(t.TempDir(), "missing", "other.db"))
	failures, due := []error{unopened, errors.New("malformed")}, make(chan bool, 2)
	p.InsistAloud(func(*Tx) error {
		err := failures[0]
		failures = failures[1:]
		return err
	}, func(_ error, again bool) { due <- again })
	equal(t, <-due, true)
	equal(t, <-due, false)
}
