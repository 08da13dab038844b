//go:build unix

package codex

import "strings"

// spawn has the model start a sub-agent, and returns the next request of each.
func (r *rig) spawn(q *request) (parent, child *request) {
	r.t.Helper()
	call := direct("spawn", "multi_agent_v1.spawn_agent", `{"message":"Help.","fork_context":true}`)
	if r.mode == code {
		call = direct("spawn", "collaboration.spawn_agent", `{"task_name":"helper","message":"Help.","fork_turns":"all"}`)
	}
	parent = r.model.then(q, call)
	child = r.model.next()
	if strings.Contains(child.body, `"call_id":"spawn"`) {
		return child, parent
	}
	return parent, child
}
