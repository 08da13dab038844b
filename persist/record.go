package persist

import (
	"crypto/sha256"
	"encoding/json"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Digest is a SHA-256 sum.
type Digest [32]byte

// Owner names a process.
type Owner int64

// Nobody owns a call whose process has died, or has let it go.
const Nobody Owner = 0

// Recovery says what may be done with a call that was cut off after it started.
type Recovery int

const (
	// Never is for a call with effects. Its outcome is unknown.
	Never Recovery = iota
	// Replay is for a call with effects that may run again from the top if it was
	// cut off at a question. Its questions then get their recorded answers.
	Replay
	// Rerun is for a call with no effects, which may run again wherever it was cut off.
	Rerun
	// Continue is for a program that goes on from its stored steps, wherever it was cut off.
	Continue
)

// Delivery says whether a host is still to hear a call's outcome.
type Delivery string

// The states of delivery. An outcome that is not Done is called undelivered.
const (
	Owed     Delivery = "owed"     // A takeover sends it, or a repeat gets it.
	Withheld Delivery = "withheld" // Its turn was stopped, or a program made it. No takeover sends it.
	Done     Delivery = "done"
)

// Call is what a request says of a call.
type Call struct {
	// Key is the call's identity. It is the same when a host sends the call again.
	Key Digest
	// Work is the same for all calls with the same tool and arguments.
	Work                           Digest
	ThreadID, TurnID, CallID, Tool string
	Arguments                      json.RawMessage
	Caller                         *protocol.Caller
	// Edited are the arguments that a person gave it in place of its own. They are set when it starts.
	Edited json.RawMessage
	// Ruling is nil unless a rule has decided about it.
	Ruling *protocol.Ruling
	// Cwd is the folder that it runs in.
	Cwd string
	// Parent is the key of the program that made it, if the sidecar runs that.
	Parent   Digest
	Recovery Recovery
	// ParentContinues says that the recovery of that program is [Continue].
	ParentContinues bool
	// Background says that its turn had completed when it came.
	Background bool
	// Masked says that Arguments lack a secret which the call had.
	Masked bool
	// OwnSecrets says that it was begun with its thread's secrets.
	OwnSecrets bool
}

// NewKey returns a call's key, given a sum of all that identifies it. The ends of its ids
// replace the start of the sum. So a thread's keys are near one another, in the order of
// any counter in their ids, and a commit of many calls changes few pages of an index.
func NewKey(threadID, callID string, sum Digest) Digest {
	copy(sum[:], "            ")
	copy(sum[max(4-len(threadID), 0):], threadID[max(len(threadID)-4, 0):])
	copy(sum[max(12-len(callID), 4):], callID[max(len(callID)-8, 0):])
	return sum
}

// RunsWith returns the arguments that the call's tool gets.
func (c *Call) RunsWith() json.RawMessage {
	if c.Edited != nil {
		return c.Edited
	}
	return c.Arguments
}

// ReadOnly reports whether the call has no effects.
func (c *Call) ReadOnly() bool { return c.Recovery == Rerun }

// Nested reports whether a program that the sidecar runs made the call.
func (c *Call) Nested() bool { return c.Parent != Digest{} }

// OfProvider reports whether a program that the model's provider runs made the call.
func (c *Call) OfProvider() bool { return c.Caller.IsProgram() && !c.Nested() }

// Sender says when a request was sent and by whom, which decides what its model
// can have known.
type Sender struct {
	At time.Time
	// Program is the id of the host's program that made the request, or "".
	Program string
}

// Record is a stored call. One with no State has not been stored yet.
type Record struct {
	Call
	ID       int64
	Agent    string
	State    protocol.CallState
	Delivery Delivery
	// Owner is the process that holds the call, and Origin the one that stored it.
	// When a process lets a call go, both become [Nobody] or an [Event]'s Heir.
	Owner, Origin Owner
	Job           Job
	// BeganAt is when its tool first ran. Started says that it may have had an effect,
	// so it stays false for a read-only call.
	BeganAt time.Time
	Started bool
	// Refused says that it did not run, because it repeats an earlier call.
	Refused bool
	// Blocks says that its repeats are refused, in the threads that have not been told of it.
	Blocks bool
	// An ended call has a Result, or else the Reason why it was cut off.
	Result             *Result
	Reason             protocol.Reason
	CreatedAt, MovedAt time.Time
	// These name people, and may be empty.
	ApprovedBy, DeniedBy, CancelledBy string
	// Waited is how long it had been waiting or ready at MovedAt.
	Waited time.Duration
	// Untimed adds up the runs that ended in a crash, each until that was found. Nobody knows how long they took.
	Untimed time.Duration
	// Noted and Omitted are the Count and the Omitted of a [Failure], and are zero for a stored call.
	Noted   int
	Omitted string

	// The rest is not stored in the call's row. The commands that return a record fill it in.

	// Interactions are the questions of a call that is taken over, oldest first.
	Interactions []Interaction
	// Children are the calls of a program that was cut off, as [ListChildren] gives them.
	Children []*Record
	// Remembered says that a listed call ran on a remembered approval.
	Remembered bool
}

// Fenced reports whether a stop has kept the call's outcome from its thread. The outcome of
// a program's call is withheld in any case.
func (r *Record) Fenced() bool { return r.Delivery == Withheld && !r.Nested() }

// Stored reports whether the call is in the store.
func (r *Record) Stored() bool { return r.State != "" }

// Open reports whether the call is stored and has not ended.
func (r *Record) Open() bool { return r.Stored() && !r.State.Ended() }

// Parked reports whether the call is open and its tool is not running.
func (r *Record) Parked() bool { return r.Open() && r.State != protocol.CallRunning }

// Question is what a person is asked.
type Question struct {
	Kind    protocol.InteractionKind `json:"kind"`
	Title   string                   `json:"title"`
	Body    string                   `json:"body,omitempty"`
	Schema  json.RawMessage          `json:"schema,omitzero"`
	Choices []string                 `json:"choices,omitempty"`
	// Connection is set for an approval of that connection's credential.
	Connection string `json:"connection,omitempty"`
	// Approval is set for an approval of the call itself.
	Approval *protocol.Approval `json:"approval,omitzero"`
	// Input is the schema of that call's tool, which an edit must fit.
	Input json.RawMessage `json:"input,omitzero"`
	// Values is a digest of the arguments to which that approval is limited if it is
	// remembered. It is empty if there are none.
	Values []byte `json:"values,omitempty"`
}

// Limit returns what a remembered approval rests on, given a question's basis and its Values.
func Limit(basis Digest, values []byte) Digest {
	if len(values) == 0 {
		return basis
	}
	return sha256.Sum256(append(basis[:], values...))
}

// ApprovesCall reports whether the question asks to approve the call itself.
func (q Question) ApprovesCall() bool { return q.Kind == protocol.KindApproval && q.Connection == "" }

func (q Question) canRemember() bool {
	return q.ApprovesCall() && q.Approval != nil && q.Approval.Covers != ""
}

// Interaction is a stored question.
type Interaction struct {
	Question
	ID string
	// Basis is a digest of what was asked. One answer serves all questions that share it.
	Basis     Digest
	CreatedAt time.Time
	// SettledAt is when it was answered or cancelled. It is set only in one that was read from the store.
	SettledAt time.Time
	Answer    *protocol.Answer
	// Reason says why it was cancelled.
	Reason protocol.Reason
	// Seq orders interactions by age, and Call is the ID of the call's record.
	Seq, Call int64
}

// Open reports whether the question waits for its answer.
func (i Interaction) Open() bool { return i.Answer == nil && i.Reason == "" }

// Serves reports whether the interaction's answer holds for a question. A refusal
// to approve the call stands, whatever has changed since.
func (i Interaction) Serves(asked Question, basis Digest) bool {
	if i.Answer == nil || i.Kind != asked.Kind || i.Connection != asked.Connection {
		return false
	}
	return i.Basis == basis || i.ApprovesCall() && i.Answer.Action != protocol.Submit
}
