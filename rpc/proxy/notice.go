package proxy

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// notice is an outcome that no call of Codex waits for, on its way to a model.
//
// What Codex is sent during a turn it holds in memory, where an interrupt or a
// kill loses it. So a notice is kept until it is known to be in the history.
type notice struct {
	outcome protocol.Completed
	receipt dyntools.Receipt
	// wake says that it is worth starting a turn for.
	wake  bool
	stage noticeStage
	// turnID is the turn that it has joined.
	turnID string

	// readyAt is when the proxy got it.
	readyAt time.Time
	// mayBeHeard marks a job's outcome that must be looked for in the history before it is sent.
	mayBeHeard bool
	// personTold says that the person has been told that it waits for their next turn.
	personTold bool
}

// endsJob reports whether the notice is a job's outcome. wake.go decides when those are sent.
func (n *notice) endsJob() bool { return n.outcome.Job != "" && n.outcome.State != protocol.JobRunning }

type noticeStage int

const (
	noticeQueued   noticeStage = iota // it is to be sent
	noticeSent                        // Codex has not answered
	noticeJoined                      // a turn holds it as a toolOutput, for which a receipt comes
	noticeInjected                    // a turn holds it as a history item, for which none comes
)

// completed takes the outcome of a job, or of a call that was cut off or whose turn has died.
// A turn is started only for a job that was not stopped with its turn or its thread, and for
// a call that ran just now on a person's answer.
func (s *session) completed(outcome protocol.Completed, receipt dyntools.Receipt) {
	n := &notice{outcome: outcome, receipt: receipt, readyAt: time.Now()}
	n.wake = outcome.Ran
	if n.endsJob() {
		n.wake = !outcome.Stopped
	}
	s.locked(func() {
		if t := s.nearestLoadedLocked(outcome.ThreadID); t != nil && n.endsJob() {
			n.mayBeHeard = !t.job(outcome.Job).seenRunning
		} else {
			s.dropTakenOverLocked(t)
		}
		s.copyToForksLocked(outcome)
		s.queueLocked(outcome.ThreadID, n)
	})
	s.toCodex.AwaitRoom()
}

// copyToForksLocked gives an outcome to the forks that have asked for their source's.
func (s *session) copyToForksLocked(outcome protocol.Completed) {
	for _, fork := range s.threads {
		source := fork.recalledSource
		if source != "" && (source == outcome.ThreadID || source == s.rt.Parent(outcome.ThreadID)) {
			s.copyToForkLocked(fork, source, outcome)
		}
	}
}

// copyToForkLocked queues a copy that has no receipt, since the source has yet to hear of the outcome.
func (s *session) copyToForkLocked(fork *thread, source string, outcome protocol.Completed) {
	if outcome.ThreadID == source {
		outcome.ThreadID = fork.id
	}
	s.queueLocked(fork.id, &notice{outcome: outcome, mayBeHeard: true})
}

// queueLocked gives a notice to a thread or, if Codex has not loaded that, to its
// nearest ancestor. With neither, it is left for a later resume.
func (s *session) queueLocked(threadID string, n *notice) {
	t := s.nearestLoadedLocked(threadID)
	if t == nil || s.suspended {
		n.receipt.Undelivered()
		return
	}
	if n.endsJob() && !s.admitJobOutcomeLocked(t, n) {
		return
	}
	n.stage = noticeQueued
	t.notices = append(t.notices, n)
	s.sendNoticesLocked(t)
}

// sendNoticesLocked sends the queued notices. It holds them while a turn starts or
// stops, since it could not tell whether Codex kept them, and is called again afterwards.
func (s *session) sendNoticesLocked(t *thread) {
	for _, n := range t.notices {
		if s.suspended || t.turn.changing() || t.unsubscribed && t.turn.id != "" {
			return
		}
		if n.stage != noticeQueued || n.endsJob() {
			continue
		}
		if n.wake && !t.turn.stoppedByUser && !t.unsubscribed && !s.version.lacksToolOutput() {
			s.sendToolOutputLocked(t, []*notice{n})
		} else {
			s.injectLocked(t, []*notice{n})
		}
	}
	s.sendJobOutcomesLocked(t)
}

// sendToolOutputLocked starts a turn with notices, or adds them to the active one.
func (s *session) sendToolOutputLocked(t *thread, notices []*notice) {
	setStage(notices, noticeSent)
	forJob := notices[0].endsJob()
	output := s.outputLocked(t, notices...)
	output.Retain = forJob
	before := t.turn
	s.startTurnLocked(t, members{"toolOutput": output}, forJob, func(response wire.Frame) {
		notices = t.stillHeld(notices)
		switch {
		case len(notices) == 0:
		case accepted(response):
			t.joined(notices, startedTurn(response))
		case forJob && cannotJoin(response): // They wake the thread when that turn has ended.
			t.turn.closed = before.ends == t.turn.ends
			setStage(notices, noticeQueued)
		default:
			s.injectLocked(t, notices)
		}
	})
}

// cannotJoin reports whether Codex has refused input because its turn takes none, as a
// review or a compaction does.
func cannotJoin(response wire.Frame) bool {
	refusal := valueAt[jsontext.Value](response.Line, "error")
	return bytes.Contains(bytes.ToLower(refusal), []byte("activeturnnotsteerable"))
}

func setStage(notices []*notice, stage noticeStage) {
	for _, n := range notices {
		n.stage = stage
	}
}

// stillHeld leaves out the notices that were delivered, dropped or passed on while Codex was asked.
func (t *thread) stillHeld(notices []*notice) []*notice {
	held, _ := partition(notices, func(n *notice) bool { return slices.Contains(t.notices, n) })
	return held
}

func (t *thread) joined(notices []*notice, turnID string) {
	for _, n := range notices {
		n.stage = noticeJoined
		n.turnID = turnID
		if t.turn.hasEnded(turnID) {
			n.lost()
		}
	}
}

// injectLocked adds notices to the history. With no turn active, Codex has stored
// them when it answers.
func (s *session) injectLocked(t *thread, notices []*notice) {
	setStage(notices, noticeSent)
	var items []toolOutput
	for _, n := range notices {
		items = append(items, s.historyItemsLocked(t, n)...)
	}
	before := t.turn
	s.requestLocked(methodInjectItems, members{"threadId": t.id, "items": items}, func(response wire.Frame) {
		_, err := resultOf[struct{}](response)
		var stored []*notice
		for _, n := range t.stillHeld(notices) {
			switch {
			case err != nil:
				s.refusedLocked(t, n, err)
			case before.ends != t.turn.ends:
				n.heldUntilEnd(t, t.turn.lastCompleted)
			case cmp.Or(before.id, t.turn.id) != "":
				n.stage = noticeInjected
			default:
				t.deliver(n)
				stored = append(stored, n)
			}
		}
		s.wakeLocked(t, stored)
		s.sendNoticesLocked(t)
	})
}

// wakeLocked starts a turn with no input, for notices that are in the history.
func (s *session) wakeLocked(t *thread, stored []*notice) {
	due := slices.ContainsFunc(stored, func(n *notice) bool { return n.wake })
	if due && !t.turn.stoppedByUser && !t.turn.changing() && !s.suspended {
		s.startTurnLocked(t, members{}, stored[0].endsJob(), func(wire.Frame) {})
	}
}

// refusedLocked passes a notice to the thread's parent. A code-mode sub-agent takes
// input from nobody else.
func (s *session) refusedLocked(t *thread, n *notice, cause error) {
	if s.rt.Parent(t.id) == "" {
		s.warnLocked(t.id, "Codex did not take the outcome of a call to %s, which is kept for a later resume: %v",
			n.outcome.Tool, cause)
	}
	n.wake = n.wake && !t.turn.stoppedByUser
	s.passOnLocked(t, n)
}

// passOnLocked gives a notice that a thread cannot take to its nearest loaded ancestor.
func (s *session) passOnLocked(t *thread, n *notice) {
	t.remove(n)
	s.queueLocked(s.rt.Parent(t.id), n)
}

// heldUntilEnd settles a history item that a turn held when it ended. Only a turn
// that ran to its end is sure to have stored it.
func (n *notice) heldUntilEnd(t *thread, completed bool) {
	if completed {
		t.deliver(n)
		return
	}
	n.lost()
}

// lost has a notice sent again. It has already joined a turn, so it starts no other,
// unless it is a job's outcome, which the model was promised.
func (n *notice) lost() {
	n.stage = noticeQueued
	n.wake = n.wake && n.endsJob()
	n.mayBeHeard = true
}

// settleNotices deals with what a turn held when it ended. An empty id is any turn.
func (t *thread) settleNotices(turnID string, completed bool) {
	for _, n := range slices.Clone(t.notices) {
		switch {
		case n.stage == noticeInjected:
			n.heldUntilEnd(t, completed)
		case n.stage == noticeJoined && (turnID == "" || turnID == n.turnID):
			n.lost()
		}
	}
}

// outputRecorded handles Codex's receipt for a toolOutput.
func (t *thread) outputRecorded(output jsontext.Value) {
	text := firstText(output)
	for _, n := range slices.Clone(t.notices) {
		if !n.describedIn(text, t.id) {
			continue
		}
		t.deliver(n)
		if !n.endsJob() { // A model may give two calls the same id.
			return
		}
	}
}

func (t *thread) deliver(n *notice) {
	n.receipt.Delivered()
	t.remove(n)
	if n.endsJob() {
		t.job(n.outcome.Job).heard = true
	}
}

func (t *thread) remove(n *notice) {
	t.notices = slices.DeleteFunc(t.notices, func(other *notice) bool { return other == n })
}

// passNoticesOnLocked gives the notices of a thread that Codex has unloaded to its parent.
func (s *session) passNoticesOnLocked(t *thread) {
	notices := t.notices
	t.notices = nil
	for _, n := range notices {
		n.mayBeHeard = n.mayBeHeard || n.stage != noticeQueued
		s.passOnLocked(t, n)
	}
}

// readsHistory reports whether a request of the client may show a thread's history
// to a model.
func readsHistory(method string) bool {
	return slices.Contains([]string{methodTurnStart, methodQueueAdd, methodQueueStart, methodThreadFork}, method)
}

// expectNoticesLocked notes that the runtime is stopping or taking over calls of a
// thread. Call recall when it has done so, to fetch the outcomes that the model lacks.
func (s *session) expectNoticesLocked(threadID string) (recall func()) {
	t := s.threads[threadID]
	if t == nil {
		return func() {}
	}
	t.expected++
	return func() { s.recall(threadID, t, func() {}) }
}

// recallForForkLocked sends a fork the notices that its source would get on a resume.
// A source that is loaded got them before the fork, so they are in the fork's history,
// but for the outcomes of jobs that it still holds.
func (s *session) recallForForkLocked(fork *thread, source string) {
	if loaded := s.threads[source]; loaded != nil {
		for _, n := range loaded.notices {
			if n.endsJob() {
				s.copyToForkLocked(fork, source, n.outcome)
			}
		}
		return
	}
	fork.expected++
	fork.recalledSource = source
	s.recall(source, fork, func() { fork.recalledSource = "" })
}

// recall has the runtime hand over a thread's undelivered outcomes, which waiting
// expects. done runs after them, under mu.
func (s *session) recall(threadID string, waiting *thread, done func()) {
	s.rt.Recall(threadID).Then(func(_ protocol.Empty, err error) {
		s.locked(func() {
			if err != nil {
				s.warnLocked(threadID, "cannot look for calls that were cut off: %v", err)
			}
			done()
			waiting.expected--
			s.sendJobOutcomesLocked(waiting)
		})
	})
}

// awaitNoticesLocked holds a request of the client until Codex has been sent what the
// model should know by then. The client is not read meanwhile, which keeps its
// frames in order.
func (s *session) awaitNoticesLocked(f wire.Frame) {
	params, _ := paramsOf[protocol.ThreadParams](f) // Codex refuses params that do not parse.
	if t := s.threads[params.ThreadID]; t != nil && f.Method != methodThreadFork {
		t.wake.comingTurns++
		defer func() { t.wake.comingTurns-- }()
		s.sendJobOutcomesLocked(t)
	}
	s.waitWhileLocked(func() bool { return s.noticesDueLocked(params.ThreadID) })
}

// noticesDueLocked looks at a thread's sub-agents too, whose notices may be passed to it.
func (s *session) noticesDueLocked(threadID string) bool {
	for _, t := range s.threads {
		if t.awaitsNotices() && slices.Contains(s.loadedAncestorsLocked(t.id), s.threads[threadID]) {
			return true
		}
	}
	return false
}

// awaitsNotices reports whether a notice is on its way to Codex, or soon may be.
func (t *thread) awaitsNotices() bool {
	if t.unsubscribed {
		return false
	}
	stopping := slices.ContainsFunc(t.calls, func(c *call) bool { return c.dropped || c.outlivedTurn })
	return stopping || t.expected > 0 || slices.ContainsFunc(t.notices, func(n *notice) bool {
		// It may be held for long, except by an idle thread with a turn to come.
		if n.endsJob() && n.stage == noticeQueued {
			return t.wake.comingTurns > 0 && (t.turn.id == "" || t.turn.stopping)
		}
		return t.turn.stopping || n.stage == noticeQueued || n.stage == noticeSent
	})
}
