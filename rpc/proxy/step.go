package proxy

import (
	"slices"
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
	// step is the number of the step in which its call was made.
	step int
}

// inScript reports whether a script made the call. Codex does not say which.
func (c *call) inScript() bool { return strings.HasPrefix(c.item.callID, "exec-") }

// takenLocked follows Codex's report that it has taken a call's result.
func (s *session) takenLocked(c *call) {
	result := unreadResult{receipt: c.receipt, inScript: c.inScript(), step: c.step}
	awaitsModel := result.inScript && c.receipt.Needed() || c.receipt.Warns()
	if !awaitsModel || !s.reportsSteps {
		s.confirmLocked(c)
		return
	}
	c.thread.unread = append(c.thread.unread, result)
	s.forgetCallLocked(c)
}

// usageReportedLocked follows the first notification.
func (s *session) usageReportedLocked(threadID string) {
	s.usageReported = true
	if t := s.threads[threadID]; t != nil {
		t.reportsUsage = true
		t.endStep()
	}
}

// limitsReportedLocked follows the second. If it comes alone, it stands for the
// step of any thread that has never had the first.
func (s *session) limitsReportedLocked() {
	if s.usageReported {
		s.usageReported = false
		return
	}
	for _, t := range s.threads {
		if !t.reportsUsage {
			t.endStep()
		}
	}
}

// endStep takes no notice of the reports that come with an interrupt, or between turns.
// A script that still waits for a call has only yielded, and may have printed nothing.
func (t *thread) endStep() {
	if t.turn.id == "" || t.turn.stopping {
		return
	}
	running := t.stepOfRunningScript()
	t.steps++
	t.unread = slices.DeleteFunc(t.unread, func(result unreadResult) bool {
		if result.inScript && result.step <= running {
			return false
		}
		result.receipt.Delivered()
		return true
	})
}

// stepOfRunningScript returns the latest step in which a script made a call that
// has not ended, or -1.
func (t *thread) stepOfRunningScript() int {
	latest := -1
	for _, calls := range t.calls {
		for _, c := range calls {
			if c.inScript() {
				latest = max(latest, c.step)
			}
		}
	}
	return latest
}

func (t *thread) deliverUnread() {
	for _, result := range t.unread {
		result.receipt.Delivered()
	}
	t.unread = nil
}

// cutStepShortLocked is for what is still unread when a turn ends. The history has the
// result of a plain call, but nothing of a script's. The model gets a notice of those.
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
