package dyntools

import "sync/atomic"

// workers lets a job have the goroutine of an earlier one, whose stack has grown
// already. A job never waits for one. Drains wait for the jobs; an idle goroutine
// holds nothing, and returns at close.
type workers struct {
	next  chan *job
	ended chan struct{}
	idle  atomic.Int32
}

const maxIdleWorkers = 64

func (w *workers) open() { w.next, w.ended = make(chan *job), make(chan struct{}) }

func (w *workers) close() { close(w.ended) }

func (w *workers) start(j *job) {
	select {
	case w.next <- j:
	default:
		go w.serve(j)
	}
}

func (w *workers) serve(j *job) {
	for ; j != nil; j = w.await() {
		j.work()
	}
}

func (w *workers) await() *job {
	defer w.idle.Add(-1)
	if w.idle.Add(1) > maxIdleWorkers {
		return nil
	}
	select {
	case j := <-w.next:
		return j
	case <-w.ended:
		return nil
	}
}
