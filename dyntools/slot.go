package dyntools

import (
	"cmp"
	"container/list"
)

// slots hands out the work limit, in the order asked. The runtime's lock guards
// it and its tickets.
type slots struct {
	free int
	// urgent holds programs and their calls, and is served before queue, so that
	// the programs that have begun end before more begin.
	urgent, queue list.List // of *ticket
	bytes         int       // of the arguments of those in the queue
}

// ticket is a slot, or a place in the queue for one.
type ticket struct {
	granted chan struct{} // nil if there was no wait; else closed at its end
	entry   *list.Element // while it waits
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
		next := cmp.Or(s.urgent.Front(), s.queue.Front()).Value.(*ticket)
		s.dequeue(next)
		t.held, next.held = false, true
		close(next.granted)
	}
}

func (s *slots) dequeue(t *ticket) {
	t.line.Remove(t.entry)
	s.bytes -= t.size
	t.entry = nil
}

// takeSlot waits until the job holds a slot. A program takes none while its calls
// may need it.
func (j *job) takeSlot() error {
	j.rt.mu.Lock()
	if j.ticket == nil && j.activeLocked() && len(j.family.inFlight) == 0 {
		j.queueLocked()
	}
	t := j.ticket
	j.rt.mu.Unlock()
	if t != nil && t.granted != nil {
		select {
		case <-t.granted:
		case <-j.ctx.Done():
		}
	}
	return j.ctx.Err()
}

func (j *job) queueLocked() { j.ticket = j.rt.slots.take(len(j.stored.Arguments), j.parent != nil) }

func (j *job) releaseSlotLocked() {
	j.rt.slots.release(j.ticket)
	j.ticket = nil
}

// yieldSlotLocked is releaseSlotLocked for a program that goes on without a slot,
// and so ends its wait for one too.
func (j *job) yieldSlotLocked() {
	if t := j.ticket; t != nil && t.entry != nil {
		close(t.granted)
	}
	j.releaseSlotLocked()
}
