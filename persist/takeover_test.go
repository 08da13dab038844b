package persist

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestSameCallAgainTakesOverWithItsQuestions(t *testing.T) {
	p, c := launch(t, newPath(t)), resumable(named("a"))
	p.start(c)
	p.do(asking(c, "first"))
	p.answer("first")
	p.start(c)
	p.do(asking(c, "second"))
	p = p.successor()
	for range 2 {
		claim := p.claim(c)
		asked := claim.Record.Interactions
		equal(t, []any{claim.Retry, len(asked), *asked[0].Answer, asked[1].ID, asked[1].Open()}, []any{false, 2, yes(), "second", true})
		equal(t, p.standing(c), "waiting owed self")
	}
}

func TestLiveOwnersCallsAreUntouched(t *testing.T) {
	p := launch(t, newPath(t))
	waiting, running, ended := named("waiting"), named("running"), named("ended")
	p.ask(waiting)
	p.start(running)
	p.run(ended)
	before := p.list(protocol.CallListParams{}, 0, 10)

	q := launch(t, p.path)
	for _, c := range []Call{waiting, running} {
		_, err := tryGet(q, claiming(c))
		failsAs(t, err, protocol.Busy)
	}
	equal(t, *q.claim(ended).Record.Result, success("ok"))
	for _, c := range []Call{waiting, running, ended} {
		equal(t, q.claim(retry(c, "sibling")), Claim{})
		failsAs(t, q.try(starting(c)), protocol.Busy)
		failsAs(t, q.try(asking(c, "q")), protocol.Busy)
		r := q.record(c)
		failsAs(t, q.try(func(tx *Tx) error { return tx.Take(r) }), protocol.Busy)
		q.finish(c)
		q.deliver(c)
		q.do(func(tx *Tx) error { return tx.Undelivered(c.Key) })
	}
	equal(t, q.takeThread("thread"), nil)
	equal(t, q.stop(Stop{Reason: protocol.ReasonInterrupted, Calls: sent(waiting, running, ended), Scope: Scope{Threads: []string{"thread"}}}), Stopped{})
	equal(t, q.find("waiting").Detached(), false)
	equal(t, p.list(protocol.CallListParams{}, 0, 10), before)
}

func TestRetryJoinsAndMovesTheCall(t *testing.T) {
	p, c := launch(t, newPath(t)), background(named("a"))
	p.ask(c)
	p = p.successor()
	elsewhere := newCall("second", "turn", "a")
	equal(t, p.claim(elsewhere), Claim{})
	equal(t, p.claim(named("other work")), Claim{})

	again := retry(c, "b")
	claim := p.claim(again)
	r := p.record(again)
	equal(t, []any{claim.Retry, claim.Record.Call, claim.Record.Interactions[0].ID}, []any{true, r.Call, "a"})
	equal(t, []any{r.Key, r.TurnID, r.CallID, r.Background}, []any{c.Key, "later", "b", false})
	for _, id := range []string{"a", "b"} {
		equal(t, get(p, func(tx *Tx) (Asked, error) { return tx.Find(protocol.ResolveParams{ThreadID: "thread", CallID: id}) }).ID, "a")
	}
	_, err := tryGet(launch(t, p.path), claiming(retry(c, "c")))
	failsAs(t, err, protocol.Busy)

	p.answer("a")
	p.run(again)
	p.deliver(again)
	equal(t, p.claim(retry(c, "c")), Claim{})
	equal(t, p.claim(c).Record.State, protocol.CallCompleted)
	equal(t, p.journal(), "b")
}

func TestRetryJoinsAfterAWriteInTheSameOperation(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.run(c)
	claim := get(p.successor(), func(tx *Tx) (Claim, error) {
		if err := tx.KeepThread("thread"); err != nil {
			return Claim{}, err
		}
		return tx.Claim(retry(c, "b"))
	})
	equal(t, claim.Retry, true)
	equal(t, claim.Record.State, protocol.CallCompleted)
}

func TestIdenticalCallsEachGetTheirOwnRetry(t *testing.T) {
	p, a := launch(t, newPath(t)), named("a")
	b := retry(a, "b")
	p.ask(a)
	equal(t, p.claim(b), Claim{})
	p.ask(b)
	p = p.successor()
	equal(t, ids(p.takeThread("thread")), "a b")
	equal(t, p.claim(retry(a, "c")).Record.Key, a.Key)
	equal(t, p.claim(retry(a, "d")).Record.Key, b.Key)
}

func TestTakeThreadTakesWhatIsOwed(t *testing.T) {
	p := launch(t, newPath(t))
	p.ask(named("waiting"))
	p.start(named("running"))
	p.run(named("unsent"))
	p.run(named("sent"))
	p.deliver(named("sent"))
	p.ask(newCall("second", "turn", "elsewhere"))
	equal(t, p.takeThread("thread"), nil)
	for range 2 { // the heir dies too
		p = p.successor()
		taken := p.takeThread("thread")
		equal(t, ids(taken), "waiting running unsent")
		equal(t, []any{taken[0].Interactions[0].ID, taken[1].State}, []any{"waiting", protocol.CallUnknown})
		equal(t, p.takeThread("thread"), nil)
		equal(t, p.find("elsewhere").Detached(), true)
	}
}

func TestCallIsCountedWithTheOwnerThatTookIt(t *testing.T) {
	p := launch(t, newPath(t))
	for _, c := range []Call{named("a"), named("b"), named("c"), newCall("second", "turn", "d")} {
		p.ask(c)
	}
	p = p.successor()
	p.takeThread("thread")
	p.answer("a")
	p.answer("b")
	p.run(named("a"))
	equal(t, p.successor().reconcile(), protocol.Reconciled{Detached: 2})
}

func TestAnswerWaitsForATakeover(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.ask(c)
	terminal := p.successor()
	terminal.answer("a")
	equal(t, terminal.standing(c), "ready owed nobody")
	equal(t, *terminal.successor().takeThread("thread")[0].Interactions[0].Answer, yes())
}

func TestOneOfManyWinsATakeover(t *testing.T) {
	const calls = 20
	call := func(i int) Call { return newCall(fmt.Sprint(i), "turn", fmt.Sprint(i)) }
	dead := launch(t, newPath(t))
	for i := range calls {
		dead.ask(call(i))
	}
	dead.die()
	claim := func(tx *Tx, c Call) (bool, error) { claim, err := tx.Claim(c); return claim.Record != nil, err }
	ways := []func(*Tx, Call) (bool, error){
		claim, claim,
		func(tx *Tx, c Call) (bool, error) { return claim(tx, retry(c, "again")) },
		func(tx *Tx, c Call) (bool, error) {
			taken, err := tx.TakeThread(c.ThreadID)
			return len(taken) > 0, err
		},
		func(tx *Tx, c Call) (bool, error) {
			a, err := tx.Find(protocol.ResolveParams{ID: c.CallID})
			if err != nil {
				return false, err
			}
			return true, tx.Take(a.Call)
		},
	}
	var rivals []*process
	for range ways {
		rivals = append(rivals, launch(t, dead.path))
	}
	for i := range calls {
		var winners atomic.Int32
		var wg sync.WaitGroup
		for n, p := range rivals {
			wg.Go(func() {
				won, err := tryGet(p, func(tx *Tx) (bool, error) { return ways[(n+i)%len(ways)](tx, call(i)) })
				if err != nil && !errors.Is(err, protocol.Busy) {
					t.Error(err)
				} else if won && err == nil {
					winners.Add(1)
				}
			})
		}
		wg.Wait()
		equal(t, winners.Load(), 1)
	}
}
