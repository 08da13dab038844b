package persist

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience  = 7 * 24 * time.Hour
	retention = 30 * 24 * time.Hour
)

func options() Options {
	return Options{Agent: "default", Patience: patience, Retention: retention, LockTimeout: 10 * time.Second}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "state.db") }

// A process is a Store, which dies when it is closed. Its methods run one
// operation each, and fail the test if that fails.
type process struct {
	*Store
	t       testing.TB
	skipped []error
	later   time.Duration // how far its clock is ahead
}

func launch(t testing.TB, path string, change ...func(*Options)) *process {
	t.Helper()
	p, o := &process{t: t}, options()
	o.Skipped = func(err error) { p.skipped = append(p.skipped, err) }
	for _, f := range change {
		f(&o)
	}
	var err error
	p.Store, err = Open(path, o)
	check(t, err)
	t.Cleanup(p.die)
	return p
}

func (p *process) die() { check(p.t, p.Close()) }

// successor is the process that starts after p has died.
func (p *process) successor() *process {
	p.die()
	return launch(p.t, p.path)
}

func (p *process) try(run func(*Tx) error) error {
	done := make(chan error, 1)
	p.Do(func(tx *Tx) error {
		tx.batch.now = time.Now().Add(p.later).UnixMilli()
		return run(tx)
	}, func(err error) { done <- err })
	return <-done
}

func (p *process) do(run func(*Tx) error) {
	p.t.Helper()
	check(p.t, p.try(run))
}

func tryGet[T any](p *process, run func(*Tx) (T, error)) (value T, err error) {
	err = p.try(func(tx *Tx) (err error) { value, err = run(tx); return err })
	return value, err
}

func get[T any](p *process, run func(*Tx) (T, error)) T {
	p.t.Helper()
	value, err := tryGet(p, run)
	check(p.t, err)
	return value
}

// together runs operations in one batch, and returns their errors.
func (p *process) together(runs ...func(*Tx) error) []error {
	entered, gate := make(chan struct{}), make(chan struct{})
	p.Do(func(*Tx) error { close(entered); <-gate; return nil }, func(error) {})
	<-entered
	errs := make([]error, len(runs))
	var wg sync.WaitGroup
	for i, run := range runs {
		wg.Add(1)
		p.Do(run, func(err error) { errs[i] = err; wg.Done() })
	}
	close(gate)
	wg.Wait()
	return errs
}

func digest(parts ...string) Digest { return sha256.Sum256([]byte(strings.Join(parts, "\x00"))) }

// newCall returns a call whose work no call with another id has.
func newCall(thread, turn, id string) Call {
	return Call{Key: digest(thread, turn, id), Work: digest(id), ThreadID: thread, TurnID: turn, CallID: id,
		Tool: "deploy", Arguments: json.RawMessage(`{"n":9007199254740993}`)}
}

func named(id string) Call { return newCall("thread", "turn", id) }

func resumable(c Call) Call { c.Resumable = true; return c }

func background(c Call) Call { c.Background = true; return c }

// retry is the same work under a new id, in a later turn.
func retry(c Call, id string) Call {
	again := newCall(c.ThreadID, "later", id)
	again.Work = c.Work
	return again
}

func approval(id string) Interaction {
	return Interaction{Question: Question{Kind: protocol.KindApproval, Title: "Deploy?"}, ID: id, Basis: digest("basis"), CreatedAt: moment(1000)}
}

func success(text string) Result {
	return Result{Items: []protocol.ContentItem{protocol.TextItem(text)}, Success: true}
}

func yes() protocol.Answer { return protocol.Answer{Action: protocol.Submit, By: "ada"} }

func starting(c Call) func(*Tx) error { return func(tx *Tx) error { return tx.Start(c, "") } }

func finishing(c Call, result Result) func(*Tx) error {
	return func(tx *Tx) error { _, err := tx.Finish(c.Key, protocol.CallCompleted, result, ""); return err }
}

func asking(c Call, id string) func(*Tx) error {
	return func(tx *Tx) error { _, err := tx.Ask(c, approval(id)); return err }
}

func answering(id string, answer protocol.Answer) func(*Tx) error {
	return func(tx *Tx) error {
		a, err := tx.Find(protocol.ResolveParams{ID: id})
		if err != nil {
			return err
		}
		return tx.Answer(a, answer)
	}
}

func claiming(c Call) func(*Tx) (Claim, error) {
	return func(tx *Tx) (Claim, error) { return tx.Claim(c) }
}

func (p *process) start(c Call)     { p.t.Helper(); p.do(starting(c)) }
func (p *process) finish(c Call)    { p.t.Helper(); p.do(finishing(c, success("ok"))) }
func (p *process) run(c Call)       { p.t.Helper(); p.start(c); p.finish(c) }
func (p *process) answer(id string) { p.t.Helper(); p.do(answering(id, yes())) }

// ask stores a question that has the call's id.
func (p *process) ask(c Call) { p.t.Helper(); p.do(asking(c, c.CallID)) }

func (p *process) deliver(c Call) {
	p.t.Helper()
	p.do(func(tx *Tx) error { return tx.Delivered(c.Key) })
}

func (p *process) claim(c Call) Claim {
	p.t.Helper()
	return get(p, claiming(c))
}

// repeated returns the call on whose account a claim is refused.
func (p *process) repeated(c Call) *Record {
	p.t.Helper()
	_, err := tryGet(p, claiming(c))
	refusal, ok := errors.AsType[*RepeatError](err)
	if !ok {
		p.t.Fatalf("the claim of %s gave %v, not a refusal", c.CallID, err)
	}
	return refusal.Earlier[0]
}

func (p *process) reconcile() protocol.Reconciled { p.t.Helper(); return get(p, (*Tx).Reconcile) }

func (p *process) record(c Call) *Record {
	p.t.Helper()
	return get(p, func(tx *Tx) (*Record, error) { return tx.callByKey(c.Key) })
}

func (p *process) find(id string) Asked {
	p.t.Helper()
	return get(p, func(tx *Tx) (Asked, error) { return tx.Find(protocol.ResolveParams{ID: id}) })
}

func (p *process) takeThread(thread string) []*Record {
	p.t.Helper()
	return get(p, func(tx *Tx) ([]*Record, error) { return tx.TakeThread(thread) })
}

func (p *process) stop(stop Stop) Stopped {
	p.t.Helper()
	return get(p, func(tx *Tx) (Stopped, error) { return tx.Stop(stop) })
}

func (p *process) list(filter protocol.CallListParams, after int64, limit int) []*Record {
	p.t.Helper()
	return get(p, func(tx *Tx) ([]*Record, error) { return tx.Calls(filter, after, limit) })
}

func (p *process) journal() string {
	p.t.Helper()
	return ids(p.list(protocol.CallListParams{}, 0, 100))
}

func (p *process) inbox(thread string, after int64, limit int) string {
	p.t.Helper()
	var ids []string
	for _, a := range get(p, func(tx *Tx) ([]Asked, error) { return tx.OpenInteractions(thread, after, limit) }) {
		ids = append(ids, a.ID)
	}
	return strings.Join(ids, " ")
}

func (p *process) remembered(thread string) string {
	p.t.Helper()
	return get(p, func(tx *Tx) (string, error) { return tx.Remembered(thread, digest("basis")) })
}

// sql changes the file as another program would.
func (p *process) sql(script string) {
	p.t.Helper()
	p.do(func(tx *Tx) error { return tx.script(script) })
}

// standing describes a call as "state/reason delivery holder".
func (p *process) standing(c Call) string {
	p.t.Helper()
	r := p.record(c)
	if r == nil {
		return "absent"
	}
	state := strings.TrimSuffix(fmt.Sprintf("%s/%s", r.State, r.Reason), "/")
	return fmt.Sprintf("%s %s %s", state, r.delivery, [...]string{nobody: "nobody", self: "self", other: "other"}[r.holder])
}

func ids(records []*Record) string {
	var ids []string
	for _, r := range records {
		ids = append(ids, r.CallID)
	}
	return strings.Join(ids, " ")
}

func foreign(t testing.TB, path, script string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	check(t, err)
	_, err = db.Exec(script)
	check(t, errors.Join(err, db.Close()))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func failsAs(t testing.TB, err error, kind protocol.Kind) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want a %s error", err, kind)
	}
}

// names checks that an error names the state file and the cause.
func names(t testing.TB, err error, path, cause string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), "state file "+path+": ") || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want an error that names %s and %q", err, path, cause)
	}
	t.Log(err)
}

func TestOperationsShareACommit(t *testing.T) {
	p := launch(t, newPath(t))
	var runs []func(*Tx) error
	for i := range maxBatch + 1 {
		runs = append(runs, starting(named(fmt.Sprint(i))))
	}
	check(t, errors.Join(p.together(runs...)...))
	equal(t, p.Commits(), 2)
	equal(t, len(p.list(protocol.CallListParams{}, 0, 1000)), maxBatch+1)
	equal(t, p.Commits(), 2)
}

func TestFailedOperationIsUndoneAlone(t *testing.T) {
	p := launch(t, newPath(t))
	refusal := protocol.Errorf(protocol.Conflict, "no")
	errs := p.together(
		func(tx *Tx) error { return errors.Join(tx.Start(named("a"), ""), errors.New("broken")) },
		starting(named("b")),
		func(tx *Tx) error { _ = tx.Start(named("c"), ""); return refusal },
	)
	names(t, errs[0], p.path, "broken")
	equal(t, errs[1:], []error{nil, refusal})
	equal(t, p.journal(), "b")
	// The first operation's undoing took this process out of owners too.
	equal(t, launch(t, p.path).standing(named("b")), "running owed other")
}

func TestCallbacksComeInOrderAndAfterTheCommit(t *testing.T) {
	p := launch(t, newPath(t))
	var got, want []int
	for i := range 300 {
		want = append(want, i)
		id := fmt.Sprint(i - i%2) // every second operation only reads
		p.Do(func(tx *Tx) error {
			if i%2 == 1 {
				_, err := tx.Answered()
				return err
			}
			return tx.PutThread(Thread{ID: id})
		}, func(err error) {
			if thread, readErr := p.Thread(id); thread == nil || err != nil {
				t.Errorf("operation %d was reported before another connection saw its thread: %v, %v", i, err, readErr)
			}
			got = append(got, i)
		})
	}
	p.do(func(*Tx) error { return nil })
	equal(t, got, want)
}

func TestCloseRunsWhatIsQueuedAndRefusesTheRest(t *testing.T) {
	p := launch(t, newPath(t))
	for _, id := range []string{"a", "b", "c"} {
		p.Do(starting(named(id)), func(error) {})
	}
	next := p.successor()
	names(t, p.try(starting(named("d"))), p.path, "closed")
	equal(t, next.journal(), "a b c")
}

func TestCommitsAreSynced(t *testing.T) {
	p := launch(t, newPath(t))
	for pragma, want := range map[string]string{"synchronous": "2", "journal_mode": "wal", "foreign_keys": "1"} {
		equal(t, get(p, func(tx *Tx) ([]string, error) { return all(tx, column[string], "PRAGMA "+pragma) }), []string{want})
	}
}

func TestAgentsShareNothing(t *testing.T) {
	p := launch(t, newPath(t))
	p.ask(named("a"))
	p.ask(named("b"))
	p.do(answering("b", protocol.Answer{Action: protocol.Submit, Remember: true, By: "ada"}))
	p.start(newCall("stray", "turn", "c"))
	p.do(func(tx *Tx) error { return tx.PutThread(Thread{ID: "thread", Workspace: "w"}) })
	p.die()

	q := launch(t, p.path, func(o *Options) { o.Agent = "other" })
	q.later = 2 * patience
	equal(t, q.reconcile(), protocol.Reconciled{})
	equal(t, q.journal()+q.inbox("", 0, 10)+q.inbox("thread", 0, 10)+q.remembered("thread")+ids(q.takeThread("thread")), "")
	equal(t, q.claim(retry(named("a"), "again")), Claim{})
	equal(t, q.stop(Stop{Reason: protocol.ReasonClosed, Scope: Scope{Threads: []string{"thread"}}}), Stopped{})
	equal(t, get(q, (*Tx).strayThreads), nil)
	for _, params := range []protocol.ResolveParams{{ID: "a"}, {ThreadID: "thread", CallID: "a"}} {
		_, err := tryGet(q, func(tx *Tx) (Asked, error) { return tx.Find(params) })
		failsAs(t, err, protocol.NotFound)
	}
	thread, err := q.Thread("thread")
	threads, listErr := q.Threads("w")
	equal(t, []any{thread, err, len(threads), listErr}, []any{(*Thread)(nil), nil, 0, nil})
	q.do(func(tx *Tx) error { return tx.ForgetApprovals("thread") })

	next := q.successor()
	equal(t, next.reconcile(), protocol.Reconciled{Detached: 2, Unknown: 1})
	equal(t, next.remembered("thread"), "ada")
}
