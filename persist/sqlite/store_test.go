package sqlite_test

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/persist/sqlite"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// process is a process of the suite whose store is known to be a file.
type process struct {
	*storetest.Process
	t    testing.TB
	path string
}

func launch(t testing.TB, path string, changes ...func(*storetest.Options)) process {
	t.Helper()
	return process{Process: storetest.Launch(t, fixtureAt(path), changes...), t: t, path: path}
}

func (p process) peer() process {
	p.t.Helper()
	p.Process = p.Peer()
	return p
}

func (p process) successor() process {
	p.t.Helper()
	p.Die()
	return p.peer()
}

func (p process) store() *sqlite.Store { return p.Store.(*sqlite.Store) }

// exec runs a script on the store's own connection, whose settings it may change.
func (p process) exec(script string, args ...any) {
	p.t.Helper()
	_, err := p.store().Writer().ExecContext(context.Background(), script, args...)
	storetest.Check(p.t, err)
}

// query returns the last column of each row, a line for each.
func (p process) query(query string, args ...any) string {
	p.t.Helper()
	rows, err := p.store().Writer().QueryContext(context.Background(), query, args...)
	storetest.Check(p.t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	storetest.Check(p.t, err)
	var lines []string
	for rows.Next() {
		var last sql.NullString
		storetest.Check(p.t, rows.Scan(slices.Repeat([]any{&last}, len(columns))...))
		lines = append(lines, last.String)
	}
	storetest.Check(p.t, rows.Err())
	return strings.Join(lines, "\n")
}

func (p process) isIntact() {
	p.t.Helper()
	storetest.Equal(p.t, p.query("PRAGMA integrity_check"), "ok")
	storetest.Equal(p.t, p.query("PRAGMA foreign_key_check"), "")
}

// blames checks that an error names the state file and the cause.
func (p process) blames(err error, cause string) {
	p.t.Helper()
	storetest.Names(p.t, err, "state file "+p.path, cause)
}

func openFails(t *testing.T, path, cause string) {
	t.Helper()
	_, err := sqlite.Open(path, sqlite.Options{LockTimeout: time.Second})
	storetest.Names(t, err, "state file "+path, cause)
}

func named(id string) persist.Call { return storetest.Named(id) }

func starting(id string) *persist.Start { return storetest.Starting(named(id)) }

func sizeOf(t testing.TB, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	storetest.Check(t, err)
	return info.Size()
}

func TestCommitsAreSynced(t *testing.T) {
	p := launch(t, newPath(t))
	p.Start(named("a"))
	want := map[string]string{"synchronous": "2", "fullfsync": "1", "journal_mode": "wal", "foreign_keys": "1"}
	for pragma, value := range want {
		storetest.Equal(t, p.query("PRAGMA "+pragma), value)
	}
}

func TestCallThatIsNotStoredCostsNoCommit(t *testing.T) {
	p := launch(t, newFile(t))
	c := named("a")
	before := sizeOf(t, p.path+"-wal")
	p.Reconcile()
	p.Claim(c)
	p.Finish(c)
	p.Deliver(c)
	p.Do(&persist.Release{Key: c.Key})
	stop := storetest.Stopping(protocol.ReasonInterrupted, c)
	stop.Scope = persist.Scope{Threads: []string{"thread"}, TurnID: "turn", Background: true}
	p.Do(stop)
	p.Do(&persist.Prune{})
	p.Journal()
	storetest.Equal(t, sizeOf(t, p.path+"-wal"), before)
	p.Start(c)
	storetest.Equal(t, sizeOf(t, p.path+"-wal") > before, true)
}

func TestPruneLeavesNoRowBehind(t *testing.T) {
	p := launch(t, newFile(t))
	ended := storetest.NewCall("idle", "turn", "ended")
	p.Ask(ended)
	p = p.successor()
	p.Claim(storetest.Retry(ended, "retry"))
	always := storetest.Approving("ended")
	always.Answer.Remember = true
	image := protocol.ContentItem{Type: protocol.InputImage, ImageURL: persist.BlobURL("image/png", ended.Key)}
	p.Do(always, storetest.Starting(ended))
	p.Do(storetest.Finishing(ended, &persist.Result{Items: []protocol.ContentItem{image}}))
	p.Do(&persist.Acknowledge{Key: ended.Key, Borrowed: true, Telling: persist.Telling{ThreadID: "fork"}})
	p.Do(&persist.PutThread{After: persist.Thread{ID: "idle"}})
	p.Do(&persist.StartProgram{Program: protocol.ProgramStart{ThreadID: "idle", TurnID: "turn", CallID: "p"}})
	tables := strings.Fields("calls call_keys call_contents interactions told approvals programs threads")
	for _, want := range []string{"1", "0"} {
		for _, table := range tables {
			storetest.Equal(t, table+p.query("SELECT count(*) > 0 FROM "+table), table+want)
		}
		p.Later = storetest.Retention + time.Hour
		p.Do(&persist.Prune{})
	}
}

func TestPathsAreTakenLiterally(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{
		"my state.db", "état 状態.db", "a#b", "100%", "a%20b", "a&b=c+d", "a?mode=ro", "file:a", ":memory:",
	} {
		if filepath.Separator == '\\' && strings.ContainsAny(name, "?:") {
			continue
		}
		p := launch(t, filepath.Join(name, name))
		p.Ask(named("a"))
		storetest.Equal(t, p.successor().Inbox(), "a")
		if sizeOf(t, p.path) == 0 {
			t.Errorf("%s was not written", p.path)
		}
	}
}

// storeOneCall opens a file, starts a call in it, and closes it.
func storeOneCall(path, id string) error {
	store, err := sqlite.Open(path, sqlite.Options{Agent: "default", LockTimeout: 10 * time.Second})
	if err != nil {
		return err
	}
	queue := persist.NewQueue(store, 10*time.Second)
	return errors.Join(<-queue.Begin(starting(id)), queue.Close())
}

func TestSixOpenANewFileAtOnce(t *testing.T) {
	for range 5 {
		path := filepath.Join(t.TempDir(), "new", "state.db")
		errs := make([]error, 6)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { errs[i] = storeOneCall(path, strconv.Itoa(i)) })
		}
		wg.Wait()
		storetest.Check(t, errors.Join(errs...))
		p := launch(t, path)
		storetest.Equal(t, p.Reconcile(), protocol.Reconciled{Unknown: 6})
		p.isIntact()
	}
}

func TestRestoredCopyIsPutInWALMode(t *testing.T) {
	backup := newPath(t)
	launch(t, newFile(t)).exec("VACUUM INTO ?", backup)
	storetest.Equal(t, launch(t, backup).query("PRAGMA journal_mode"), "wal")
}

func TestLongestLockTimeoutStillWaits(t *testing.T) {
	p := launch(t, newFile(t), func(o *storetest.Options) { o.LockTimeout = 1000 * time.Hour })
	p.Start(named("a"))
	var milliseconds int
	storetest.Check(t, p.store().Reader().QueryRow("PRAGMA busy_timeout").Scan(&milliseconds))
	storetest.Equal(t, milliseconds > 0, true)
}

func TestLogIsTrimmedWhenSQLiteDoesNotStartItAnew(t *testing.T) {
	const maxLog = 16 << 20
	p := launch(t, newFile(t))
	// It is as if other processes kept writing during each of SQLite's own checkpoints.
	p.exec("PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF; CREATE TABLE filler (data)")
	grow := func(id string) int64 {
		p.exec("INSERT INTO filler VALUES (zeroblob(?))", maxLog)
		p.Start(named(id))
		return sizeOf(t, p.path+"-wal")
	}
	reader := p.peer()
	reader.exec("BEGIN; SELECT count(*) FROM calls")
	storetest.Equal(t, grow("a") > maxLog, true) // A reader pins the log, and holds up no write.
	reader.exec("ROLLBACK")
	storetest.Equal(t, grow("b"), 0)
}

func TestKilledProcessIsReconciled(t *testing.T) {
	const variable = "SQLITE_TEST_OWNED_STATE"
	if path := os.Getenv(variable); path != "" { // This is the child.
		p := launch(t, path)
		p.Ask(named("waiting"))
		p.Start(named("running"))
		fmt.Println("stored")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	p := launch(t, newFile(t))
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+p.path)
	_, err := child.StdinPipe()
	storetest.Check(t, err)
	stdout, err := child.StdoutPipe()
	storetest.Check(t, err)
	storetest.Check(t, child.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	storetest.Equal(t, line, "stored\n")
	storetest.Equal(t, p.Reconcile(), protocol.Reconciled{})

	storetest.Check(t, child.Process.Kill())
	_ = child.Wait()
	storetest.Equal(t, p.Reconcile(), protocol.Reconciled{Detached: 1, Unknown: 1})
	storetest.Equal(t, storetest.IDs(p.TakeThread("thread")), "waiting running")
	p.Die()
	storetest.Equal(t, filesIn(t, p.path+"-owners"), nil)
}

func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	storetest.Check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (p process) putBlob(data string) persist.Digest {
	p.t.Helper()
	hold, err := p.HoldBlobs()
	storetest.Check(p.t, err)
	defer hold.Release()
	sum, err := hold.Put([]byte(data))
	storetest.Check(p.t, err)
	return sum
}

func TestSweepRemovesWhatACrashLeft(t *testing.T) {
	p := launch(t, newFile(t))
	dir := filepath.Dir(p.LocateBlob(p.putBlob("never named")))
	for _, name := range []string{"partial-1", ".tmp-1", "notes.txt"} {
		storetest.Check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	storetest.Check(t, p.SweepBlobs(t.Context()))
	storetest.Equal(t, filesIn(t, dir), []string{"lock", "notes.txt"})
}

func TestDamagedBlobIsNotRead(t *testing.T) {
	p := launch(t, newFile(t))
	sum := p.putBlob("picture")
	storetest.Check(t, os.WriteFile(p.LocateBlob(sum), []byte("PICTURE"), 0o600))
	if _, err := p.ReadBlob(sum); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Fatalf("got %v", err)
	}
}
