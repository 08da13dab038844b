// Package persist says what toolsidecar stores, and by which rules. It has no SQL.
//
// A [Record] is a stored call, and [Next] is the only way in which one changes. A
// [Command] asks for a change or a read. A [Queue] hands commands to a [Store] in
// order, many to a commit, and decides what happens when a write fails.
//
// Many processes may share a store. Each owns the calls that it stores for as long
// as it lives. Another may answer their questions, and takes them over only once
// their owner has died or let them go.
package persist

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Store is a place where state is kept, as one process and one agent see it.
// Package conformance/storetest has the tests that every store must pass.
type Store interface {
	// Apply carries out a batch with [Run], in one commit that is on disk when it
	// returns. If err is not nil, nothing of the batch was written. ctx bounds only
	// the wait for other processes. One batch is applied at a time.
	Apply(ctx context.Context, batch Batch) (refusals []error, err error)

	// Name tells a person which store this is. It holds no secret.
	Name() string
	// Close gives up the store, and with it all calls that this process owns.
	Close() error

	Reader
	Liveness
	Blobs
	Outputs
}

// Batch is the commands of one commit.
type Batch struct {
	Commands []Command
	// Blocked, if set, is why nothing may be written now. A command that only
	// reads is still carried out, and any other fails with this error.
	Blocked error
}

// ErrLocked is wrapped by a store that has waited in vain for another process.
var ErrLocked = errors.New("another process has locked it")

// Reader has the reads that every call needs. They are safe for concurrent use.
// They do not wait for a [Queue], so they miss what is still in it.
type Reader interface {
	// Thread returns a thread's record, or nil.
	Thread(id string) (*Thread, error)
	// Threads returns the ids of a workspace's threads.
	Threads(workspace string) ([]string, error)
	// HasUnstarted reports whether a call of a tool is stored that has had no
	// effect, such as one that was put to a person.
	HasUnstarted(tool string) (bool, error)
	// Version stays the same until some process stores a thread, a question or a notification,
	// changes a job or cancels a call. It is asked for each call, so it must cost next to nothing.
	Version() uint64
	// Revision stays the same until some process commits any change.
	Revision() (int64, error)
}

// Liveness tells which of a store's processes are alive.
type Liveness interface {
	// Self names this process.
	Self() Owner
	// Alive reports whether another process still runs. One that has died stays dead.
	Alive(Owner) (bool, error)
}

// RemoveFilesOfDead removes the entries of a folder that are named for a dead process: by its
// [Owner], or by that and a hyphen and more. One that stays is tried again the next time.
func RemoveFilesOfDead(dir string, processes Liveness) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), "-")
		id, err := strconv.ParseInt(name, 10, 64)
		if err != nil || Owner(id) == processes.Self() {
			continue
		}
		if alive, err := processes.Alive(Owner(id)); err == nil && !alive {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// Tables are the rows of a store, during one [Store.Apply]. They hold no rules: a
// method finds or writes what it is told to.
//
// A fault of the store fails the whole batch, so no method returns one. The first is
// kept for Err, and from then on nothing is found or written. The only error that a
// method returns is a [*MalformedError].
type Tables interface {
	CallTable
	QuestionTable
	JobTable
	StepTable
	NotificationTable
	AgentTable

	// Lock keeps other processes from writing until the commit. A command calls it
	// before it writes, and before it reads what a write depends on: what was read
	// earlier may be out of date. A batch in which none does so works while the store
	// is locked or full.
	Lock()
	Err() error
	Self() Owner
	Now() time.Time
	// Skip reports a malformed record that is passed over. It ignores nil.
	Skip(malformed error)
	// Do carries out a command that has no rules here, such as those of plain.go, and returns its refusal, if any.
	Do(Command) error

	// DeadOwners returns the processes that have died, and have not been removed.
	DeadOwners() []Owner
	// RemoveOwner forgets one, so that [Nobody] owns its calls. It returns how many of
	// them are waiting or ready, and must not take longer for many.
	RemoveOwner(Owner) (detached int)

	// StrayThreads returns the threads with no record that have calls or programs to stop.
	StrayThreads() []string
	// Program looks up a program that a provider runs.
	Program(threadID, callID string) (found, completed bool)
	CompleteProgram(threadID, callID string)
	// DropPrograms forgets the open programs of a turn or, for "", of a thread.
	DropPrograms(threadID, turnID string)
}

// CallTable holds the records of calls. A search returns their ids.
type CallTable interface {
	// Call returns a record, or nil.
	Call(id int64) (*Record, error)
	// CallByKey returns the record that was sent under a key, or nil. earlier is as
	// it was given to AddKey.
	CallByKey(Digest) (r *Record, earlier bool, err error)
	// AddKey has a call found under the key and the ids of a request for it.
	AddKey(id int64, request Call, earlier bool)
	// AddWork has SameWork and MayRepeat find a call by a further work than its own.
	AddWork(id int64, work Digest)
	// SaveCall writes what [Next] has made of a record, and gives a new one its ID and its Agent. A new
	// one is not written, and gets no ID, if HasCall knows its key.
	// An owner that the store does not know yet is added.
	SaveCall(before Record, after *Record)
	ListCalls(*ListCalls) []*Record
	// FindCalls finds the call whose question, job or entry has a reference's ID. Failing that,
	// it finds those with that callId, oldest first. It looks at all agents if the store sees them.
	FindCalls(Reference) []int64
	// CancelledCalls finds the undelivered calls of this process that a person has cancelled.
	CancelledCalls() []int64
	// TrimFailures removes all but the latest of the agent's noted failures.
	TrimFailures(keep int)

	// HasCall reports whether a record has a key as its own.
	HasCall(Digest) bool
	// MayRepeat reports whether SameWork would find anything, or AddKey was given the call's key.
	MayRepeat(call Call, since time.Time) bool
	// SameWork finds the calls in a call's lineage with its tool and arguments that
	// block repeats and ended after since. With undelivered, it adds those that are
	// undelivered and have another origin than this process. Those with the fewest
	// retries come first, and then the oldest.
	SameWork(call Call, since time.Time, undelivered bool) []int64
	// BlockingBefore finds the calls with the same work that block, and had ended before a time.
	BlockingBefore(Call, time.Time) []int64
	// EffectsSince reports whether another call with effects has begun since r did, in
	// r's thread or in that of its repeat. It leaves out calls with r's work and
	// folder, r's children, and the repeat's parent.
	EffectsSince(r *Record, repeat Call) bool
	// Children finds the calls that a program made, in the order of their call ids.
	Children(parent Digest) []int64
	// OpenChildren finds those of them that have not ended.
	OpenChildren(parent Digest) []int64
	// Active finds the open calls that must be rewritten if a process dies: those that it is the
	// worker of, and those that it owns and runs, but for the ones that wait and would survive it.
	Active(Owner) []int64
	// Overdue finds the calls that nobody owns, and that have waited too long.
	Overdue() []int64
	// InScope finds a thread's undelivered calls within a scope, but for the ended
	// ones whose origin is this process.
	InScope(threadID string, scope Scope) []int64
	// Unowned finds the undelivered calls of a thread and its sub-agents that nobody owns.
	Unowned(threadID string) []int64

	// Tell notes that a thread's model has been told of a call, and Untell takes that back.
	Tell(id int64, telling Telling)
	Untell(id int64, threadID string)
	// WasTold reports whether a thread had been told of a call when it sent a request.
	// A fork or a sub-agent knows what its source had been told before it began. A
	// program that was told in the model's place never counts as told.
	WasTold(id int64, threadID string, sender Sender) bool
}

// QuestionTable holds interactions.
type QuestionTable interface {
	AddQuestion(*Record, Interaction)
	// Questions returns a call's interactions, oldest first.
	Questions(call int64) ([]Interaction, error)
	// FindQuestions returns up to two interactions that a reference fits.
	FindQuestions(Reference) ([]Interaction, error)
	// AnswerQuestion stores an interaction's Answer. An approval that is to be
	// remembered is kept for the call's thread too.
	AnswerQuestion(*Record, Interaction)
	// CancelQuestions cancels a call's open questions, and returns their ids.
	CancelQuestions(call int64, reason protocol.Reason) []string
}

// JobTable finds jobs, and holds their progress.
type JobTable interface {
	// FindJobs returns the ids of records, oldest first.
	FindJobs(JobSearch) []int64
	// DeadWorkers returns the workers of open jobs that have died.
	DeadWorkers() []Owner
	// AddProgress keeps a job's latest [KeptProgress] messages, until its outcome is delivered.
	AddProgress(call int64, progress Progress)
	// Progress returns the messages whose Seq is over after, oldest first.
	Progress(call, after int64) []Progress
}

// StepTable holds the steps of programs.
type StepTable interface {
	AddStep(call int64, step []byte)
	// Steps returns a program's steps, oldest first.
	Steps(call int64) [][]byte
	DropSteps(call int64)
}

// MalformedError reports a record that toolsidecar cannot have written.
type MalformedError struct {
	Record string
	Cause  error
}

func (e *MalformedError) Error() string {
	return fmt.Sprintf("the record of %s is malformed: %v", e.Record, e.Cause)
}
