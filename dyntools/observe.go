package dyntools

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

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
	switch method {
	case protocol.MethodThreadClosed:
		o.UnloadThread(threadID)
	case protocol.MethodThreadArchived: // It may come back, and keeps its secrets for that.
		o.engine.StopThread(threadID, protocol.ReasonClosed, o.logDrain)
	default:
		stop := func(reply func(error)) { o.engine.StopThread(threadID, protocol.ReasonClosed, reply) }
		o.closeThreads([]string{threadID}, o.logDrain, stop)
		o.engine.Require(&persist.ForgetApprovals{ThreadID: threadID})
	}
	return nil
}

func (o observer) logDrain(err error) {
	if err != nil {
		o.options.Log.Warn().Err(err).Msg("a drain failed")
	}
}

// The types of the items that tell of sub-agents, in plain mode and in code mode.
const (
	itemAgentCall     = "collabAgentToolCall"
	itemAgentActivity = "subAgentActivity"
)

// spawn is what the runtime reads of an item/completed that may start sub-agents.
// Codex sends no thread/started for those.
type spawn struct {
	ThreadID string `json:"threadId"`
	Item     struct {
		Type      string   `json:"type"`
		Tool      string   `json:"tool"`
		Receivers []string `json:"receiverThreadIds"`
		Kind      string   `json:"kind"`
		Agent     string   `json:"agentThreadId"`
	} `json:"item"`
}

// placeSubAgents puts the sub-agents that an item has started into their parent's lineage.
func (o observer) placeSubAgents(s spawn) error {
	var started []string
	switch {
	case s.Item.Type == itemAgentCall && s.Item.Tool == "spawnAgent":
		started = s.Item.Receivers
	case s.Item.Type == itemAgentActivity && s.Item.Kind == "started":
		started = []string{s.Item.Agent}
	}
	for _, id := range started {
		if err := o.Place(protocol.Thread{ID: id, ParentThreadID: s.ThreadID}); err != nil {
			return err
		}
	}
	return nil
}
