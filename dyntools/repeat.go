package dyntools

import (
	"fmt"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file words what a model is told when its call repeats an earlier one.
// The rule itself is in persist/repeat.go.

// refusal is the outcome of a call that must not run. The advice leads, since a host
// may cut the end of a long text.
func (s shaper) refusal(repeat *persist.RepeatError, fromProgram bool) engine.Outcome {
	why := "whose outcome did not reach you. Other calls with effects have begun since, " +
		"so that outcome may no longer hold."
	if repeat.Earlier[0].State == protocol.CallUnknown {
		why = "whose outcome is unknown. Check whether that one took effect."
	}
	next := "If it is still wanted, calling again will run it."
	if fromProgram {
		next = "If it is still wanted, calling again will run it, but not from this program."
	}
	lines := []string{"This call did not run: it repeats an earlier call with the same arguments, " + why + " " + next}
	for _, r := range repeat.Earlier {
		text := wireResult(s.cited(r), nil, "").Text()
		made := r.CreatedAt.Format(time.RFC3339)
		lines = append(lines, fmt.Sprintf("The call made at %s is recorded as %s: %s", made, r.State, text))
	}
	if repeat.More > 0 {
		lines = append(lines, fmt.Sprintf("There were %d more such calls.", repeat.More))
	}
	o := s.shape(Failure("%s", strings.Join(lines, "\n")))
	o.Refused = true
	return o
}

// earlierNote marks the outcome of an earlier call that a repeat gets as its own.
func earlierNote(earlier *persist.Record) string {
	const note = "Note: this is the outcome of an earlier call with the same arguments, made at %s. It was not run again."
	return fmt.Sprintf(note, earlier.CreatedAt.Format(time.RFC3339))
}

// Recall hands [Events.Completed] the calls of a thread that may have had an
// effect of which the model has not heard, such as one that an interrupt cut off.
// The reply follows those events. It is for a host that can add to a thread's
// history, to call before the thread's next turn.
func (rt *Runtime) Recall(threadID string) *Pending[protocol.Empty] {
	if err := protocol.CheckID("threadId", threadID); err != nil {
		return refused[protocol.Empty](rt, err)
	}
	take := &persist.TakeThread{ThreadID: threadID, Unheard: true}
	return query(rt, take, func() protocol.Empty {
		for _, r := range take.Records {
			rt.listeners.Completed(r.Call, rt.shaper.cited(r), rt.engine.NoticeReceipt(r))
		}
		return protocol.Empty{}
	})
}
