package dyntools

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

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
	if err := jsonv2.Unmarshal(raw, &params, protocol.Lenient()); err != nil {
		return protocol.Errorf(protocol.InvalidInput, "params: %v", err)
	}
	return act(params)
}

func (rt *Runtime) itemCompleted(p protocol.ItemCompleted, params json.RawMessage) error {
	switch p.Item.Type {
	case protocol.ItemAgentCall, protocol.ItemAgentActivity:
		return observe(params, rt.placeSubAgents)
	case protocol.ItemToolCall:
		rt.engine.StopItem(p.ThreadID, p.TurnID, p.Item.ID)
	}
	return nil
}

// placeSubAgents puts the sub-agents that an item has started into their parent's lineage.
func (rt *Runtime) placeSubAgents(p protocol.AgentItemCompleted) error {
	for _, id := range p.Started() {
		if err := rt.Place(protocol.Thread{ID: id, ParentThreadID: p.ThreadID}); err != nil {
			return err
		}
	}
	return nil
}

func (rt *Runtime) turnCompleted(p protocol.TurnCompleted) error {
	if err := (protocol.TurnParams{ThreadID: p.ThreadID, TurnID: p.Turn.ID}).Check(); err != nil {
		return err
	}
	if p.Turn.Status == protocol.TurnInterrupted {
		rt.engine.Interrupt(p.ThreadID, p.Turn.ID, rt.logDrain)
	} else {
		rt.engine.CompleteTurn(p.ThreadID, p.Turn.ID, rt.logDrain)
	}
	return nil
}

func (rt *Runtime) threadEnded(method, threadID string) error {
	if err := protocol.CheckID("threadId", threadID); err != nil {
		return err
	}
	switch method {
	case protocol.MethodThreadClosed:
		rt.UnloadThread(threadID)
	case protocol.MethodThreadArchived: // It may come back, and keeps its secrets for that.
		rt.engine.StopThread(threadID, protocol.ReasonClosed, rt.logDrain)
		rt.endThreads(threadID)
	default:
		stop := func(reply func(error)) { rt.engine.StopThread(threadID, protocol.ReasonClosed, reply) }
		rt.closeThreads([]string{threadID}, rt.logDrain, stop)
		ofThread := protocol.ApprovalFilter{Agent: rt.options.Agent, ThreadID: threadID}
		rt.engine.Require(&persist.ForgetApprovals{Filter: ofThread})
	}
	return nil
}

func (rt *Runtime) logDrain(err error) {
	if err != nil {
		rt.options.Log.Warn().Err(err).Msg("a drain failed")
	}
}
