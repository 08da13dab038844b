package dyntools

import (
	"bytes"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Resolve answers a question. The answer is committed before the reply, and
// before the call goes on. If no live process holds the call, this one takes it
// over.
//
// An answer that names a call which has not asked yet waits for its question,
// for the lifecycle timeout at most, so that a pipe can send both at once.
func (rt *Runtime) Resolve(params protocol.ResolveParams) *Pending[protocol.Resolved] {
	return rt.resolve(params, true)
}

// Answer is like [Runtime.Resolve], but never takes a call over. The process
// that holds it sees the answer within 200 ms.
func (rt *Runtime) Answer(params protocol.ResolveParams) *Pending[protocol.Resolved] {
	return rt.resolve(params, false)
}

func (rt *Runtime) resolve(params protocol.ResolveParams, takeOver bool) *Pending[protocol.Resolved] {
	answer := params.Answer
	err := params.Check()
	limit := rt.options.OutputLimit
	if size := len(answer.Value) + len(answer.Reason) + len(answer.By); err == nil && size > limit {
		err = protocol.Errorf(protocol.TooLarge, "the answer has %d bytes, and the limit is %d", size, limit)
	}
	if err == nil {
		answer, err = withoutSecrets(answer, rt.options)
	}
	if err != nil {
		return refused[protocol.Resolved](rt, err)
	}
	answer.Value = bytes.Clone(answer.Value)
	if absent(answer.Value) {
		answer.Value = nil
	}
	command := &persist.Answer{
		Reference: persist.Reference{ID: params.ID, ThreadID: params.ThreadID, CallID: params.CallID},
		Answer:    answer,
		Values:    answerValues{},
		TakeOver:  takeOver,
	}
	p := newPending[protocol.Resolved](rt)
	rt.engine.Answer(command, func(err error) {
		outcome := protocol.Accepted
		if command.Repeated {
			outcome = protocol.AlreadyAccepted
		}
		p.give(protocol.Resolved{Outcome: outcome}, err)
	})
	return p
}

// answerValues is the [persist.Values].
type answerValues struct{}

func (answerValues) Equal(a, b json.RawMessage) bool {
	x, _ := schema.Canonical(a) // It is nil if there is no value.
	y, err := schema.Canonical(b)
	return bytes.Equal(x, y) && (err == nil || b == nil)
}

func (answerValues) Check(q persist.Question, value json.RawMessage) error {
	switch q.Kind {
	case protocol.KindApproval:
		if value != nil { // It might say "no".
			const noValue = "an approval takes no value: submit approves it, and deny refuses it"
			return protocol.Errorf(protocol.InvalidInput, noValue)
		}
	case protocol.KindText:
		if err := jsonv2.Unmarshal(value, new(string)); err != nil {
			return protocol.Errorf(protocol.InvalidInput, "value must be a string of valid text")
		}
	default:
		form, err := schema.Compile(q.Schema)
		if err != nil {
			return protocol.Errorf(protocol.Internal, "the stored form is malformed: %v", err)
		}
		if _, err := form.Fill(value); err != nil {
			return protocol.Errorf(protocol.InvalidInput, "value does not fit the form: %v", err)
		}
	}
	return nil
}
