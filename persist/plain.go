package persist

import (
	"cmp"
	"maps"
	"reflect"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// The commands of this file change no call. Each store carries them out in its
// own way, in [Tables.Do]. Lists pass over malformed records.

// Thread is what is known of a thread.
type Thread struct {
	ID, Workspace, Cwd string
	// Tools maps each tool that the thread knows to a digest of its declaration. It
	// is nil until the thread is declared.
	Tools map[string]string
	// Told does the same for all the tools that it may call, as its model was last told of them.
	// It is nil for a thread that has no find_tools.
	Told map[string]string
	// Allowed are the only tools that it may call. If it is nil, it may call all
	// that its parent may.
	Allowed []string
	// Parent is the thread that spawned it as a sub-agent, and ForkedFrom the one
	// that it is a fork of. Either puts it into that thread's lineage.
	Parent, ForkedFrom string
}

// PutThread stores a change to a thread's record, and renews it as [KeepThread] does.
type PutThread struct {
	command
	Before, After Thread
}

// Merge returns the record to write, given the stored one or nil. What another
// process has changed since Before was read is kept.
func (c *PutThread) Merge(stored *Thread) Thread {
	merged := c.After
	if stored == nil {
		return merged
	}
	if stored.Workspace != c.Before.Workspace {
		merged.Workspace = stored.Workspace
	}
	if stored.Cwd != c.Before.Cwd {
		merged.Cwd = stored.Cwd
	}
	if merged.Tools == nil || !maps.Equal(stored.Tools, c.Before.Tools) {
		merged.Tools = stored.Tools
	}
	if merged.Told == nil || !maps.Equal(stored.Told, c.Before.Told) {
		merged.Told = stored.Told
	}
	if !reflect.DeepEqual(stored.Allowed, c.Before.Allowed) { // Nil and empty differ.
		merged.Allowed = stored.Allowed
	}
	merged.Parent = cmp.Or(merged.Parent, stored.Parent)
	merged.ForkedFrom = cmp.Or(merged.ForkedFrom, stored.ForkedFrom)
	return merged
}

// KeepThread starts the retention of a thread, and of its remembered approvals, anew.
type KeepThread struct {
	command
	ID string
}

// FindApproval reads who approved a basis for the rest of a thread. [Limit] gives that basis.
type FindApproval struct {
	command
	ThreadID string
	Basis    Digest

	By string // It is empty if nobody did.
}

// Approval is the record of a remembered approval.
type Approval struct {
	protocol.RememberedApproval
	// Seq orders them by age.
	Seq int64
}

// ListApprovals reads the first Limit remembered approvals whose Seq is over After.
type ListApprovals struct {
	command
	Filter protocol.ApprovalFilter
	After  int64
	Limit  int

	Approvals []Approval
}

// ForgetApprovals ends remembered approvals.
type ForgetApprovals struct {
	command
	Filter protocol.ApprovalFilter

	Forgotten []Approval
}

// ListAnswers reads the answers, wherever they were given, to the last questions of
// this process's calls that have not gone on yet.
type ListAnswers struct {
	command

	Interactions []Interaction
}

// ListQuestions reads the first Limit open questions whose Seq is over After.
type ListQuestions struct {
	command
	Agent    string // It is as in a [CallFilter].
	ThreadID string // It is empty for all threads.
	After    int64
	Limit    int

	Questions []OpenQuestion
}

// OpenQuestion is an interaction with its call.
type OpenQuestion struct {
	Interaction Interaction
	Record      *Record
}

// StartProgram stores a program that a provider runs, or moves an open one to a
// later turn. A completed one stays as it is.
type StartProgram struct {
	command
	Program protocol.ProgramStart
}

// Prune removes some of the records that are past their retention.
type Prune struct {
	command

	More bool // There may be more to remove.
}

// InitJob is the record of a tool's latest init job.
type InitJob struct {
	protocol.InitJob
	// Cancelled says that some process has asked the job's owner to stop it.
	Cancelled bool
}

// StartInit stores a pending init job of this process in place of the tool's last,
// unless that is active. It is refused as [protocol.Busy] if this process has Limit
// active ones.
type StartInit struct {
	command
	Params protocol.InitParams
	Limit  int

	Job     protocol.InitJob // It is the new one if Started is set, or else the active one.
	Started bool
}

// SaveInit stores how an active init job of this process stands.
type SaveInit struct {
	command
	Job protocol.InitJob
}

// CancelInit asks the owner of a tool's active init job, if it has one, to stop it.
type CancelInit struct {
	command
	Tool string
}

// ReconcileInit fails the init jobs of dead processes.
type ReconcileInit struct{ command }

// ListInit reads the latest init job of a tool or, for "", of each tool by name.
// Only the read of one tool is refused if its record is malformed.
type ListInit struct {
	command
	Tool string

	Jobs []InitJob
}

// Artifact is the record of a file that a tool has kept.
type Artifact struct {
	protocol.Artifact
	Blob Digest
}

// AddArtifact stores an artifact whose blob was put under a [BlobHold].
type AddArtifact struct {
	command
	Artifact Artifact
}

// ListArtifacts reads the artifacts of a thread or, for "", of all, oldest first.
type ListArtifacts struct {
	command
	ThreadID string
	// ID, unless it is nil, reads that artifact alone, or is refused as [protocol.NotFound].
	ID *string

	Artifacts []Artifact
}

// RemoveArtifacts removes all of the artifacts or, if one is [protocol.NotFound], none.
type RemoveArtifacts struct {
	command
	IDs []string
}
