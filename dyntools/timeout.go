package dyntools

import (
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func (w *work) TimedOut(late *engine.Outcome) engine.Outcome {
	t := w.present().tool
	if late != nil && w.paidFor(*late) {
		return *late
	}
	cause := fmt.Sprintf("it timed out after %v", t.timeout)
	err := t.cutOff(cause)
	if t.readOnly {
		err = failf("The tool %s gave no result: %s.", t.name, cause)
	}
	o := w.rt.shaper.failure(err)
	o.Ran = true
	o.Result.Items[0] = protocol.TextItem(*o.Result.Items[0].Text + t.timeoutAdvice())
	if late != nil && t.keepsOutput && len(t.outputGuardrails) == 0 {
		o.Result = withOutputSoFar(o.Result, late.Result)
	}
	if t.timeoutOutput != nil {
		o.Result.Structured = t.timeoutOutput
		o.Result.Own = true
		o.Result.Items = append(o.Result.Items, protocol.TextItem(string(t.timeoutOutput)))
	}
	return o
}

// timeoutAdvice names the settings that give a tool more time.
func (t *Tool) timeoutAdvice() string {
	switch {
	case t.own: // It has no settings.
		return ""
	case t.background:
		return " A `background` job has a time limit too. If it needs longer, the person can raise `timeout` " +
			"in the tool's config."
	}
	return " If it needs longer, the person can raise `timeout` in the tool's config, " +
		"or set `background = true` there to run it as a job."
}

// withOutputSoFar ends a timeout with what the tool returned afterwards. If that was cut, the
// line of its kept output still comes first.
func withOutputSoFar(timeout, late persist.Result) persist.Result {
	soFar := protocol.CallResult{ContentItems: late.Items}.Text()
	text := *timeout.Items[0].Text
	if late.Kept != nil {
		if rest, wasCut := strings.CutPrefix(soFar, late.Kept.Line()); wasCut {
			text = late.Kept.Line() + text
			soFar = rest
		}
	}
	if soFar != "" {
		text += "\n" + soFar
	}
	timeout.Items[0] = protocol.TextItem(text)
	timeout.Kept = late.Kept
	return timeout
}
