//go:build unix

package crash

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/toolsidecar/toolsidecar/protocol"
)

// audit has a new process account for all that the host heard: it lists the
// journal, takes every stored call again, and takes every answer again.
func (h *host) audit() {
	if h.over() {
		return
	}
	p := h.start(fate{})
	replied := func() bool { return h.until(func() bool { return len(p.pending) == 0 || p.dead }, nil) && !p.dead }
	journal := h.journal(p, replied)
	for _, j := range h.tasks {
		h.checkRecords(j, journal[j])
		switch records := journal[j]; {
		case len(records) != 1 || !records[0].State.Ended():
		case j.parent != nil: // No host can send it again.
			h.hear(j, p, *records[0].Result)
		default:
			h.call(j, p)
		}
		for _, q := range j.questions {
			h.resolve(q, p)
		}
		if !replied() {
			return
		}
	}
	h.retire()
	h.checkSurvivors()
	h.readLedger()
	for _, j := range h.tasks {
		h.checkOutcome(j)
	}
	for _, l := range h.lineages { // again, now that every effect is in the ledger
		h.checkLineage(l)
	}
	h.checkIntegrity()
}

// checkSurvivors waits for the processes that work in the host's folder to go.
// It sees none where there is no /proc.
func (h *host) checkSurvivors() {
	// No event tells of their end, since they are not our children.
	for deadline := time.Now().Add(stall); ; time.Sleep(20 * time.Millisecond) {
		left := h.survivors()
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", left[0]))
			h.fail(tidy, nil, "%d processes are left, such as %q", len(left), words)
			return
		}
	}
}

func (h *host) journal(p *process, replied func() bool) map[*task][]protocol.CallRecord {
	journal := map[*task][]protocol.CallRecord{}
	for cursor := new(""); cursor != nil; {
		params := protocol.ListParams{Cursor: *cursor, Limit: protocol.MaxPage}
		cursor = nil
		h.send(p, nil, "call/list", params, func(m *message) {
			if !h.succeeded(nil, m) {
				return
			}
			page := decode[protocol.CallList](h, m.Result)
			for _, record := range page.Calls {
				if record.Tool == "set" || isRefusal(record) {
					continue
				}
				j := h.taskOf(record.Arguments)
				journal[j] = append(journal[j], record)
			}
			cursor = page.NextCursor
		})
		replied()
	}
	return journal
}

// isRefusal reports whether a record is that of a repeat which was not run.
func isRefusal(record protocol.CallRecord) bool {
	return record.Result != nil && strings.Contains(record.Result.Text(), refusalText)
}

func (h *host) checkRecords(j *task, records []protocol.CallRecord) {
	switch {
	case len(j.tool.steps) == 0 && j.tool.readOnly && len(records) > 1:
		// It is never stored. Each run of its program notes anew that an earlier one has lost it.
		h.count("read-only calls that were noted more than once")
	case len(records) > 1:
		h.fail(onceOnly, j.thread, "%s is in the journal %d times", j, len(records))
	case len(records) == 0 && (len(j.done) > 0 || len(j.questions) > 0 || j.outcome != "" && len(j.tool.steps) > 0):
		h.fail(truthful, j.thread, "%s is not in the journal", j)
	case len(records) == 0:
	case !records[0].State.Ended():
		h.fail(concluded, j.thread, "%s is left %s", j, records[0].State)
	default:
		j.turnID, j.callID = records[0].TurnID, records[0].CallID
	}
}

// checkOutcome holds what the host was told against the ledger and the kills.
func (h *host) checkOutcome(j *task) {
	var steps []string
	for _, s := range j.tool.steps {
		if s.name == j.refuses {
			break
		}
		steps = append(steps, s.name)
	}
	var fits bool
	switch j.outcome {
	case completed:
		fits = j.refuses == "" && slices.Equal(j.done, steps)
	case refused:
		fits = j.refuses != "" && slices.Equal(j.done, steps)
	case unknown:
		fits = j.interrupted() || j.mayBeUnknown()
	case unstarted:
		fits = j.lostWorker() && j.thread.errand.worker.pid == 0
	case stopped:
		fits = j.interrupted() && j.tool.readOnly
	case cancelled, "":
		fits = j.interrupted() && !slices.ContainsFunc(j.done, func(name string) bool { return slices.Contains(j.tool.steps, effect(name)) })
	}
	if !fits {
		h.fail(truthful, j.thread, "%s ended as %q; its ledger is %v, cut off: %t, interrupted: %t", j, j.outcome, j.done, j.cut, j.interrupted())
	}
	if j.outcome == "" {
		h.count("calls that ended fenced and unstored")
	} else {
		h.count("calls that ended " + string(j.outcome))
	}
}

// mayBeUnknown reports whether a kill can have lost the outcome of a task that was not stopped.
func (j *task) mayBeUnknown() bool {
	switch {
	case j.tool.program:
		return false
	case j.tool.background: // Once the command has begun, only its worker matters.
		return j.lostWorker() || j.cut && j.thread.errand.worker.pid == 0
	}
	return j.cut && (!j.tool.readOnly || j.parent != nil) // A program's call never runs again.
}

func (h *host) checkIntegrity() {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(h.dir, stateFile)+"?mode=ro&_pragma=busy_timeout(30000)")
	must(h.t, err)
	defer func() { must(h.t, db.Close()) }()
	var verdict string
	var dangling int
	err = db.QueryRow(`SELECT group_concat(integrity_check), (SELECT count(*) FROM pragma_foreign_key_check) FROM pragma_integrity_check`).Scan(&verdict, &dangling)
	if err != nil || verdict != "ok" || dangling > 0 {
		h.fail(intact, nil, "integrity_check: %q, %d dangling rows, error %v", verdict, dangling, err)
	}
	h.count("integrity checks")
}
