package engine

import (
	"cmp"
	"container/list"
)

// slots hands out the work limit, in the order asked.
type slots struct {
	free int
	// urgent holds programs and their calls, and is served before queue, so that
	// the programs that have begun end before more begin.
	urgent, queue list.List // of *ticket
	bytes         int       // of the arguments of those that wait
}

// ticket is a slot, or a place in the queue for one.
type ticket struct {
	granted chan struct{} // It is closed when the wait ends, and nil if there was none.
	entry   *list.Element // It is set while the ticket waits.
	line    *list.List
	held    bool
	size    int
}

func (s *slots) waiting() int { return s.urgent.Len() + s.queue.Len() }

func (s *slots) take(size int, urgent bool) *ticket {
	if s.free > 0 {
		s.free--
		return &ticket{held: true}
	}
	t := &ticket{granted: make(chan struct{}), size: size, line: &s.queue}
	if urgent {
		t.line = &s.urgent
	}
	t.entry = t.line.PushBack(t)
	s.bytes += size
	return t
}

// release gives up a ticket. It may be repeated, and t may be nil.
func (s *slots) release(t *ticket) {
	switch {
	case t == nil:
	case t.entry != nil:
		s.dequeue(t)
	case t.held && s.waiting() == 0:
		t.held = false
		s.free++
	case t.held:
		t.held = false
		next := cmp.Or(s.urgent.Front(), s.queue.Front()).Value.(*ticket)
		next.held = true
		s.dequeue(next)
	}
}

// dequeue ends a ticket's wait, with a slot or without.
func (s *slots) dequeue(t *ticket) {
	close(t.granted)
	t.line.Remove(t.entry)
	s.bytes -= t.size
	t.entry = nil
}

// TakeSlot waits until the call holds a slot. A program takes none while its calls
// may need it, and a job takes none at all. After [ErrOutdated] the call keeps its place in the queue.
func (c *Call) TakeSlot() error {
	c.engine.mu.Lock()
	if c.needsSlotLocked() && len(c.children.inFlight) == 0 {
		c.queueForSlotLocked()
	}
	t := c.ticket
	waits := t != nil && t.entry != nil
	c.engine.mu.Unlock()
	if waits {
		select {
		case <-t.granted:
		case <-c.ctx.Done():
		case <-c.outdated:
			return cmp.Or(c.ctx.Err(), ErrOutdated)
		}
	}
	return c.ctx.Err()
}

func (c *Call) needsSlotLocked() bool { return c.ticket == nil && c.phase == running && !c.job.held }

// ReleaseSlot is for a tool that from now on only waits.
func (c *Call) ReleaseSlot() {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.releaseSlotLocked()
}

// Pause is for a call that waits for its host and not for a person. Like one that has
// asked a question, it holds no slot, and is detached at the end of input, unless until
// has been closed by then.
func (c *Call) Pause(until <-chan struct{}) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.releaseSlotLocked()
	if c.phase == running {
		c.engine.paused[c] = until
	}
	if c.engine.finishing {
		c.engine.detachLocked(c.engine.pausedLocked()...)
	}
}

func (e *Engine) pausedLocked() (calls []*Call) {
	for c, until := range e.paused {
		select {
		case <-until:
		default:
			calls = append(calls, c)
		}
	}
	return calls
}

func (c *Call) queueForSlotLocked() {
	c.ticket = c.engine.slots.take(len(c.record.Arguments), c.parent != nil)
}

func (c *Call) releaseSlotLocked() {
	c.engine.slots.release(c.ticket)
	c.ticket = nil
}
