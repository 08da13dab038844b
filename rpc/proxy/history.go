package proxy

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// A process can die after Codex has stored a job's outcome and before the receipt is
// signed. The next one then gets the outcome again, so it looks in the thread's history
// before it sends it. The history also says whether the thread may be woken.

// Types of items in a thread's history.
const (
	itemUserMessage = "userMessage"
	itemCompaction  = "contextCompaction"
)

const (
	itemsPerPage = 100
	// lastTurns is how many turns are read to find the last one that was no compaction.
	lastTurns = 5
)

// historyCheck is one reading of a thread's history. It runs without the session's lock.
type historyCheck struct {
	threadID string
	// file is where Codex stores the thread, or empty.
	file string
	// outcomes are those that are looked for. Any other costs no reading.
	outcomes []protocol.Completed
	// readsWakes asks for wakes and interrupted too.
	readsWakes bool

	heard map[string]bool // by job
	// wakes counts the turns that a job has begun since the last message of a person.
	wakes int
	// interrupted is the id of the last turn, if that was interrupted.
	interrupted string
	compactions []string // the ids of such turns
}

// checkHistoryLocked drops those of the notices that the history has, and then sends the rest.
func (s *session) checkHistoryLocked(t *thread, notices []*notice) {
	h := &historyCheck{threadID: t.id, file: t.file, readsWakes: t.wake.unknown, heard: map[string]bool{}}
	for _, n := range notices {
		if n.mayBeHeard {
			h.outcomes = append(h.outcomes, n.outcome)
		}
	}
	t.wake.checking = true
	s.lookUps.Go(func() {
		if err := h.run(s); err != nil {
			// That is so for an ephemeral thread and an old Codex. The model may hear an outcome twice.
			s.options.Log.Debug().Err(err).Str("thread", t.id).Msg("cannot read all of the thread's history")
		}
		s.locked(func() { s.historyCheckedLocked(t, notices, h) })
	})
}

func (s *session) historyCheckedLocked(t *thread, notices []*notice, h *historyCheck) {
	t.wake.checking = false
	if t.wake.unknown {
		t.wake.unknown = false
		t.wake.count = h.wakes
		t.turn.stoppedByUser = t.turn.stoppedByUser || h.interrupted != "" && !s.outlivedLocked(t, h.interrupted)
	}
	for _, n := range notices {
		if !slices.Contains(t.notices, n) {
			continue
		}
		n.mayBeHeard = false
		if h.heard[n.outcome.Job] {
			t.deliver(n)
		}
	}
	s.sendNoticesLocked(t)
}

// outlivedLocked reports whether a job of a turn has gone on after it. Then no person has
// interrupted that turn, though Codex records the same when it is shut down during one.
func (s *session) outlivedLocked(t *thread, turnID string) bool {
	runs := func(job *runningJob) bool { return job.turnID == turnID }
	ranOn := func(n *notice) bool { return n.endsJob() && n.outcome.TurnID == turnID && !n.outcome.Stopped }
	return slices.ContainsFunc(s.jobsOfLocked(t), runs) || slices.ContainsFunc(t.notices, ranOn)
}

func (h *historyCheck) run(s *session) error {
	errs := []error{h.readItems(s, h.threadID)}
	read := []string{h.threadID}
	for _, outcome := range h.outcomes {
		if !slices.Contains(read, outcome.ThreadID) { // A sub-agent may have heard it itself.
			read = append(read, outcome.ThreadID)
			errs = append(errs, h.readItems(s, outcome.ThreadID))
		}
	}
	if h.readsWakes {
		errs = append(errs, h.readLastTurn(s))
	}
	if h.file != "" && slices.ContainsFunc(h.outcomes, func(o protocol.Completed) bool { return !h.heard[o.Job] }) {
		errs = append(errs, findHeardInFile(h.file, h.heard))
	}
	return errors.Join(errs...)
}

// listedItem is an entry of thread/items/list.
type listedItem struct {
	TurnID string `json:"turnId"`
	Item   struct {
		Type   string         `json:"type"`
		Output jsontext.Value `json:"output"`
	} `json:"item"`
}

// readItems reads a thread's items from the newest back to the turns in which the jobs
// began and, if wakes are to be counted, to the last message of a person.
func (h *historyCheck) readItems(s *session, threadID string) error {
	unseenTurns := map[string]bool{}
	for _, outcome := range h.outcomes {
		unseenTurns[outcome.TurnID] = true
	}
	counter := wakeCounter{done: !h.readsWakes || threadID != h.threadID}
	defer func() { h.wakes += counter.total() }()
	var lastTurn string
	return eachItem(s, threadID, func(entry listedItem) (more bool) {
		if entry.TurnID != lastTurn {
			delete(unseenTurns, lastTurn)
			lastTurn = entry.TurnID
		}
		var jobs []string
		switch entry.Item.Type {
		case itemToolOutput:
			jobs = jobsEndedIn(firstText(entry.Item.Output))
		case itemCompaction:
			h.compactions = append(h.compactions, entry.TurnID)
		}
		for _, id := range jobs {
			h.heard[id] = true
		}
		counter.add(entry, len(jobs) > 0)
		return len(unseenTurns) > 0 || !counter.done
	})
}

// eachItem gives a thread's items to visit, newest first, for as long as that wants more.
func eachItem(s *session, threadID string, visit func(listedItem) (more bool)) error {
	params := members{"threadId": threadID, "sortDirection": "desc", "limit": itemsPerPage}
	for {
		page, err := lookUp[struct {
			Data       []listedItem `json:"data"`
			NextCursor string       `json:"nextCursor"`
		}](s, methodItemsList, params)
		if err != nil {
			return err
		}
		for _, entry := range page.Data {
			if !visit(entry) {
				return nil
			}
		}
		if len(page.Data) == 0 || page.NextCursor == "" || page.NextCursor == params["cursor"] {
			return nil
		}
		params["cursor"] = page.NextCursor
	}
}

// wakeCounter counts, from the newest item back to a person's message, the turns whose
// first item is a job's outcome.
type wakeCounter struct {
	done  bool
	count int
	// turnID is the turn of the oldest item so far, and woken says that this item is an outcome.
	turnID string
	woken  bool
}

func (c *wakeCounter) add(entry listedItem, isOutcome bool) {
	if c.done {
		return
	}
	if entry.TurnID != c.turnID {
		c.count = c.total()
	}
	c.turnID = entry.TurnID
	c.woken = isOutcome
	c.done = entry.Item.Type == itemUserMessage
}

func (c *wakeCounter) total() int {
	if c.woken {
		return c.count + 1
	}
	return c.count
}

// readLastTurn finds out whether the last turn was interrupted. One that died with
// Codex is listed as interrupted too, but has no time of completion.
func (h *historyCheck) readLastTurn(s *session) error {
	page, err := lookUp[struct {
		Data []struct {
			protocol.Turn
			CompletedAt int64 `json:"completedAt"`
		} `json:"data"`
	}](s, methodTurnsList, members{"threadId": h.threadID, "limit": lastTurns, "itemsView": "notLoaded"})
	for _, turn := range page.Data {
		if turn.Status == protocol.TurnInterrupted && turn.CompletedAt != 0 {
			h.interrupted = turn.ID
			break
		}
		if !slices.Contains(h.compactions, turn.ID) {
			break
		}
	}
	return err
}
