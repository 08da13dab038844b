package dyntools

import (
	"maps"
	"os"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// ending is the one drain of the whole runtime.
type ending struct {
	reply *Pending[protocol.Empty]
	done  chan struct{} // closed once err is set; does not wait for the host
	err   error
}

// Finish says that no more input will come. Calls that wait on a person, now or
// later, are detached, or lost if they cannot run again. The reply comes when
// the others have ended and been answered.
func (rt *Runtime) Finish() *Pending[protocol.Empty] {
	return rt.request(func(done func(error)) {
		rt.finishing = true
		rt.finishLocked(done)
	})
}

// finishLocked first lets what waits for a toolset go on, as it may take calls over.
func (rt *Runtime) finishLocked(done func(error)) {
	s := &rt.startup
	if s.released < s.deferred {
		s.then = append(s.then, func() { rt.finishLocked(done) })
		return
	}
	seen := s.deferred
	rt.pollLocked(func() {
		if s.deferred != seen {
			rt.finishLocked(done)
			return
		}
		rt.detachLocked(slices.Collect(maps.Values(rt.questions))...)
		rt.detachSecretlessLocked()
		rt.fence.Await().OnDone(func() { done(nil) })
	})
}

// Suspend stops all calls and closes the toolsets. Calls that wait on a person
// are detached, for another process to take over after [Runtime.Close].
func (rt *Runtime) Suspend() *Pending[protocol.Empty] { return rt.end(protocol.ReasonLost).reply }

// Shutdown is like [Runtime.Suspend], but cancels the calls that wait on a
// person. Of the two, only the first that is called counts.
func (rt *Runtime) Shutdown() *Pending[protocol.Empty] { return rt.end(protocol.ReasonShutdown).reply }

func (rt *Runtime) end(reason protocol.Reason) *ending {
	defer rt.shelf.settle(rt.shelf.watched...) // once the fence is up, so that a call which waited is fenced
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.ending != nil {
		return rt.ending
	}
	e := &ending{reply: newPending[protocol.Empty](rt), done: make(chan struct{})}
	rt.ending = e
	initStopped := rt.stopInitLocked()
	rt.drainLocked(rt.fence.Close(), reason, persist.Scope{}, func(drainErr error) {
		go func() { // Close waits for it
			err := protocol.Join(drainErr, initStopped(), rt.shelf.close(rt.options.LifecycleTimeout))
			rt.mu.Lock()
			defer rt.mu.Unlock()
			e.err = err
			e.reply.replyLocked(protocol.Empty{}, err)
			close(e.done)
		}()
	})
	return e
}

// Close suspends the runtime unless it has ended, gives the host its last
// callbacks, and closes the state. Its error includes that of the ending. Later
// calls wait for the first, and return nil.
func (rt *Runtime) Close() (err error) {
	rt.closeOnce.Do(func() { err = rt.release() })
	return err
}

func (rt *Runtime) release() error {
	e := rt.end(protocol.ReasonLost)
	<-e.done
	// First the answers that the state still owes, then the receipts for them.
	settled := make(chan struct{})
	rt.store.Do(func(*persist.Tx) error { return nil }, func(error) { close(settled) })
	<-settled
	rt.mu.Lock()
	rt.outbox.closing = true
	rt.outbox.wake.Signal()
	rt.mu.Unlock()
	select {
	case <-rt.outbox.stopped:
	case <-time.After(rt.grace()): // the host has stopped reading
	}
	rt.stopUpkeep()
	rt.workers.close()
	rt.stopSweeping()
	return protocol.Join(e.err, rt.store.Close(), os.RemoveAll(rt.scratch))
}
