// Package engine keeps the calls that are live in this process: their requests,
// slots, clocks, questions and drains. It does not know what a call does. That is
// the call's [Work].
//
// Three rules give the ordering:
//
//  1. One lock decides. It guards all of the package's state, and is never held
//     across I/O, a tool or a host's callback. Methods that need it end in Locked.
//  2. One writer stores. Commands are queued under that lock, so the store sees
//     events in the order that memory did, and their callbacks come in that order.
//  3. One goroutine speaks. Replies and events are queued under the lock too. That
//     is why nothing of a stopped turn can follow its drain's reply.
//
// Start with call.go for a call's phases, takeover.go for what follows a crash, and job.go
// for the calls that go on in the background.
package engine

import (
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Options configure an [Engine]. None has a default.
type Options struct {
	Agent    string
	Store    persist.Store
	Queue    *persist.Queue
	Listener Listener
	Secrets  *mask.Set
	Log      zerolog.Logger

	// These are for the calls that are taken over with no request for them, and are called
	// without the engine's lock. Defer reports false if a call can be planned now, and
	// otherwise calls then once it can. AfterDeferred calls then once nothing waits for a tool.
	PlanStored    func(*persist.Record) (Plan, error)
	Defer         func(r *persist.Record, then func()) bool
	AfterDeferred func(then func())

	// Cancelled words the outcome of a call that was cancelled before it was stored. It may have no [Work] yet.
	Cancelled func(*persist.Record) Outcome
	// FailedUnstored hears of a call that has failed and is not stored. It is called with the lock held.
	FailedUnstored func(*Plan, *persist.Record, Outcome)

	WorkLimit, JobLimit, QuestionLimit, FenceMemory int
	LifecycleTimeout, QuestionExpiry                time.Duration
}

// Listener hears the engine's events, one at a time and in order. So do the reply
// functions that the engine's methods take. They may block, which holds up all output.
type Listener interface {
	Requested(protocol.Interaction)
	Settled(protocol.Settled)
	Progress(protocol.Progress)
	// JobRunning and JobEnded bracket the time for which this process has a job.
	JobRunning(protocol.Job)
	JobEnded(protocol.Job)
	// Completed gives the outcome of a call for which no request waits.
	Completed(*persist.Record, Outcome, *Receipt)
	// Flush follows each run of events and replies.
	Flush()
}

// Engine runs calls. It is safe for concurrent use.
type Engine struct {
	options Options

	mu        sync.Mutex
	fence     *fence.Fence[*Request]
	requests  requestIndex
	calls     map[persist.Digest]*Call // those that may be stored, by each of their keys
	paused    map[*Call]<-chan struct{}
	questions map[string]*question // those that the store has, or will have, as open
	poll      *time.Timer          // It is set while a poll for answers is due.
	watch     watch
	loans     map[persist.Digest]*loan // by the keys of jobs
	slots     slots
	outbox    outbox
	sending   sending
	drains    int             // This many have not ended.
	drained   sync.Cond       // It is signalled when one does.
	finishing bool            // No more input will come.
	endReason protocol.Reason // It is set once the engine is ending.
	closed    bool
}

// New starts an engine. [Engine.End] and then [Engine.Close] stop it.
func New(options Options) *Engine {
	e := &Engine{
		options:   options,
		fence:     fence.New[*Request](options.FenceMemory),
		requests:  requestIndex{byName: map[callName][]*Request{}},
		calls:     map[persist.Digest]*Call{},
		paused:    map[*Call]<-chan struct{}{},
		questions: map[string]*question{},
		watch:     watch{calls: map[*Call]struct{}{}, threads: map[string]func(*persist.Record){}},
		loans:     map[persist.Digest]*loan{},
		outbox:    outbox{stopped: make(chan struct{})},
		slots:     slots{free: options.WorkLimit},
		sending:   sending{since: map[persist.Digest]time.Time{}},
	}
	e.outbox.wake.L = &e.mu
	e.drained.L = &e.mu
	go e.speak()
	return e
}

// Close gives the host its last replies, and waits briefly for their receipts. The
// queue is left open.
func (e *Engine) Close() {
	e.awaitDrains()
	<-e.options.Queue.Begin(barrier())
	e.closeOutbox()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	stopTimer(e.poll)
	stopTimer(e.watch.timer)
}

// Status returns the live counts. They are all 0 at rest.
func (e *Engine) Status() protocol.Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	counts := e.fence.Counts()
	return protocol.Status{
		Tasks:        counts.Tasks,
		Responses:    counts.Responses,
		Publications: counts.Publications,
		Interactions: len(e.questions),
		Generations:  counts.Generations,
	}
}

// Backlog returns how many requests and messages wait, and about how large they are.
func (e *Engine) Backlog() (count, bytes int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	count = e.slots.waiting() + e.requests.idle + e.outbox.count
	bytes = e.slots.bytes + e.requests.idleBytes + e.outbox.bytes
	return count, bytes
}

// Grace is how long a tool whose context has ended may spend on a gentle stop.
func (e *Engine) Grace() time.Duration { return min(e.options.LifecycleTimeout/4, time.Second) }

// submit queues a command. done is called with the lock held. Hold the lock here too if
// the command must keep its place among the changes in memory.
func (e *Engine) submit(command persist.Command, done func(error)) {
	e.options.Queue.Submit(command, e.locking(done))
}

// require is submit for a write that must happen; see [persist.Queue.Require].
func (e *Engine) require(command persist.Command, onDelay, done func(error)) {
	report := func(err error) {
		_, overruled := errors.AsType[*protocol.Error](err) // Another change to the call came first.
		if err != nil && !overruled && !errors.Is(err, persist.ErrClosed) {
			e.warnLocked(err, "the state could not be written")
		}
	}
	e.options.Queue.Require(command, e.locking(report, onDelay), e.locking(report, done))
}

// Require queues a write that must happen, and for which nobody waits.
func (e *Engine) Require(command persist.Command) { e.require(command, ignore, ignore) }

func ignore(error) {}

// barrier returns a command that changes nothing. Once it is done, so is every earlier one.
func barrier() persist.Command { return &persist.ListAnswers{} }

// locking returns a callback that runs steps with the lock held.
func (e *Engine) locking(steps ...func(error)) func(error) {
	return func(err error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, step := range steps {
			step(err)
		}
	}
}

// after runs f with the lock held, once the time has passed.
func (e *Engine) after(wait time.Duration, f func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		f()
	})
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}

// warnLocked logs through the outbox, since a log may block.
func (e *Engine) warnLocked(err error, text string) {
	e.postLocked(message{run: func() { e.options.Log.Warn().Err(err).Msg(text) }})
}
