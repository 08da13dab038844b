package inbox

import (
	"cmp"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/inbox/internal/form"
)

// outcome says what became of a question. It takes the place of the buttons.
type outcome struct {
	// Tone is the state whose colour it has.
	Tone string
	Text string
	// Detail is a second sentence, or "".
	Detail string
	// Said is the start of the answer's text or reason, or "".
	Said string
	// Entry is the call's id in the journal, or "".
	Entry string
	// Edit is editUnchecked, editRefused or "".
	Edit string
	// AskedAgain is the id of the question that followed a refused edit, or "".
	AskedAgain string
}

// An edit is taken once it fits the schema. The call's owner applies rules and guardrails later,
// so the page goes on asking about an edit for as long as that is unchecked.
const (
	editUnchecked = "unchecked"
	editRefused   = "refused"
)

// maxDetail bounds what an outcome quotes. The call's story has it whole.
const maxDetail = 200

// outcomeOf words it for a person who did not settle it. It returns nil for an open question.
// The later questions are those that the same call asked after this one.
func outcomeOf(q protocol.AskedQuestion, later []protocol.AskedQuestion, call protocol.CallRecord) *outcome {
	o := &outcome{Tone: "cancelled", Entry: call.ID}
	isEdit := q.Answer != nil && q.Answer.Arguments != nil
	switch {
	case isEdit && len(later) > 0 && later[0].Approval != nil:
		o.Tone = "denied"
		o.Text = "The edit by " + clip(maxDetail, q.Answer.By) + " was refused, and did not run."
		o.Edit = editRefused
		o.AskedAgain = later[0].ID
	case q.Answer != nil:
		o.Tone = toneOf(*q.Answer)
		o.Text = "Already answered: " + clip(maxDetail, q.Answer.Describe(q.Kind)) + "."
		o.Said = said(*q.Answer)
		if isEdit && call.State == protocol.CallReady {
			o.Edit = editUnchecked
		}
	case q.Reason == "":
		return nil
	case q.Reason == protocol.ReasonChanged:
		o.Text = "No longer open: the call has changed, and another question takes its place."
	case q.Reason == protocol.ReasonCancelled && call.CancelledBy != "":
		o.Text = "No longer open: " + clip(maxDetail, call.CancelledBy) + " cancelled the call."
	default:
		o.Text = "No longer open: it was cancelled, because " + q.Reason.Explain() + "."
	}
	return o
}

// ownOutcome words it for the person whose answer was taken.
func ownOutcome(q protocol.Interaction, answer protocol.Answer, resolved protocol.Resolved) *outcome {
	answer.By = "You"
	answer.Remember = answer.Remember && resolved.Note == ""
	o := &outcome{
		Tone:   toneOf(answer),
		Text:   answer.Describe(q.Kind) + ".",
		Detail: sentence(resolved.Note),
		Said:   said(answer),
		Entry:  q.ID,
	}
	if answer.Arguments != nil {
		o.Edit = editUnchecked
	}
	if q.Detached && answer.Action == protocol.Submit {
		o.Detail += " The call goes on when its thread is resumed."
	} else if q.Detached {
		o.Detail += " The model is told when its thread is resumed."
	}
	return o
}

func said(answer protocol.Answer) string {
	text, _ := form.Text(answer.Value)
	return clip(maxDetail, cmp.Or(answer.Reason, text))
}

func toneOf(answer protocol.Answer) string {
	if answer.Action == protocol.Submit {
		return "completed"
	}
	return "denied"
}
