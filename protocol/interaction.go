package protocol

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
)

// InteractionKind says what answers an interaction.
type InteractionKind string

// The kinds of interaction.
const (
	KindText     InteractionKind = "text"     // a string
	KindForm     InteractionKind = "form"     // an object that fits the schema
	KindApproval InteractionKind = "approval" // no value
)

// Interaction is a question to a person, and the params of
// interaction/requested.
type Interaction struct {
	ID       string          `json:"id"`
	ThreadID string          `json:"threadId"`
	TurnID   string          `json:"turnId"`
	CallID   string          `json:"callId"`
	Tool     string          `json:"tool"`
	Kind     InteractionKind `json:"kind" jsonschema:"enum=text,enum=form,enum=approval"`
	// Title and Body hold no control characters but newline and tab.
	Title  string          `json:"title"`
	Body   string          `json:"body"`
	Schema json.RawMessage `json:"schema"`
	// Choices are suggestions for a text answer; any other text is valid too.
	Choices   []string        `json:"choices,omitempty"`
	Arguments json.RawMessage `json:"arguments"`
	// Agent names the part of the state that holds the call, and Cwd the folder that it runs in.
	Agent string `json:"agent"`
	Cwd   string `json:"cwd,omitempty"`
	// Approval is set if the question asks to approve the call itself.
	Approval *Approval `json:"approval,omitzero"`
	// ParentCallID is the id of the program that made the call, if the sidecar itself
	// runs that program. It is set in a Go host's events, and is not on the wire.
	ParentCallID string `json:"-"`
	// Job is set if the call goes on as a job, so that the question outlives its turn.
	Job string `json:"job,omitempty"`
	// Detached is true while no live process holds the call.
	Detached  bool      `json:"detached"`
	CreatedAt time.Time `json:"createdAt"`
}

// Approval says what may be done with a question that asks to approve a call. It also has
// the parts of the question's body, for a host that lays them out itself.
type Approval struct {
	// InputSchema is what edited arguments must fit. It may be large, and is not on the wire: tools/list has it.
	InputSchema json.RawMessage `json:"-"`
	// Covers says which later calls a remembered approval would cover, such as
	// `deploy with env = "staging"`. It is empty if the approval cannot be remembered.
	Covers string `json:"covers,omitempty"`
	// Preview is what the tool's preview has printed.
	Preview string `json:"preview,omitempty"`
	// Folders are where the call will work.
	Folders []string `json:"folders,omitempty"`
	// Notes say why the person is asked, or is asked again, and what else they should know.
	Notes []string `json:"notes,omitempty"`
}

// CanRemember reports whether an answer's Remember would have an effect.
func (i Interaction) CanRemember() bool { return i.Approval != nil && i.Approval.Covers != "" }

// IsSharedThread reports whether a thread is the default one of an MCP host: "mcp-" and
// 16 hexadecimal digits. All of the host's conversations in a folder share it, now and
// later, so no approval is remembered for it.
func IsSharedThread(threadID string) bool {
	digits, found := strings.CutPrefix(threadID, "mcp-")
	return found && len(digits) == 16 && strings.Trim(digits, "0123456789abcdef") == ""
}

// Action is what a person did with a question.
type Action string

// The actions.
const (
	Submit  Action = "submit"
	Deny    Action = "deny"
	Dismiss Action = "dismiss"
)

// Answer is a person's response to an interaction.
type Answer struct {
	Action Action          `json:"action" jsonschema:"enum=submit,enum=deny,enum=dismiss"`
	Value  json.RawMessage `json:"value,omitzero"`
	Reason string          `json:"reason,omitempty"`
	// Remember extends a submitted approval to the calls of the thread that [Approval.Covers] names.
	Remember bool `json:"remember,omitzero"`
	// Arguments, in a submitted approval, are what the call is to run with in place of its own.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// By names who answered, for the journal.
	By string `json:"by,omitempty"`
}

// Describe says who gave the answer to a question of a kind, and what they did.
func (a Answer) Describe(kind InteractionKind) string {
	did := "approved it"
	switch {
	case a.Action == Deny:
		did = "denied it"
	case a.Action == Dismiss:
		did = "dismissed it"
	case kind != KindApproval:
		did = "answered it"
	case a.Arguments != nil:
		did = "approved it with other arguments"
	case a.Remember:
		did = "approved it and had that remembered"
	}
	return a.By + " " + did
}

// ResolveParams are the params of interaction/resolve. They name the interaction by
// its ID. ThreadID and CallID do as well, if that call has only ever had one.
type ResolveParams struct {
	ID       string `json:"id,omitempty"`
	ThreadID string `json:"threadId,omitempty"`
	CallID   string `json:"callId,omitempty"`
	Answer
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p ResolveParams) Check() error {
	if p.ID == "" && (p.ThreadID == "" || p.CallID == "") {
		return Errorf(InvalidInput, "name the interaction by id, or by threadId and callId")
	}
	if p.Action != Submit && p.Action != Deny && p.Action != Dismiss {
		return Errorf(InvalidInput, `action must be "submit", "deny" or "dismiss", not %q`, p.Action)
	}
	return cmp.Or(
		checkOptionalID("id", p.ID),
		checkOptionalID("threadId", p.ThreadID),
		checkOptionalID("callId", p.CallID),
	)
}

// The outcomes of [Resolved] and [Settled].
const (
	Accepted        = "accepted"
	AlreadyAccepted = "alreadyAccepted"
	Cancelled       = "cancelled"
)

// Resolved is the result of interaction/resolve.
type Resolved struct {
	Outcome string `json:"outcome" jsonschema:"enum=accepted,enum=alreadyAccepted"`
	// Note, if set, is for the person who answered. It names whoever gave the same answer
	// first, or says why an approval was not remembered.
	Note string `json:"note,omitempty"`
}

// Settled is the params of interaction/settled.
type Settled struct {
	ID       string `json:"id"`
	ThreadID string `json:"threadId"`
	Outcome  string `json:"outcome" jsonschema:"enum=accepted,enum=cancelled"`
	Reason   Reason `json:"reason,omitempty"`
}

// Reason says why a question or a call was cancelled.
type Reason string

// The reasons.
const (
	ReasonInterrupted Reason = "interrupted" // its turn was interrupted
	ReasonCompleted   Reason = "completed"   // its turn ended
	ReasonStopped     Reason = "stopped"     // the host gave up that one call
	ReasonJobStopped  Reason = "job_stopped" // the job was stopped by its id
	ReasonCancelled   Reason = "cancelled"   // a person cancelled the call
	ReasonClosed      Reason = "closed"      // its thread or workspace was closed, archived or deleted
	ReasonShutdown    Reason = "shutdown"    // the host asked for shutdown
	ReasonLost        Reason = "lost"        // the tool ended with its process, and may not run again
	ReasonExpired     Reason = "expired"     // it waited too long
	ReasonWithdrawn   Reason = "withdrawn"   // the tool no longer asks it
	ReasonChanged     Reason = "changed"     // another question takes its place
	ReasonUnrecorded  Reason = "unrecorded"  // the store would not take the call's outcome; no question has it
)

// Explain says in words why a call was stopped.
func (r Reason) Explain() string { return cmp.Or(explanations[r], string(r)) }

var explanations = map[Reason]string{
	ReasonInterrupted: "its turn was interrupted",
	ReasonCompleted:   "its turn ended",
	ReasonStopped:     "the host gave it up",
	ReasonJobStopped:  "the job was stopped on request",
	ReasonCancelled:   "a person cancelled it",
	ReasonClosed:      "its thread was closed",
	ReasonShutdown:    "the sidecar was shut down",
	ReasonLost:        "the sidecar or the thread went away",
	ReasonExpired:     "it waited too long for a person",
	ReasonWithdrawn:   "the tool no longer asks it",
	ReasonChanged:     "the call has changed, and another question takes its place",
	ReasonUnrecorded:  "how it ended could not be recorded",
}

// MaxPage is the most entries that a list holds.
const MaxPage = 1000

// ListParams are the params of interaction/list.
type ListParams struct {
	ThreadID string `json:"threadId,omitempty"`
	// Cursor is the nextCursor of the page before.
	Cursor string `json:"cursor,omitempty" jsonschema:"nullable"`
	// Limit is 100 if zero, and is lowered to MaxPage.
	Limit int `json:"limit,omitzero"`
	// Agent narrows the list of a runtime that sees all agents. It is not on the wire.
	Agent string `json:"-"`
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p ListParams) Check() error {
	if p.Limit < 0 {
		return Errorf(InvalidInput, "limit must not be negative")
	}
	return checkOptionalID("threadId", p.ThreadID)
}

// InteractionList is the result of interaction/list, oldest first.
type InteractionList struct {
	Interactions []Interaction `json:"interactions"`
	NextCursor   *string       `json:"nextCursor" jsonschema:"nullable"`
}

// IsConfirmation reports whether the question is a form whose properties are empty,
// which is how MCP asks for a yes or a no. Its answer is {}.
func (i Interaction) IsConfirmation() bool {
	var schema struct {
		Properties           map[string]json.RawMessage
		Required             []string
		AdditionalProperties json.RawMessage
	}
	if i.Kind != KindForm || json.Unmarshal(i.Schema, &schema) != nil {
		return false
	}
	hasNoFields := schema.Properties != nil && len(schema.Properties) == 0 && len(schema.Required) == 0
	takesNoOthers := schema.AdditionalProperties == nil || string(schema.AdditionalProperties) == "false"
	return hasNoFields && takesNoOthers
}
