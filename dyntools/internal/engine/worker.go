package engine

import "sync/atomic"

const maxIdleWorkers = 64

// workers lets a call have the goroutine of an earlier one, whose stack has grown
// already. Without that, echo with 64 calls at a time is a sixth slower.
type workers struct {
	next   chan *Call
	closed chan struct{}
	idle   atomic.Int32
}

// start never waits. Drains wait for the work, through the task of the call's lead.
func (w *workers) start(c *Call) {
	select {
	case w.next <- c:
	default:
		go w.serve(c)
	}
}

func (w *workers) serve(c *Call) {
	for c != nil {
		c.work()
		c = nil
		if w.idle.Add(1) <= maxIdleWorkers {
			select {
			case c = <-w.next:
			case <-w.closed:
			}
		}
		w.idle.Add(-1)
	}
}
