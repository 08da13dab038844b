package dyntools

import (
	"bytes"
	"cmp"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const notRemembered = "an approval cannot be remembered for the thread %s, which all conversations of an MCP host " +
	"in one folder share: approve this call alone, or name a thread with `toolsidecar mcp --thread`"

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

// resolution is an answer on its way into the state.
type resolution struct {
	rt       *Runtime
	params   protocol.ResolveParams
	takeOver bool
	reply    *Pending[protocol.Resolved]

	// What the store operation found.
	asked   persist.Asked
	outcome string
	refusal error
	taken   bool
	thread  persist.Thread
}

func (rt *Runtime) resolve(params protocol.ResolveParams, takeOver bool) *Pending[protocol.Resolved] {
	if err := cmp.Or(params.Check(), rt.checkAnswer(params.Answer)); err != nil {
		return refused[protocol.Resolved](rt, err)
	}
	answer, err := rt.withoutSecrets(params.Answer)
	if err != nil {
		return refused[protocol.Resolved](rt, err)
	}
	params.Answer = answer
	params.Value = bytes.Clone(params.Value)
	r := &resolution{rt: rt, params: params, takeOver: takeOver, reply: newPending[protocol.Resolved](rt)}
	submit := sync.OnceFunc(func() { rt.doLocked(r.record, r.recordedLocked) })
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if j := rt.aboutToAskLocked(params); j != nil {
		timer := rt.after(rt.options.LifecycleTimeout, submit)
		j.early = append(j.early, func() {
			timer.Stop()
			submit()
		})
	} else {
		submit()
	}
	return r.reply
}

func (rt *Runtime) checkAnswer(answer protocol.Answer) error {
	if size := len(answer.Value) + len(answer.Reason) + len(answer.By); size > rt.options.OutputLimit {
		return protocol.Errorf(protocol.TooLarge, "the answer has %d bytes, and the limit is %d", size, rt.options.OutputLimit)
	}
	return nil
}

func (rt *Runtime) aboutToAskLocked(params protocol.ResolveParams) *job {
	if params.ID != "" {
		return nil
	}
	for _, r := range rt.requests.find(params.ThreadID, params.CallID) {
		if r.job.aboutToAskLocked() {
			return r.job
		}
	}
	return nil
}

func (j *job) aboutToAskLocked() bool {
	return j.phase <= working && (j.tool == nil || j.tool.questions()) && len(j.questions) == 0
}

func (j *job) releaseEarlyLocked() {
	for _, submit := range j.early {
		submit()
	}
	j.early = nil
}

// record runs in the store. A refusal is no error of the operation, so that what
// it has reconciled is kept.
func (r *resolution) record(tx *persist.Tx) error {
	asked, err := tx.Find(r.params)
	if err != nil {
		return err
	}
	r.asked = asked
	r.outcome, r.refusal = judge(&r.asked.Interaction, asked.Call.ThreadID, r.params.Answer)
	if r.refusal != nil {
		return nil
	}
	if r.outcome == protocol.Accepted {
		if err := tx.Answer(asked, *r.asked.Answer); err != nil {
			return err
		}
	}
	if !r.takeOver || !asked.Call.Ownerless() {
		return nil
	}
	if r.thread, err = r.rt.threads.use(asked.Call.ThreadID); err != nil {
		return err
	}
	r.taken = true
	if err := tx.Take(asked.Call); err != nil {
		return err
	}
	return r.rt.loadEffects(tx, asked.Call)
}

func (r *resolution) recordedLocked(err error) {
	rt := r.rt
	err = cmp.Or(err, r.refusal)
	r.reply.replyLocked(protocol.Resolved{Outcome: r.outcome}, err)
	if err != nil {
		return
	}
	if q := rt.questions[r.asked.ID]; q != nil {
		rt.settleLocked(q, r.asked.Answer, "")
	} else if r.asked.Call.Mine() && r.outcome == protocol.Accepted { // just taken over, or between two jobs
		emitLocked(rt, rt.events.Settled, protocol.Settled{ID: r.asked.ID, ThreadID: r.asked.Call.ThreadID, Outcome: protocol.Accepted}, 0)
	}
	if r.taken {
		rt.adoptLocked(r.asked.Call, r.thread)
	}
}

// judge decides what becomes of an answer, and puts an accepted one into i.
func judge(i *persist.Interaction, threadID string, answer protocol.Answer) (string, error) {
	if absent(answer.Value) || answer.Action != protocol.Submit {
		answer.Value = nil
	}
	answer.Remember = answer.Remember && answer.Action == protocol.Submit && i.Kind == protocol.KindApproval
	answer.By = cmp.Or(answer.By, "host")
	switch {
	case i.Reason != "":
		return "", protocol.Errorf(protocol.Conflict, "the question was cancelled (%s)", i.Reason)
	case i.Answer != nil && sameAnswer(*i.Answer, answer):
		return protocol.AlreadyAccepted, nil
	case i.Answer != nil:
		return "", protocol.Errorf(protocol.Conflict, "the question already has another answer")
	case answer.Remember && protocol.IsSharedThread(threadID):
		return "", protocol.Errorf(protocol.InvalidInput, notRemembered, threadID)
	}
	if answer.Action == protocol.Submit {
		if err := checkValue(i.Question, answer); err != nil {
			return "", err
		}
	}
	i.Answer = &answer
	return protocol.Accepted, nil
}

func sameAnswer(a, b protocol.Answer) bool {
	x, _ := schema.Canonical(a.Value) // nil if there is none
	y, err := schema.Canonical(b.Value)
	return a.Action == b.Action && a.Reason == b.Reason && a.Remember == b.Remember && bytes.Equal(x, y) && (err == nil || b.Value == nil)
}

func checkValue(q persist.Question, answer protocol.Answer) error {
	switch q.Kind {
	case protocol.KindApproval:
		if answer.Value != nil { // it might say "no"
			return protocol.Errorf(protocol.InvalidInput, "an approval takes no value: submit approves it, and deny refuses it")
		}
	case protocol.KindText:
		if err := jsonv2.Unmarshal(answer.Value, new(string)); err != nil {
			return protocol.Errorf(protocol.InvalidInput, "value must be a string of valid text")
		}
	default:
		form, err := schema.Compile(q.Schema)
		if err != nil {
			return protocol.Errorf(protocol.Internal, "the stored form is malformed: %v", err)
		}
		if _, err := form.Fill(answer.Value); err != nil {
			return protocol.Errorf(protocol.InvalidInput, "value does not fit the form: %v", err)
		}
	}
	return nil
}
