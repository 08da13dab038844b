package persist

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Reference names an interaction by its ID or, if that is empty, by its call.
type Reference struct{ ID, ThreadID, CallID string }

// MissingCall is the error for an interaction whose call is not there.
func (i Interaction) MissingCall() error {
	return &MalformedError{Record: "interaction " + i.ID, Cause: errors.New("its call is missing")}
}

// Ask stores a question, and its call too if that is not stored yet. A call has one
// open question at most, so an earlier one is cancelled as changed.
type Ask struct {
	command
	Call Call
	// First is as in [Start].
	First       bool
	Interaction Interaction
}

func (c *Ask) run(tx *transaction) error {
	r, err := tx.writable(c.Call.Key, c.First)
	if err := cmp.Or(err, tx.checkParent(&c.Call)); err != nil {
		return err
	}
	if _, err := tx.advance(r, Event{Kind: Asked, Call: c.Call}); err != nil {
		return err
	}
	tx.CancelQuestions(r.ID, protocol.ReasonChanged)
	tx.AddQuestion(r, c.Interaction)
	tx.notifyOfQuestion(r, c.Interaction)
	return nil
}

// Withdraw cancels a question of a call that goes on. An answer that came first wins.
type Withdraw struct {
	command
	ID     string
	Reason protocol.Reason

	// Interaction is the question as it now stands.
	Interaction Interaction
}

func (c *Withdraw) run(tx *transaction) error {
	i, r, err := tx.lockQuestion(Reference{ID: c.ID})
	c.Interaction = i
	if err != nil || !i.Open() {
		return err
	}
	if _, err := tx.advance(r, Event{Kind: Settled}); err != nil {
		return err
	}
	c.Interaction.Reason = c.Reason
	tx.CancelQuestions(r.ID, c.Reason)
	return nil
}

// Values knows what a submitted value may be. Its methods have no side effect.
type Values interface {
	// Check returns a [protocol.Error] unless the value fits the question.
	Check(Question, json.RawMessage) error
	// CheckEdit does the same for the arguments that a person gives a call in place of its own.
	CheckEdit(q Question, call *Record, arguments json.RawMessage) error
	// Equal reports whether two values are the same, however they are spelt.
	Equal(a, b json.RawMessage) bool
}

// Answer records a person's answer. The same answer may be given again.
type Answer struct {
	command
	Reference Reference
	Answer    protocol.Answer
	Values    Values
	// TakeOver has this process take the call over, if nobody holds it.
	TakeOver bool

	// Interaction has the answer, and Record is its call.
	Interaction Interaction
	Record      *Record
	// Repeated says that it had this answer already. Interaction then says who gave it first.
	Repeated bool
	// Taken is what this process has taken over, if anything: the call, or the program that made it.
	Taken *Record
}

func (c *Answer) run(tx *transaction) (err error) {
	if c.Interaction, c.Record, err = tx.lockQuestion(c.Reference); err != nil {
		return err
	}
	answer := c.normalized()
	if err := c.check(answer); err != nil {
		return err
	}
	c.Repeated = c.Interaction.Answer != nil
	if c.Taken, err = c.toTake(tx); err != nil {
		return err
	}
	if !c.Repeated {
		settled := Event{Kind: Settled}
		if c.Interaction.Kind == protocol.KindApproval && answer.Action != protocol.Submit {
			settled.Person = answer.By
		}
		if _, err := tx.advance(c.Record, settled); err != nil {
			return err
		}
		c.Interaction.Answer = &answer
		tx.AnswerQuestion(c.Record, c.Interaction)
	}
	if c.Taken != nil {
		return tx.take(c.Taken, Event{Kind: TakenOver})
	}
	return nil
}

// toTake returns the record to take over, or nil.
func (c *Answer) toTake(tx *transaction) (r *Record, err error) {
	if !c.TakeOver {
		return nil, nil
	}
	r = c.Record
	if r.ParentContinues && r.Owner == Nobody {
		r, _, err = tx.CallByKey(r.Parent)
	}
	if r == nil || r.Owner != Nobody || r.Delivery != Owed {
		return nil, err
	}
	_, err = tx.Questions(r.ID) // Its other questions may be malformed, which must show before a write.
	return r, err
}

// normalized drops the parts of the answer that mean nothing for its action and question.
func (c *Answer) normalized() protocol.Answer {
	answer := c.Answer
	submitted := answer.Action == protocol.Submit
	if !submitted {
		answer.Value = nil
		answer.Arguments = nil
	}
	if answer.Arguments != nil && c.Interaction.ApprovesCall() && c.Values.Equal(answer.Arguments, c.Record.Arguments) {
		answer.Arguments = nil
	}
	// The question has said what is covered, and that is not an edit.
	answer.Remember = answer.Remember && submitted && c.Interaction.canRemember() && answer.Arguments == nil
	answer.By = cmp.Or(answer.By, "host")
	return answer
}

const notRemembered = "an approval cannot be remembered for the thread %s, which all conversations of an MCP host " +
	"in one folder share: approve this call alone, or name a thread with `toolsidecar mcp --thread`"

func (c *Answer) check(answer protocol.Answer) error {
	question := c.Interaction.Question
	earlier := c.Interaction.Answer
	reason := c.Interaction.Reason
	switch {
	case reason != "":
		return protocol.Errorf(protocol.Conflict, "the question was cancelled (%s): %s", reason, reason.Explain())
	case earlier != nil && !c.same(*earlier, answer):
		const taken = "the question already has another answer: %s"
		return protocol.Errorf(protocol.Conflict, taken, earlier.Describe(question.Kind))
	case earlier != nil, answer.Action != protocol.Submit:
		return nil
	case c.Answer.Remember && question.Kind == protocol.KindApproval && protocol.IsSharedThread(c.Record.ThreadID):
		return protocol.Errorf(protocol.InvalidInput, notRemembered, c.Record.ThreadID)
	case answer.Arguments != nil && !question.ApprovesCall():
		return protocol.Errorf(protocol.InvalidInput, "only the approval of a call can change its arguments")
	case answer.Arguments != nil:
		return cmp.Or(c.Values.Check(question, answer.Value), c.Values.CheckEdit(question, c.Record, answer.Arguments))
	}
	return c.Values.Check(question, answer.Value)
}

// same reports whether two answers differ only in who gave them.
func (c *Answer) same(a, b protocol.Answer) bool {
	sameChoice := a.Action == b.Action && a.Reason == b.Reason && a.Remember == b.Remember
	return sameChoice && c.Values.Equal(a.Value, b.Value) && c.Values.Equal(a.Arguments, b.Arguments)
}

// FindQuestion reads a question, open or not, and its call.
type FindQuestion struct {
	command
	Reference Reference

	Interaction Interaction
	Record      *Record
}

func (c *FindQuestion) run(tx *transaction) (err error) {
	c.Interaction, c.Record, err = tx.lockQuestion(c.Reference)
	return err
}

// lockQuestion takes the lock, and returns an interaction with its call. If the
// call's owner or worker has died, that is reconciled first, so a lost question takes no answer.
func (tx *transaction) lockQuestion(ref Reference) (Interaction, *Record, error) {
	tx.Lock()
	i, r, err := tx.findQuestion(ref)
	if err != nil || !r.heldByOther(tx.Self()) && r.Job.Worker == Nobody {
		return i, r, err
	}
	tx.reconcile()
	return tx.findQuestion(ref)
}

func (tx *transaction) findQuestion(ref Reference) (Interaction, *Record, error) {
	found, err := tx.FindQuestions(ref)
	switch {
	case err != nil:
	case len(found) == 1:
		r, err := tx.Call(found[0].Call)
		if r == nil && err == nil {
			err = found[0].MissingCall()
		}
		return found[0], r, err
	case len(found) > 1:
		const ambiguous = "more than one interaction had the callId %q: name it by id"
		err = protocol.Errorf(protocol.Conflict, ambiguous, ref.CallID)
	case ref.ID == "":
		const unasked = "thread %q has no interaction for the call %q"
		err = protocol.Errorf(protocol.NotFound, unasked, ref.ThreadID, ref.CallID)
	case strings.HasPrefix(ref.ID, protocol.JobPrefix):
		const isJob = "there is no interaction %q: that is a job's id, and `toolsidecar jobs` shows its question's"
		err = protocol.Errorf(protocol.NotFound, isJob, ref.ID)
	default:
		err = protocol.Errorf(protocol.NotFound, "there is no interaction %q", ref.ID)
	}
	return Interaction{}, nil, err
}
