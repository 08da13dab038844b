package dyntools

import (
	"sync"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Events are what a runtime tells its host. Any of them may be nil.
//
// They are called one at a time and in order, on the goroutine that also gives
// replies. They may block, which holds up all output, and may use the runtime,
// but must not wait for it with [Pending.Wait], [Runtime.Call] or
// [Runtime.Close].
type Events struct {
	// Requested announces a stored question. It comes again, with the same id,
	// when the call is taken over or moves to another turn.
	Requested func(protocol.Interaction)
	// Settled says that a question is no longer open.
	Settled  func(protocol.Settled)
	Progress func(protocol.Progress)
	// Completed gives the outcome of a call that was taken over, when no request
	// waits for it.
	Completed func(protocol.Completed, Receipt)
	// InitUpdated gives each state of this runtime's init jobs, and their progress.
	InitUpdated func(protocol.InitJob)
	// ToolsChanged says that [Runtime.Tools] now gives other tools.
	ToolsChanged func()
	// Flush follows each run of callbacks, for a host that buffers its output.
	Flush func()
}

// Listen sets the host's callbacks. Call it before the first call.
func (rt *Runtime) Listen(events Events) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.events = events
}

// Post has run called like one of the [Events], after those that are queued, so
// that a host's own output keeps its place among them. Until then it counts
// toward [Runtime.Backlog] with the given size.
func (rt *Runtime) Post(size int, run func()) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.postLocked(letter{run: run, size: size})
}

// outbox is the one way out. What is decided under the runtime's lock reaches
// the host in the order decided, which is why nothing of a stopped turn can
// follow its drain's reply.
type outbox struct {
	queue        []letter
	count, bytes int // of the queue and of the batch being delivered
	wake         sync.Cond
	closing      bool
	closed       bool
	stopped      chan struct{}
}

type letter struct {
	run  func()
	size int
	// ticket is released on delivery, so that results do not pile up behind a
	// host that has stopped reading.
	ticket *ticket
}

func (rt *Runtime) openOutbox() {
	rt.outbox.wake.L, rt.outbox.stopped = &rt.mu, make(chan struct{})
	go rt.deliver()
}

func (rt *Runtime) postLocked(l letter) {
	o := &rt.outbox
	if o.closed {
		go l.run() // a refusal of something that came after Close
		return
	}
	o.queue = append(o.queue, l)
	o.count++
	o.bytes += l.size
	o.wake.Signal()
}

// emitLocked posts an event, if the host listens for it.
func emitLocked[T any](rt *Runtime, listener func(T), event T, size int) {
	if listener != nil {
		rt.postLocked(letter{run: func() { listener(event) }, size: size})
	}
}

func (rt *Runtime) deliver() {
	defer close(rt.outbox.stopped)
	for batch := rt.nextBatch(nil); len(batch) > 0; batch = rt.nextBatch(batch) {
		for _, l := range batch {
			l.run()
		}
		if flush := rt.retire(batch); flush != nil {
			flush()
		}
	}
}

// nextBatch waits for letters. The batch before becomes the new queue.
func (rt *Runtime) nextBatch(spent []letter) []letter {
	clear(spent)
	rt.mu.Lock()
	defer rt.mu.Unlock()
	o := &rt.outbox
	for len(o.queue) == 0 && !o.closing {
		o.wake.Wait()
	}
	batch := o.queue
	o.queue, o.closed = spent[:0], len(batch) == 0
	return batch
}

func (rt *Runtime) retire(batch []letter) (flush func()) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	for _, l := range batch {
		rt.outbox.count--
		rt.outbox.bytes -= l.size
		rt.slots.release(l.ticket)
	}
	return rt.events.Flush
}
