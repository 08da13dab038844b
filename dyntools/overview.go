package dyntools

import (
	"cmp"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has what a person needs to look after the agents of a state.

// Agents lists every agent of the state that has a call in the journal, by name, with what it has open.
func (rt *Runtime) Agents() *Pending[[]protocol.AgentActivity] {
	rt.reconcile()
	list := &persist.ListAgents{}
	return query(rt, nil, list, func() []protocol.AgentActivity { return list.Agents })
}

// OtherAgents lists the other agents that have calls in a thread which are open, or whose outcomes its model
// lacks. This runtime cannot take those over, and does not know a repeat of one.
func (rt *Runtime) OtherAgents(threadID string) *Pending[[]string] {
	find := &persist.FindOtherAgents{ThreadID: threadID}
	return query(rt, protocol.CheckID("threadId", threadID), find, func() []string { return find.Agents })
}

// Revision returns a number that stays the same until some process writes to the state. It costs
// a few microseconds. The death of a process writes nothing, until a list finds it out.
func (rt *Runtime) Revision() (int64, error) { return rt.store.Revision() }

// Approvals lists the remembered approvals, oldest first.
func (rt *Runtime) Approvals(params protocol.ApprovalListParams) *Pending[protocol.ApprovalList] {
	after, limit, err := pageOf(params.ListParams)
	filter := protocol.ApprovalFilter{Agent: params.Agent, ThreadID: params.ThreadID, Tool: params.Tool}
	list := &persist.ListApprovals{Filter: filter, After: after, Limit: limit + 1}
	return query(rt, cmp.Or(params.Check(), err), list, func() protocol.ApprovalList {
		page := protocol.ApprovalList{Approvals: wireApprovals(list.Approvals[:min(limit, len(list.Approvals))])}
		if len(list.Approvals) > limit {
			page.NextCursor = cursor(list.Approvals[limit-1].Seq)
		}
		return page
	})
}

// RevokeApprovals ends the remembered approvals that a filter picks, and gives them. The zero filter
// picks all. From the reply on, no process lets a call start on one of them.
func (rt *Runtime) RevokeApprovals(filter protocol.ApprovalFilter) *Pending[[]protocol.RememberedApproval] {
	forget := &persist.ForgetApprovals{Filter: filter}
	return query(rt, nil, forget, func() []protocol.RememberedApproval { return wireApprovals(forget.Forgotten) })
}

func wireApprovals(stored []persist.Approval) []protocol.RememberedApproval {
	approvals := make([]protocol.RememberedApproval, len(stored))
	for i, approval := range stored {
		approvals[i] = approval.RememberedApproval
	}
	return approvals
}
