package proxy

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// notice is an outcome that no call of Codex waits for, on its way to a model.
//
// What Codex is sent during a turn it holds in memory, where an interrupt or a
// kill loses it. So a notice is kept until it is known to be in the history.
type notice struct {
	outcome protocol.Completed
	receipt dyntools.Receipt
	// wake says that it is worth starting a turn for.
	wake  bool
	stage noticeStage
	// turnID is the turn that it has joined.
	turnID string
}

type noticeStage int

const (
	noticeQueued   noticeStage = iota // it is to be sent
	noticeSent                        // Codex has not answered
	noticeJoined                      // a turn holds it as a toolOutput, for which a receipt comes
	noticeInjected                    // a turn holds it as a history item, for which none comes
)

// completed takes the outcome of a call that was cut off, or whose turn has died.
// A turn is started only for a call that ran just now, on a person's answer.
func (s *session) completed(outcome protocol.Completed, receipt dyntools.Receipt) {
	s.locked(func() {
		s.copyToForksLocked(outcome)
		s.queueLocked(outcome.ThreadID, &notice{outcome: outcome, receipt: receipt, wake: outcome.Ran})
	})
	s.toCodex.AwaitRoom()
}

// copyToForksLocked gives an outcome to the forks that have asked for their source's.
// The copy has no receipt, since the source has yet to hear of it.
func (s *session) copyToForksLocked(outcome protocol.Completed) {
	for _, fork := range s.threads {
		switch fork.recalledSource {
		case "":
		case outcome.ThreadID:
			own := outcome
			own.ThreadID = fork.id
			s.queueLocked(fork.id, &notice{outcome: own})
		case s.rt.Parent(outcome.ThreadID):
			s.queueLocked(fork.id, &notice{outcome: outcome})
		}
	}
}

// queueLocked gives a notice to a thread or, if Codex has not loaded that, to its
// nearest ancestor. With neither, it is left for a later resume.
func (s *session) queueLocked(threadID string, n *notice) {
	t := s.nearestLoadedLocked(threadID)
	if t == nil || s.suspended {
		n.receipt.Undelivered()
		return
	}
	n.stage = noticeQueued
	t.notices = append(t.notices, n)
	s.sendNoticesLocked(t)
}

// sendNoticesLocked sends the queued notices. It holds them while a turn starts or
// stops, since it could not tell whether Codex kept them, and is called again afterwards.
func (s *session) sendNoticesLocked(t *thread) {
	for _, n := range t.notices {
		if s.suspended || t.turn.changing() || t.unsubscribed && t.turn.id != "" {
			return
		}
		if n.stage != noticeQueued {
			continue
		}
		n.stage = noticeSent
		if n.wake && !t.turn.stoppedByUser && !t.unsubscribed && !s.lacksToolOutput {
			s.sendToolOutputLocked(t, n)
		} else {
			s.injectLocked(t, n)
		}
	}
}

// sendToolOutputLocked starts a turn with a notice, or adds it to the active one.
func (s *session) sendToolOutputLocked(t *thread, n *notice) {
	params := members{"threadId": t.id, "input": []any{}, "toolOutput": s.outputLocked(n.outcome, t.id)}
	t.turn.starts++
	s.requestLocked(methodTurnStart, params, func(response wire.Frame) {
		if slices.Contains(t.notices, n) {
			n.stage = noticeJoined
			n.turnID = startedTurn(response)
			switch {
			case !accepted(response): // Some turns, such as a review, cannot be joined.
				n.stage = noticeSent
				s.injectLocked(t, n)
			case t.turn.hasEnded(n.turnID):
				n.lost()
			}
		}
		s.startAnsweredLocked(t, response)
	})
}

// injectLocked adds a notice to the history. With no turn active, Codex has stored
// it when it answers.
func (s *session) injectLocked(t *thread, n *notice) {
	before := t.turn
	params := members{"threadId": t.id, "items": s.historyItemsLocked(n.outcome, t.id)}
	s.requestLocked(methodInjectItems, params, func(response wire.Frame) {
		defer s.sendNoticesLocked(t)
		if !slices.Contains(t.notices, n) { // The thread was unloaded meanwhile.
			return
		}
		_, err := resultOf[struct{}](response)
		switch {
		case err != nil:
			s.refusedLocked(t, n, err)
		case before.ends != t.turn.ends:
			n.heldUntilEnd(t, t.turn.lastCompleted)
		case cmp.Or(before.id, t.turn.id) != "":
			n.stage = noticeInjected
		default:
			t.deliver(n)
			s.wakeLocked(t, n)
		}
	})
}

// wakeLocked starts a turn with no input, for a notice that is in the history.
func (s *session) wakeLocked(t *thread, n *notice) {
	if !n.wake || t.turn.stoppedByUser || t.turn.changing() || s.suspended {
		return
	}
	params := members{"threadId": t.id, "input": []any{}}
	t.turn.starts++
	s.requestLocked(methodTurnStart, params, func(response wire.Frame) { s.startAnsweredLocked(t, response) })
}

// refusedLocked passes a notice to the thread's parent. A code-mode sub-agent takes
// input from nobody else.
func (s *session) refusedLocked(t *thread, n *notice, cause error) {
	t.remove(n)
	parent := s.rt.Parent(t.id)
	if parent == "" {
		s.warnLocked(t.id, "Codex did not take the outcome of a call to %s, which is kept for a later resume: %v",
			n.outcome.Tool, cause)
	}
	n.wake = n.wake && !t.turn.stoppedByUser
	s.queueLocked(parent, n)
}

// heldUntilEnd settles a history item that a turn held when it ended. Only a turn
// that ran to its end is sure to have stored it.
func (n *notice) heldUntilEnd(t *thread, completed bool) {
	if completed {
		t.deliver(n)
		return
	}
	n.lost()
}

// lost has a notice sent again. It has already joined a turn, so it starts no other.
func (n *notice) lost() {
	n.stage = noticeQueued
	n.wake = false
}

// settleNotices deals with what a turn held when it ended. An empty id is any turn.
func (t *thread) settleNotices(turnID string, completed bool) {
	for _, n := range slices.Clone(t.notices) {
		switch {
		case n.stage == noticeInjected:
			n.heldUntilEnd(t, completed)
		case n.stage == noticeJoined && (turnID == "" || turnID == n.turnID):
			n.lost()
		}
	}
}

// outputRecorded handles Codex's receipt for a toolOutput.
func (t *thread) outputRecorded(output jsontext.Value) {
	for _, n := range t.notices {
		if describes(output, n.outcome, t.id) {
			t.deliver(n)
			return
		}
	}
}

func (t *thread) deliver(n *notice) {
	n.receipt.Delivered()
	t.remove(n)
}

func (t *thread) remove(n *notice) {
	t.notices = slices.DeleteFunc(t.notices, func(other *notice) bool { return other == n })
}

// passNoticesOnLocked gives the notices of a thread that Codex has unloaded to its parent.
func (s *session) passNoticesOnLocked(t *thread) {
	notices := t.notices
	t.notices = nil
	for _, n := range notices {
		s.queueLocked(s.rt.Parent(t.id), n)
	}
}

// readsHistory reports whether a request of the client may show a thread's history
// to a model.
func readsHistory(method string) bool {
	return slices.Contains([]string{methodTurnStart, methodQueueAdd, methodQueueStart, methodThreadFork}, method)
}

// expectNoticesLocked notes that the runtime is stopping or taking over calls of a
// thread. Call recall when it has done so, to fetch the outcomes that the model lacks.
func (s *session) expectNoticesLocked(threadID string) (recall func()) {
	t := s.threads[threadID]
	if t == nil {
		return func() {}
	}
	t.expected++
	return func() { s.recall(threadID, func() { t.expected-- }) }
}

// recallForForkLocked sends a fork the notices that its source would get on a resume.
// A source that is loaded got them before the fork, so they are in the fork's history.
func (s *session) recallForForkLocked(fork *thread, source string) {
	if s.threads[source] != nil {
		return
	}
	fork.expected++
	fork.recalledSource = source
	s.recall(source, func() {
		fork.expected--
		fork.recalledSource = ""
	})
}

// recall has the runtime hand over a thread's undelivered outcomes. done runs after them, under mu.
func (s *session) recall(threadID string, done func()) {
	s.rt.Recall(threadID).Then(func(_ protocol.Empty, err error) {
		s.locked(func() {
			if err != nil {
				s.warnLocked(threadID, "cannot look for calls that were cut off: %v", err)
			}
			done()
		})
	})
}

// awaitNoticesLocked holds a request of the client until Codex has been sent what the
// model should know by then. The client is not read meanwhile, which keeps its
// frames in order.
func (s *session) awaitNoticesLocked(f wire.Frame) {
	params, _ := paramsOf[protocol.ThreadParams](f) // Codex refuses params that do not parse.
	s.waitWhileLocked(func() bool { return s.noticesDueLocked(params.ThreadID) })
}

// noticesDueLocked looks at a thread's sub-agents too, whose notices may be passed to it.
func (s *session) noticesDueLocked(threadID string) bool {
	for _, t := range s.threads {
		if t.awaitsNotices() && slices.Contains(s.loadedAncestorsLocked(t.id), s.threads[threadID]) {
			return true
		}
	}
	return false
}

// awaitsNotices reports whether a notice is on its way to Codex, or soon may be.
func (t *thread) awaitsNotices() bool {
	if t.unsubscribed {
		return false
	}
	stopping := slices.ContainsFunc(t.calls, func(c *call) bool { return c.dropped || c.outlivedTurn })
	return stopping || t.expected > 0 || slices.ContainsFunc(t.notices, func(n *notice) bool {
		return t.turn.stopping || n.stage == noticeQueued || n.stage == noticeSent
	})
}
