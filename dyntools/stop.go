package dyntools

import (
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// stopNotStored explains a stop that the state has not taken.
const stopNotStored = "the cancellation is not stored yet, so what it stopped may come back after a restart"

// stopLocked cancels a job whose lead a fence has stopped. The same call, sent
// again, gets a new job and finds what the state says of this one.
func (j *job) stopLocked(reason protocol.Reason) {
	j.phase, j.reason = stopped, reason
	j.unregisterLocked()
	j.haltLocked()
}

// settleLocked answers the requests of a stopped job, once its goroutine has
// returned and its stop is committed.
func (j *job) settleLocked() {
	if !j.alive && !j.unsaved {
		j.dismissLocked()
		j.lead.task.Finish()
	}
}

// abandonLocked gives up on a job that a drain cannot wait for any longer. It
// stays counted until it ends, and nothing more of it gets out.
func (j *job) abandonLocked(reason protocol.Reason) {
	if j.reason == "" {
		j.reason = reason
	}
	j.unregisterLocked()
	j.dismissLocked()
	j.lead.task.Abandon()
}

func (j *job) dismissLocked() {
	j.releaseSlotLocked()
	err := fenced(j.reason)
	if j.detachedLocked() {
		err = protocol.Errorf(protocol.Detached, "the call is stored, and goes on when it is taken over")
		j.forgetQuestionLocked()
	} else {
		if j.survivesLocked() && j.mayBeUnstoredLocked() {
			err = protocol.Errorf(protocol.Fenced, "%s; %s", err.Message, stopNotStored)
		}
		j.dropQuestionLocked(j.reason)
	}
	others := j.others
	j.others = nil
	for _, r := range others {
		j.leaveLocked(r, err)
	}
	j.rt.failLocked(j.lead, err)
}

// detachedLocked reports whether the stop leaves the call for a takeover.
func (j *job) detachedLocked() bool {
	return j.phase == stopped && j.reason == protocol.ReasonLost && j.survivesLocked()
}

// survivesLocked reports whether the stored call could go on in another process.
func (j *job) survivesLocked() bool {
	return j.parent == nil && j.record.parked && (!j.record.started || j.stored.Resumable)
}

// withholdLocked lets go of a stored call that came too late for its turn.
func (j *job) withholdLocked(ended bool) {
	if !j.record.exists || j.parent != nil {
		return
	}
	sent, reason := j.sentLocked(), j.reason
	j.rt.recordStopLocked(func(tx *persist.Tx) error {
		if _, err := tx.Stop(persist.Stop{Reason: reason, Calls: []persist.Sent{sent}}); err != nil || !ended {
			return err
		}
		return tx.Undelivered(sent.Key)
	}, nil)
}

func (j *job) sentLocked() persist.Sent {
	return persist.Sent{Key: j.stored.Key, TurnID: j.stored.TurnID}
}

func fenced(reason protocol.Reason) *protocol.Error {
	return protocol.Errorf(protocol.Fenced, "the call was stopped: %s", explain(reason))
}

// explain says in words why a call was stopped.
func explain(reason protocol.Reason) string {
	switch reason {
	case protocol.ReasonInterrupted:
		return "its turn was interrupted"
	case protocol.ReasonCompleted:
		return "its turn ended"
	case protocol.ReasonStopped:
		return "the host gave it up"
	case protocol.ReasonClosed:
		return "its thread was closed"
	case protocol.ReasonShutdown:
		return "the sidecar was shut down"
	case protocol.ReasonLost:
		return "the sidecar or the thread went away"
	case protocol.ReasonExpired:
		return "it waited too long for a person"
	default:
		return string(reason)
	}
}
