package dyntools

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file words what a model is told when its call repeats an earlier one.
// The rule itself is in persist/repeat.go.

// maxReported is how many of the calls that a call repeats its refusal reports.
const maxReported = 5

// refusal fails a call that repeats earlier ones.
type refusal struct{ text string }

func (r *refusal) Error() string { return r.text }

// refuseRepeat runs in a store operation, and takes the error of a step that may
// find a repeat. It returns that as a refusal and not as an error, since an error
// would undo what the operation has reconciled.
func (rt *Runtime) refuseRepeat(tx *persist.Tx, call persist.Call, stepErr error) (refused, err error) {
	repeat, ok := errors.AsType[*persist.RepeatError](stepErr)
	if !ok {
		return nil, stepErr
	}
	reported := repeat.Earlier[:min(len(repeat.Earlier), maxReported)]
	if err := rt.loadEffects(tx, reported...); err != nil {
		return nil, err
	}
	// The advice leads, since a host may cut the end of a long text.
	lines := []string{whyRefused(reported[0]) + " " + whatNext(call)}
	for _, r := range reported {
		result := rt.cite(rt.recordedOutcome(r, false)).wire(protocol.CallParams{})
		lines = append(lines, fmt.Sprintf("The call made at %s is recorded as %s: %s",
			r.CreatedAt.Format(time.RFC3339), r.State, result.Text()))
	}
	if more := len(repeat.Earlier) - len(reported); more > 0 {
		lines = append(lines, fmt.Sprintf("There were %d more such calls.", more))
	}
	return &refusal{strings.Join(lines, "\n")}, nil
}

func whyRefused(earlier *persist.Record) string {
	const start = "This call did not run: it repeats an earlier call with the same arguments, "
	if earlier.State == protocol.CallUnknown {
		return start + "whose outcome is unknown. Check whether that one took effect."
	}
	return start + "whose outcome did not reach you. Other calls with effects have begun since, " +
		"so that outcome may no longer hold."
}

func whatNext(call persist.Call) string {
	if call.Caller.IsProgram() || call.Program != "" {
		return "If it is still wanted, calling again will run it, but not from this program."
	}
	return "If it is still wanted, calling again will run it."
}

// earlierNote marks the outcome of an earlier call that a repeat gets as its own.
func earlierNote(earlier *persist.Record) string {
	return fmt.Sprintf("Note: this is the outcome of an earlier call with the same arguments, made at %s. It was not run again.",
		earlier.CreatedAt.Format(time.RFC3339))
}

// recordRefusalLocked stores a refusal and then delivers it. One that cannot be
// stored is delivered all the same, and repeats go on being refused.
func (j *job) recordRefusalLocked(o outcome) {
	call := j.stored
	call.New = !j.record.exists
	secrets := j.rt.options.Secrets
	j.writeOutcomeLocked(func(tx *persist.Tx) error {
		call.Arguments = secrets.maskJSON(call.Arguments)
		return tx.Refuse(call, o.result)
	}, func(err error) {
		if err == nil {
			j.record.exists = true
		}
		j.deliverLocked(o)
	})
}

// Recall hands [Events.Completed] the calls of a thread that may have had an
// effect of which the model has not heard, such as one that an interrupt cut off.
// The reply follows those events. It is for a host that can add to a thread's
// history, to call before the thread's next turn.
func (rt *Runtime) Recall(threadID string) *Pending[protocol.Empty] {
	if err := protocol.CheckID("threadId", threadID); err != nil {
		return refused[protocol.Empty](rt, err)
	}
	var unheard []*persist.Record
	take := func(tx *persist.Tx) (err error) {
		unheard, err = tx.TakeUnheard(threadID)
		if err != nil {
			return err
		}
		return rt.loadEffects(tx, unheard...)
	}
	return rt.request(func(done func(error)) {
		rt.doLocked(take, func(err error) {
			if err == nil {
				rt.announceOutcomesLocked(unheard)
			}
			done(err)
		})
	})
}

func (rt *Runtime) announceOutcomesLocked(records []*persist.Record) {
	listener := rt.events.Completed
	for _, r := range records {
		receipt := Receipt{rt, &delivery{key: r.Key, awaited: true}}
		receipt.program = rt.shelf.now().tools[r.Tool].mayRunPrograms()
		rt.postLocked(letter{run: func() {
			if listener == nil {
				receipt.Undelivered()
				return
			}
			listener(rt.cite(rt.recordedOutcome(r, false)).completed(r.Call), receipt)
		}})
	}
}
