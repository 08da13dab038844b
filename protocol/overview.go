package protocol

import "time"

// AgentActivity says what one agent of a state has open.
type AgentActivity struct {
	Agent string `json:"agent"`
	// Questions counts its open questions, and Jobs its jobs that have not ended.
	Questions int `json:"questions"`
	Jobs      int `json:"jobs"`
	// Tools are those of which the journal has calls, by name.
	Tools []string `json:"tools"`
}

// RememberedApproval is an approval that covers later calls of its thread.
type RememberedApproval struct {
	ID       string `json:"id"`
	Agent    string `json:"agent"`
	ThreadID string `json:"threadId"`
	Tool     string `json:"tool"`
	// Covers is as in [Approval].
	Covers     string `json:"covers"`
	ApprovedBy string `json:"approvedBy"`
	// ApprovedAt is zero if that is no longer known.
	ApprovedAt time.Time `json:"approvedAt,omitzero"`
	// ExpiresAt moves on whenever the thread is used.
	ExpiresAt time.Time `json:"expiresAt"`
}

// ApprovalPrefix begins the id of a [RememberedApproval].
const ApprovalPrefix = "ok_"

// ApprovalFilter picks remembered approvals. A field that is empty does not narrow them.
type ApprovalFilter struct {
	ID, Agent, ThreadID, Tool string
}

// ApprovalListParams ask for a page of remembered approvals.
type ApprovalListParams struct {
	ListParams
	Tool string
}

// ApprovalList is a page of remembered approvals, oldest first.
type ApprovalList struct {
	Approvals  []RememberedApproval `json:"approvals"`
	NextCursor *string              `json:"nextCursor"`
}
