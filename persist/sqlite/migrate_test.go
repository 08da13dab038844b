package sqlite_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// oldCall is a call as formats 1 and 2 stored it. Its name is its callId and its question's id.
type oldCall struct {
	name                         string
	state                        protocol.CallState
	started, resumable, readOnly bool
	nested                       bool
	// steps store the same call in the present format.
	steps string
	// becomes is its standing once its owner is found dead.
	becomes string
}

// oldCalls returns each kind of open call, and an ended one. Format 1 had no
// read-only call that was running.
func oldCalls(format int) []oldCall {
	const lost = "unknown/lost owed nobody"
	calls := []oldCall{
		{state: "waiting", steps: "ask", becomes: "waiting owed nobody"},
		{state: "ready", steps: "ask answer", becomes: "ready owed nobody"},
		{state: "waiting", started: true, steps: "start ask", becomes: lost},
		{state: "ready", started: true, steps: "start ask answer", becomes: lost},
		{state: "running", started: true, steps: "start", becomes: lost},
		{state: "waiting", started: true, resumable: true, steps: "start ask", becomes: "waiting owed nobody"},
		{state: "ready", started: true, resumable: true, steps: "start ask answer", becomes: "ready owed nobody"},
		{state: "running", started: true, resumable: true, steps: "start", becomes: lost},
		{state: "waiting", nested: true, steps: "ask", becomes: "cancelled/lost withheld nobody"},
		{state: "ready", nested: true, steps: "ask answer", becomes: "cancelled/lost withheld nobody"},
		{state: "running", nested: true, started: true, steps: "start", becomes: "unknown/lost withheld nobody"},
		{state: "completed", started: true, steps: "start finish", becomes: "completed owed nobody"},
	}
	if format >= 2 {
		calls = append(calls,
			oldCall{state: "waiting", readOnly: true, steps: "ask", becomes: "waiting owed nobody"},
			oldCall{state: "ready", readOnly: true, steps: "ask answer", becomes: "ready owed nobody"},
			oldCall{state: "running", readOnly: true, steps: "ask answer start", becomes: "ready owed nobody"},
		)
	}
	for i := range calls {
		calls[i].name = "c" + strconv.Itoa(i)
	}
	return calls
}

func (o oldCall) call() persist.Call {
	c := named(o.name)
	switch {
	case o.readOnly:
		c.Recovery = persist.Rerun
	case o.resumable:
		c.Recovery = persist.Replay
	case o.nested:
		c.Parent = named("program").Key
	}
	return c
}

func (o oldCall) storeIn(p process) {
	steps := map[string]func(persist.Call){
		"ask":    p.Ask,
		"answer": func(c persist.Call) { p.Approve(c.CallID) },
		"start":  p.Start,
		"finish": p.Finish,
	}
	for step := range strings.FieldsSeq(o.steps) {
		steps[step](o.call())
	}
}

// script returns the rows of the call in an old format. The owner 7 holds it.
func (o oldCall) script(format, id int) string {
	c := o.call()
	copy(c.Key[:], "an older key") // Before format 4, a key was a sum from its first byte on.
	now := time.Now().UnixMilli()
	script := fmt.Sprintf(`INSERT INTO calls (id, agent, thread_id, turn_id, call_id, tool, key, work, state, started,
		resumable, background, origin, owner, created_at, moved_at, patience, retention, arguments)
		VALUES (%d, 'default', 'thread', 'turn', '%s', 'deploy', x'%x', x'%x', '%s', %t, %t, 0, 7, 7,
		%d, %[8]d, 1e9, 1e9, '{}');`, id, o.name, c.Key, c.Work, o.state, o.started, o.resumable || o.readOnly, now)
	script += fmt.Sprintf(`INSERT INTO call_keys (key, call, thread_id, call_id) VALUES (x'%x', %d, 'thread', '%s');`,
		c.Key, id, o.name)
	set := func(table, assignments string) {
		script += fmt.Sprintf("UPDATE %s SET %s WHERE rowid = %d;", table, assignments, id)
	}
	if o.nested {
		set("calls", fmt.Sprintf("parent = x'%x', delivery = 'withheld'", c.Parent))
	}
	if o.state.Ended() {
		set("calls", `result = '{"success":true}'`)
	}
	if format >= 2 {
		set("calls", fmt.Sprintf("lineage = 'thread', read_only = %t", o.readOnly))
	}
	if format >= 2 && strings.Contains(o.steps, "start") {
		set("calls", "began_ns = 1000000 * created_at")
	}
	if strings.Contains(o.steps, "ask") {
		script += fmt.Sprintf(`INSERT INTO interactions (seq, id, call, agent, thread_id, state, basis, created_at,
			question) VALUES (%d, '%s', %[1]d, 'default', 'thread', 'open', zeroblob(32), 0, '{"kind":"approval"}');`,
			id, o.name)
	}
	if strings.Contains(o.steps, "answer") {
		set("interactions", `state = 'answered', answer = '{"action":"submit","by":"ada"}'`)
	}
	return script
}

// oldFile makes a file of an old format, whose own triggers count the calls that wait.
func oldFile(t *testing.T, format int) string {
	script := "BEGIN;"
	for _, name := range []string{"schema/1.sql", "schema/2.sql"}[:format] {
		schema, err := os.ReadFile(name)
		storetest.Check(t, err)
		script += string(schema)
	}
	script += fmt.Sprintf("PRAGMA application_id = 0x54534352; PRAGMA user_version = %d;", format)
	script += "INSERT INTO owners (id, agent) VALUES (7, 'default');"
	for i, c := range oldCalls(format) {
		script += c.script(format, i+1)
	}
	path := newPath(t)
	storetest.Check(t, editFile(path, script+"COMMIT"))
	return path
}

// countsItsWaitingCalls checks owners.waiting against the calls themselves.
func (p process) countsItsWaitingCalls() {
	p.t.Helper()
	const counted = `SELECT (SELECT count(*) FROM calls WHERE owner = owners.id AND state IN ('waiting', 'ready'))
		FROM owners ORDER BY id`
	storetest.Equal(p.t, p.query("SELECT waiting FROM owners ORDER BY id"), p.query(counted))
}

// goOn reconciles and takes over the old calls, and returns what it saw on the way.
func (p process) goOn(calls []oldCall) (seen []any) {
	p.countsItsWaitingCalls()
	seen = append(seen, p.query("SELECT waiting FROM owners"), p.Inbox())
	seen = append(seen, p.Reconcile(), p.Inbox())
	for _, c := range calls {
		storetest.Equal(p.t, c.name+" "+p.Standing(c.call()), c.name+" "+c.becomes)
	}
	for _, r := range p.TakeThread("thread") {
		seen = append(seen, r.CallID, r.State, r.Recovery, len(r.Interactions))
	}
	p.countsItsWaitingCalls()

	// An old call is still found by its key, and its question by its ids.
	for _, c := range calls {
		storetest.Equal(p.t, p.Claim(c.call()).Record.CallID, c.name)
	}
	answer := storetest.Approving("")
	answer.Reference = persist.Reference{ThreadID: "thread", CallID: calls[0].name}
	p.Do(answer)
	p.Complete(calls[0].call())
	p.Ask(named("new"))
	p.countsItsWaitingCalls()
	p.isIntact()
	return append(seen, p.successor().Reconcile())
}

func TestOldFormatsAreReconciledAsThePresentOneIs(t *testing.T) {
	for _, format := range []int{1, 2} {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			calls := oldCalls(format)
			fresh := launch(t, newFile(t))
			for _, c := range calls {
				c.storeIn(fresh)
			}
			fresh = fresh.successor()
			migrated := launch(t, oldFile(t, format))
			storetest.Equal(t, migrated.query("PRAGMA user_version"), "6")
			const schema = "SELECT sql FROM sqlite_schema ORDER BY name"
			storetest.Equal(t, migrated.query(schema), fresh.query(schema))
			storetest.Equal(t, migrated.goOn(calls), fresh.goOn(calls))
		})
	}
}

func TestFailedMigrationLeavesTheOldFormat(t *testing.T) {
	path := oldFile(t, 1)
	storetest.Check(t, editFile(path, "CREATE TABLE calls_ready (name)")) // A late script needs this name.
	openFails(t, path, "calls_ready")
	storetest.Check(t, editFile(path, "DROP TABLE calls_ready"))
	launch(t, path).goOn(oldCalls(1))
}

func TestMigrationGivesEachCallTheKeyThatItsRequestNowHas(t *testing.T) {
	script := "DELETE FROM interactions; DELETE FROM call_keys; DELETE FROM calls WHERE id > 2;"
	var want []string
	for i, ids := range [][2]string{{"t", "7"}, {"нить", "вызов-é1"}, {"a thread", "a retry of the first"}} {
		sum := sha256.Sum256([]byte(ids[1]))
		sum[20] = 0 // It must not end a text.
		want = append(want, fmt.Sprintf("%X", persist.NewKey(ids[0], ids[1], sum)))
		// The calls' own rows have other ids, as they do once a retry has moved them.
		script += fmt.Sprintf(`UPDATE calls SET key = x'%x' WHERE id = %d;
			INSERT INTO call_keys (key, call, thread_id, call_id) VALUES (x'%[1]x', %[3]d, '%s', '%s');
			INSERT INTO interactions (id, call, agent, thread_id, state, basis, created_at, question)
			VALUES (%[2]d, %[3]d, '', '', 'open', x'', 0, '');`, sum, i+1, i%2+1, ids[0], ids[1])
	}
	path := oldFile(t, 1)
	storetest.Check(t, editFile(path, script+"UPDATE calls SET parent = (SELECT key FROM calls WHERE id = 1) WHERE id = 2"))
	p := launch(t, path)
	storetest.Equal(t, p.query("SELECT hex(key) FROM calls ORDER BY id"), want[0]+"\n"+want[1])
	storetest.Equal(t, p.query("SELECT hex(parent) FROM calls WHERE id = 2"), want[0])
	storetest.Equal(t, p.query("SELECT hex(key) FROM call_keys ORDER BY length(call_id)"), strings.Join(want, "\n"))
}

func TestFileIsNotMigratedUnderAnOlderProcess(t *testing.T) {
	path := oldFile(t, 1)
	storetest.Check(t, os.Mkdir(path+"-owners", 0o700))
	storetest.Check(t, os.Symlink("7", filepath.Join(path+"-owners", "7"))) // It cannot be probed.
	openFails(t, path, "symbolic links")
	storetest.Check(t, os.Remove(filepath.Join(path+"-owners", "7")))
	older := flock.New(filepath.Join(path+"-owners", "7"))
	storetest.Check(t, older.Lock())
	openFails(t, path, "an older toolsidecar is using it")
	storetest.Check(t, older.Close())
	launch(t, path).goOn(oldCalls(1))
}
