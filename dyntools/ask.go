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
	x := c.execution
	if x == nil {
		return nil, errors.New("only a call that a runtime made can ask")
	}
	choices := strings.Join(q.Choices, "\x00")
	size := len(q.Title) + len(q.Schema) + len(choices)
	switch {
	case c.guarding:
		return nil, errors.New("a guardrail may not ask questions")
	case !x.tool.asks:
		return nil, fmt.Errorf("the tool %s may not ask questions: it needs the setting asks", x.tool.name)
	case strings.TrimSpace(q.Title) == "":
		return nil, errors.New("the question is empty")
	case size > x.rt.options.OutputLimit:
		return nil, fmt.Errorf("the question has %d bytes, and the limit is %d", size, x.rt.options.OutputLimit)
	}
	parts := [][]byte{[]byte(q.Kind), []byte(q.Title), q.Schema, []byte(choices)}
	if !x.tool.readOnly { // A yes for one folder is none for another.
		parts = append(parts, []byte(x.call.Cwd))
	}
	select {
	case x.asking <- struct{}{}:
		defer func() { <-x.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	q, err := x.guardQuestion(q)
	if err != nil {
		return nil, cmp.Or(x.ctx.Err(), err)
	}
	answer, err := x.inquire(ctx, q, digest(parts...))
	if err := cmp.Or(x.live.GoOn(x.details()), x.ctx.Err(), err); err != nil {
		return nil, err
	}
	if answer.Action != protocol.Submit {
		return nil, &DeclinedError{Action: answer.Action, Reason: answer.Reason}
	}
	return answer.Value, nil
}

// inquire puts a question to a person, with its secrets masked and its control
// characters escaped. basis is the same for the questions that one answer serves.
func (x *execution) inquire(ctx context.Context, q persist.Question, basis persist.Digest) (*protocol.Answer, error) {
	x.recordDigests()
	q = x.rt.options.Secrets.maskQuestion(q)
	q.Title = protocol.Printable(q.Title)
	q.Body = protocol.Printable(q.Body)
	for i, choice := range q.Choices {
		q.Choices[i] = protocol.Printable(choice)
	}
	return x.live.Ask(ctx, q, basis, x.details())
}

func (x *execution) progress(message string) {
	output, err := x.guardOutput(Output{Kind: OutputProgress, Content: []Content{{Text: message}}})
	if err == nil && len(output.Content) > 0 {
		x.live.Progress(x.rt.shaper.cut(Content{Text: x.rt.options.Secrets.Mask(output.Content[0].Text)}))
	}
}
