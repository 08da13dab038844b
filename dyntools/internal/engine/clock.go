package engine

import (
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
)

// clock counts a tool's running time.
type clock struct {
	timer *deadline.Timer // It is nil unless the tool runs.
	left  time.Duration
	since time.Time // It is zero while the clock stands still.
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
	*c = clock{}
}

// StartClock reports whether the tool may run, for as long as limit. It is the last
// look at the fence.
func (c *Call) StartClock(limit time.Duration) bool {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	if c.phase == running {
		c.clock = clock{timer: deadline.AfterFunc(limit, c.timeUp), left: limit, since: time.Now()}
		c.job.began = true
		c.promoteLaterLocked()
	}
	return c.phase == running
}

// ToolReturned ends the tool's time and a program's calls, so that neither goes on while
// the result is checked and stored. It reports whether the outcome will be stored.
func (c *Call) ToolReturned() bool {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	if c.phase == running {
		c.clock.stop()
		c.stopChildrenLocked()
	}
	return c.record.Stored() && c.phase <= expired
}

// Idle says whether a program only waits for its calls. While it does, its clock stands still.
func (c *Call) Idle(idle bool) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	switch {
	case !c.spawningLocked():
	case idle:
		c.clock.pause()
		if e := c.engine; e.finishing {
			e.pollLocked(func() { e.detachLocked(e.waitingLocked()...) })
		}
	default:
		c.clock.resume()
	}
}

// timeUp first ends the tool's context. If the tool ignores that, it comes again and
// abandons the tool.
func (c *Call) timeUp() {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	switch c.phase {
	case running:
		c.expireLocked()
	case expired:
		c.concludeLocked(c.lateOutcomeLocked(nil))
	}
}

// expireLocked ends the context of a running tool, and gives the tool a moment to return.
func (c *Call) expireLocked() {
	c.moveLocked(expired)
	c.stopChildrenLocked()
	c.clock.timer = deadline.AfterFunc(2*c.engine.Grace(), c.timeUp)
}
