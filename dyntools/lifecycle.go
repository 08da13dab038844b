package dyntools

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Interrupt stops a turn for good, and the thread's background calls with it.
// After the reply, even a [protocol.Timeout], nothing of them gets out.
func (rt *Runtime) Interrupt(threadID, turnID string) *Pending[protocol.Empty] {
	if err := (protocol.TurnParams{ThreadID: threadID, TurnID: turnID}).Check(); err != nil {
		return refused[protocol.Empty](rt, err)
	}
	p := newPending[protocol.Empty](rt)
	rt.engine.Interrupt(threadID, turnID, p.giveError)
	return p
}

// CloseThread stops a thread's calls, and fences later ones until the thread is
// declared again.
func (rt *Runtime) CloseThread(threadID string) *Pending[protocol.Empty] {
	if err := protocol.CheckID("threadId", threadID); err != nil {
		return refused[protocol.Empty](rt, err)
	}
	p := newPending[protocol.Empty](rt)
	rt.closing(p.giveError, []string{threadID}, func(reply func(error)) { rt.engine.CloseThread(threadID, reply) })
	return p
}

// CloseWorkspace is [Runtime.CloseThread] for each thread of a workspace.
func (rt *Runtime) CloseWorkspace(workspaceID string) *Pending[protocol.Empty] {
	if err := protocol.CheckID("workspaceId", workspaceID); err != nil {
		return refused[protocol.Empty](rt, err)
	}
	p := newPending[protocol.Empty](rt)
	ids, unlisted := rt.threads.InWorkspace(workspaceID)
	rt.closing(p.giveError, ids, func(reply func(error)) {
		rt.engine.CloseWorkspace(workspaceID, ids, func(err error) { reply(protocol.Join(err, unlisted)) })
	})
	return p
}

// closing starts a drain of threads that end for good, and drops their own secrets. The
// fence comes first, so that no call gets in between and uses the configured ones. The
// secrets stay masked unless the drain succeeds, since a tool that has them may still run.
func (rt *Runtime) closing(reply func(error), threadIDs []string, drain func(reply func(error))) {
	unmask := make(chan func(), 1)
	drain(func(err error) {
		if err == nil {
			(<-unmask)()
		}
		reply(err)
	})
	unmask <- rt.secrets.Drop(threadIDs...)
}

// Observe takes a notification as Codex sent it, and raises the fence that it
// calls for. It ignores methods that do not matter to it, so a host may pass
// all of them. An error means malformed params.
func (rt *Runtime) Observe(method string, params json.RawMessage) error {
	o := observer{rt}
	switch method {
	case protocol.MethodThreadStarted:
		return observe(params, func(p protocol.ThreadStarted) error { return rt.Place(p.Thread) })
	case protocol.MethodItemCompleted:
		return observe(params, func(p protocol.ItemCompleted) error { return o.itemCompleted(p, params) })
	case protocol.MethodTurnCompleted:
		return observe(params, o.turnCompleted)
	case protocol.MethodThreadClosed, protocol.MethodThreadArchived, protocol.MethodThreadDeleted:
		return observe(params, func(p protocol.ThreadParams) error { return o.threadEnded(method, p.ThreadID) })
	}
	return nil
}

// observer acts on Codex's notifications.
type observer struct{ *Runtime }

var lenientJSON = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func observe[P any](raw json.RawMessage, act func(P) error) error {
	var params P
	if err := jsonv2.Unmarshal(raw, &params, lenientJSON); err != nil {
		return protocol.Errorf(protocol.InvalidInput, "params: %v", err)
	}
	return act(params)
}

func (o observer) itemCompleted(p protocol.ItemCompleted, params json.RawMessage) error {
	switch p.Item.Type {
	case itemAgentCall, itemAgentActivity:
		return observe(params, o.placeSubAgents)
	case protocol.ItemToolCall:
		o.engine.StopItem(p.ThreadID, p.TurnID, p.Item.ID)
	}
	return nil
}

func (o observer) turnCompleted(p protocol.TurnCompleted) error {
	if err := (protocol.TurnParams{ThreadID: p.ThreadID, TurnID: p.Turn.ID}).Check(); err != nil {
		return err
	}
	if p.Turn.Status == protocol.TurnInterrupted {
		o.engine.Interrupt(p.ThreadID, p.Turn.ID, o.logDrain)
	} else {
		o.engine.CompleteTurn(p.ThreadID, p.Turn.ID, o.logDrain)
	}
	return nil
}

func (o observer) threadEnded(method, threadID string) error {
	if err := protocol.CheckID("threadId", threadID); err != nil {
		return err
	}
	stop := func(reply func(error)) { o.engine.StopThread(threadID, protocol.ReasonClosed, reply) }
	switch method {
	case protocol.MethodThreadClosed: // Codex has only unloaded it.
		o.engine.StopThread(threadID, protocol.ReasonLost, o.logDrain)
	case protocol.MethodThreadArchived: // It may come back, and keeps its secrets for that.
		stop(o.logDrain)
	default:
		o.closing(o.logDrain, []string{threadID}, stop)
		o.engine.Require(&persist.ForgetApprovals{ThreadID: threadID})
	}
	return nil
}

func (o observer) logDrain(err error) {
	if err != nil {
		o.options.Log.Warn().Err(err).Msg("a drain failed")
	}
}
