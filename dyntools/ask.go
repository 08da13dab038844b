package dyntools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// ask puts a running tool's question, and returns when the tool may go on.
func (c *Call) ask(ctx context.Context, q persist.Question) (json.RawMessage, error) {
	if c.job == nil {
		return nil, errors.New("only a call that a runtime made can ask")
	}
	j, choices := c.job, strings.Join(q.Choices, "\x00")
	switch size, limit := len(q.Title)+len(q.Schema)+len(choices), j.rt.options.OutputLimit; {
	case c.guarding:
		return nil, errors.New("a guardrail may not ask questions")
	case !j.tool.asks:
		return nil, fmt.Errorf("the tool %s may not ask questions: it needs the setting asks", j.tool.name)
	case strings.TrimSpace(q.Title) == "":
		return nil, errors.New("the question is empty")
	case size > limit:
		return nil, fmt.Errorf("the question has %d bytes, and the limit is %d", size, limit)
	}
	parts := [][]byte{[]byte(q.Kind), []byte(q.Title), q.Schema, []byte(choices)}
	if !j.tool.readOnly { // a yes for one folder is none for another
		parts = append(parts, []byte(j.call.Cwd))
	}
	basis := digest(parts...)
	select {
	case j.asking <- struct{}{}:
		defer func() { <-j.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	q, err := j.guardQuestion(q)
	if err != nil {
		return nil, cmp.Or(j.ctx.Err(), err)
	}
	answer, err := j.inquire(ctx, q, basis)
	if err = cmp.Or(j.goOn(), j.ctx.Err(), err); err != nil {
		return nil, err
	}
	if answer.Action != protocol.Submit {
		return nil, &DeclinedError{Action: answer.Action, Reason: answer.Reason}
	}
	return answer.Value, nil
}

// goOn takes back what a running tool gave up for its question.
func (j *job) goOn() error {
	err := j.takeSlot()
	j.rt.mu.Lock()
	parked := j.record.parked
	j.rt.mu.Unlock()
	if err == nil && parked {
		err = j.journal()
	}
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	if err != nil && j.ctx.Err() == nil { // it must not go on unrecorded
		j.broken = cutOff(strings.TrimSuffix(err.Error(), "."))
		j.cancel()
	}
	if j.activeLocked() {
		j.clock.resume()
	}
	return err
}

func (j *job) progress(message string) {
	rt := j.rt
	output, err := j.guardOutput(Output{Kind: OutputProgress, Content: []Content{{Text: message}}})
	if err != nil || len(output.Content) == 0 {
		return
	}
	message = rt.cut(Content{Text: rt.options.Secrets.Mask(output.Content[0].Text)})
	taken := make(chan struct{})
	rt.mu.Lock()
	listener, p := rt.events.Progress, j.lead.params
	if listener == nil || !j.activeLocked() {
		rt.mu.Unlock()
		return
	}
	parent := j.parentCallIDLocked()
	rt.postLocked(letter{size: len(message), run: func() {
		listener(protocol.Progress{ThreadID: p.ThreadID, TurnID: p.TurnID, CallID: p.CallID, Message: message, ParentCallID: parent})
		close(taken)
	}})
	rt.mu.Unlock()
	select {
	case <-taken:
	case <-j.ctx.Done():
	}
}
