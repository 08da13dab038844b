package dyntools

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

var errExpired = errors.New("nobody answered the question before it expired")

// question is an interaction of one of this process's jobs. The runtime's lock
// guards it until settled is closed.
type question struct {
	persist.Interaction
	job     *job
	settled chan struct{}
	err     error // it could not be stored or withdrawn
	expiry  *time.Timer

	stored    bool // a host may know of it
	announced bool // by this process
	used      bool // the tool has had its answer in this run
}

// answers reports whether the question's answer serves for another. A refusal
// to approve the call stands whatever has changed since.
func (q *question) answers(asked persist.Question, basis persist.Digest) bool {
	if q.Answer == nil || q.Kind != asked.Kind || q.Connection != asked.Connection {
		return false
	}
	if q.Kind == protocol.KindApproval {
		return q.Basis == basis || q.ofTheCall() && q.Answer.Action != protocol.Submit
	}
	return q.Basis == basis && !q.used
}

// ofTheCall reports whether the question asks to approve the call itself.
func (q *question) ofTheCall() bool { return q.Kind == protocol.KindApproval && q.Connection == "" }

// inquire returns a person's answer: a recorded one, or else that to an open
// question, which it stores if need be.
func (j *job) inquire(ctx context.Context, asked persist.Question, basis persist.Digest) (*protocol.Answer, error) {
	j.recordDigests()
	rt := j.rt
	rt.mu.Lock()
	q, err := j.questionLocked(ctx, asked, basis)
	rt.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := j.await(ctx, q); err != nil {
		return nil, err
	}
	return q.Answer, nil
}

func (j *job) questionLocked(ctx context.Context, asked persist.Question, basis persist.Digest) (*question, error) {
	if err := cmp.Or(j.ctx.Err(), ctx.Err()); err != nil {
		return nil, err
	}
	var recorded *question
	for _, q := range j.questions {
		if q.answers(asked, basis) && (recorded == nil || asked.Kind == protocol.KindApproval) { // the latest word on an approval
			recorded = q
		}
	}
	if recorded != nil {
		recorded.used = true
		return recorded, nil
	}
	if q := j.openQuestionLocked(); q != nil && q.Basis == basis {
		j.waitOnLocked(q)
		return q, nil
	}
	return j.publishLocked(asked, basis)
}

// await waits until a question settles, and returns why it has no answer.
func (j *job) await(ctx context.Context, q *question) error {
	select {
	case <-q.settled:
	case <-ctx.Done():
		j.rt.mu.Lock()
		j.withdrawLocked(q, protocol.ReasonWithdrawn)
		j.rt.mu.Unlock()
	case <-j.ctx.Done():
	}
	select {
	case <-q.settled:
	case <-j.ctx.Done():
	}
	switch {
	case j.ctx.Err() != nil:
		return j.ctx.Err()
	case q.Answer != nil:
		return nil
	case q.err == nil && q.Reason == protocol.ReasonExpired:
		return errExpired
	}
	return cmp.Or(q.err, ctx.Err(), context.Canceled)
}

// awaitInherited waits for the question at which an earlier run was cut off, so
// that the tool runs again only when it can get further.
func (j *job) awaitInherited() error {
	if !j.storable {
		return nil
	}
	j.rt.mu.Lock()
	q := j.openQuestionLocked()
	if q != nil && j.activeLocked() {
		j.waitOnLocked(q)
	}
	j.rt.mu.Unlock()
	if q == nil {
		return nil
	}
	return j.await(j.ctx, q)
}

func (j *job) inheritQuestionsLocked(interactions []persist.Interaction) {
	for _, i := range interactions {
		j.addQuestionLocked(i).stored = true
	}
}

func (j *job) addQuestionLocked(i persist.Interaction) *question {
	rt := j.rt
	q := &question{Interaction: i, job: j, settled: make(chan struct{})}
	j.questions = append(j.questions, q)
	if !i.Open() {
		close(q.settled)
		return q
	}
	rt.questions[q.ID] = q
	q.expiry = rt.after(time.Until(q.CreatedAt.Add(rt.options.QuestionExpiry)), func() { j.withdrawLocked(q, protocol.ReasonExpired) })
	rt.watchLocked()
	return q
}

func (j *job) openQuestionLocked() *question {
	if n := len(j.questions); n > 0 && j.questions[n-1].Open() {
		return j.questions[n-1]
	}
	return nil
}

// publishLocked stores a question, and announces it once that is committed.
func (j *job) publishLocked(asked persist.Question, basis persist.Digest) (*question, error) {
	rt, task := j.rt, j.lead.task
	if len(rt.questions) >= rt.options.QuestionLimit {
		return nil, failf("The sidecar is busy: %d questions are open already. Try again later.", len(rt.questions))
	}
	task.Hold(fence.Publication) // cannot fail: the job is not stopped
	replaced, before := j.openQuestionLocked(), j.record
	q := j.addQuestionLocked(persist.Interaction{
		Question: printable(rt.options.Secrets.maskQuestion(asked)), ID: newQuestionID(), Basis: basis, CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
	})
	q.used = true
	j.parkLocked()
	call, interaction := j.storedCallLocked(), q.Interaction
	j.record.exists, j.record.parked = true, true
	rt.doLocked(func(tx *persist.Tx) error {
		_, err := tx.Ask(call, interaction)
		return err
	}, func(err error) {
		defer task.Release(fence.Publication)
		rt.settleLocked(replaced, nil, protocol.ReasonChanged)
		if err != nil {
			j.unstoredLocked(before, err)
			rt.failQuestionLocked(q, unrecorded(err))
		} else if q.stored = true; q.Open() && !j.lead.answered {
			j.waitOnLocked(q)
		}
	})
	j.releaseEarlyLocked()
	return q, nil
}

// newQuestionID returns 80 random bits that are easy to type.
func newQuestionID() string { return strings.ToLower(rand.Text()[:16]) }

func printable(q persist.Question) persist.Question {
	choices := q.Choices
	q.Title, q.Body, q.Choices = protocol.Printable(q.Title), protocol.Printable(q.Body), nil
	for _, choice := range choices {
		q.Choices = append(q.Choices, protocol.Printable(choice))
	}
	return q
}

// parkLocked gives up what a job does not hold while a person is asked.
func (j *job) parkLocked() {
	j.releaseSlotLocked()
	j.clock.pause()
}

// waitOnLocked announces a stored question.
func (j *job) waitOnLocked(q *question) {
	rt := j.rt
	j.parkLocked()
	j.announceLocked(q)
	if rt.finishing {
		rt.pollLocked(func() { rt.detachLocked(q) })
	}
}

func (j *job) announceLocked(q *question) {
	q.announced = true
	call := j.stored
	call.TurnID, call.CallID = j.lead.params.TurnID, j.lead.params.CallID
	wire := wireInteraction(q.Interaction, call, false)
	wire.ParentCallID = j.parentCallIDLocked()
	emitLocked(j.rt, j.rt.events.Requested, wire, len(q.Body)+len(call.Arguments))
}

func wireInteraction(i persist.Interaction, call persist.Call, detached bool) protocol.Interaction {
	if i.Schema == nil {
		i.Schema = json.RawMessage("null")
	}
	return protocol.Interaction{
		ID: i.ID, ThreadID: call.ThreadID, TurnID: call.TurnID, CallID: call.CallID, Tool: call.Tool,
		Kind: i.Kind, Title: i.Title, Body: i.Body, Schema: i.Schema, Choices: i.Choices,
		Arguments: call.Arguments, Detached: detached, CreatedAt: i.CreatedAt,
	}
}
