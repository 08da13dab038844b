package protocol

import (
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

// CallRecord is an entry of the journal.
type CallRecord struct {
	ThreadID   string          `json:"threadId"`
	TurnID     string          `json:"turnId"`
	CallID     string          `json:"callId"`
	Tool       string          `json:"tool"`
	Arguments  json.RawMessage `json:"arguments"`
	Caller     *Caller         `json:"caller,omitempty"`
	State      CallState       `json:"state"`
	Result     *CallResult     `json:"result" jsonschema:"nullable"`
	ApprovedBy string          `json:"approvedBy,omitempty"`
	// Job is the id of the job, if the call is or was one.
	Job string `json:"job,omitempty"`
	// Remembered is true if an earlier approval covered the call, so that nobody was asked.
	Remembered bool `json:"remembered,omitempty"`
	// OwnSecrets is true if the call may run only with its thread's own secrets, and waits for them.
	OwnSecrets bool      `json:"ownSecrets,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	EndedAt    time.Time `json:"endedAt,omitzero"`
	// Unheard is true if the call may have had an effect, and the model is not known to
	// have heard how it ended. It is for Go callers, and is not on the wire.
	Unheard bool `json:"-"`
}
