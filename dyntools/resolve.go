package dyntools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/digests"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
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
	if size := len(answer.Value) + len(answer.Arguments) + len(answer.Reason) + len(answer.By); err == nil && size > limit {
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
	answer.Arguments = bytes.Clone(answer.Arguments)
	if absent(answer.Arguments) {
		answer.Arguments = nil
	}
	command := &persist.Answer{
		Reference: persist.Reference{ID: params.ID, ThreadID: params.ThreadID, CallID: params.CallID},
		Answer:    answer,
		Values:    answerValues{},
		TakeOver:  takeOver,
	}
	p := newPending[protocol.Resolved](rt)
	rt.engine.Answer(command, func(err error) {
		if err != nil {
			p.give(protocol.Resolved{}, err)
			return
		}
		p.give(resolved(command), nil)
	})
	return p
}

// resolved returns the reply to an answer that was taken.
func resolved(command *persist.Answer) protocol.Resolved {
	given := command.Answer
	stored := command.Interaction.Answer
	reply := protocol.Resolved{Outcome: protocol.Accepted}
	if command.Repeated {
		reply.Outcome = protocol.AlreadyAccepted
	}
	isApproved := command.Interaction.Kind == protocol.KindApproval && stored.Action == protocol.Submit
	switch {
	case command.Repeated && stored.By != cmp.Or(given.By, "host"):
		reply.Note = stored.Describe(command.Interaction.Kind) + " first"
	case !isApproved || !given.Remember || stored.Remember:
	case stored.Arguments != nil:
		reply.Note = "it holds for this call alone: an edit is not remembered"
	default:
		reply.Note = "it holds for this call alone: this approval cannot be remembered"
	}
	return reply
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

// Answers are stored in the clear, so none may hold a secret. Any process can answer a
// question, also one that lacks the config, the variables or the keyring. So those that
// hold secrets leave digests of them beside the state file, for all to check against.

// digestFolder is not named state.db-…, so that a copy of state.db* leaves it behind.
func digestFolder(state string) string {
	state = followLinks(state)
	return strings.TrimSuffix(state, filepath.Ext(state)) + ".digests"
}

// RecordDigests has every process on a state file refuse an answer that holds one of
// the secrets. A runtime does so itself. It is for a program that stores a credential
// and has no runtime.
func (s *Secrets) RecordDigests(state string) error { return recordDigests(state, s.set().Forms()) }

func recordDigests(state string, secrets map[string][]string) error {
	if state == "" || len(secrets) == 0 {
		return nil
	}
	return digests.Record(digestFolder(state), secrets)
}

// recordDigests records the secrets that an answer to this call might hold. It leaves
// out those of other threads, of which a host may have any number.
func (x *execution) recordDigests() {
	rt := x.rt
	secrets := rt.options.Secrets.set().Forms()
	if secrets == nil {
		return
	}
	for _, secret := range rt.secrets.OfOthers(x.call.ThreadID) {
		delete(secrets, secret)
	}
	if err := recordDigests(rt.options.State, secrets); err != nil {
		rt.options.Log.Warn().Err(err).Msg("other processes may not recognize a secret in an answer")
	}
}

// withoutSecrets refuses an answer whose value, arguments or reason hold a secret. A name that
// holds one is masked instead: a person cannot choose another, and must be able to answer.
func withoutSecrets(answer protocol.Answer, options Options) (protocol.Answer, error) {
	var recorded digests.Set
	if options.State != "" {
		var err error
		recorded, err = digests.Load(digestFolder(options.State))
		if err != nil {
			return answer, protocol.Errorf(protocol.Internal, "the answer cannot be checked for secrets: %v", err)
		}
	}
	hide := func(text string) string {
		if options.Secrets.Mask(text) != text || recorded.FoundIn(text) {
			return mask.Placeholder
		}
		return text
	}
	holdsOne := func(value json.RawMessage) bool { return !bytes.Equal(mask.MapJSON(value, hide), value) }
	if hide(answer.Reason) != answer.Reason || holdsOne(answer.Value) || holdsOne(answer.Arguments) {
		const refusal = "the answer holds a connection's secret, and answers are stored in the clear"
		return answer, protocol.Errorf(protocol.InvalidInput, refusal)
	}
	answer.By = hide(answer.By)
	return answer, nil
}
