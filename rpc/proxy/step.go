package proxy

import (
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// A step is one response of the model, and the calls that it makes. The model reads
// their results only when the step has ended. Until then a script, or a later call
// of the same response, may repeat a call that the model knows nothing of.
//
// Codex sends these two notifications after each step. The first is missing if the
// model's provider reports no usage, and the second names no thread.
const (
	methodTokenUsage = "thread/tokenUsage/updated"
	methodRateLimits = "account/rateLimits/updated"
)

// unreadResult is a result that Codex has taken and the model has yet to read.
type unreadResult struct {
	receipt dyntools.Receipt
	// inScript says that it went to a script, whose output an interrupt discards.
	inScript bool
}

// takenLocked follows Codex's report that it has taken a call's result.
func (s *session) takenLocked(c *call) {
	result := unreadResult{receipt: c.receipt, inScript: strings.HasPrefix(c.item.callID, "exec-")}
	awaitsModel := result.inScript && c.receipt.Needed() || c.receipt.Warns()
	if !awaitsModel || !s.reportsSteps {
		s.confirmLocked(c)
		return
	}
	c.thread.unread = append(c.thread.unread, result)
	s.forgetCallLocked(c)
}

// stepEndedLocked follows either notification. threadID is empty for the second.
func (s *session) stepEndedLocked(threadID string) {
	if t := s.threads[threadID]; t != nil {
		t.reportsUsage = true
		t.endStep()
	}
	if threadID != "" {
		return
	}
	for _, t := range s.threads {
		if !t.reportsUsage {
			t.endStep()
		}
	}
}

// endStep takes no notice of the reports that come with an interrupt, or between turns.
func (t *thread) endStep() {
	if t.turn.id != "" && !t.turn.stopping {
		t.deliverUnread()
	}
}

func (t *thread) deliverUnread() {
	for _, result := range t.unread {
		result.receipt.Delivered()
	}
	t.unread = nil
}

// cutStepShortLocked is for a turn that did not complete. The history has the result
// of a plain call, but nothing of a script's. The model gets a notice of those.
func (s *session) cutStepShortLocked(t *thread) {
	if len(t.unread) == 0 {
		return
	}
	for _, result := range t.unread {
		if result.inScript {
			result.receipt.Undelivered()
		} else {
			result.receipt.Delivered()
		}
	}
	t.unread = nil
	recall := s.expectNoticesLocked(t.id)
	recall()
}

// abandonUnread leaves the results to the thread's next resume.
func (t *thread) abandonUnread() {
	for _, result := range t.unread {
		result.receipt.Undelivered()
	}
	t.unread = nil
}
