package proxy

import (
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// readsHistory reports whether a request of the client may show a thread's history
// to a model.
func readsHistory(method string) bool {
	return slices.Contains([]string{methodTurnStart, methodQueueAdd, methodQueueStart, methodThreadFork}, method)
}

// expectNoticesLocked notes that the runtime has been asked for something that may
// bring notices for a thread or its ancestors. Call arrived when it has replied.
func (s *session) expectNoticesLocked(threadID string) (arrived func()) {
	threads := s.lineLocked(threadID)
	for _, t := range threads {
		t.expected++
	}
	return func() {
		// An outcome may still have to be stored. The state is used in order, so the
		// reply to this query follows that outcome's event.
		query := protocol.ListParams{ThreadID: threadID, Limit: 1}
		s.rt.Interactions(query).Then(func(protocol.InteractionList, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			for _, t := range threads {
				t.expected--
			}
			s.changed.Broadcast()
		})
	}
}

// awaitNotices holds a request of the client until Codex has been sent what the
// model should know by then. The client is not read meanwhile, which keeps its
// frames in order.
func (s *session) awaitNotices(f frame) {
	params, _ := paramsOf[protocol.ThreadParams](f) // Codex refuses what does not parse
	defer s.toClient.widen()()
	s.mu.Lock()
	defer s.mu.Unlock()
	late := false
	timer := time.AfterFunc(s.options.patience, func() {
		s.locked(func() { late = true })
		s.changed.Broadcast()
	})
	defer timer.Stop()
	for !late && !s.hasEnded() && s.threads[params.ThreadID].awaitsNotices() {
		s.changed.Wait()
	}
}

// awaitsNotices reports whether a notice is on its way to Codex, or soon may be.
func (t *thread) awaitsNotices() bool {
	if t == nil || t.unsubscribed {
		return false
	}
	for _, calls := range t.calls {
		if slices.ContainsFunc(calls, func(c *call) bool { return c.dropped }) {
			return true
		}
	}
	return t.expected > 0 || slices.ContainsFunc(t.notices, func(n *notice) bool {
		return t.turn.stopping || n.stage == noticeQueued || n.stage == noticeSent
	})
}
