package dyntools

import (
	"fmt"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func (w *work) TimedOut(late *engine.Outcome) engine.Outcome {
	t := w.tool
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
	if late != nil && t.keepsOutput && len(t.outputGuardrails) == 0 {
		if soFar := (protocol.CallResult{ContentItems: late.Result.Items}).Text(); soFar != "" {
			o.Result.Items[0] = protocol.TextItem(*o.Result.Items[0].Text + "\n" + soFar)
		}
	}
	if t.timeoutOutput != nil {
		o.Result.Structured = t.timeoutOutput
		o.Result.Own = true
		o.Result.Items = append(o.Result.Items, protocol.TextItem(string(t.timeoutOutput)))
	}
	return o
}
