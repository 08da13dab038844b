package dyntools_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// lock holds the state's write lock, as a stalled process would.
func lock(t *testing.T, path string) (unlock func()) {
	db, err := sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	is(t, err, nil)
	tx, err := db.Begin()
	is(t, err, nil)
	return func() {
		is(t, tx.Rollback(), nil)
		is(t, db.Close(), nil)
	}
}

func TestStateThatCannotBeWritten(t *testing.T) {
	options, g := dyntools.Options{State: statePath(t), LifecycleTimeout: 50 * time.Millisecond}, newGate()
	h := newHost(t, options, tool("gate", g.run), tool("count", counter()), tool("guarded", mirror, dyntools.Approval()), tool("mirror", mirror, dyntools.ReadOnly()))
	h.send("t/1/a", "gate", "{}")
	receive(t, g.started)
	unlock := lock(t, options.State)
	h.call("t/1/b", "count", "{}").fails(t, options.State, "locked")
	h.call("t/1/c", "guarded", "{}").fails(t, options.State, "locked")
	h.call("t/1/d", "mirror", "{}").succeeds(t, "{}")
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).fails(t, "could not be recorded", "outcome is unknown")
	unlock()

	h.call("t/1/b", "count", "{}").succeeds(t, "run 1")
	is(t, h.Close(), nil)
	// The failure of c is noted only if the lock was free by then.
	equal(t, strings.Replace(newHost(t, options).journal(), " c:failed", "", 1), "a:completed b:completed")
}

func TestToolStopsWhenItsGoingOnCannotBeRecorded(t *testing.T) {
	options, g := dyntools.Options{State: statePath(t), WorkLimit: 1, LifecycleTimeout: 50 * time.Millisecond}, newGate()
	ended := make(chan error, 1)
	h := newHost(t, options, tool("gate", g.run, dyntools.ReadOnly()), tool("asker", func(ctx context.Context, call *dyntools.Call) (string, error) {
		_, _ = asker(ctx, call)
		ended <- ctx.Err()
		return "", nil
	}, dyntools.Asks()))
	h.send("t/1/a", "asker", "{}")
	i := next[protocol.Interaction](h)
	h.send("t/1/b", "gate", "{}")
	h.answer(i.ID, protocol.Submit, `""`)
	unlock := lock(t, options.State)
	close(g.open)
	is(t, receive(t, ended), context.Canceled)
	unlock()
	next[protocol.Progress](h)
	next[reply](h)
	next[reply](h).fails(t, "outcome is unknown")
	is(t, h.Close(), nil)
	equal(t, newHost(t, options).journal(), "a:unknown")
}

// A stop that the file did not take is written before all that comes after it.
func TestStopThatCouldNotBeWritten(t *testing.T) {
	deploy := tool("deploy", counter(), dyntools.Approval())
	for name, after := range map[string]func(*host, protocol.Interaction){
		"answer":  func(h *host, i protocol.Interaction) { is(h, refusal(h.Resolve(submit(i.ID, ""))), protocol.Conflict) },
		"declare": func(h *host, _ protocol.Interaction) { wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"})) },
	} {
		t.Run(name, func(t *testing.T) {
			options, i := left(t, deploy)
			options.LifecycleTimeout = 50 * time.Millisecond
			h := newHost(t, options, deploy)
			wait(t, h.Reconciled())
			unlock := lock(t, options.State)
			contains(t, refusal(h.CloseThread("t")).Error(), options.State)
			h.journal() // comes after the stop has failed
			unlock()
			after(h, i)
			equal(t, h.journal(), "a:cancelled")
			h.idle()
		})
	}
}

func TestRefusalThatCannotBeRecordedSaysSo(t *testing.T) {
	h, unlock := goesOnWhileLocked(t, tool("deploy", counter(), dyntools.Approval()), "")
	defer unlock()
	next[reply](h).fails(t, "did not run", "may go on after a restart")
	contains(t, h.Close().Error(), "could not be written", "locked")
}

// answeredWhileLocked is goesOnWhileLocked, and returns the reply once the lock is gone.
func answeredWhileLocked(t *testing.T, asking *dyntools.Tool, answer string) (*host, reply) {
	h, unlock := goesOnWhileLocked(t, asking, answer)
	defer unlock()
	return h, next[reply](h)
}

// goesOnWhileLocked has t/1/a go on from its answer while the state is locked.
func goesOnWhileLocked(t *testing.T, asking *dyntools.Tool, answer string) (_ *host, unlock func()) {
	options, g := dyntools.Options{State: statePath(t), WorkLimit: 1, LifecycleTimeout: 50 * time.Millisecond}, newGate()
	h := newHost(t, options, asking, tool("gate", g.run, dyntools.ReadOnly()))
	h.send("t/1/a", asking.Name(), "{}")
	i := next[protocol.Interaction](h)
	h.send("u/1/g", "gate", "{}")
	h.answer(i.ID, protocol.Submit, answer)
	unlock = lock(t, options.State)
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h)
	return h, unlock
}

func TestRepeatDoesNotOvertakeAnOutcomeThatIsStillToBeWritten(t *testing.T) {
	t.Run("it never started", func(t *testing.T) {
		h, first := answeredWhileLocked(t, tool("deploy", counter(), dyntools.Approval()), "")
		first.fails(t, "did not run")
		h.call("t/1/a", "deploy", "{}").fails(t, "cannot go on")
		equal(t, h.journal(), "a:failed")
	})
	t.Run("it ran", func(t *testing.T) {
		options, g := dyntools.Options{State: statePath(t), LifecycleTimeout: 50 * time.Millisecond}, newGate()
		h := newHost(t, options, tool("gate", g.run))
		h.send("t/1/a", "gate", "{}")
		receive(t, g.started)
		unlock := lock(t, options.State)
		close(g.open)
		next[protocol.Progress](h)
		next[reply](h).fails(t, "outcome is unknown")
		unlock()
		h.call("t/1/a", "gate", "{}").succeeds(t, "through")
		equal(t, h.journal(), "a:completed")
		equal(t, len(g.started), 0)
	})
}

func TestRetryDoesNotOvertakeAnOutcomeThatIsStillToBeWritten(t *testing.T) {
	g := newGate()
	deploy := tool("deploy", g.run, dyntools.Approval())
	options, i := left(t, deploy)
	options.LifecycleTimeout = 50 * time.Millisecond
	h := newHost(t, options, deploy)
	h.answer(i.ID, protocol.Submit, "")
	receive(t, g.started)
	unlock := lock(t, options.State)
	close(g.open)
	next[protocol.Progress](h)
	contains(t, next[protocol.Completed](h).Result.Text(), "could not be recorded")
	h.journal() // comes after the receipt has failed too
	unlock()
	contains(t, h.call("t/2/b", "deploy", `{"n":1}`).Text(), "through")
}

// A notice does not let a repeat run, so signing for a substitute must not count for the true outcome.
func TestSubstituteNoticeLeavesTheOutcomeUndelivered(t *testing.T) {
	g := newGate()
	deploy := tool("deploy", g.run, dyntools.Approval())
	options, i := left(t, deploy)
	options.LifecycleTimeout = 50 * time.Millisecond
	h := newHost(t, options, deploy)
	h.answer(i.ID, protocol.Submit, "")
	receive(t, g.started)
	unlock := lock(t, options.State)
	close(g.open)
	next[protocol.Progress](h)
	equal(t, next[protocol.Completed](h).State, protocol.CallUnknown) // The host has signed for it.
	unlock()

	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	outcome := next[protocol.Completed](h)
	equal(t, outcome.State, protocol.CallCompleted)
	equal(t, outcome.Result.Text(), "through")
	equal(t, outcome.Ran, false)
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"})) // Now it is delivered.
	h.idle()
	equal(t, len(g.started), 0)
}

// runAfterDelayedRefusal has t/1/a approved, and then refused because the state is locked.
// The write of that refusal is delayed, and the host never gets it. As soon as the lock
// is gone, a comes again. Then the same work runs in the gate, as t/1/b.
func runAfterDelayedRefusal(t *testing.T) (*host, dyntools.Options, *gate) {
	options := dyntools.Options{State: statePath(t), WorkLimit: 1, LifecycleTimeout: 50 * time.Millisecond}
	slot := newGate()
	g := newGate()
	h := newHost(t, options, tool("deploy", g.run, dyntools.Approval()), tool("gate", slot.run, dyntools.ReadOnly()))
	h.Submit(params("t/1/a", "deploy", "{}"), func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		receipt.Undelivered()
		h.events <- reply{"t/1/a", result, err}
	})
	approval := next[protocol.Interaction](h)
	h.send("u/1/g", "gate", "{}")
	receive(t, slot.started)
	h.answer(approval.ID, protocol.Submit, "")
	unlock := lock(t, options.State)
	close(slot.open)
	next[protocol.Progress](h)
	next[reply](h).succeeds(t, "through")
	next[reply](h).fails(t, "did not run")
	unlock()

	// The refusal lands before a is looked up, so a cannot run on its old approval.
	h.call("t/1/a", "deploy", "{}").fails(t, "cannot go on")
	equal(t, len(g.started), 0)
	h.send("t/1/b", "deploy", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	equal(t, receive(t, g.started), "b")
	return h, options, g
}

func TestDelayedRefusalDoesNotLandOnALaterRun(t *testing.T) {
	h, _, g := runAfterDelayedRefusal(t)
	equal(t, h.journal(), "a:failed b:running")
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).succeeds(t, "through")
	equal(t, h.journal(), "a:failed b:completed")
	h.idle()
}

// Were the refusal to land on it, the journal would deny an effect that happened.
func TestDelayedRefusalDoesNotLandOnALaterRunThatIsDelayedToo(t *testing.T) {
	h, options, g := runAfterDelayedRefusal(t)
	unlock := lock(t, options.State)
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).fails(t, "outcome is unknown")
	h.journal() // comes after the receipt has failed too
	unlock()
	is(t, h.Close(), nil)
	equal(t, newHost(t, options).journal(), "a:failed b:completed")
	equal(t, len(g.started), 0)
}

func TestDelayedThreadYieldsToALaterProcess(t *testing.T) {
	options, folder := dyntools.Options{State: statePath(t), LifecycleTimeout: 50 * time.Millisecond}, t.TempDir()
	cwd := tool("cwd", folderOf, dyntools.ReadOnly())
	h, other := newHost(t, options, cwd), newHost(t, options, cwd)
	wait(t, h.Reconciled())
	wait(t, other.Reconciled())
	unlock := lock(t, options.State)
	contains(t, refusal(h.Declare(protocol.DeclareParams{ThreadID: "t", Cwd: t.TempDir()})).Error(), "locked")
	unlock()
	wait(t, other.Declare(protocol.DeclareParams{ThreadID: "t", Cwd: folder}))
	is(t, h.Close(), nil)
	newHost(t, options, cwd).call("t/1/b", "cwd", "{}").succeeds(t, folder)
}

func TestDelayedFolderLandsWhereNoOtherWasNamed(t *testing.T) {
	cwd := tool("cwd", folderOf, dyntools.ReadOnly())
	for name, meanwhile := range map[string]func(*testing.T, *host, string){
		"declared": func(t *testing.T, other *host, _ string) {
			wait(t, other.Declare(protocol.DeclareParams{ThreadID: "t"}))
		},
		"pruned": func(t *testing.T, _ *host, state string) {
			db, err := sql.Open("sqlite", state+"?_pragma=busy_timeout(30000)")
			is(t, err, nil)
			_, err = db.ExecContext(t.Context(), "DELETE FROM threads WHERE cwd LIKE '%old'")
			is(t, errors.Join(err, db.Close()), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			options, folder := dyntools.Options{State: statePath(t), LifecycleTimeout: 50 * time.Millisecond}, t.TempDir()
			h, other := newHost(t, options, cwd), newHost(t, options, cwd)
			wait(t, h.Reconciled())
			wait(t, other.Reconciled())
			is(t, h.Place(protocol.Thread{ID: "t", Cwd: "old"}), nil)
			h.journal() // comes after the write
			unlock := lock(t, options.State)
			is(t, h.Place(protocol.Thread{ID: "t", Cwd: folder}), nil)
			h.journal()
			unlock()
			meanwhile(t, other, options.State)
			is(t, h.Close(), nil)
			newHost(t, options, cwd).call("t/1/b", "cwd", "{}").succeeds(t, folder)
		})
	}
}

func TestThreadIsWrittenOnceTheStateAllows(t *testing.T) {
	options, folder := dyntools.Options{State: statePath(t), FenceMemory: 1, LifecycleTimeout: 50 * time.Millisecond}, t.TempDir()
	cwd := tool("cwd", folderOf, dyntools.ReadOnly())
	h := newHost(t, options, cwd)
	wait(t, h.Reconciled())
	unlock := lock(t, options.State)
	is(t, h.Place(protocol.Thread{ID: "t", Cwd: t.TempDir()}), nil)
	is(t, h.Place(protocol.Thread{ID: "t", Cwd: folder}), nil)
	h.journal() // comes after the writes have failed
	unlock()
	h.call("u/1/a", "cwd", "{}")
	h.call("t/1/a", "cwd", "{}").succeeds(t, folder)
	is(t, h.Close(), nil)
	newHost(t, options, cwd).call("t/1/b", "cwd", "{}").succeeds(t, folder)
}

func TestReadOnlyResultDoesNotDependOnItsRecord(t *testing.T) {
	_, r := answeredWhileLocked(t, tool("asker", asker, dyntools.Asks(), dyntools.ReadOnly()), `"this"`)
	r.succeeds(t, "this")
}

func TestMalformedCallOfAProgramBlocksNothing(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	tools := []*dyntools.Tool{runner(), tool("write", counter(), programmatic()), tool("guarded", mirror, programmatic(), dyntools.Approval())}
	h := newHost(t, options, tools...)
	h.send("t/1/p", "run", `{"Steps":[["write"],["guarded"]]}`)
	next[protocol.Interaction](h)
	is(t, h.Close(), nil)
	db, err := sql.Open("sqlite", options.State)
	is(t, err, nil)
	_, err = db.Exec("UPDATE calls SET result = '[' WHERE call_id = 'p/1'")
	is(t, errors.Join(err, db.Close()), nil)

	h = newHost(t, options, tools...)
	equal(t, h.journal(), "p:unknown p/2:cancelled")
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	contains(t, next[protocol.Completed](h).Result.Text(), "cannot be read", "- p/2: guarded")
}

func TestThreadIsKnownWhileItsRecordWaitsToBeWritten(t *testing.T) {
	options, folder := dyntools.Options{State: statePath(t), FenceMemory: 1}, t.TempDir()
	h := newHost(t, options, tool("cwd", folderOf, dyntools.ReadOnly()))
	unlock := lock(t, options.State)
	for _, thread := range []string{"t", "u", "v"} {
		h.Declare(protocol.DeclareParams{ThreadID: thread, WorkspaceID: thread, Cwd: folder})
	}
	h.CloseWorkspace("u")
	placed, closed := h.call("t/1/a", "cwd", "{}"), h.call("u/1/a", "cwd", "{}")
	unlock()
	placed.succeeds(t, folder)
	is(t, closed.err, protocol.Fenced)
}

func TestReconciledLooksAgain(t *testing.T) {
	options, _ := left(t, tool("deploy", mirror, dyntools.Approval()))
	options.LifecycleTimeout = 50 * time.Millisecond
	unlock := lock(t, options.State)
	h := newHost(t, options)
	contains(t, refusal(h.Reconciled()).Error(), "locked")
	unlock()
	wait(t, h.Reconciled())
}

func TestProviderProgramWhoseStopCouldNotBeWritten(t *testing.T) {
	options := dyntools.Options{State: statePath(t), Programmatic: true, LifecycleTimeout: 50 * time.Millisecond}
	h := newHost(t, options, tool("write", counter(), programmatic()))
	wait(t, h.StartProgram(protocol.ProgramStart{ThreadID: "t", TurnID: "1", CallID: "p"}))
	unlock := lock(t, options.State)
	contains(t, refusal(h.Interrupt("t", "1")).Error(), options.State)
	h.journal() // comes after the stop has failed
	unlock()
	call := params("t/2/a", "write", "{}")
	call.Caller = &protocol.Caller{Type: protocol.CallerProgram, CallerID: "p"}
	_, err := h.Call(t.Context(), call)
	is(t, err, protocol.InvalidInput)
}
