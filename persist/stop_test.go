package persist

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func sent(calls ...Call) []Sent {
	var sent []Sent
	for _, c := range calls {
		sent = append(sent, Sent{c.Key, c.TurnID})
	}
	return sent
}

func TestStopEndsOwnCalls(t *testing.T) {
	for reason, want := range map[protocol.Reason][3]string{
		protocol.ReasonInterrupted: {"cancelled/interrupted done self", "unknown/interrupted withheld nobody", "completed withheld self"},
		protocol.ReasonClosed:      {"cancelled/closed done self", "unknown/closed withheld nobody", "completed owed self"},
		protocol.ReasonShutdown:    {"cancelled/shutdown done self", "unknown/shutdown withheld nobody", "completed owed self"},
	} {
		t.Run(string(reason), func(t *testing.T) {
			p, waiting, running, ended := launch(t, newPath(t)), named("waiting"), named("running"), named("ended")
			p.ask(waiting)
			p.start(running)
			p.run(ended)
			p.ask(named("unnamed"))
			stop := Stop{Reason: reason, Calls: sent(waiting, running, ended, named("never stored")), Scope: Scope{Threads: []string{"thread"}}}
			equal(t, p.stop(stop), Stopped{
				Keys:    []Digest{waiting.Key, running.Key},
				Settled: []protocol.Settled{{ID: "waiting", ThreadID: "thread", Outcome: protocol.Cancelled, Reason: reason}},
			})
			equal(t, p.stop(stop), Stopped{})
			equal(t, [3]string{p.standing(waiting), p.standing(running), p.standing(ended)}, want)
			equal(t, p.inbox("", 0, 10), "unnamed")
		})
	}
}

func TestStopCancelsWhatTheDeadLeftInItsScope(t *testing.T) {
	thread := []string{"thread"}
	for left, scope := range map[string]Scope{
		"a b c d": {},
		"b c d":   {Threads: thread, TurnID: "turn"},
		"b d":     {Threads: thread, TurnID: "turn", Background: true},
		"d":       {Threads: thread},
		"":        {Threads: []string{"thread", "second"}},
	} {
		for _, taken := range []bool{false, true} {
			p := launch(t, newPath(t))
			for _, c := range []Call{named("a"), newCall("thread", "next", "b"), background(newCall("thread", "old", "c")), background(newCall("second", "turn", "d"))} {
				p.ask(c)
			}
			p = p.successor()
			if taken {
				p.takeThread("thread")
			}
			stopped := p.stop(Stop{Reason: protocol.ReasonInterrupted, Scope: scope})
			equal(t, p.inbox("", 0, 10), left)
			gone := 4 - len(strings.Fields(left))
			equal(t, []int{len(stopped.Keys), len(stopped.Settled)}, []int{gone, gone})
		}
	}
}

func TestInterruptLeavesAnOutcomeToARetryAlone(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.start(c)
	p = p.successor()
	p.stop(Stop{Reason: protocol.ReasonInterrupted, Scope: Scope{Threads: []string{"thread"}, TurnID: "turn"}})
	equal(t, p.takeThread("thread"), nil)
	equal(t, p.repeated(retry(c, "b")).State, protocol.CallUnknown)
}

func TestStopSparesACallThatARetryMoved(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.ask(c)
	p = p.successor()
	again := retry(c, "b")
	p.claim(again)
	equal(t, p.stop(Stop{Reason: protocol.ReasonInterrupted, Calls: sent(c), Scope: Scope{Threads: []string{"thread"}, TurnID: "turn"}}), Stopped{})
	equal(t, p.stop(Stop{Reason: protocol.ReasonInterrupted, Calls: sent(again)}).Keys, []Digest{c.Key})
}

func TestLosingACallIsLikeDying(t *testing.T) {
	for _, l := range leftovers() {
		if strings.HasPrefix(l.name, "ended") {
			continue
		}
		t.Run(l.name, func(t *testing.T) {
			p := l.leave(t)
			stop := Stop{Reason: protocol.ReasonLost, Calls: sent(l.call)}
			stopped := p.stop(stop)
			equal(t, stopped.Keys, []Digest{l.call.Key})
			equal(t, len(stopped.Settled), l.counts.Cancelled)

			q := launch(t, p.path)
			equal(t, q.reconcile(), protocol.Reconciled{Detached: l.counts.Detached})
			equal(t, q.standing(l.call), l.standing)
			equal(t, q.inbox("", 0, 10), l.inbox)
			stop.Scope.Threads = []string{"thread"}
			equal(t, p.stop(stop), Stopped{})
			equal(t, ids(p.takeThread("thread")), "a")
		})
	}
}

func TestProcessRetriesACallThatItDetached(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.ask(c)
	p.stop(Stop{Reason: protocol.ReasonLost, Calls: sent(c)})
	equal(t, p.claim(retry(c, "b")).Retry, true)
	equal(t, p.standing(c), "waiting owed self")
}

// An operation on many records is undone whole when the file fails in its middle.
func TestLongStopIsAllOrNothing(t *testing.T) {
	p := launch(t, filepath.Join(t.TempDir(), "state.db"))
	stop := Stop{Reason: protocol.ReasonInterrupted}
	p.do(func(tx *Tx) (err error) {
		for i := 0; i < 3*stretch && err == nil; i++ {
			c := named(strconv.Itoa(i))
			stop.Calls, err = append(stop.Calls, Sent{c.Key, c.TurnID}), tx.Start(c, "")
		}
		return err
	})
	_, err := tryGet(p, func(tx *Tx) (Stopped, error) {
		stopped, _ := tx.Stop(stop)
		equal(t, len(stopped.Keys), 3*stretch)
		return stopped, tx.script("PRAGMA max_page_count = 1; CREATE TABLE filler AS SELECT zeroblob(1e7)")
	})
	equal(t, passing(err), true)
	equal(t, len(get(p, func(tx *Tx) (Stopped, error) {
		if err := tx.script("PRAGMA max_page_count = 1000000"); err != nil {
			return Stopped{}, err
		}
		return tx.Stop(stop)
	}).Keys), 3*stretch)
}
