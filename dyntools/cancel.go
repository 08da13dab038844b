package dyntools

import (
	"cmp"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Cancel stops a call in any state, whichever process holds it, and gives it as it then stands.
// From the reply on, a call that had not started never will. The process that runs one stops its
// tool within 200 ms, and its outcome is unknown. Its turn goes on, and the model is told.
//
// It fails as [protocol.NotFound] if there is no such call, and as [protocol.Conflict] if the call
// has ended in another way. Only its own process knows of a call that is not stored.
func (rt *Runtime) Cancel(params protocol.CancelParams) *Pending[protocol.CallRecord] {
	if err := params.Check(); err != nil {
		return refused[protocol.CallRecord](rt, err)
	}
	cancel := &persist.Cancel{
		Reference: persist.Reference{ID: params.ID, ThreadID: params.ThreadID, CallID: params.CallID},
		By:        rt.options.Secrets.Mask(cmp.Or(params.By, "host")),
	}
	rt.failures.Flush() // The call may be one that has just failed.
	p := newPending[protocol.CallRecord](rt)
	rt.engine.Cancel(cancel, func(r *persist.Record, err error) {
		if err != nil {
			p.give(protocol.CallRecord{}, err)
			return
		}
		p.give(rt.shaper.wireRecord(r, time.Now()), nil)
	})
	return p
}
