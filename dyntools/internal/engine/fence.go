package engine

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Each method of this file has taken effect when it returns. Its reply comes once the
// calls that it stopped have ended, and their stop is stored.

// Interrupt stops a turn for good, with its jobs and the late calls of the thread's completed turns.
func (e *Engine) Interrupt(threadID, turnID string, reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	scope := persist.Scope{Threads: []string{threadID}, TurnID: turnID, Background: true}
	e.drainLocked(e.fence.Interrupt(threadID, turnID), protocol.ReasonInterrupted, scope, e.replying(reply))
}

// CompleteTurn stops the calls of a turn that has ended, but for those that go on as jobs.
// Later ones are admitted.
func (e *Engine) CompleteTurn(threadID, turnID string, reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.promoteTurnLocked(threadID, turnID)
	scope := persist.Scope{Threads: []string{threadID}, TurnID: turnID}
	e.drainLocked(e.fence.Complete(threadID, turnID), protocol.ReasonCompleted, scope, e.replying(reply))
}

// StopThread stops a thread's calls. Later ones are admitted.
func (e *Engine) StopThread(threadID string, reason protocol.Reason, reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.drainLocked(e.fence.StopThread(threadID), reason, persist.Scope{Threads: []string{threadID}}, e.replying(reply))
}

// CloseThread stops a thread's calls, and refuses later ones until [Engine.OpenThread].
func (e *Engine) CloseThread(threadID string, reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	scope := persist.Scope{Threads: []string{threadID}}
	e.drainLocked(e.fence.CloseThread(threadID), protocol.ReasonClosed, scope, e.replying(reply))
}

// CloseWorkspace closes the given threads of a workspace, and any other that has a call in it.
func (e *Engine) CloseWorkspace(workspace string, threads []string, reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	scope := persist.Scope{Threads: threads, Strays: workspace == protocol.DefaultWorkspace}
	e.drainLocked(e.fence.CloseWorkspace(workspace, threads), protocol.ReasonClosed, scope, e.replying(reply))
}

// OpenThread admits a thread's calls again, and moves it to a workspace.
func (e *Engine) OpenThread(workspace, threadID string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fence.OpenThread(workspace, threadID)
}

// MoveThread moves a thread's calls to a workspace.
func (e *Engine) MoveThread(workspace, threadID string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fence.MoveThread(workspace, threadID)
}

// StopItem stops the requests that a host has given up. An empty turnID stands for any.
func (e *Engine) StopItem(threadID, turnID, callID string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var tasks []*fence.Task[*Request]
	for _, r := range e.requests.byName[callName{threadID, callID}] {
		// A stand-in outlives the item, which ended when its first request did.
		if r.reply != nil && r.parent == nil && (turnID == "" || turnID == r.turnID) {
			tasks = append(tasks, r.task)
		}
	}
	e.stopTasksLocked(protocol.ReasonStopped, tasks...)
}

// StartProgram stores a provider's program, unless its turn is fenced.
func (e *Engine) StartProgram(program protocol.ProgramStart, reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	done := e.replying(reply)
	if err := e.fence.Check(program.ThreadID, program.TurnID); err != nil {
		done(protocol.Errorf(protocol.Fenced, "%v", err))
		return
	}
	e.submit(&persist.StartProgram{Program: program}, done)
}

// Finish says that no more input will come. Calls that wait on a person, now or later,
// are detached. The reply comes when the others have ended, or have become jobs.
func (e *Engine) Finish(reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.finishing = true
	// Takeovers that are queued come first, and then those that wait for a tool.
	e.options.Queue.Submit(barrier(), func(error) {
		e.options.AfterDeferred(func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.pollLocked(func() {
				e.detachLocked(e.waitingLocked()...)
				e.fence.Await().OnDone(func() { e.replying(reply)(nil) })
			})
		})
	})
}

// waitingLocked returns the calls that wait on a person, or are paused.
func (e *Engine) waitingLocked() []*Call {
	calls := e.pausedLocked()
	for _, q := range e.questions {
		if q.Open() && q.announced {
			calls = append(calls, q.call)
		}
	}
	return calls
}

// detachLocked lets go of calls that wait. One that cannot outlive the process is lost. A
// program goes with its calls, so those stay until it has nothing else to do.
func (e *Engine) detachLocked(calls ...*Call) {
	waiting := map[*Call]bool{}
	if slices.ContainsFunc(calls, func(c *Call) bool { return c.parent != nil }) {
		for _, c := range e.waitingLocked() {
			waiting[c] = true
		}
	}
	var tasks []*fence.Task[*Request]
	for _, c := range calls {
		if c.phase == running && (c.parent == nil || !c.parent.canGetFurtherLocked(waiting)) {
			tasks = append(tasks, c.lead.task)
		}
	}
	e.stopTasksLocked(protocol.ReasonLost, tasks...)
}

// End stops all calls, and refuses later ones. With [protocol.ReasonLost], those that
// can go on in another process are detached. The error does not wait for the host.
func (e *Engine) End(reason protocol.Reason) <-chan error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endReason = reason
	drained := make(chan error, 1)
	e.drainLocked(e.fence.Close(), reason, persist.Scope{Process: true}, func(err error) { drained <- err })
	return drained
}

// stopTasksLocked stops single requests, in a drain for which nobody waits.
func (e *Engine) stopTasksLocked(reason protocol.Reason, tasks ...*fence.Task[*Request]) {
	if len(tasks) == 0 {
		return
	}
	e.drainLocked(e.fence.Stop(tasks...), reason, persist.Scope{}, func(err error) {
		if err != nil {
			e.warnLocked(err, "a drain failed")
		}
	})
}
