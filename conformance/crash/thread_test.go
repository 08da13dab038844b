//go:build unix

package crash

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// thread is a few tasks that start in one turn.
//
// A new id after a delivered outcome is a new call, so the host sends one only
// when no outcome can be on its way: as the first word to a process, while no
// other can hold the call, or for a call that waits on the host's own answer.
type thread struct {
	id        string
	tasks     []*task
	impatient bool    // it is interrupted at some point
	direct    bool    // its first process gets the answers, so that it makes every commit
	errand    *errand // It is set if the thread is one.
	halted    bool    // Its errand has been sent a stop.

	home      *process   // nil before the first
	moves     int        // how often its home has died
	lastDeath time.Time  // when a process that knew of it last died
	visited   []*process // others that were sent a call or an answer
	listing   bool       // the host waits to learn what is stored
	stopping  string     // the turn that was interrupted
	stopSent  bool
	stopped   bool // the interrupt is acknowledged

	transcript []string
}

func (h *host) newThread() *thread {
	th := &thread{id: h.newName("t")}
	h.threads[th.id], h.active = th, append(h.active, th)
	return th
}

func (th *thread) note(format string, args ...any) {
	if th != nil {
		th.transcript = append(th.transcript, fmt.Sprintf(format, args...))
	}
}

func (th *thread) finished() bool {
	if th.errand != nil {
		return th.errand.finished()
	}
	return (th.stopping == "" || th.stopped) && !slices.ContainsFunc(th.tasks, func(j *task) bool { return !j.finished() })
}

func (th *thread) unheard() []*task {
	return slices.DeleteFunc(slices.Clone(th.tasks), (*task).heard)
}

// alone reports whether only the home can end the thread's calls, and only by
// an outcome that the host hears.
func (th *thread) alone() bool {
	return th.stopping == "" && !slices.ContainsFunc(th.visited, func(p *process) bool { return !p.dead })
}

// repeatable reports whether each open task can be sent again at any time.
func (th *thread) repeatable() bool {
	return !slices.ContainsFunc(th.unheard(), func(j *task) bool { return !j.repeatable })
}

// insist has the host ask for each outcome, where it might have waited for one.
func (th *thread) insist() {
	for _, j := range th.tasks {
		j.awaited = false
	}
}

// advance says what is due in a thread, after random delays.
func (h *host) advance(th *thread) {
	if th.errand != nil {
		h.advanceErrand(th.errand)
		return
	}
	if (th.home == nil || th.home.dead) && len(h.live) > 0 && h.chance(0.5) {
		h.settle(th, pick(h, h.live))
	}
	ready := th.home != nil && !th.home.dead && !th.listing
	if ready {
		h.interrupt(th)
	}
	for _, j := range th.unheard() {
		if ready {
			h.pursue(j)
		}
		for _, q := range j.questions {
			if q.ripe() && h.chance(0.1) {
				h.answer(q, ready)
			}
		}
	}
}

// settle gives a thread a home, and starts its calls or finds them again.
func (h *host) settle(th *thread, p *process) {
	first := th.home == nil
	th.home = p
	th.insist()
	if !first {
		th.moves++
	}
	if !first && th.alone() && h.chance(0.35) {
		h.resume(th)
		return
	}
	rival := h.chance(0.3)
	for _, j := range th.unheard() {
		switch {
		case first:
			h.call(j, p)
		case th.alone() && j.parked() && h.chance(0.4):
			h.count("takeovers by an answer")
			j.awaited = true
		case th.alone() && h.chance(0.5):
			h.retryAnew(j)
		default:
			h.count("retries under the same id")
			h.call(j, p)
		}
	}
	if rival {
		h.race(th)
	}
}

// resume declares the thread again, and waits for the outcomes of what is stored.
func (h *host) resume(th *thread) {
	p, params := th.home, protocol.ListParams{ThreadID: th.id}
	th.listing = true
	h.send(p, th, "call/list", params, func(m *message) {
		if th.listing = false; !h.succeeded(th, m) {
			return
		}
		for _, stored := range decode[protocol.CallList](h, m.Result).Calls {
			if isRefusal(stored) {
				continue
			}
			j := h.taskOf(stored.Arguments)
			j.turnID, j.callID, j.repeatable, j.awaited = stored.TurnID, stored.CallID, true, true
		}
		h.count("takeovers by thread/declare")
		h.send(p, th, "thread/declare", params, func(m *message) { h.succeeded(th, m) })
	})
}

// race sends the thread's calls to a second process too.
func (h *host) race(th *thread) {
	if other := h.visit(th); other != nil {
		for _, j := range th.unheard() {
			h.count("calls sent to two processes")
			h.call(j, other)
		}
	}
}

// visit returns a process other than the home that may hear of the thread, or nil.
func (h *host) visit(th *thread) *process {
	at := slices.IndexFunc(h.live, func(p *process) bool { return p != th.home })
	if at < 0 || th.errand != nil || th.stopping != "" || !th.repeatable() {
		return nil
	}
	th.visited = append(th.visited, h.live[at])
	th.insist()
	return h.live[at]
}

// interrupt stops a turn of an impatient thread, and says so again until that is
// acknowledged.
func (h *host) interrupt(th *thread) {
	if open := th.unheard(); th.impatient && len(open) > 0 && th.alone() && th.repeatable() && h.chance(0.02) {
		h.count("interrupts")
		th.stopping = pick(h, open).turnID
		th.insist()
	}
	if th.stopping == "" || th.stopSent {
		return
	}
	th.stopSent = true
	h.send(th.home, th, "turn/interrupt", map[string]string{"threadId": th.id, "turnId": th.stopping}, func(m *message) {
		th.stopped = h.succeeded(th, m)
		th.stopSent = th.stopped
		for _, j := range th.tasks {
			for _, q := range j.questions {
				q.void = th.stopped && j.interrupted() && !q.said
			}
		}
	})
}

// succeeded reports whether a request has a result. It must, if it has a reply.
func (h *host) succeeded(th *thread, m *message) bool {
	if m != nil && m.Error != nil {
		h.fail(orderly, th, "request %d failed as %s: %s", m.ID, m.kind(), m.Error.Message)
	}
	return m != nil && m.Error == nil
}
