package dyntools_test

// This file has the model of a call's life: "Questions" and "At most once" in the guarantees.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// modelOutcome is how a call ended, with its result as [resultWord] gives it.
type modelOutcome struct {
	state  protocol.CallState
	result string
	ran    bool
}

func failedWithout(result string) modelOutcome {
	return modelOutcome{state: protocol.CallFailed, result: result}
}

func (m *model) reply(p *modelProcess, r modelRequest, result string) {
	m.saw("reply: " + strings.Fields(result)[0])
	m.say(p, "%s: %s", r.name, result)
}

// begin runs a call that is new.
func (m *model) begin(p *modelProcess, id simRequest, r modelRequest) {
	if p.fault != "" {
		m.reply(p, r, "unrecorded")
		return
	}
	m.saw("tool: " + string(id.tool))
	m.beginCall(p, m.newCall(p, id, r))
}

func (m *model) beginCall(p *modelProcess, c *modelCall) {
	asksFirst := c.tool == toolApproved || c.tool == toolReading
	if !asksFirst {
		var tooMany bool
		alive := m.commit(p, "start", func() {
			tooMany = c.mayBeJob() && m.atJobLimit()
			if !tooMany {
				m.store(c)
				m.markRunning(c)
			}
		})
		if alive && tooMany {
			m.reply(p, c.live.requests[0], "max_jobs")
		}
		if !alive || tooMany {
			return
		}
	}
	if c.tool == toolProgram {
		m.runProgram(p, c)
		return
	}
	if c.tool.actsAtOnce() {
		m.act(p, c)
		return
	}
	if c.tool.asksMidRun() {
		m.enterTool(p, c)
	}
	alive := m.commit(p, "ask", func() {
		if asksFirst {
			m.store(c)
		}
		c.asked = true
		c.state = protocol.CallWaiting
	})
	if alive {
		m.announce(p, c)
	}
}

func (m *model) newCall(p *modelProcess, id simRequest, r modelRequest) *modelCall {
	c := &modelCall{simRequest: id, first: id, owner: p, maker: p, createdAt: m.now}
	c.background = p.completed[id.simTurn]
	c.live = &modelLive{requests: []modelRequest{r}, ids: []simRequest{id}, run: id.id, sentAt: m.now}
	return c
}

func (m *model) store(c *modelCall) {
	c.place = len(m.calls)
	m.calls = append(m.calls, c)
	m.known[c.simRequest] = modelKey{call: c}
	if c.parent != nil {
		c.parent.children = append(c.parent.children, c)
	}
}

func (m *model) markRunning(c *modelCall) {
	c.state = protocol.CallRunning
	c.beganAt = cmp.Or(c.beganAt, m.now)
}

func (m *model) announce(p *modelProcess, c *modelCall) {
	p.questions[c] = true
	m.say(p, "requested q%d for %s", c.place, c.id)
}

func (m *model) settle(p *modelProcess, c *modelCall, outcome string, reason protocol.Reason) {
	delete(p.questions, c)
	m.say(p, "settled q%d %s:%s", c.place, outcome, reason)
}

func (m *model) enterTool(p *modelProcess, c *modelCall) {
	if c.tool.prepares() && !c.live.inTool {
		m.say(p, "effect: %s prepares", c.live.run)
	}
	c.live.inTool = true
}

// act is the part of a tool that must never happen twice.
func (m *model) act(p *modelProcess, c *modelCall) {
	c.live.working = true
	if c.tool == toolReading {
		return
	}
	if c.acted {
		m.say(p, "the model itself has %s act twice", c.id)
	}
	c.acted = true
	m.saw("effects")
	m.say(p, "effect: %s acts", c.live.run)
}

func (m *model) answer(p *modelProcess, c *modelCall, answer string) {
	outcome := "error"
	var taken bool
	write := func() {
		if c.heldByOther(p) {
			m.reconcile()
		}
		outcome = m.recordAnswer(p, c, answer)
		taken = m.step.kind == stepResolve && outcome != "conflict" && c.top().awaitsTakeover()
		if taken {
			c.top().owner = p
		}
	}
	if p.fault != "" || m.commit(p, "answer", write) {
		m.saw("answer: " + outcome)
		m.say(p, "answer: %s", outcome)
	}
	owner := c.top().owner
	if owner == nil || owner.dead {
		return
	}
	if outcome == "accepted" {
		m.settle(owner, c, "accepted", "")
	}
	if taken {
		m.saw("takeover: an answer")
		m.adopt(p, c.top())
	} else if outcome == "accepted" && c.live != nil {
		if owner != p {
			m.now++ // It hears of the answer a little later.
		}
		m.goOn(owner, c)
	}
}

func (m *model) recordAnswer(p *modelProcess, c *modelCall, answer string) (outcome string) {
	switch {
	case c.answer == answer:
		return "alreadyAccepted"
	case !c.waits():
		return "conflict"
	case c.owner == p:
		m.saw("answer: in the owner")
	case c.owner == nil:
		m.saw("answer: to a detached call")
	default:
		m.saw("answer: from another process")
	}
	c.answer = answer
	c.state = protocol.CallReady
	return "accepted"
}

// goOn continues a live call whose question has its answer.
func (m *model) goOn(p *modelProcess, c *modelCall) {
	if c.tool == toolApproved && c.answer == "no" {
		m.finish(p, c, failedWithout("denied"))
		return
	}
	if !m.restart(p, c) {
		return
	}
	m.enterTool(p, c)
	if c.answer == "no" {
		m.finish(p, c, modelOutcome{state: protocol.CallFailed, result: "declined", ran: true})
		return
	}
	m.act(p, c)
}

// restart commits that a call runs after its answer, and reports whether it does.
func (m *model) restart(p *modelProcess, c *modelCall) bool {
	switch {
	case p.fault == "":
	case c.tool == toolReading:
		return true
	case c.live.inTool:
		m.finish(p, c, modelOutcome{state: protocol.CallUnknown, result: "unknown"})
		return false
	default:
		m.finish(p, c, failedWithout("unrecorded"))
		return false
	}
	refused := m.blockedWhileWaiting(c)
	alive := m.commit(p, "start", func() {
		if !refused {
			m.markRunning(c)
		}
	})
	if alive && refused {
		m.saw("repeat: refused after its approval")
		m.finish(p, c, failedWithout("refused"))
	}
	return alive && !refused
}

func (m *model) toolReturns(p *modelProcess, run string) {
	c := m.calls[slices.IndexFunc(m.calls, func(c *modelCall) bool { return c.liveIn(p) && c.live.run == run })]
	m.finish(p, c, modelOutcome{state: protocol.CallCompleted, result: "done " + run + ":" + c.answer, ran: true})
}

// finish stores an outcome and sends it. If the write fails, a substitute is sent.
func (m *model) finish(p *modelProcess, c *modelCall, o modelOutcome) {
	requests := c.live.requests
	c.live = nil
	onlyMark := m.step.kind == stepOverflow
	write := func() {
		switch {
		case !c.open(): // A stop came first.
		case onlyMark:
			m.saw("write: outcome became a mark")
			m.cutOff(c)
		default:
			m.end(c, o.state, o.result)
		}
	}
	alive := m.require(p, modelWrite{kind: "finish", apply: write})
	switch {
	case !alive:
	case p.fault == "" && !onlyMark:
		m.deliver(p, c, requests, o)
	case len(requests) > 0:
		m.deliver(p, c, requests, substituteFor(c, o))
	default: // The true outcome stays undelivered.
		m.saw("notice: a substitute")
		m.notify(p, c, substituteFor(c, o))
		m.release(p, c)
	}
}

func substituteFor(c *modelCall, o modelOutcome) modelOutcome {
	switch {
	case c.tool == toolReading:
		return o
	case c.started():
		return modelOutcome{state: protocol.CallUnknown, result: "unknown"}
	}
	return failedWithout("unrecorded")
}

// cutOff ends a call that has no result.
func (m *model) cutOff(c *modelCall) {
	if c.beganAt == 0 {
		m.end(c, protocol.CallCancelled, "")
	} else {
		m.end(c, protocol.CallUnknown, "")
	}
}

func (m *model) end(c *modelCall, state protocol.CallState, result string) {
	c.state = state
	c.result = result
	c.endedAt = m.now
	if result == "refused" { // Only the request that was refused is to hear of it.
		c.delivered = true
	}
	if state == protocol.CallUnknown && c.started() {
		m.block(c)
	}
}

func (c *modelCall) recorded() modelOutcome {
	return modelOutcome{state: c.state, result: cmp.Or(c.result, string(c.state))}
}

// deliver sends an outcome, and leaves the host with a receipt to sign.
func (m *model) deliver(p *modelProcess, c *modelCall, requests []modelRequest, o modelOutcome) {
	if c.parent != nil {
		m.giveToProgram(p, c, o)
		return
	}
	if len(requests) == 0 && p.hasLent(c) {
		return
	}
	receipt := modelReceipt{call: c}
	if len(requests) == 0 {
		receipt.name = m.notify(p, c, o)
	}
	for _, r := range requests {
		m.reply(p, r, o.result)
		receipt.name = r.name
		receipt.warns = o.state == protocol.CallUnknown || strings.HasPrefix(o.result, "refused")
	}
	p.receipts = append(p.receipts, receipt)
}

func (m *model) notify(p *modelProcess, c *modelCall, o modelOutcome) (name string) {
	name = noticeName(c.id, m.step.number)
	m.saw(fmt.Sprint("notice: ", strings.Fields(o.result)[0]))
	m.say(p, "%s: %s, %s, ran %t", name, o.result, o.state, o.ran)
	return name
}

func (m *model) sign(p *modelProcess, name string) {
	i := slices.IndexFunc(p.receipts, func(r modelReceipt) bool { return r.name == name })
	receipt := p.receipts[i]
	p.receipts = slices.Delete(p.receipts, i, i+1)
	c := receipt.call
	if receipt.lent {
		defer m.endLoan(p, c)
	}
	if m.step.kind == stepUndelivered {
		if !receipt.lent {
			m.release(p, c)
		}
		return
	}
	signedAt := m.now
	m.require(p, modelWrite{kind: "acknowledge", apply: func() {
		c.markDelivered(p)
		if receipt.warns {
			m.tell(p, c, signedAt)
		}
	}})
}

func (m *model) release(p *modelProcess, c *modelCall) {
	m.require(p, modelWrite{kind: "release", apply: func() {
		if c.owner == p {
			c.letGo()
		}
	}})
}
