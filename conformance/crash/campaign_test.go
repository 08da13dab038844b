//go:build unix

package crash

import (
	"slices"
	"time"
)

// campaign keeps a mixed load going until it has killed so many processes, then
// lets the calls that are left come to their end.
func (h *host) campaign(kills int) {
	const threads = 6
	want, seen := 1, h.kills
	var pause time.Time
	h.until(func() bool { return h.kills >= kills }, func() {
		if seen < h.kills {
			seen, want = h.kills, pick(h, []int{1, 1, 2})
			if h.chance(0.15) { // time for answers that find no process
				pause = time.Now().Add(60 * time.Millisecond)
			}
		}
		for len(h.live) < min(want, kills-h.kills) && time.Now().After(pause) {
			h.start(h.randomFate())
		}
		if len(h.active) < threads {
			h.randomThread()
		}
		h.converse()
		h.advanceLineage()
	})
	h.finish()
}

// repeats is a campaign of lineages alone. Each process dies just after a commit, so
// many outcomes are left undelivered.
func (h *host) repeats(kills int) {
	h.until(func() bool { return h.kills >= kills }, func() {
		if len(h.live) == 0 {
			h.start(fate{side: "after", commit: 2 + h.dice.IntN(12)})
		}
		h.advanceLineage()
	})
	h.retire()
}

// errands is a campaign of jobs and programs. Only the kills of sidecars count toward its end.
func (h *host) errands(kills int) {
	const threads = 6
	want, seen := 2, h.kills
	var pause time.Time
	h.until(func() bool { return h.kills >= kills }, func() {
		if seen < h.kills {
			seen, want = h.kills, pick(h, []int{1, 2})
			if h.chance(0.2) { // time for jobs that find no process
				pause = time.Now().Add(150 * time.Millisecond)
			}
		}
		for len(h.live) < want && time.Now().After(pause) {
			h.start(h.errandFate())
		}
		if len(h.active) < threads {
			h.randomErrand()
		}
		h.converse()
	})
	h.finish()
}

// errandFate may be a gentle end, which comes only once the process has spoken.
func (h *host) errandFate() fate {
	f := h.randomFate()
	if f.lines > 0 && h.chance(0.4) {
		f.ending = pick(h, []ending{bySignal, byEndOfInput, byShutdown})
	}
	return f
}

func (h *host) randomFate() fate {
	if h.chance(0.5) {
		return fate{side: pick(h, []string{"before", "after"}), commit: 1 + h.dice.IntN(40)}
	}
	lines := max(0, h.dice.IntN(66)-6) // one in ten dies as it starts
	return fate{random: true, lines: lines, delay: time.Duration(h.dice.Int64N(int64(30 * time.Millisecond)))}
}

func (h *host) randomThread() {
	th := h.newThread()
	th.impatient = h.chance(0.15)
	for range 1 + h.dice.IntN(3) {
		t := pick(h, tools())
		h.newTask(th, t, h.randomRefusal(t))
	}
}

// finish sees the active threads to their end, with no more kills than are due.
func (h *host) finish() {
	h.until(func() bool { return len(h.active) == 0 }, func() {
		if len(h.live) == 0 {
			h.start(fate{})
		}
		h.converse()
	})
	h.retire()
}

// sweep takes each kind of call alone, and kills its process on both sides of
// each commit that the call makes.
func (h *host) sweep() {
	for _, t := range tools() {
		h.sweepCall(t, "")
		if t.name == "deploy" {
			h.sweepCall(t, approval)
		}
	}
}

func (h *host) sweepCall(t tool, refuses string) {
	least := 0
	if len(t.steps) > 0 {
		least = storedCommits
	}
	h.eachCommit("a call of "+t.name, least, func(f fate) bool {
		p := h.start(f)
		th := h.newThread()
		th.direct = true
		h.newTask(th, t, refuses)
		h.finish()
		return p.killed
	})
}

// storedCommits is the least that a stored call commits: its start and its outcome.
const storedCommits = 2

// sweepJob kills a sidecar on both sides of each commit that it makes for a background command.
func (h *host) sweepJob() {
	h.eachCommit("a job's sidecar", storedCommits, func(f fate) bool {
		p := h.start(f)
		h.newErrand(toolNamed("rollout"), "").thread.direct = true
		h.finish()
		return p.killed
	})
}

func (h *host) sweepWorker() {
	const never = 1 << 30
	h.eachCommit("a job's worker", storedCommits, func(f fate) bool {
		h.start(fate{side: f.side, commit: never})
		e := h.newErrand(toolNamed("rollout"), "")
		e.thread.direct = true
		e.worker.crashAt = f.crashAt()
		h.finish()
		return e.worker.killed
	})
}

func (h *host) sweepProgram() {
	h.eachCommit("a program", storedCommits, func(f fate) bool {
		p := h.start(f)
		e := h.newErrand(toolNamed("run"), "")
		e.thread.direct = true
		h.writeProgram(e.task, [][]tool{{toolNamed("write"), toolNamed("deploy")}})
		h.finish()
		return p.killed
	})
}

// eachCommit has run try ever later crash points, until it reports that nothing was killed.
func (h *host) eachCommit(what string, least int, run func(fate) (killed bool)) {
	for _, side := range []string{"before", "after"} {
		commit := 1
		for !h.over() && run(fate{side: side, commit: commit}) {
			commit++
		}
		if commit <= least && !h.over() {
			h.t.Fatalf("%s passed only %d crash points", what, commit-1)
		}
	}
}

func (h *host) converse() {
	h.readLedger()
	h.active = slices.DeleteFunc(h.active, func(th *thread) bool {
		if !th.finished() {
			h.advance(th)
			return false
		}
		h.progress()
		return true
	})
}
