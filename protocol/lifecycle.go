package protocol

// TurnParams are the params of turn/interrupt.
type TurnParams struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p TurnParams) Check() error { return checkTurn(p.ThreadID, p.TurnID) }

// ThreadParams are the params of thread/close, thread/closed, thread/archived
// and thread/deleted.
type ThreadParams struct {
	ThreadID string `json:"threadId"`
}

// WorkspaceParams are the params of workspace/close.
type WorkspaceParams struct {
	WorkspaceID string `json:"workspaceId"`
}

// ThreadStarted is what the sidecar reads of Codex's thread/started.
type ThreadStarted struct {
	Thread Thread `json:"thread"`
}

// Thread is what the sidecar reads of a Codex thread.
type Thread struct {
	ID             string `json:"id"`
	Cwd            string `json:"cwd,omitempty"`
	ParentThreadID string `json:"parentThreadId,omitempty" jsonschema:"nullable"`
	ForkedFromID   string `json:"forkedFromId,omitempty" jsonschema:"nullable"`
}

// TurnCompleted is what the sidecar reads of Codex's turn/completed.
type TurnCompleted struct {
	ThreadID string `json:"threadId"`
	Turn     Turn   `json:"turn"`
}

// Turn is what the sidecar reads of a Codex turn.
type Turn struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

// TurnInterrupted is the status of a turn that was stopped.
const TurnInterrupted = "interrupted"

// ItemCompleted is what the sidecar reads of Codex's item/completed.
type ItemCompleted struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
	Item     Item   `json:"item"`
}

// Item is what the sidecar reads of an item of a Codex turn.
type Item struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// ItemToolCall is the type of the item whose id is a call's callId.
const ItemToolCall = "dynamicToolCall"

// The types of the items that tell of sub-agents, in plain mode and in code mode.
const (
	ItemAgentCall     = "collabAgentToolCall"
	ItemAgentActivity = "subAgentActivity"
)

// AgentItemCompleted is what the sidecar reads of an item/completed of those types.
type AgentItemCompleted struct {
	ThreadID string `json:"threadId"`
	Item     struct {
		Type      string   `json:"type"`
		Tool      string   `json:"tool"`
		Receivers []string `json:"receiverThreadIds"`
		Kind      string   `json:"kind"`
		Agent     string   `json:"agentThreadId"`
	} `json:"item"`
}

// Started returns the threads of the sub-agents that the item has started. Codex sends
// no thread/started for those.
func (p AgentItemCompleted) Started() []string {
	switch {
	case p.Item.Type == ItemAgentCall && p.Item.Tool == "spawnAgent":
		return p.Item.Receivers
	case p.Item.Type == ItemAgentActivity && p.Item.Kind == "started":
		return []string{p.Item.Agent}
	}
	return nil
}
