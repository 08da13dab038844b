//go:build unix

package crash

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// switchTool sets a switch, and names in the ledger and in its result the call
// that ran. A command is not told its call's id, so the host leaves that in a file
// for the process that it sends the call to.
const switchTool = `
[tools.set]
type = "command"
description = "Set a switch."
command = ["sh", "-c", 'read id < "$PROCESS.call"; echo "set $id" >> ledger; sleep 0.02; echo "set by $id."']
pass_env = ["PROCESS"]
args.to = { type = "string" }
`

// lineage is an agent that turns one switch on and off, one call at a time and
// each under a new id. It repeats itself on purpose, is interrupted, and goes on
// in forks and sub-agents.
type lineage struct {
	notes   *thread // holds the transcript
	threads []protocol.Thread
	home    *process
	calls   []*attempt
	// told is all that the model has been told of its calls, in order.
	told []report
}

// attempt is one call of a lineage.
type attempt struct {
	id, thread, to string
	process        *process
	interruptAt    time.Time // zero if it is not to be interrupted
	open           int       // how many of its requests have no reply yet
	// reply is what it got as its own result, or nil. toldBy is how long told was then.
	reply  *report
	toldBy int
}

// report is what one message tells the model.
type report struct {
	kind reportKind
	to   string
	// ran is the call whose outcome it holds.
	ran string
}

type reportKind string

const (
	ownOutcome     reportKind = "their own outcome"
	earlierOutcome reportKind = "an earlier outcome"
	refusal        reportKind = "a refusal"
)

// refusalText is in the failure of a call that is refused as a repeat.
const refusalText = "did not run: it repeats an earlier call"

var setBy = regexp.MustCompile(`set by (\w+)\.`)

const callsPerLineage = 12

func (h *host) newLineage() {
	notes := &thread{id: h.newName("l")}
	h.threads[notes.id] = notes
	h.lineages = append(h.lineages, &lineage{notes: notes, threads: []protocol.Thread{{ID: notes.id}}})
}

func (l *lineage) last() *attempt {
	if len(l.calls) == 0 {
		return &attempt{}
	}
	return l.calls[len(l.calls)-1]
}

func (l *lineage) finished() bool { return len(l.calls) == callsPerLineage && l.last().open == 0 }

// advanceLineage says what is due in the newest lineage, and checks it once it has finished.
func (h *host) advanceLineage() {
	if len(h.lineages) == 0 {
		h.newLineage()
	}
	l := h.lineages[len(h.lineages)-1]
	switch last := l.last(); {
	case l.finished():
		h.checkLineage(l)
		h.newLineage()
	case last.open > 0:
		h.interruptIfDue(l, last)
	case len(h.live) == 0:
	case l.home == nil || l.home.dead:
		h.moveLineage(l)
	case h.chance(0.15):
		h.branch(l)
	default:
		h.attempt(l)
	}
}

// moveLineage tells a new process of the threads, and may resume one.
func (h *host) moveLineage(l *lineage) {
	l.home = pick(h, h.live)
	for _, th := range l.threads {
		h.notify(l.home, l.notes, "thread/started", protocol.ThreadStarted{Thread: th})
	}
	if h.chance(0.4) {
		params := protocol.ThreadParams{ThreadID: pick(h, l.threads).ID}
		h.send(l.home, l.notes, "thread/declare", params, func(m *message) { h.succeeded(l.notes, m) })
	}
}

func (h *host) branch(l *lineage) {
	th := protocol.Thread{ID: h.newName("b")}
	if source := pick(h, l.threads).ID; h.chance(0.5) {
		h.count("forks")
		th.ForkedFromID = source
	} else {
		h.count("sub-agents")
		th.ParentThreadID = source
	}
	h.threads[th.ID] = l.notes
	l.threads = append(l.threads, th)
	h.notify(l.home, l.notes, "thread/started", protocol.ThreadStarted{Thread: th})
}

func (h *host) attempt(l *lineage) {
	a := &attempt{id: h.newName("s"), thread: l.threads[len(l.threads)-1].ID, to: l.last().to, process: l.home, open: 1}
	if a.to == "" || h.chance(0.35) {
		a.to = pick(h, []string{"on", "off"})
	}
	if h.chance(0.2) {
		a.thread = pick(h, l.threads).ID
	}
	if h.chance(0.3) {
		a.interruptAt = time.Now().Add(time.Duration(h.dice.Int64N(int64(30 * time.Millisecond))))
	}
	l.calls = append(l.calls, a)
	must(h.t, os.WriteFile(filepath.Join(h.dir, l.home.name+".call"), []byte(a.id+"\n"), 0o600))
	params := protocol.CallParams{
		ThreadID: a.thread, TurnID: a.id, CallID: a.id, Tool: "set", Arguments: []byte(`{"to":"` + a.to + `"}`),
	}
	h.send(l.home, l.notes, "item/tool/call", params, func(m *message) {
		a.open--
		if m != nil && m.kind() != "fenced" && m.kind() != "busy" && h.succeeded(l.notes, m) {
			h.hearResult(l, a, decode[protocol.CallResult](h, m.Result))
		}
		a.toldBy = len(l.told)
	})
}

func (h *host) interruptIfDue(l *lineage, a *attempt) {
	if a.interruptAt.IsZero() || time.Now().Before(a.interruptAt) || a.process.dead {
		return
	}
	h.count("interrupts")
	a.interruptAt = time.Time{}
	a.open++
	h.send(a.process, l.notes, "turn/interrupt", protocol.TurnParams{ThreadID: a.thread, TurnID: a.id}, func(m *message) {
		a.open--
		h.succeeded(l.notes, m)
	})
}

func (h *host) hearResult(l *lineage, a *attempt, result protocol.CallResult) {
	text := result.Text()
	r := report{kind: ownOutcome, to: a.to}
	switch ran := setBy.FindStringSubmatch(text); {
	case !result.Success && strings.Contains(text, refusalText):
		r.kind = refusal
	case !result.Success || ran == nil:
		h.fail(truthful, l.notes, "%s ended with %q", a.id, text)
		return
	case strings.Contains(text, "earlier call"):
		r.kind = earlierOutcome
		r.ran = ran[1]
	default:
		r.ran = ran[1]
	}
	h.count("calls of a switch that got " + string(r.kind))
	a.reply = &r
	l.told = append(l.told, r)
}

// hearNotice takes a call/completed. One that says "unknown" does not count as a warning.
func (h *host) hearNotice(completed protocol.Completed) {
	ran := setBy.FindStringSubmatch(completed.Result.Text())
	at := slices.IndexFunc(h.lineages, func(l *lineage) bool { return l.notes == h.threads[completed.ThreadID] })
	if ran != nil {
		h.lineages[at].told = append(h.lineages[at].told, report{kind: earlierOutcome, ran: ran[1]})
	}
}

// checkLineage holds the ledger against the rule for repeats.
func (h *host) checkLineage(l *lineage) {
	h.readLedger()
	for i, a := range l.calls {
		runs := h.ledger.switched[a.id]
		switch {
		case runs > 1:
			h.fail(onceOnly, l.notes, "%s ran %d times", a.id, runs)
		case a.reply != nil && (a.reply.kind == ownOutcome) != (runs == 1 && a.reply.ran == a.id):
			h.fail(truthful, l.notes, "%s ran %d times, and got %+v", a.id, runs, *a.reply)
		case runs == 1:
			h.checkWarned(l, i)
		case a.reply != nil && a.reply.kind == earlierOutcome:
			h.checkCurrent(l, i)
		}
		h.checkNotHeldUp(l, i)
	}
}

// checkWarned requires that a call ran only once the model knew of each earlier
// run of its like: by that run's outcome, or by a refusal since. A refusal counts
// in its own thread, and in those that came from it.
func (h *host) checkWarned(l *lineage, at int) {
	a := l.calls[at]
	for i, earlier := range l.calls[:at] {
		if earlier.to != a.to || h.ledger.switched[earlier.id] == 0 {
			continue
		}
		heard := slices.ContainsFunc(l.told[:a.toldBy], func(r report) bool { return r.ran == earlier.id })
		warned := slices.ContainsFunc(l.calls[i:at], func(between *attempt) bool {
			return between.to == a.to && between.reply != nil && between.reply.kind == refusal &&
				l.descends(a.thread, between.thread)
		})
		if !heard && !warned {
			h.fail(notRepeated, l.notes, "%s ran although the model knew nothing of %s", a.id, earlier.id)
		}
	}
}

// descends reports whether a thread is source, or came from it.
func (l *lineage) descends(thread, source string) bool {
	for _, th := range slices.Backward(l.threads) { // each comes after its source
		if th.ID == thread && thread != source {
			thread = cmp.Or(th.ParentThreadID, th.ForkedFromID)
		}
	}
	return thread == source
}

// checkCurrent requires that an earlier outcome is that of the same work, and that
// the switch was not set otherwise since, in either call's thread.
func (h *host) checkCurrent(l *lineage, at int) {
	a := l.calls[at]
	from := slices.IndexFunc(l.calls[:at], func(earlier *attempt) bool { return earlier.id == a.reply.ran })
	if from < 0 || l.calls[from].to != a.to {
		h.fail(truthful, l.notes, "%s got the outcome of %s, which it does not repeat", a.id, a.reply.ran)
		return
	}
	for _, between := range l.calls[from:at] {
		sameThread := between.thread == a.thread || between.thread == l.calls[from].thread
		if sameThread && between.to != a.to && h.ledger.switched[between.id] > 0 {
			h.fail(notOutdated, l.notes, "%s got the outcome of %s, although %s ran since", a.id, a.reply.ran, between.id)
		}
	}
}

// checkNotHeldUp requires that a call runs once the one before it, with the same
// work and thread, has had its result. A kill in between may lose the record of that.
func (h *host) checkNotHeldUp(l *lineage, at int) {
	if at == 0 {
		return
	}
	before, a := l.calls[at-1], l.calls[at]
	same := before.to == a.to && before.thread == a.thread && before.process == a.process
	cleared := before.reply != nil && before.reply.kind != earlierOutcome // there may be more of those
	if same && cleared && a.reply != nil && a.reply.kind != ownOutcome {
		h.fail(concluded, l.notes, "%s got %s, although the model knew of %s", a.id, a.reply.kind, before.id)
	}
}
