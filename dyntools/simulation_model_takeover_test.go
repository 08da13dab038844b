package dyntools_test

// This file has the model of "Repeats" and "Takeover" in the guarantees.

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// modelClaim is what the store says of a request.
type modelClaim struct {
	modelKey
	repeat  bool // It has come to the call just now, under a new id.
	refused bool
	busy    bool
}

func (m *model) send(p *modelProcess, id simRequest) {
	r := modelRequest{simTurn: id.simTurn, name: replyName(m.step.number)}
	if p.fenced[id.simTurn] {
		m.reply(p, r, "fenced")
		return
	}
	if c := m.known[id].call; c != nil && c.liveIn(p) && slices.Contains(c.live.ids, id) {
		m.subscribe(p, c, r)
		return
	}
	if p.fault != "" && m.mayTakeOver(p, id) {
		m.reply(p, r, "unrecorded")
		return
	}
	if m.isUnseen(id) {
		m.begin(p, id, r)
		return
	}
	var claim modelClaim
	if !m.commit(p, "claim", func() { claim = m.claim(p, id) }) {
		return
	}
	c := claim.call
	switch {
	case claim.refused:
		m.refuse(p, id, r)
	case claim.busy:
		m.reply(p, r, "busy")
	case c == nil:
		m.begin(p, id, r)
	case c.open() && c.heldByOther(p):
		m.saw("job: handle from another process")
		m.giveHandle(p, r, c)
	case !c.open():
		o := c.recorded()
		if claim.earlier {
			o.result += " (earlier)"
		}
		m.deliver(p, c, []modelRequest{r}, o)
	case c.live == nil:
		m.resume(p, c, &modelLive{requests: []modelRequest{r}, ids: []simRequest{id}, sentAt: m.now})
	default:
		m.subscribe(p, c, r)
		c.live.ids = append(c.live.ids, id)
		c.live.sentAt = m.now
		if claim.repeat {
			m.announceAgain(p, c)
		}
	}
}

// announceAgain asks the open question of a call, or of a program's call, in the turn of a repeat.
func (m *model) announceAgain(p *modelProcess, c *modelCall) {
	if c.waits() && c.liveIn(p) {
		m.announce(p, c)
	}
	for _, child := range c.children {
		m.announceAgain(p, child)
	}
}

// isUnseen reports whether a request needs no claim, as its tool is read-only and has never asked.
func (m *model) isUnseen(id simRequest) bool {
	return id.tool == toolReading && !slices.ContainsFunc(m.calls, func(c *modelCall) bool { return c.tool == id.tool })
}

func (m *model) subscribe(p *modelProcess, c *modelCall, r modelRequest) {
	if c.job {
		m.saw("job: handle for a repeat")
		m.giveHandle(p, r, c)
		return
	}
	c.live.requests = append(c.live.requests, r)
}

// mayTakeOver reports whether a request has to look at what other processes have left.
func (m *model) mayTakeOver(p *modelProcess, id simRequest) bool {
	if c := m.known[id].call; c != nil {
		return !c.delivered
	}
	return slices.ContainsFunc(m.calls, func(c *modelCall) bool {
		return c.sameWork(id) && (c.blocks || !c.delivered && c.maker != p)
	})
}

func (m *model) claim(p *modelProcess, id simRequest) modelClaim {
	claim := modelClaim{modelKey: m.known[id]}
	if !m.mayTakeOver(p, id) {
		return claim
	}
	m.reconcile()
	if claim.call == nil {
		claim = m.findRepeated(p, id)
	}
	c := claim.call
	switch {
	case c == nil:
		return claim
	case c.job && c.open(): // It stays with its owner, and in its turn.
		if claim.repeat {
			m.known[id] = claim.modelKey
			c.repeats++
		}
		return claim
	case c.heldByOther(p):
		claim.busy = claim.repeat || c.open()
		return claim
	case claim.repeat:
		m.saw("takeover: a repeat")
		m.known[id] = claim.modelKey
		c.repeats++
	case c.owner == nil:
		m.saw("takeover: the same call")
	default:
		return claim
	}
	c.owner = p
	if c.open() {
		c.simRequest = id
		c.background = p.completed[id.simTurn]
	}
	return claim
}

// repeatable reports whether a new call of the same work in p is a repeat of c, unless its model was told.
func (c *modelCall) repeatable(p *modelProcess) bool {
	inFlight := c.maker == p || c.owner != nil && c.owner == c.maker // A live host waits for it.
	hasOutcome := c.state == protocol.CallCompleted || c.state == protocol.CallFailed
	return c.blocks || !c.delivered && !inFlight && (c.open() || hasOutcome)
}

func (c *modelCall) toldBy(moment int) bool { return c.toldAt != 0 && c.toldAt <= moment }

// findRepeated is the table of "Repeats".
func (m *model) findRepeated(p *modelProcess, id simRequest) modelClaim {
	var earlier []*modelCall
	var told, blocked bool
	for _, c := range m.calls {
		switch {
		case !c.sameWork(id) || !c.repeatable(p):
		case c.toldBy(m.now):
			told = true
		default:
			earlier = append(earlier, c)
			blocked = blocked || c.blocks
		}
	}
	if len(earlier) == 0 {
		if told {
			m.saw("repeat: runs once told")
		}
		return modelClaim{}
	}
	// Two identical calls each get their own repeat.
	c := slices.MinFunc(earlier, func(a, b *modelCall) int { return a.repeats - b.repeats })
	switch {
	case c.open():
		m.saw("repeat: joins")
		return modelClaim{modelKey: modelKey{call: c}, repeat: true}
	case id.tool == toolReading || !blocked && !m.effectsSince(c):
		m.saw("repeat: gets the outcome")
		return modelClaim{modelKey: modelKey{call: c, earlier: true}, repeat: true}
	}
	m.saw("repeat: refused")
	return modelClaim{refused: true}
}

func (m *model) effectsSince(c *modelCall) bool {
	since := max(c.createdAt, c.beganAt)
	return slices.ContainsFunc(m.calls, func(other *modelCall) bool {
		otherWork := !other.sameWork(c.simRequest) && other.parent != c
		return other.thread == c.thread && otherWork && other.started() && other.beganAt >= since
	})
}

func (m *model) refuse(p *modelProcess, id simRequest, r modelRequest) {
	c := m.newCall(p, id, r)
	c.live = nil
	alive := m.commit(p, "finish", func() {
		m.store(c)
		m.end(c, protocol.CallFailed, "refused")
	})
	if alive {
		m.deliver(p, c, []modelRequest{r}, c.recorded())
	}
}

// blockedWhileWaiting reports whether an older call of the same work was cut off, and
// the model did not know when it sent c.
func (m *model) blockedWhileWaiting(c *modelCall) bool {
	return !c.started() && slices.ContainsFunc(m.calls[:c.place], func(older *modelCall) bool {
		return older.sameWork(c.simRequest) && older.blocks && !older.toldBy(c.live.sentAt)
	})
}

// block has a call that was cut off refuse its repeats, in place of those that had ended before it began.
func (m *model) block(c *modelCall) {
	for _, older := range m.calls {
		if older.sameWork(c.simRequest) && older.endedAt < c.beganAt {
			older.blocks = false
		}
	}
	c.blocks = true
}

// tell notes that the model has had a warning, and so knows of the calls that it was about.
func (m *model) tell(p *modelProcess, warning *modelCall, at int) {
	refusal := warning.result == "refused"
	if !refusal && (warning.state != protocol.CallUnknown || warning.tool == toolReading) {
		return
	}
	for _, c := range m.calls {
		named := c.blocks || refusal && c.repeatable(p)
		if !named || !c.sameWork(warning.simRequest) || c.open() || c.endedAt > warning.endedAt {
			continue
		}
		c.blocks = true // A repeat that was sent before now is still refused.
		c.markDelivered(p)
		if c.toldAt == 0 {
			c.toldAt = at
		}
	}
}

func (c *modelCall) awaitsTakeover() bool { return c.owner == nil && c.owed() }

func (m *model) declare(p *modelProcess, thread string) {
	if p.fault != "" {
		m.require(p, modelWrite{kind: "thread", apply: func() {}})
		m.say(p, "declare: error")
		return
	}
	var taken []*modelCall
	alive := m.commit(p, "take", func() { taken = m.takeThread(p, thread, false) })
	if !alive {
		return
	}
	m.say(p, "declare: ok")
	for _, c := range taken {
		m.saw("takeover: a declaration")
		m.adopt(p, c)
	}
}

func (m *model) takeThread(p *modelProcess, thread string, onlyJobs bool) (taken []*modelCall) {
	m.reconcile()
	for _, c := range m.calls {
		if c.thread == thread && c.awaitsTakeover() && (c.job || !onlyJobs) {
			c.owner = p
			taken = append(taken, c)
		}
	}
	p.watching[thread] = m.hasJobsElsewhere(p, thread)
	return taken
}

// adopt goes on with a call that was taken over with no request for it.
func (m *model) adopt(p *modelProcess, c *modelCall) {
	switch {
	case p.fenced[c.simTurn] && !c.job: // A later interrupt fences the turn of a job, but not the job.
		m.saw("takeover: behind a fence")
		if !c.open() {
			c.letGo()
		}
		d := &modelDrain{model: m, p: p, reason: protocol.ReasonInterrupted}
		d.stop(c)
	case c.open():
		m.resume(p, c, &modelLive{sentAt: c.createdAt})
	default:
		m.deliver(p, c, nil, c.recorded())
	}
}

func (m *model) resume(p *modelProcess, c *modelCall, live *modelLive) {
	c.live = live
	live.run = c.id
	live.ids = append(live.ids, c.first)
	switch {
	case c.tool == toolProgram:
		m.replay(p, c)
	case c.waits():
		m.announce(p, c)
	default:
		m.goOn(p, c)
	}
}
