package sqlite_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestOpenRefusesAFileAndLeavesItUntouched(t *testing.T) {
	const foreign = "another program's database"
	script := func(script string) func(string) error {
		return func(path string) error { return editFile(path, script) }
	}
	text := func(path string) error { return os.WriteFile(path, []byte("builtins = []\n"), 0o600) }
	for _, c := range []struct {
		name, cause string
		wasOurs     bool
		change      func(path string) error
	}{
		{"text", "not a database", false, text},
		{"foreign", foreign, false, script("CREATE TABLE notes (text)")},
		{"foreign with our number", foreign, false, script("CREATE TABLE calls (id); PRAGMA user_version = 1")},
		{"newer", "format 99, which is newer", true, script("PRAGMA user_version = 99")},
		{"cut short", "malformed", true, func(path string) error { return os.Truncate(path, 5000) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := newPath(t)
			if c.wasOurs {
				launch(t, path).Die()
			}
			storetest.Check(t, c.change(path))
			before, err := os.ReadFile(path)
			storetest.Check(t, err)
			files := filesIn(t, filepath.Dir(path))

			openFails(t, path, c.cause)
			after, err := os.ReadFile(path)
			storetest.Check(t, err)
			storetest.Equal(t, bytes.Equal(before, after), true)
			storetest.Equal(t, filesIn(t, filepath.Dir(path)), files)
		})
	}
}

func TestOpenRefusesAFolder(t *testing.T) { openFails(t, t.TempDir(), "not a regular file") }

func TestFileMigratedByANewerProcessIsNotWritten(t *testing.T) {
	p := launch(t, newFile(t))
	p.Start(named("a"))
	storetest.Check(t, editFile(p.path, "PRAGMA user_version = 99"))
	p.blames(p.Try(starting("b")), "format 99, which is newer")
	storetest.Equal(t, p.Journal(), "a")
}

func bigCall() persist.Call {
	big := named("big")
	big.Arguments = []byte(strconv.Quote(strings.Repeat("x", 1<<20)))
	return big
}

// fillDisk lets the file have no more pages than it has.
func (p process) fillDisk() { p.exec("PRAGMA max_page_count = 1") }

func TestFullDisk(t *testing.T) {
	p := launch(t, newFile(t))
	kept := named("kept")
	big := bigCall()
	p.Start(kept)
	p.fillDisk()
	p.blames(p.Try(starting("before"), storetest.Starting(big), starting("after")), "disk is full")
	storetest.Equal(t, p.Journal(), "kept")
	p.blames(p.Try(storetest.Finishing(kept, &persist.Result{Structured: big.Arguments})), "disk is full")
	storetest.Equal(t, p.Standing(kept), "running owed self")

	p.exec("PRAGMA max_page_count = 100000")
	p.Start(big)
	p.Finish(kept)
	p.isIntact()
}

func TestQueueStoresWhatFitsOnAFullDisk(t *testing.T) {
	p := launch(t, newFile(t))
	kept := named("kept")
	big := bigCall()
	p.Start(kept)
	p.fillDisk()
	queue := persist.NewQueue(p, time.Minute)
	var delay, outcome error
	before := queue.Begin(starting("before"))
	tooBig := queue.Begin(storetest.Starting(big))
	finish := storetest.Finishing(kept, &persist.Result{Structured: big.Arguments})
	queue.Require(finish, func(err error) { delay = err }, func(err error) { outcome = err })
	after := queue.Begin(starting("after"))
	storetest.Check(t, queue.Close())

	storetest.Check(t, errors.Join(<-before, outcome, <-after))
	p.blames(<-tooBig, "disk is full")
	p.blames(delay, "disk is full")
	p = p.successor()
	storetest.Equal(t, p.Journal(), "kept before after")
	storetest.Equal(t, p.Standing(kept), "unknown/unrecorded owed other")
}

// SQLite ends the transaction by itself after some errors. The rest of the batch
// must not then be committed statement by statement.
func TestNothingIsWrittenAfterSQLiteHasRolledBack(t *testing.T) {
	p := launch(t, newFile(t))
	p.exec(`CREATE TEMP TRIGGER fault BEFORE INSERT ON calls WHEN new.call_id = 'bad'
		BEGIN SELECT RAISE(ROLLBACK, 'rolled back'); END`)
	p.blames(p.Try(starting("before"), storetest.Asking(named("bad"), "q"), starting("after")), "rolled back")
	storetest.Equal(t, p.query("SELECT id FROM owners UNION ALL SELECT call_id FROM calls"), "")
	p.Start(named("after"))
	storetest.Equal(t, p.peer().Standing(named("after")), "running owed other")
	p.isIntact()
}

func TestMalformedCallNamesItsFault(t *testing.T) {
	for damage, cause := range map[string]string{
		"state = 'paused'":    `state is "paused"`,
		"delivery = 'soon'":   `delivery is "soon"`,
		"arguments = '{'":     "arguments are not JSON",
		"key = x'00'":         "key has 1 bytes",
		"parent = x'00'":      "parent has 1 bytes",
		"caller = '7'":        "its caller",
		"result = '['":        "its result",
		"state = 'completed'": "no result",
		"started = 7":         "started",
	} {
		t.Run(damage, func(t *testing.T) {
			p := launch(t, newFile(t))
			bad := named("bad")
			p.Do(starting("bad"), storetest.Asking(named("a"), "a"), starting("b"))
			p.exec("UPDATE calls SET " + damage + " WHERE call_id = 'bad'")
			p = p.successor()
			storetest.Equal(t, p.Reconcile(), protocol.Reconciled{Detached: 1, Unknown: 1})
			p.blames(p.Try(&persist.Claim{Call: bad}), cause)
			p.blames(p.Try(&persist.Claim{Call: storetest.Retry(bad, "again")}), cause)
			if !strings.HasPrefix(damage, "key") { // A start finds its call by the key alone.
				p.blames(p.Try(starting("bad")), "call 1 (bad) is malformed")
			}
			storetest.Equal(t, storetest.IDs(p.TakeThread("thread")), "a b")
			storetest.Equal(t, storetest.IDs(storetest.Get(p.Process, &persist.ListCalls{Limit: 2}).Records), "a b")
			storetest.Equal(t, len(p.Skipped), 1)
			p.blames(p.Skipped[0], cause)
		})
	}
}

func TestMalformedQuestionNamesItsFault(t *testing.T) {
	for damage, cause := range map[string]string{
		"question = '{'":                    "its question",
		`question = '{"kind":"quiz"}'`:      `kind is "quiz"`,
		"basis = x''":                       "basis has 0 bytes",
		`answer = '{"action":"submit"}'`:    "disagree",
		"state = 'answered'":                "disagree",
		"state = 'answered', answer = '{}'": `action is ""`,
	} {
		t.Run(damage, func(t *testing.T) {
			p := launch(t, newFile(t))
			for _, id := range []string{"bad", "a", "b"} {
				p.Ask(named(id))
			}
			p.Approve("b")
			p.exec("UPDATE calls SET state = 'ready' WHERE call_id = 'bad'")
			p.exec("UPDATE interactions SET " + damage + " WHERE id = 'bad'")
			questions := &persist.ListQuestions{Limit: 1}
			answers := &persist.ListAnswers{}
			p.Do(questions, answers)
			storetest.Equal(t, questions.Questions[0].Interaction.ID, "a")
			storetest.Equal(t, len(answers.Interactions), 1)
			p.blames(errors.Join(p.Skipped...), cause)
			p.blames(p.Try(storetest.Approving("bad")), "interaction bad is malformed")
			storetest.Equal(t, storetest.IDs(p.successor().TakeThread("thread")), "a b")
		})
	}
}

func TestMalformedInitJobNamesItsFault(t *testing.T) {
	p := launch(t, newFile(t))
	p.Do(&persist.StartInit{Params: protocol.InitParams{Tool: "docs"}, Limit: 1})
	p.exec("UPDATE init_jobs SET state = 'paused'")
	p.blames(p.Try(&persist.ListInit{Tool: "docs"}), `its state is "paused"`)
}
