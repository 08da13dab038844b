package dyntools

import "github.com/toolsidecar/toolsidecar/protocol"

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

// subAgents returns the threads that the item has started.
func (s spawn) subAgents() []string {
	switch {
	case s.Item.Type == itemAgentCall && s.Item.Tool == "spawnAgent":
		return s.Item.Receivers
	case s.Item.Type == itemAgentActivity && s.Item.Kind == "started":
		return []string{s.Item.Agent}
	}
	return nil
}

// placeSubAgents puts the sub-agents that an item has started into their parent's lineage.
func (o observer) placeSubAgents(item spawn) error {
	for _, id := range item.subAgents() {
		if err := o.Place(protocol.Thread{ID: id, ParentThreadID: item.ThreadID}); err != nil {
			return err
		}
	}
	return nil
}
