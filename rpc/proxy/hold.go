package proxy

import (
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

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

// recallForForkLocked has a fork hear what its source would hear on a resume. A source
// that is loaded has heard it before the fork.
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

// recall has the runtime hand over a thread's unheard outcomes. done runs after them, under mu.
func (s *session) recall(threadID string, done func()) {
	s.rt.Recall(threadID).Then(func(_ protocol.Empty, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err != nil {
			s.warnLocked(threadID, "cannot look for calls that were cut off: %v", err)
		}
		done()
		s.changed.Broadcast()
	})
}

// awaitNotices holds a request of the client until Codex has been sent what the
// model should know by then. The client is not read meanwhile, which keeps its
// frames in order.
func (s *session) awaitNotices(f wire.Frame) {
	params, _ := paramsOf[protocol.ThreadParams](f) // Codex refuses what does not parse
	defer s.toClient.Widen()()
	s.mu.Lock()
	defer s.mu.Unlock()
	late := false
	timer := time.AfterFunc(s.options.patience, func() {
		s.locked(func() { late = true })
		s.changed.Broadcast()
	})
	defer timer.Stop()
	for !late && !s.door.Stopped() && s.noticesDueLocked(params.ThreadID) {
		s.changed.Wait()
	}
}

// noticesDueLocked looks at a thread's sub-agents too, whose notices may be passed to it.
func (s *session) noticesDueLocked(threadID string) bool {
	for _, t := range s.threads {
		if t.awaitsNotices() && slices.Contains(s.lineLocked(t.id), s.threads[threadID]) {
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
	for _, calls := range t.calls {
		if slices.ContainsFunc(calls, func(c *call) bool { return c.dropped || c.leftBehind }) {
			return true
		}
	}
	return t.expected > 0 || slices.ContainsFunc(t.notices, func(n *notice) bool {
		return t.turn.stopping || n.stage == noticeQueued || n.stage == noticeSent
	})
}
