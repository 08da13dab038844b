//go:build unix

package crash

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
)

// patch replaces the one occurrence of anchor in a file of the product. With no
// anchor it adds the file.
type patch struct{ file, anchor, text string }

// crashPointSource dies at the commit that CRASH_AT names, as in "before 3".
// Before a commit it first stalls, as on a slow disk, so that whatever fails to
// wait for the commit has time to show. A worker takes its crash point from its
// call's note, and tells the ledger of its death.
const crashPointSource = `package sqlite

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"time"
)

var (
	commits int
	task    struct{ Task, Note string }
)

func PlanCrash(arguments []byte) {
	_ = json.Unmarshal(arguments, &task)
	os.Setenv("CRASH_AT", task.Note)
}

func crashPoint(side string) {
	if side == "before" {
		commits++
	}
	if os.Getenv("CRASH_AT") != fmt.Sprint(side, " ", commits) {
		return
	}
	if side == "before" {
		time.Sleep(40 * time.Millisecond)
	}
	if task.Task != "" {
		ledger, _ := os.OpenFile("ledger", os.O_WRONLY|os.O_APPEND, 0)
		fmt.Fprintln(ledger, task.Task, "` + killedLine + `", side)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	time.Sleep(time.Hour)
}
`

func crashPoints() []patch {
	const (
		commit          = `t.exec("COMMIT")`
		opened          = "rt, err := open(WorkOrder{"
		planCrashSource = `package dyntools
			import "github.com/toolsidecar/toolsidecar/persist/sqlite"
			func planCrash(a assignment) { sqlite.PlanCrash(a.Arguments) }`
	)
	return []patch{
		{file: "dyntools/crashpoint.go", text: planCrashSource},
		{"dyntools/worker.go", opened, "planCrash(a); " + opened},
		{file: "persist/sqlite/crashpoint.go", text: crashPointSource},
		{"persist/sqlite/tx.go", commit, `crashPoint("before"); ` + commit + `; crashPoint("after")`},
	}
}

// hastySource lets a store report some commands as soon as they have run, which is
// before their commit.
const hastySource = `package persist

import "os"

func mutated(name string) bool { return os.Getenv("MUTATION") == name }

var committing []*entry

func reportEarly(i int, refusal error) {
	e := committing[i]
	_, answer := e.command.(*Answer)
	_, question := e.command.(*Ask)
	if answer && mutated("answer") || question && mutated("question") {
		e.done(refusal)
		e.done = func(error) {}
	}
}
`

// mutations each act on a commit without waiting for it, or drop a part of the
// rule for repeats. They share one build, in which MUTATION picks one.
func mutations() []patch {
	const (
		started  = "case err := <-committed:"
		applied  = "refusals, err := q.store.Apply("
		ran      = "refusals[i] = r.run(tx)"
		outdated = "!tx.EffectsSince(r, req.Call)"
	)
	return []patch{
		{file: "dyntools/internal/engine/hasty.go", text: `package engine; import "os"; func hasty() (c chan int) {
			if os.Getenv("MUTATION") == "start" { c = make(chan int); close(c) }; return c }`},
		{"dyntools/internal/engine/call.go", started, "case <-hasty(): return nil\n" + started},
		{file: "persist/hasty.go", text: hastySource},
		{"persist/queue.go", applied, "committing = entries; " + applied},
		{"persist/command.go", ran, ran + "; reportEarly(i, refusals[i])"},
		{"persist/repeat.go", "return !req.ReadOnly()", `return !req.ReadOnly() && !(mutated("repeat") && r.Tool == "set")`},
		{"persist/repeat.go", outdated, "(" + outdated + ` || mutated("outdated"))`},
	}
}

// errandMutations each drop a rule of jobs or of replays.
func errandMutations() []patch {
	const (
		engine    = "dyntools/internal/engine/"
		childKey  = "c.children.key = c.record.Key"
		repeats   = "func (tx *transaction) repeats(req request, r *Record) bool {" // That rule would stop most of them.
		entrusted = "func (r *Record) entrust(e *Event) error {"
		started   = "worker, err := x.startWorker(a)"
		reading   = "func (c *Call) applyReadingLocked(reading persist.JobReading) {"
		awaited   = "func (d *drain) awaitWorkersLocked(workers []persist.Owner) {"
		lent      = "func (c *Call) Borrow(key persist.Digest) {"
		inOwner   = "r.Job.Worker == persist.Nobody"
		survives  = "func (r *Record) Survives() bool {"
		mutated   = `; import "os"; func mutated(name string) bool { return os.Getenv("MUTATION") == name }`
	)
	return []patch{
		{file: engine + "mutated.go", text: "package engine" + mutated},
		{file: "dyntools/mutated.go", text: "package dyntools" + mutated},
		{engine + "child.go", childKey, childKey + `; if mutated("replay") { rand.Read(c.children.key[:]) }`},
		{"persist/repeat.go", repeats, repeats + `if mutated("replay") && req.Nested() { return false };`},
		{"persist/job.go", entrusted, entrusted + `if mutated("worker") { r.Job.Worker = Nobody };`},
		{"dyntools/worker.go", started, `if mutated("worker") { x.startWorker(a) }; ` + started},
		{engine + "watch.go", reading, reading + `
			isWorker := c.record.Job.Worker == c.engine.options.Store.Self()
			if mutated("stop") && isWorker && reading.Record.State.Ended() { return }`},
		{engine + "worker.go", awaited, awaited + `if mutated("stop") { return };`},
		{engine + "loan.go", lent, lent + `if mutated("loan") { return };`},
		{file: "persist/sqlite/mutated.go", text: "package sqlite" + mutated},
		{"persist/sqlite/call.go", inOwner, `(mutated("orphan") || ` + inOwner + ")"},
		{"persist/next.go", survives, survives + `if mutated("orphan") && r.Job.Worker != Nobody { return false };`},
	}
}

// build returns the path of a patched toolsidecar. The checkout is not touched.
func build(t *testing.T, patches []patch) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	must(t, err)
	dir := t.TempDir()
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for i, p := range patches {
		original, patched := filepath.Join(root, p.file), filepath.Join(dir, strconv.Itoa(i)+".go")
		must(t, os.WriteFile(patched, []byte(p.apply(t, cmp.Or(overlay.Replace[original], original))), 0o600))
		overlay.Replace[original] = patched
	}
	encoded, err := jsonv2.Marshal(overlay)
	must(t, err)
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "toolsidecar")
	must(t, os.WriteFile(list, encoded, 0o600))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", list, "-o", binary, "./cmd/toolsidecar")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the patched program: %v\n%s", err, output)
	}
	return binary
}

func (p patch) apply(t *testing.T, path string) string {
	t.Helper()
	if p.anchor == "" {
		return p.text
	}
	source, err := os.ReadFile(path)
	must(t, err)
	if n := strings.Count(string(source), p.anchor); n != 1 {
		t.Fatalf("%s has %q %d times, not once: move the patch to where that code went", p.file, p.anchor, n)
	}
	return strings.Replace(string(source), p.anchor, p.text, 1)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
