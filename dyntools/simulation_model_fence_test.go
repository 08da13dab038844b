package dyntools_test

// This file has the model of "Fences" in the guarantees.

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// modelDrain is an interrupt, or the end of a turn, of a thread or of a process.
type modelDrain struct {
	*model
	p        *modelProcess
	turn     simTurn
	reason   protocol.Reason
	stopped  []*modelCall   // These were live in p.
	detached []modelRequest // Their calls can go on after a takeover.
	settled  []*modelCall   // Their questions were cancelled.
}

func (m *model) drain(p *modelProcess, turn simTurn, reason protocol.Reason) {
	d := &modelDrain{model: m, p: p, turn: turn, reason: reason}
	requests := d.raiseFence()
	outcome := "ok"
	switch {
	case p.fault != "" && !d.needless():
		outcome = map[stepKind]string{stepLock: "timeout", stepFill: "error"}[p.fault]
		m.require(p, modelWrite{kind: "stop", needless: d.needless, apply: func() {
			d.write()
			d.report(false)
		}})
	case m.commit(p, "stop", d.write):
		d.report(true)
	default:
		return
	}
	d.fence(requests)
	for _, r := range d.detached {
		d.reply(p, r, "detached")
	}
	if d.interrupts() {
		m.saw("drain: " + outcome)
		m.say(p, "drain: %s", outcome)
	}
}

func (d *modelDrain) interrupts() bool { return d.reason == protocol.ReasonInterrupted }

func (d *modelDrain) covers(turn simTurn, background bool) bool {
	switch d.reason {
	case protocol.ReasonShutdown:
		return true
	case protocol.ReasonClosed, protocol.ReasonLost:
		return turn.thread == d.turn.thread
	}
	return turn == d.turn || d.interrupts() && background && turn.thread == d.turn.thread
}

func (d *modelDrain) unloads() bool { return d.reason == protocol.ReasonLost }

// stopsJob reports whether the drain is one that stops a job, whichever process has it.
func (d *modelDrain) stopsJob(c *modelCall) bool {
	return d.covers(c.simTurn, false) && d.reason != protocol.ReasonCompleted && !d.unloads()
}

// passJob notes a job that a drain of its thread leaves running.
func (d *modelDrain) passJob(c *modelCall) {
	switch {
	case c.thread != d.turn.thread:
	case d.unloads():
		d.saw("job: outlived an unloading")
	case d.interrupts():
		d.saw("job: outlived a later interrupt")
	}
}

// raiseFence stops the live calls, and returns their requests. A request whose call has
// moved to another turn is answered at once, and the call goes on.
func (d *modelDrain) raiseFence() (requests []modelRequest) {
	p := d.p
	behind := func(turn simTurn) bool { return d.covers(turn, p.completed[turn]) }
	for _, c := range d.calls {
		isBehind := behind(c.top().simTurn) // A program's calls follow it to the turn of a repeat.
		switch {
		case !c.liveIn(p):
		case c.job && !d.stopsJob(c):
			d.passJob(c)
		case c.mayBeJob() && d.reason == protocol.ReasonCompleted && isBehind:
			d.promote(p, c, "its turn's end")
		case d.unloads() && isBehind && c.survives():
			d.stopped = append(d.stopped, c)
			d.detached = append(d.detached, c.live.requests...)
			delete(p.questions, c)
			c.live = nil
		case isBehind:
			d.stopped = append(d.stopped, c)
			requests = append(requests, c.live.requests...)
			c.live = nil
		default:
			c.live.requests = slices.DeleteFunc(c.live.requests, func(r modelRequest) bool {
				if behind(r.simTurn) {
					d.reply(p, r, "fenced")
				}
				return behind(r.simTurn)
			})
		}
	}
	switch d.reason {
	case protocol.ReasonCompleted:
		p.completed[d.turn] = true
		return requests
	case protocol.ReasonClosed, protocol.ReasonLost, protocol.ReasonShutdown:
		delete(p.watching, d.turn.thread)
		return requests
	}
	p.fenced[d.turn] = true
	for turn := range p.completed {
		p.fenced[turn] = p.fenced[turn] || behind(turn)
	}
	return requests
}

func (d *modelDrain) fence(requests []modelRequest) {
	for _, r := range requests {
		d.reply(d.p, r, "fenced")
	}
}

func (d *modelDrain) inScope(c *modelCall) bool {
	return d.reason != protocol.ReasonShutdown && !c.delivered && d.covers(c.simTurn, c.background)
}

func (d *modelDrain) findsStored() bool {
	return slices.ContainsFunc(d.calls, func(c *modelCall) bool { return d.inScope(c) && (c.maker != d.p || c.open()) })
}

func (d *modelDrain) needless() bool { return len(d.stopped) == 0 && !d.findsStored() }

// write stops the stored calls, those of dead processes too.
func (d *modelDrain) write() {
	for _, c := range d.stopped {
		if c.owner == d.p {
			d.stop(c)
		}
	}
	if d.findsStored() {
		d.reconcile()
	}
	for _, c := range d.calls {
		switch {
		case !d.inScope(c) || c.maker == d.p || d.unloads() || c.parent != nil:
		case c.job && !d.stopsJob(c):
		case c.job && !c.open() && c.owed() && d.interrupts(): // Whoever has its outcome must not send it.
			c.withheld = true
			if c.heldByOther(d.p) {
				c.letGo()
			}
		case !c.heldByOther(d.p), c.job && c.open():
			d.stop(c)
		}
	}
}

func (d *modelDrain) stop(c *modelCall) {
	if c.job && c.open() {
		d.sawStop(d.p, c)
	}
	if d.unloads() && c.survives() { // It is then just what a dead process would have left.
		c.letGo()
		c.owner = &modelProcess{dead: true}
		c.maker = c.owner
		return
	}
	if c.heldByOther(d.p) {
		c.live = nil
	}
	if c.waits() {
		d.settled = append(d.settled, c)
	}
	if c.live != nil { // Only its record shows that it is a background call.
		d.stopped = append(d.stopped, c)
	}
	if c.tool == toolProgram && c.open() {
		d.saw("program: stopped")
	}
	d.stopStored(c, d.reason)
	for _, child := range c.children {
		if child.open() {
			d.stop(child)
		}
	}
}

// report follows the write. Once a drain has failed, only the questions that its own
// process announced are reported as settled.
func (d *modelDrain) report(inTime bool) {
	for _, c := range d.settled {
		if inTime || d.p.questions[c] {
			d.settle(d.p, c, "cancelled", d.reason)
		}
	}
	for _, c := range d.stopped {
		if c.live != nil {
			d.fence(c.live.requests)
			c.live = nil
		}
	}
}

func (m *model) stopStored(c *modelCall, reason protocol.Reason) {
	switch {
	case !c.open():
		c.withheld = c.withheld || reason == protocol.ReasonInterrupted
		return
	case reason == protocol.ReasonLost, c.parent != nil: // The model is still to hear of it.
		c.letGo()
	case c.started():
		c.withheld = true
		c.letGo()
	default:
		c.delivered = true // It had no effect, so there is nothing to hear.
	}
	m.cutOff(c)
}
