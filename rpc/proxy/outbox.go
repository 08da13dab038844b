package proxy

import (
	"io"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

const (
	// passLimit is how many bytes may wait for one side before the other is no
	// longer read.
	passLimit = 1 << 20
	// ownLimit is how many more may wait before the proxy stops adding frames of
	// its own. It is far above passLimit, so that a side which writes before it
	// reads is not held up by what is waiting for it.
	ownLimit = 64 << 20

	writeSize = 64 << 10
)

// outbox queues the lines for one side. Adding never blocks, so it can be done
// under the session's lock; those who add wait for room afterwards.
type outbox struct {
	// done is closed when run returns.
	done     chan struct{}
	progress chan struct{}

	mu      sync.Mutex
	filled  sync.Cond
	drained sync.Cond
	queue   []byte
	size    int // of queue, and of what run has taken and not yet written
	longest int // of the lines put since size was last 0; it does not count toward ownLimit
	widened int
	freed   bool // nobody waits for room any more
	closed  bool
}

func newOutbox() *outbox {
	o := &outbox{done: make(chan struct{}), progress: make(chan struct{}, 1)}
	o.filled.L, o.drained.L = &o.mu, &o.mu
	return o
}

// put copies a line into the queue, or keeps one that is too long to have been
// lent. A closed outbox drops it.
func (o *outbox) put(line []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		if len(o.queue) == 0 && len(line) > lines.MaxLent {
			o.queue = line
		} else {
			o.queue = append(o.queue, line...)
		}
		if o.size == 0 {
			o.longest = 0
		}
		o.longest = max(o.longest, len(line))
		o.size += len(line)
		o.filled.Signal()
	}
}

// awaitPassing waits until the other side's frames may be added.
func (o *outbox) awaitPassing() { o.await(true) }

// awaitOwn waits until the proxy's frames may be added.
func (o *outbox) awaitOwn() { o.await(false) }

func (o *outbox) await(passing bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.freed && (o.size-o.longest > ownLimit || passing && o.widened == 0 && o.size > passLimit) {
		o.drained.Wait()
	}
}

// widen gives passing frames the larger limit until narrow is called, for when
// the proxy needs a frame that may stand behind them.
func (o *outbox) widen() (narrow func()) {
	o.update(func() { o.widened++ })
	return func() { o.update(func() { o.widened-- }) }
}

// free ends all waiting for room, once nothing more can be added without end.
func (o *outbox) free() { o.update(func() { o.freed = true }) }

// close has run return once the queue is written.
func (o *outbox) close() { o.update(func() { o.freed, o.closed = true, true }) }

func (o *outbox) update(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
	o.filled.Signal()
	o.drained.Broadcast()
}

// run writes the queue until the outbox is closed or a write fails. Lines that
// gather during one write share the next.
func (o *outbox) run(w io.Writer) {
	defer close(o.done)
	defer o.close()
	for batch := o.take(nil); len(batch) > 0; batch = o.take(batch) {
		for rest := batch; len(rest) > 0; {
			n, err := w.Write(rest[:min(len(rest), writeSize)])
			if err != nil {
				return
			}
			rest = rest[n:]
			o.update(func() { o.size -= n })
			select {
			case o.progress <- struct{}{}:
			default:
			}
		}
	}
}

// take waits for the queue and swaps it for a buffer that has been written.
func (o *outbox) take(spare []byte) []byte {
	if cap(spare) > lines.MaxLent {
		spare = nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) == 0 && !o.closed {
		o.filled.Wait()
	}
	batch := o.queue
	o.queue = spare[:0]
	return batch
}

// flush closes the outbox and waits until it is written, or until its reader
// has taken nothing for the given time.
func (o *outbox) flush(stall time.Duration) {
	o.close()
	for {
		select {
		case <-o.progress:
		case <-o.done:
			return
		case <-time.After(stall):
			return
		}
	}
}
