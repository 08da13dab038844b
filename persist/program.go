package persist

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// ListChildren reads the stored calls of a program that the sidecar runs.
type ListChildren struct {
	command
	Parent Digest

	// Children have only the start of their arguments and results. A malformed one is nil.
	Children []*Record
}

func (c *ListChildren) run(tx *transaction) error {
	tx.requireCurrent()
	c.Children = tx.children(c.Parent)
	return nil
}

// AddSteps stores steps of an open program of this process.
type AddSteps struct {
	command
	Key   Digest
	Steps [][]byte
}

func (c *AddSteps) run(tx *transaction) error {
	r, err := tx.lockCall(c.Key)
	if r != nil && r.Open() && r.Owner == tx.Self() {
		for _, step := range c.Steps {
			tx.AddStep(r.ID, step)
		}
	}
	return err
}

// ListSteps reads the steps of an open program, oldest first.
type ListSteps struct {
	command
	Key Digest

	Steps [][]byte
}

func (c *ListSteps) run(tx *transaction) error {
	tx.requireCurrent()
	r, _, err := tx.CallByKey(c.Key)
	if r != nil {
		c.Steps = tx.Steps(r.ID)
	}
	return err
}

// ErrProgramEnded refuses a question or a start of a call whose program has ended. It is a [protocol.Conflict].
var ErrProgramEnded error = protocol.Errorf(protocol.Conflict, "the program that made the call has ended")

// checkParent refuses a call of a program that has ended. Another process may have stopped or
// cancelled the program, whose own process has yet to find that out.
func (tx *transaction) checkParent(call *Call) error {
	if !call.Nested() {
		return nil
	}
	parent, _, err := tx.CallByKey(call.Parent)
	if parent != nil && !parent.Open() {
		return ErrProgramEnded
	}
	return err
}

// endProgram drops the steps of a program that has just ended, and cuts off the calls that it
// has left open. It returns their questions, which it cancels.
func (tx *transaction) endProgram(r *Record) (cancelled []protocol.Settled) {
	tx.DropSteps(r.ID)
	disowned := Event{Kind: Disowned, Reason: cmp.Or(r.Reason, protocol.ReasonLost)}
	for child := range tx.records(tx.OpenChildren(r.Key)) {
		questions, _ := tx.advance(child, disowned) // It is never refused.
		cancelled = append(cancelled, questions...)
	}
	return cancelled
}

// loadChildren reads the calls of a program that was cut off with no result of its own.
func (tx *transaction) loadChildren(r *Record) {
	if r.State == protocol.CallUnknown && r.Result == nil {
		r.Children = tx.children(r.Key)
	}
}

func (tx *transaction) children(parent Digest) (children []*Record) {
	for _, id := range tx.Children(parent) {
		child, err := tx.Call(id)
		tx.Skip(err)
		if child != nil {
			child.abridge()
		}
		children = append(children, child)
	}
	return children
}

// maxQuoted is how many bytes of its arguments, and of its result, an abridged record has.
const maxQuoted = 1000

// abridge keeps enough of a record to quote it, as all of a program's may not fit in memory.
// A person's edit stays whole, since the model has no other way to know it.
func (r *Record) abridge() {
	r.Arguments = slices.Clone(r.Arguments[:min(len(r.Arguments), maxQuoted)])
	if r.Result == nil {
		return
	}
	short := Result{Success: r.Result.Success, Own: r.Result.Own}
	short.Structured = slices.Clone(r.Result.Structured[:min(len(r.Result.Structured), maxQuoted)])
	left := maxQuoted
	for _, item := range r.Result.Items {
		text := item.URL()
		if item.Text != nil {
			text = *item.Text
		}
		if left > 0 {
			short.Items = append(short.Items, protocol.TextItem(strings.Clone(text[:min(len(text), left)])))
		}
		left -= len(text) + 1
	}
	r.Result = &short
}

// CheckProgram is refused as [protocol.InvalidInput] unless a program that a provider
// runs is open.
type CheckProgram struct {
	command
	ThreadID, CallID string
	// Complete also ends the program for good.
	Complete bool
}

func (c *CheckProgram) run(tx *transaction) error {
	tx.requireCurrent() // A write that is delayed may stop the program.
	if c.Complete {
		tx.Lock()
	}
	switch found, completed := tx.Program(c.ThreadID, c.CallID); {
	case !found:
		const unknown = "the program %q has not started in this thread, or was stopped"
		return protocol.Errorf(protocol.InvalidInput, unknown, c.CallID)
	case completed:
		return protocol.Errorf(protocol.InvalidInput, "the program %q has completed", c.CallID)
	case c.Complete:
		tx.CompleteProgram(c.ThreadID, c.CallID)
	}
	return nil
}

// lendToProgram notes that a program borrows an earlier call's outcome, if the program may be
// replayed. This call then finds it again, and the program's other calls do not.
func (c *Claim) lendToProgram(tx *transaction) {
	if !c.Call.ParentContinues || !c.Retry {
		return
	}
	c.addKey(tx)
	loan := c.Call
	loan.Key = loanKey(c.Call.Parent, c.Record.Key)
	tx.AddKey(c.Record.ID, loan, true)
}

func (tx *transaction) wasLent(program Digest, earlier *Record) bool {
	r, _, _ := tx.CallByKey(loanKey(program, earlier.Key)) // It is earlier, which has just been read.
	return r != nil
}

// loanKey is the further key of an earlier call whose outcome a program has had.
func loanKey(program, earlier Digest) Digest {
	return sha256.Sum256(append(program[:], earlier[:]...))
}
