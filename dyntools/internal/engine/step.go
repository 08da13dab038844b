package engine

import (
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
)

// A program that makes many quick read-only calls in turn would cost a commit for each. So after
// its first eagerSteps, a step that comes between two calls may wait for up to stepHold.
const (
	eagerSteps = 100
	stepHold   = 10 * time.Millisecond
)

// steps are those of a program that have not been queued.
type steps struct {
	added int
	held  [][]byte
	timer *time.Timer // It is set while any are held.
}

// AddStep stores a step of a program that can go on after a takeover. It is stored ahead of
// all that the program's later calls store.
func (c *Call) AddStep(step []byte) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	if !c.spawningLocked() || !c.continuesLocked() {
		return
	}
	s := &c.children.steps
	s.added++
	s.held = append(s.held, step)
	switch {
	case s.added <= eagerSteps || len(c.children.inFlight) > 0:
		c.writeStepsLocked()
	case s.timer == nil:
		s.timer = c.engine.after(stepHold, c.writeStepsLocked)
	}
}

func (c *Call) writeStepsLocked() {
	s := &c.children.steps
	if len(s.held) == 0 {
		return
	}
	c.engine.Require(&persist.AddSteps{Key: c.record.Key, Steps: s.held})
	stopTimer(s.timer)
	s.held = nil
	s.timer = nil
}
