package dyntools

import (
	"cmp"
	"encoding/json"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Interrupt stops a turn for good, and the thread's background calls with it.
// After the reply, even a [protocol.Timeout], nothing of them gets out.
func (rt *Runtime) Interrupt(threadID, turnID string) *Pending[protocol.Empty] {
	if err := (protocol.TurnParams{ThreadID: threadID, TurnID: turnID}).Check(); err != nil {
		return refused[protocol.Empty](rt, err)
	}
	return rt.request(func(done func(error)) { rt.interruptLocked(threadID, turnID, done) })
}

func (rt *Runtime) interruptLocked(threadID, turnID string, done func(error)) {
	scope := persist.Scope{Threads: []string{threadID}, TurnID: turnID, Background: true}
	rt.drainLocked(rt.fence.Interrupt(threadID, turnID), protocol.ReasonInterrupted, scope, done)
}

// CloseThread stops a thread's calls, and fences later ones until the thread is
// declared again.
func (rt *Runtime) CloseThread(threadID string) *Pending[protocol.Empty] {
	if err := protocol.CheckID("threadId", threadID); err != nil {
		return refused[protocol.Empty](rt, err)
	}
	return rt.request(func(done func(error)) {
		done = rt.dropSecretsLocked(done, threadID)
		rt.drainLocked(rt.fence.CloseThread(threadID), protocol.ReasonClosed, persist.Scope{Threads: []string{threadID}}, done)
	})
}

// CloseWorkspace is [Runtime.CloseThread] for each thread of a workspace.
func (rt *Runtime) CloseWorkspace(workspaceID string) *Pending[protocol.Empty] {
	if err := protocol.CheckID("workspaceId", workspaceID); err != nil {
		return refused[protocol.Empty](rt, err)
	}
	threads, unlisted := rt.threads.inWorkspace(workspaceID)
	return rt.request(func(done func(error)) {
		scope := persist.Scope{Threads: threads, Strays: workspaceID == protocol.DefaultWorkspace}
		done = rt.dropSecretsLocked(done, threads...)
		rt.drainLocked(rt.fence.CloseWorkspace(workspaceID, threads), protocol.ReasonClosed, scope, func(err error) { done(protocol.Join(err, unlisted)) })
	})
}

// request runs start with the lock held, and replies when it calls done.
func (rt *Runtime) request(start func(done func(error))) *Pending[protocol.Empty] {
	p := newPending[protocol.Empty](rt)
	rt.mu.Lock()
	defer rt.mu.Unlock()
	start(func(err error) { p.replyLocked(protocol.Empty{}, err) })
	return p
}

// Observe takes a notification as Codex sent it, and raises the fence that it
// calls for. It ignores methods that do not matter to it, so a host may pass
// all of them. An error means malformed params.
func (rt *Runtime) Observe(method string, params json.RawMessage) error {
	switch method {
	case protocol.MethodThreadStarted:
		return observe(params, func(p protocol.ThreadStarted) error { return rt.Place(p.Thread) })
	case protocol.MethodItemCompleted:
		return observe(params, func(p protocol.ItemCompleted) error { return rt.itemCompleted(p, params) })
	case protocol.MethodTurnCompleted:
		return observe(params, rt.turnCompleted)
	case protocol.MethodThreadClosed, protocol.MethodThreadArchived, protocol.MethodThreadDeleted:
		return observe(params, func(p protocol.ThreadParams) error { return rt.threadEnded(method, p.ThreadID) })
	}
	return nil
}

func observe[P any](raw json.RawMessage, act func(P) error) error {
	var params P
	if err := jsonv2.Unmarshal(raw, &params, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return protocol.Errorf(protocol.InvalidInput, "params: %v", err)
	}
	return act(params)
}

func (rt *Runtime) itemCompleted(p protocol.ItemCompleted, params json.RawMessage) error {
	if p.Item.Type == itemAgentCall || p.Item.Type == itemAgentActivity {
		return observe(params, rt.placeSubAgents)
	}
	if p.Item.Type != protocol.ItemToolCall {
		return nil
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.stopRequestsLocked(slices.DeleteFunc(rt.requests.find(p.ThreadID, p.Item.ID), func(r *request) bool {
		// A stand-in outlives the item: that ended when its first request did.
		return r.reply == nil || r.params.TurnID != cmp.Or(p.TurnID, r.params.TurnID)
	})...)
	return nil
}

func (rt *Runtime) stopRequestsLocked(requests ...*request) {
	var tasks []*fence.Task[*request]
	for _, r := range requests {
		if !r.answered {
			tasks = append(tasks, r.task)
		}
	}
	if len(tasks) > 0 {
		rt.drainLocked(rt.fence.Stop(tasks...), protocol.ReasonStopped, persist.Scope{}, rt.logDrain)
	}
}

func (rt *Runtime) turnCompleted(p protocol.TurnCompleted) error {
	if err := (protocol.TurnParams{ThreadID: p.ThreadID, TurnID: p.Turn.ID}).Check(); err != nil {
		return err
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if p.Turn.Status == protocol.TurnInterrupted {
		rt.interruptLocked(p.ThreadID, p.Turn.ID, rt.logDrain)
		return nil
	}
	scope := persist.Scope{Threads: []string{p.ThreadID}, TurnID: p.Turn.ID}
	rt.drainLocked(rt.fence.Complete(p.ThreadID, p.Turn.ID), protocol.ReasonCompleted, scope, rt.logDrain)
	return nil
}

func (rt *Runtime) threadEnded(method, threadID string) error {
	if err := protocol.CheckID("threadId", threadID); err != nil {
		return err
	}
	reason := protocol.ReasonClosed
	if method == protocol.MethodThreadClosed { // Codex only unloaded it
		reason = protocol.ReasonLost
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	done := rt.logDrain
	if method == protocol.MethodThreadDeleted { // any other may go on, and must not fall back to the configured ones
		done = rt.dropSecretsLocked(done, threadID)
	}
	rt.drainLocked(rt.fence.StopThread(threadID), reason, persist.Scope{Threads: []string{threadID}}, done)
	if method == protocol.MethodThreadDeleted {
		rt.insistLocked(func(tx *persist.Tx) error { return tx.ForgetApprovals(threadID) }, nil)
	}
	return nil
}

// detachLocked lets go of jobs that wait on a person.
func (rt *Runtime) detachLocked(questions ...*question) {
	var tasks []*fence.Task[*request]
	for _, q := range questions {
		if q.Open() && q.announced && q.job.activeLocked() {
			tasks = append(tasks, q.job.lead.task)
		}
	}
	rt.drainLocked(rt.fence.Stop(tasks...), protocol.ReasonLost, persist.Scope{}, rt.logDrain)
}

func (rt *Runtime) logDrain(err error) {
	if err != nil {
		rt.warnLocked(err, "a drain failed")
	}
}
