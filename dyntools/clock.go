package dyntools

import (
	"fmt"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// clock counts a tool's running time. The runtime's lock guards it.
type clock struct {
	timer *deadline.Timer // nil until the tool runs
	left  time.Duration
	since time.Time // zero while it stands still
}

func (c *clock) pause() {
	if !c.since.IsZero() && c.timer.Stop() {
		c.left -= time.Since(c.since)
		c.since = time.Time{}
	}
}

func (c *clock) resume() {
	if c.timer != nil && c.since.IsZero() {
		c.since = time.Now()
		c.timer.Reset(c.left)
	}
}

func (c *clock) stop() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

// timerFor runs f with rt.mu held, once the time has passed. After a suspension of
// this process, a result that is waiting is seen first.
func (j *job) timerFor(limit time.Duration, f func()) *deadline.Timer {
	return deadline.AfterFunc(limit, func() {
		j.rt.mu.Lock()
		defer j.rt.mu.Unlock()
		f()
	})
}

// startClock reports whether the tool may run. It is the last look at the fence.
func (j *job) startClock() bool {
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	if j.activeLocked() {
		j.clock = clock{timer: j.timerFor(j.tool.timeout, j.expireLocked), left: j.tool.timeout, since: time.Now()}
	}
	return j.activeLocked()
}

// returned ends the tool's time and a program's calls, so that neither goes on
// while its result is checked and stored.
func (j *job) returned() {
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	if j.activeLocked() {
		j.clock.stop()
		j.clock = clock{}
		j.stopChildrenLocked()
	}
}

// expireLocked ends the tool's context. One that ignores that is abandoned.
func (j *job) expireLocked() {
	if !j.activeLocked() {
		return
	}
	j.phase = expired
	j.cancel()
	j.stopChildrenLocked()
	j.clock.timer = j.timerFor(2*j.rt.grace(), func() {
		if j.phase == expired {
			j.concludeLocked(j.timedOut())
		}
	})
}

func (j *job) timedOut() outcome {
	cause := fmt.Sprintf("it timed out after %v", j.tool.timeout)
	o := j.rt.outcomeOf(j.cutOff(cause))
	if j.tool.readOnly {
		o = j.rt.outcomeOf(failf("The tool %s gave no result: %s.", j.tool.name, cause))
	}
	if own := j.tool.timeoutOutput; own != nil {
		o.result.Structured, o.result.Own = own, true
		o.result.Items = append(o.result.Items, protocol.TextItem(string(own)))
	}
	o.ran = true
	return o
}

// KeepOutputSoFar adds to a timeout the text that the tool returns once its
// context has ended. No guardrail can look at that any more, so a tool with output
// guardrails loses it.
func KeepOutputSoFar() Option { return func(t *Tool) { t.keepsOutput = true } }

// tooLate returns the outcome of a tool that returned after its time.
func (j *job) tooLate(late outcome) outcome {
	if j.paidFor(late) {
		return late
	}
	timeout := j.timedOut()
	text := protocol.CallResult{ContentItems: late.result.Items}.Text()
	if j.tool.keepsOutput && len(j.tool.outputGuardrails) == 0 && text != "" {
		timeout.result.Items[0] = protocol.TextItem(*timeout.result.Items[0].Text + "\n" + text)
	}
	return timeout
}
