package dyntools

import (
	"slices"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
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
	// LastLine gives, now and then, the last line of output of a command that reports no progress.
	LastLine func(protocol.Progress)
	// JobRunning says that a call goes on as a job, or that a job has been taken over.
	JobRunning func(protocol.Job)
	// JobEnded follows JobRunning, once the job has ended, was stopped or has been let go.
	// Its outcome, if that is to be told, comes as Completed or in a result.
	JobEnded func(protocol.Job)
	// Completed gives the outcome of a job, or of a call that was taken over, when no request
	// waits for it. Of several listeners, only the first gets a receipt to sign.
	Completed func(protocol.Completed, Receipt)
	// InitUpdated gives each state of this runtime's init jobs, and their progress.
	InitUpdated func(protocol.InitJob)
	// ToolsChanged says that [Runtime.Tools] now gives other tools.
	ToolsChanged func()
	// ConfigNotices says that the notices of the [ConfigSource] have changed, and gives those that are new.
	ConfigNotices func(added []ConfigNotice)
	// MCPNotice gives what a wrapped server says outside any call.
	MCPNotice func(protocol.MCPNotice)
	// Flush follows each run of callbacks, for a host that buffers its output.
	Flush func()
}

// Listen sets the host's callbacks. Call it before the first call.
func (rt *Runtime) Listen(events Events) {
	rt.listeners.change(func(all []*Events) []*Events { return slices.Replace(all, 0, 1, &events) })
}

// Subscribe adds callbacks beside the host's, until stop is called. They hear each event
// after the host has.
func (rt *Runtime) Subscribe(events Events) (stop func()) {
	rt.listeners.change(func(all []*Events) []*Events { return append(all, &events) })
	return func() {
		rt.listeners.change(func(all []*Events) []*Events {
			return slices.DeleteFunc(all, func(other *Events) bool { return other == &events })
		})
	}
}

// Post has run called like one of the [Events], after those that are queued, so
// that a host's own output keeps its place among them. Until then it counts
// toward [Runtime.Backlog] with the given size.
func (rt *Runtime) Post(size int, run func()) { rt.engine.Post(size, run) }

// listeners passes each event on to all that listen. It is the [engine.Listener].
type listeners struct {
	mu     sync.Mutex
	events []*Events // The first are the host's.
}

// change edits a copy, since an event may be on its way through the list.
func (l *listeners) change(edit func([]*Events) []*Events) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = edit(slices.Clone(l.events))
}

// tell gives an event to a callback, which may be nil.
func tell[T any](callback func(T), event T) {
	if callback != nil {
		callback(event)
	}
}

func signal(callback func()) {
	if callback != nil {
		callback()
	}
}

func (l *listeners) each(do func(*Events)) {
	l.mu.Lock()
	all := l.events
	l.mu.Unlock()
	for _, events := range all {
		do(events)
	}
}

func (l *listeners) Requested(i protocol.Interaction) {
	l.each(func(e *Events) { tell(e.Requested, i) })
}
func (l *listeners) Settled(s protocol.Settled) { l.each(func(e *Events) { tell(e.Settled, s) }) }
func (l *listeners) JobRunning(j protocol.Job)  { l.each(func(e *Events) { tell(e.JobRunning, j) }) }
func (l *listeners) JobEnded(j protocol.Job)    { l.each(func(e *Events) { tell(e.JobEnded, j) }) }
func (l *listeners) Flush()                     { l.each(func(e *Events) { signal(e.Flush) }) }

func (l *listeners) Progress(p protocol.Progress) {
	l.each(func(e *Events) {
		if p.FromOutput {
			tell(e.LastLine, p)
		} else {
			tell(e.Progress, p)
		}
	})
}

func (l *listeners) Completed(call *persist.Record, o engine.Outcome, receipt *engine.Receipt) {
	completed := protocol.Completed{
		ThreadID: call.ThreadID, TurnID: call.TurnID, CallID: call.CallID, Tool: call.Tool, Arguments: call.Arguments,
		State: o.State, Result: wireResult(o, call.Caller, ""), Ran: o.Ran,
	}
	completed.Stopped = call.Fenced()
	if call.IsJob() {
		completed.Job = call.Job.ID
	}
	l.each(func(e *Events) {
		if e.Completed != nil && o.Err == nil {
			e.Completed(completed, Receipt{receipt})
			receipt = nil
		}
	})
	receipt.Release(false) // It does nothing unless nobody has listened.
}

// Receipt tells the journal whether an outcome reached the host. One that did
// not is sent again after a takeover, or given to a retry. Call
// [Receipt.Delivered] or [Receipt.Undelivered] as soon as that is known. The zero
// Receipt needs neither.
type Receipt struct{ receipt *engine.Receipt }

// Needed reports whether the outcome is a stored one.
func (r Receipt) Needed() bool { return r.receipt != nil }

// Warns reports whether the same call, made anew, is refused until this outcome
// is delivered and runs afterwards. A host that can tell when its model has read a
// result should sign such a receipt only then.
func (r Receipt) Warns() bool { return r.receipt.Warns() }

// Sending may be called just before the write that the receipt is signed after.
// A host can read the outcome and call anew in between, and that call is then
// not taken for a repeat.
func (r Receipt) Sending() { r.receipt.Sending() }

// Delivered records that the host has the outcome.
func (r Receipt) Delivered() { r.receipt.Delivered() }

// Undelivered records that the host never got the outcome.
func (r Receipt) Undelivered() { r.receipt.Release(false) }

// Retract takes back [Receipt.Delivered], for a host that learns only later that its
// model never saw the outcome.
func (r Receipt) Retract() { r.receipt.Release(true) }
