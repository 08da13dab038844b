package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// question is an interaction of a live call. It is closed when its call need wait for it
// no longer. It is settled, and the host is told, only when the store says so.
type question struct {
	persist.Interaction
	call   *Call
	closed chan struct{} // From then on, Interaction and err do not change.
	err    error         // It could not be stored or withdrawn.
	expiry *time.Timer

	storing   bool // The store has yet to take it.
	announced bool // by this process
	used      bool // The work has had its answer in this run.
	setAside  bool // It is an approval whose answer the work could not act on.
}

// Questions returns the call's interactions, oldest first.
func (c *Call) Questions() (interactions []persist.Interaction) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	for _, q := range c.questions {
		interactions = append(interactions, q.Interaction)
	}
	return interactions
}

// Asked is a question that has been put. To wait for it is a step of its own, so that the frames
// which built it have returned by then. A waiting call's stack then shrinks to half.
type Asked struct{ question *question }

// Ask puts a question to a person, unless it has a recorded answer or is open already. The call
// gives up its slot for the wait, and its clock stands still.
func (c *Call) Ask(ctx context.Context, asked persist.Interaction, d Details) (Asked, error) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	q, err := c.askLocked(ctx, asked, d)
	return Asked{q}, err
}

// Answer waits for the person's answer. If ctx ends, the question is withdrawn.
func (a Asked) Answer(ctx context.Context) (*protocol.Answer, error) {
	if err := a.question.call.await(ctx, a.question); err != nil {
		return nil, err
	}
	return a.question.Answer, nil
}

func (c *Call) askLocked(ctx context.Context, asked persist.Interaction, d Details) (*question, error) {
	if err := cmp.Or(c.ctx.Err(), ctx.Err()); err != nil {
		return nil, err
	}
	if q := c.recordedAnswerLocked(asked); q != nil {
		q.used = true
		return q, nil
	}
	if q := c.openQuestionLocked(); q != nil && q.Basis == asked.Basis {
		c.waitOnLocked(q)
		return q, nil
	}
	if open := len(c.engine.questions); open >= c.engine.options.QuestionLimit {
		return nil, sentence("The sidecar is busy: %d questions are open already. Try again later.", open)
	}
	return c.publishLocked(asked, d), nil
}

// recordedAnswerLocked returns the latest word on an approval. Any other answer is
// given once, in the order recorded.
func (c *Call) recordedAnswerLocked(asked persist.Interaction) (found *question) {
	for _, q := range c.questions {
		switch {
		case q.setAside || !q.Serves(asked.Question, asked.Basis):
			if q.ApprovesCall() && asked.ApprovesCall() { // It has taken the place of the earlier ones.
				found = nil
			}
		case asked.Kind == protocol.KindApproval:
			found = q
		case !q.used:
			return q
		}
	}
	return found
}

// SetAnswerAside has the next request for the call's approval put to a person anew.
func (c *Call) SetAnswerAside() {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	for _, q := range c.questions {
		q.setAside = q.ApprovesCall()
	}
}

// publishLocked stores a question, and announces it once that is committed.
func (c *Call) publishLocked(asked persist.Interaction, d Details) *question {
	e := c.engine
	task := c.lead.task
	task.Hold(fence.Publication) // It cannot fail, since the call is not stopped.
	replaced := c.openQuestionLocked()
	asked.ID = strings.ToLower(rand.Text()[:16]) // These are 80 random bits that are easy to type.
	asked.CreatedAt = time.Now().UTC().Truncate(time.Millisecond)
	q := c.addQuestionLocked(asked)
	q.used = true
	q.storing = true
	c.parkLocked()
	ask := &persist.Ask{Call: c.describeLocked(d), First: !c.record.Stored(), Interaction: asked}
	undo := c.undoLocked()
	c.predictLocked(persist.Event{Kind: persist.Asked, Call: ask.Call})
	e.submit(ask, func(err error) {
		defer task.Release(fence.Publication)
		q.storing = false
		if err != nil {
			e.forgetLocked(q)
			q.failLocked(err)
			undo(err)
			return
		}
		if replaced != nil {
			e.settleLocked(replaced.ID, nil, protocol.ReasonChanged)
		}
		if q.Open() && !c.lead.answered {
			c.waitOnLocked(q)
		}
	})
	c.submitEarlyAnswersLocked()
	return q
}

func (c *Call) addQuestionLocked(i persist.Interaction) *question {
	e := c.engine
	q := &question{Interaction: i, call: c, closed: make(chan struct{})}
	c.questions = append(c.questions, q)
	if !i.Open() {
		close(q.closed)
		return q
	}
	e.questions[q.ID] = q
	left := time.Until(q.CreatedAt.Add(e.options.QuestionExpiry))
	q.expiry = e.after(left, func() { c.withdrawLocked(q, protocol.ReasonExpired) })
	e.pollAnswersLocked()
	return q
}

func (c *Call) openQuestionLocked() *question {
	if n := len(c.questions); n > 0 && c.questions[n-1].Open() {
		return c.questions[n-1]
	}
	return nil
}

// await waits until a question is closed, and returns why it has no answer.
func (c *Call) await(ctx context.Context, q *question) error {
	select {
	case <-q.closed:
	case <-c.ctx.Done():
	case <-c.outdated:
		return cmp.Or(c.ctx.Err(), ErrOutdated)
	case <-ctx.Done():
		c.engine.mu.Lock()
		c.withdrawLocked(q, protocol.ReasonWithdrawn)
		c.engine.mu.Unlock()
	}
	select {
	case <-q.closed:
	case <-c.ctx.Done():
	}
	switch {
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case q.Answer != nil:
		return nil
	case q.Reason == protocol.ReasonExpired:
		return ErrExpired
	}
	return cmp.Or(q.err, ctx.Err(), context.Canceled)
}

// AwaitInherited waits for the question at which an earlier run was cut off, so
// that the tool runs again only when it can get further.
func (c *Call) AwaitInherited() error {
	c.engine.mu.Lock()
	q := c.openQuestionLocked()
	if q != nil && c.phase == running {
		c.waitOnLocked(q)
	}
	c.engine.mu.Unlock()
	if q == nil {
		return nil
	}
	return c.await(c.ctx, q)
}

// GoOn takes back what a running tool gave up for its question, and commits that it goes on.
func (c *Call) GoOn(d Details) error {
	err := c.TakeSlot()
	c.engine.mu.Lock()
	parked := c.record.Parked()
	c.engine.mu.Unlock()
	if err == nil && parked {
		err = c.Start(d)
	}
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	if err != nil && c.ctx.Err() == nil { // It must not go on unrecorded.
		c.breakLocked(&CutOffError{Cause: strings.TrimSuffix(err.Error(), ".")})
	}
	if c.phase == running {
		c.clock.resume()
	}
	return err
}

// parkLocked gives up what a call does not hold while a person is asked.
func (c *Call) parkLocked() {
	c.releaseSlotLocked()
	c.clock.pause()
}

// waitOnLocked announces a question, once. If input has ended, the call is detached,
// unless a last poll finds an answer.
func (c *Call) waitOnLocked(q *question) {
	c.parkLocked()
	if q.storing { // This is called again once it is stored.
		return
	}
	if !q.announced {
		c.announceLocked(q)
	}
	if c.engine.finishing {
		c.engine.pollLocked(func() {
			if q.Open() {
				c.engine.detachLocked(c)
			}
		})
	}
}

func (c *Call) announceLocked(q *question) {
	q.announced = true
	wire := WireInteraction(q.Interaction, &c.record)
	wire.ThreadID = c.lead.name.thread
	wire.TurnID = c.lead.turnID
	wire.CallID = c.lead.name.call
	wire.Job = c.jobIDLocked()
	wire.ParentCallID = c.parentCallIDLocked()
	listener := c.engine.options.Listener
	c.engine.postLocked(message{size: len(wire.Body) + len(wire.Arguments), run: func() { listener.Requested(wire) }})
}

// announceAgainLocked repeats the question that the call waits on, if the host has had it.
func (c *Call) announceAgainLocked() {
	if q := c.openQuestionLocked(); q != nil && q.announced {
		c.announceLocked(q)
	}
}

// WireInteraction returns a question as a host gets it.
func WireInteraction(i persist.Interaction, r *persist.Record) protocol.Interaction {
	if i.Schema == nil {
		i.Schema = json.RawMessage("null")
	}
	wire := protocol.Interaction{
		ID: i.ID, Kind: i.Kind, Title: i.Title, Body: i.Body, Schema: i.Schema, Choices: i.Choices,
		ThreadID: r.ThreadID, TurnID: r.TurnID, CallID: r.CallID, Tool: r.Tool, Arguments: r.RunsWith(),
		Agent: r.Agent, Cwd: r.Cwd,
		Detached: r.Owner == persist.Nobody && r.Job.Worker == persist.Nobody, CreatedAt: i.CreatedAt,
	}
	if i.ApprovesCall() {
		wire.Arguments = r.Arguments
	}
	if i.Approval != nil {
		wire.Approval = new(*i.Approval)
		wire.Approval.InputSchema = i.Input
	}
	if r.IsJob() {
		wire.Job = r.Job.ID
	}
	return wire
}
