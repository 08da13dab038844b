package persist

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestCallComesBackAsItWasStored(t *testing.T) {
	p := launch(t, newPath(t))
	c := background(resumable(newCall("thré'ad", "tu\x00rn", `"; DROP TABLE calls`)))
	c.Caller = &protocol.Caller{Type: "program", CallerID: "parent"}
	result := Result{Items: []protocol.ContentItem{protocol.TextItem("")}, Structured: json.RawMessage(`[9007199254740993,1.10]`), Success: true}
	before := time.Now().Truncate(time.Millisecond)
	equal(t, p.claim(c), Claim{})
	p.do(func(tx *Tx) error { return tx.Start(c, "ada") })
	equal(t, p.standing(c), "running owed self")
	p.do(finishing(c, result))
	p.deliver(c)

	claim := p.successor().claim(c)
	r := claim.Record
	equal(t, r.Call, c)
	equal(t, *r.Result, result)
	equal(t, []any{claim.Retry, r.State, r.Started, r.ApprovedBy}, []any{false, protocol.CallCompleted, true, "ada"})
	if r.CreatedAt.Before(before) || r.MovedAt.Before(r.CreatedAt) {
		t.Errorf("began at %v, created at %v, moved at %v", before, r.CreatedAt, r.MovedAt)
	}
}

func TestOddJSONDoesNotLoseAnOutcome(t *testing.T) {
	p := launch(t, newPath(t))
	for i, text := range []string{`{"a":1,"a":2}`, `null`, "\"\xff\"", `"\ud800"`, ``} {
		c := named(fmt.Sprint(i))
		c.Arguments = json.RawMessage(text)
		result := success("\xff")
		if text != "" {
			result.Structured = c.Arguments
		}
		p.start(c)
		p.do(finishing(c, result))
		equal(t, *p.record(c).Result.Items[0].Text, "\uFFFD")
		if i < 2 {
			equal(t, string(p.record(c).Result.Structured), text)
		}
	}
}

func TestMoves(t *testing.T) {
	allowed := map[protocol.CallState]string{
		protocol.CallWaiting: "waiting ready completed failed cancelled unknown",
		protocol.CallReady:   "waiting running completed failed cancelled unknown",
		protocol.CallRunning: "waiting ready completed failed cancelled unknown",
	}
	p, c := launch(t, newPath(t)), named("a")
	p.run(c)
	for _, from := range protocol.CallStates() {
		for _, to := range protocol.CallStates() {
			p.sql(fmt.Sprintf("UPDATE calls SET state = '%s'", from))
			r := p.record(c)
			err := p.try(func(tx *Tx) error { return tx.move(r, to) })
			want := to
			if !slices.Contains(strings.Fields(allowed[from]), string(to)) {
				failsAs(t, err, protocol.Conflict)
				want = from
			}
			equal(t, p.record(c).State, want)
		}
	}
}

func TestCallStartsOnce(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.ask(c)
	failsAs(t, p.try(starting(c)), protocol.Conflict)
	p.answer("a")
	p.do(func(tx *Tx) error { return tx.Start(c, "ada") })
	failsAs(t, p.try(starting(c)), protocol.Conflict)
	p.finish(c)
	failsAs(t, p.try(starting(c)), protocol.Conflict)
	failsAs(t, p.try(finishing(c, success("again"))), protocol.Conflict)
	equal(t, *p.record(c).Result, success("ok"))
	equal(t, p.record(c).ApprovedBy, "ada")
}

func TestFinishWithdrawsAnOpenQuestion(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.ask(c)
	settled := get(p, func(tx *Tx) ([]protocol.Settled, error) { return tx.Finish(c.Key, protocol.CallFailed, Result{}, "bo") })
	equal(t, settled, []protocol.Settled{{ID: "a", ThreadID: "thread", Outcome: protocol.Cancelled, Reason: protocol.ReasonWithdrawn}})
	equal(t, p.standing(c), "failed owed self")
	equal(t, p.record(c).ApprovedBy, "bo")
}

func TestCallThatIsNotStoredCostsNoCommit(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.reconcile()
	p.claim(c)
	p.finish(c)
	p.deliver(c)
	p.do(func(tx *Tx) error { return tx.Undelivered(c.Key) })
	p.stop(Stop{Reason: protocol.ReasonInterrupted, Calls: sent(c), Scope: Scope{Threads: []string{"thread"}, TurnID: "turn", Background: true}})
	equal(t, get(p, (*Tx).Prune), false)
	equal(t, p.Commits(), 0)
}

func TestUndeliveredOutcomeGoesToARetry(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.run(c)
	equal(t, p.claim(retry(c, "b")), Claim{})
	p.do(func(tx *Tx) error { return tx.Undelivered(c.Key) })
	equal(t, *p.claim(retry(c, "b")).Record.Result, success("ok"))
}

func TestOutcomeThatWasNeverStoredBecomesUnknown(t *testing.T) {
	p, a, b := launch(t, newPath(t)), named("a"), named("b")
	p.start(a)
	p.do(func(tx *Tx) error { return tx.Undelivered(a.Key) })
	equal(t, p.claim(a).Record.State, protocol.CallUnknown)
	p.start(b)
	p.deliver(b)
	equal(t, p.successor().claim(b).Record.State, protocol.CallUnknown)
}

func TestCallsFiltersAndPages(t *testing.T) {
	p := launch(t, newPath(t))
	other := newCall("second", "turn", "c")
	other.Tool = "build"
	p.run(named("a"))
	p.ask(named("b"))
	p.later = time.Hour
	p.run(other)
	p.start(named("d"))
	thread := protocol.CallListParams{ListParams: protocol.ListParams{ThreadID: "thread"}}
	for want, filter := range map[string]protocol.CallListParams{
		"a b c d": {}, "a b d": thread, "a c": {State: protocol.CallCompleted}, "c": {Tool: "build"}, "c d": {Since: time.Now().Add(time.Minute)},
	} {
		equal(t, ids(p.list(filter, 0, 10)), want)
	}
	page := p.list(thread, 0, 2)
	equal(t, ids(page), "a b")
	equal(t, ids(p.list(thread, page[1].ID, 2)), "d")
}

func TestPruneKeepsWhatIsOpenOrRecent(t *testing.T) {
	p, ended := launch(t, newPath(t)), newCall("idle", "turn", "ended")
	p.ask(ended)
	p.do(answering("ended", protocol.Answer{Action: protocol.Submit, Remember: true, By: "ada"}))
	p.run(ended)
	p.ask(named("open"))
	for _, id := range []string{"idle", "thread"} {
		p.do(func(tx *Tx) error { return tx.PutThread(Thread{ID: id, Workspace: "w"}) })
	}
	hasty := launch(t, p.path, func(o *Options) { o.Retention = time.Second })
	hasty.later = retention - time.Hour
	get(hasty, (*Tx).Prune)
	equal(t, p.journal(), "ended open")

	p.later = retention + time.Hour
	equal(t, get(p, (*Tx).Prune), false)
	equal(t, p.journal(), "open")
	equal(t, get(p, func(tx *Tx) ([]string, error) {
		return all(tx, column[string], `SELECT call_id FROM call_keys UNION ALL SELECT id FROM interactions UNION ALL SELECT id FROM threads UNION ALL SELECT tool FROM approvals`)
	}), []string{"open", "open", "thread"})
}

func TestPruneGoesInSteps(t *testing.T) {
	p := launch(t, newPath(t))
	p.do(func(tx *Tx) (err error) {
		for i := range pruneStep + 1 {
			c := named(fmt.Sprint(i))
			err = errors.Join(err, starting(c)(tx), finishing(c, success("ok"))(tx))
		}
		return err
	})
	p.later = retention + time.Hour
	equal(t, get(p, (*Tx).Prune), true)
	equal(t, len(strings.Fields(p.journal())), 1)
	equal(t, get(p, (*Tx).Prune), false)
	equal(t, p.journal(), "")
}
