package dyntools

import (
	"maps"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// unstored holds the cancellations that have taken effect in memory and are not
// known to be in the state. None is reported as stored until it is.
type unstored struct {
	notices map[string]protocol.Settled // those that the host has yet to get, by question id
	stops   map[string]*drain           // each thread's latest stop, until it is committed
}

// mayBeUnstoredLocked reports whether the state may lack the job's latest change.
func (j *job) mayBeUnstoredLocked() bool {
	return j.unsaved || j.phase == concluding || j.rt.store.Behind()
}

// holdNoticeLocked keeps the notice of a cancellation until a poll finds it stored.
func (rt *Runtime) holdNoticeLocked(notice protocol.Settled) {
	rt.unstored.notices[notice.ID] = notice
	rt.watchLocked()
}

// heldNoticesLocked returns the notices that a poll should look up.
func (rt *Runtime) heldNoticesLocked() []protocol.Settled {
	return slices.Collect(maps.Values(rt.unstored.notices))
}

// releaseNoticeLocked tells the host how a question was stored, if its notice is
// held. A question that a later job has taken up is that job's to report.
func (rt *Runtime) releaseNoticeLocked(stored protocol.Settled) {
	_, held := rt.unstored.notices[stored.ID]
	delete(rt.unstored.notices, stored.ID)
	if held && rt.questions[stored.ID] == nil {
		emitLocked(rt, rt.events.Settled, stored, 0)
	}
}

// followsUnstoredLocked reports whether an earlier stop within a drain's scope
// is not committed yet. The drain cannot succeed before that stop does.
func (rt *Runtime) followsUnstoredLocked(threads []string, strays bool) bool {
	if rt.ending != nil || strays {
		return len(rt.unstored.stops) > 0
	}
	return slices.ContainsFunc(threads, func(thread string) bool { return rt.unstored.stops[thread] != nil })
}

// unstoredEndsLocked returns the calls in a drain's scope that have ended only in
// memory. Unless the drain stops them too, they could go on after a restart.
func (rt *Runtime) unstoredEndsLocked(reason protocol.Reason, scope persist.Scope) []*job {
	var jobs []*job
	for _, j := range rt.unwritten {
		call := j.stored
		inTurn := scope.TurnID == "" || scope.TurnID == call.TurnID || scope.Background && call.Background
		inScope := rt.ending != nil || inTurn && slices.Contains(scope.Threads, call.ThreadID)
		if inScope && reason != protocol.ReasonLost && j.survivesLocked() {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// Unwritten closes the runtime if it is open. It returns an error if the state
// file lacks changes, such as a cancellation, that the runtime has acted on. A
// question that was to be cancelled is then still open, so a program should
// report the error and exit with a failure. [Runtime.Close] includes the same error.
func (rt *Runtime) Unwritten() error {
	_ = rt.Close() // Its other errors leave the state whole.
	return rt.store.Close()
}
