package protocol

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// CallState is where a stored call stands.
type CallState string

// The states of a stored call.
const (
	CallWaiting   CallState = "waiting"   // a question is open
	CallReady     CallState = "ready"     // answered, but not yet continued
	CallRunning   CallState = "running"   // its start is committed
	CallCompleted CallState = "completed" // ended with success
	CallFailed    CallState = "failed"    // ended with a failure or a refusal
	CallCancelled CallState = "cancelled" // stopped before it started
	CallUnknown   CallState = "unknown"   // cut off after it started
)

// CallStates lists every state.
func CallStates() []CallState {
	return []CallState{CallWaiting, CallReady, CallRunning, CallCompleted, CallFailed, CallCancelled, CallUnknown}
}

// Ended reports whether the state is final.
func (s CallState) Ended() bool {
	return s == CallCompleted || s == CallFailed || s == CallCancelled || s == CallUnknown
}

// CallListParams are the params of call/list.
type CallListParams struct {
	ListParams
	State CallState `json:"state,omitempty"`
	Tool  string    `json:"tool,omitempty"`
	// Since leaves out calls that were created before it.
	Since time.Time `json:"since,omitzero"`
	// Latest is for Go callers only. If it is over 0, a list with no cursor leaves
	// out all but the latest that many calls.
	Latest int `json:"-"`
	// NewestFirst is for Go callers only. It turns the order round, and Latest then has no effect.
	NewestFirst bool `json:"-"`
	// OnlyStored is for Go callers only. It leaves out the calls that failed without having been
	// stored: those with no effects, and those that never got as far as a question or a start.
	OnlyStored bool `json:"-"`
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p CallListParams) Check() error {
	if p.State != "" && !slices.Contains(CallStates(), p.State) {
		return Errorf(InvalidInput, "state must be one of %v, not %q", CallStates(), p.State)
	}
	return p.ListParams.Check()
}

// CallList is the result of call/list, oldest first.
type CallList struct {
	Calls      []CallRecord `json:"calls"`
	NextCursor *string      `json:"nextCursor" jsonschema:"nullable"`
}

// EntryPrefix begins the id of an entry of the journal. A number follows it.
const EntryPrefix = "log_"

// CallRecord is an entry of the journal.
type CallRecord struct {
	// ID names the entry, such as "log_12".
	ID       string `json:"id"`
	Agent    string `json:"agent"`
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
	CallID   string `json:"callId"`
	Tool     string `json:"tool"`
	// Cwd is the folder that it ran in.
	Cwd string `json:"cwd,omitempty"`
	// Arguments are the model's. EditedArguments are set if it ran with a person's instead.
	Arguments       json.RawMessage `json:"arguments"`
	EditedArguments json.RawMessage `json:"editedArguments,omitzero"`
	// ArgumentsOmitted, if set, says why Arguments are empty.
	ArgumentsOmitted string      `json:"argumentsOmitted,omitempty"`
	Caller           *Caller     `json:"caller,omitempty"`
	State            CallState   `json:"state"`
	Result           *CallResult `json:"result" jsonschema:"nullable"`
	// Reason says what cut it off, if a stop or the end of a process did.
	Reason Reason `json:"reason,omitempty"`

	// Ruling is set if a rule has allowed the call, denied it, or had a person asked.
	Ruling *Ruling `json:"ruling,omitzero"`
	// These name the people who decided.
	ApprovedBy  string `json:"approvedBy,omitempty"`
	DeniedBy    string `json:"deniedBy,omitempty"`
	CancelledBy string `json:"cancelledBy,omitempty"`
	// Remembered is true if an earlier approval covered the call, so that nobody was asked.
	Remembered bool `json:"remembered,omitempty"`

	// Job is the id of the job, if the call is or was one.
	Job string `json:"job,omitempty"`
	// OwnSecrets is true if the call may run only with its thread's own secrets, and waits for them.
	OwnSecrets bool `json:"ownSecrets,omitempty"`
	// Count is set if the entry stands for that many failed calls, which came too fast to have one each.
	Count int `json:"count,omitzero"`

	CreatedAt time.Time `json:"createdAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// WaitedMS is how long it has waited for people and for a process to go on with it.
	// RanMS is how long its tool has run.
	WaitedMS int64 `json:"waitedMs"`
	RanMS    int64 `json:"ranMs"`
	// Unheard is true if the call may have had an effect, and the model is not known to
	// have heard how it ended. It is for Go callers, and is not on the wire.
	Unheard bool `json:"-"`
}

// CallStory is all that the journal has of one call.
type CallStory struct {
	Call CallRecord `json:"call"`
	// Questions are what it has asked, oldest first.
	Questions []AskedQuestion `json:"questions"`
	// Program is the ID of the entry of the program that made the call, if that has one.
	Program string `json:"program,omitempty"`
	// Calls are the first [MaxPage] stored calls that it made as a program.
	Calls []CallRecord `json:"calls,omitempty"`
}

// AskedQuestion is a question with what became of it. An open one has no Answer and no Reason.
type AskedQuestion struct {
	Interaction
	Answer *Answer `json:"answer,omitzero"`
	// Reason says why it was cancelled.
	Reason    Reason    `json:"reason,omitempty"`
	SettledAt time.Time `json:"settledAt,omitzero"`
}

// CallTotals sums up the journal's entries for one tool of one agent. Each call is
// counted in Calls, and in one of the six that follow it.
type CallTotals struct {
	Agent     string `json:"agent"`
	Tool      string `json:"tool"`
	Calls     int    `json:"calls"`
	Completed int    `json:"completed"`
	// Denied are the calls that a person or a rule refused, and Failed the other failures.
	Failed    int   `json:"failed"`
	Denied    int   `json:"denied"`
	Cancelled int   `json:"cancelled"`
	Unknown   int   `json:"unknown"`
	Open      int   `json:"open"`
	WaitedMS  int64 `json:"waitedMs"`
	RanMS     int64 `json:"ranMs"`
}

// CancelParams are the params of call/cancel. They name a call by ID, or by ThreadID and CallID.
type CancelParams struct {
	// ID is that of the call's question, its job or its entry in the journal, or else its callId.
	ID       string `json:"id,omitempty"`
	ThreadID string `json:"threadId,omitempty"`
	CallID   string `json:"callId,omitempty"`
	// By names who cancels it, for the journal.
	By string `json:"by,omitempty"`
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p CancelParams) Check() error {
	if (p.ID == "") == (p.CallID == "") {
		return Errorf(InvalidInput, "name the call either by id, or by threadId and callId")
	}
	return cmp.Or(
		checkOptionalID("id", p.ID),
		checkOptionalID("threadId", p.ThreadID),
		checkOptionalID("callId", p.CallID),
		checkOptionalID("by", p.By),
	)
}
