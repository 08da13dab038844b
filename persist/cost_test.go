package persist

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// exercise uses every operation but the list of all calls, which may scan.
func exercise(t *testing.T) *process {
	p := launch(t, newPath(t))
	p.ask(named("a"))
	p.start(named("b"))
	p = p.successor()
	p.claim(retry(named("a"), "c"))
	p.takeThread("thread")
	p.inbox("", 0, 1)
	p.inbox("thread", 0, 1)
	get(p, func(tx *Tx) (Asked, error) { return tx.Find(protocol.ResolveParams{ThreadID: "thread", CallID: "c"}) })
	p.do(answering("a", protocol.Answer{Action: protocol.Submit, Remember: true}))
	get(p, (*Tx).Answered)
	get(p, (*Tx).strayThreads)
	p.remembered("thread")
	p.run(named("a"))
	p.deliver(named("a"))
	p.ask(named("d"))
	p.stop(Stop{Reason: protocol.ReasonLost, Calls: sent(named("d"))})
	p.stop(Stop{Reason: protocol.ReasonInterrupted, Scope: Scope{Threads: []string{"thread"}, TurnID: "turn", Background: true}})
	p.stop(Stop{Reason: protocol.ReasonClosed, Scope: Scope{Threads: []string{"thread"}}})
	p.list(protocol.CallListParams{ListParams: protocol.ListParams{ThreadID: "thread"}}, 0, 1)
	p.do(func(tx *Tx) error {
		return errors.Join(tx.Undelivered(named("b").Key), tx.PutThread(Thread{ID: "thread"}), tx.KeepThread("thread"), tx.ForgetApprovals("second"))
	})
	p.later = 2 * retention
	get(p, (*Tx).Prune)
	return p
}

func TestNoQueryScansATable(t *testing.T) {
	p := exercise(t)
	// owners has a row for each live process. A search by agent alone is a scan.
	scan := regexp.MustCompile(`^SCAN (calls|call_keys|interactions|threads|approvals)\b|\(agent=\?\)|AUTOMATIC|ANY\(`)
	queries := get(p, func(tx *Tx) ([]string, error) { return slices.Collect(maps.Keys(tx.statements)), nil })
	searches := 0
	for _, query := range queries {
		plan := get(p, func(tx *Tx) ([]string, error) {
			return all(tx, func(rows *sql.Rows) (step string, err error) {
				err = rows.Scan(new(int), new(int), new(int), &step)
				return step, err
			}, "EXPLAIN QUERY PLAN "+query, make([]any, 30)...)
		})
		text := strings.Join(plan, "\n")
		searches += strings.Count(text, "SEARCH")
		strays := strings.HasPrefix(query, "SELECT DISTINCT thread_id") // the default workspace is its scope
		sorts := strings.Contains(text, "TEMP B-TREE") && !strings.Contains(query, "work = ?4")
		if sorts || !strays && slices.ContainsFunc(plan, scan.MatchString) {
			t.Errorf("%s\n%s", query, text)
		}
	}
	if searches < 40 {
		t.Errorf("only %d searches were seen", searches)
	}
}

// crowd stores n waiting calls, in one thread and under one callId.
func crowd(p *process, n int) {
	p.do(func(tx *Tx) error {
		for i := range n {
			c := newCall("crowd", fmt.Sprint(i), "a")
			c.Work = c.Key
			if err := asking(c, fmt.Sprint(i))(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// BenchmarkAmongOthers shows what operations cost beside calls that are not
// their business. Each one's writes are undone, so no commit is timed.
func BenchmarkAmongOthers(b *testing.B) {
	for _, n := range []int{10, 100_000} {
		p := launch(b, newPath(b))
		crowd(p, n)
		p.ask(named("a"))
		heir := launch(b, p.path)
		measure := func(name string, p *process, run func(*Tx) (any, error)) {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				undo := protocol.Errorf(protocol.Conflict, "undo")
				check(b, p.try(func(tx *Tx) error {
					for b.Loop() {
						if err := tx.run(func(tx *Tx) error { _, err := run(tx); return errors.Join(err, undo) }); err.Error() != "undo" {
							return err
						}
					}
					return nil
				}))
			})
		}
		measure("Claim", p, func(tx *Tx) (any, error) { return tx.Claim(newCall("crowd", "new", "new")) })
		measure("Answered", p, func(tx *Tx) (any, error) { return tx.Answered() })
		measure("OpenInteractions", p, func(tx *Tx) (any, error) { return tx.OpenInteractions("thread", 0, 100) })
		measure("Find", p, func(tx *Tx) (any, error) { return tx.Find(protocol.ResolveParams{ThreadID: "thread", CallID: "a"}) })
		p.die()
		measure("FirstReconcile", heir, func(tx *Tx) (any, error) { return tx.Reconcile() })
		heir.reconcile()
		measure("Reconcile", heir, func(tx *Tx) (any, error) { return tx.Reconcile() })
		measure("TakeThread", heir, func(tx *Tx) (any, error) { return tx.TakeThread("thread") })
		measure("Stop", heir, func(tx *Tx) (any, error) {
			return tx.Stop(Stop{Reason: protocol.ReasonInterrupted, Scope: Scope{Threads: []string{"crowd"}, TurnID: "5", Background: true}})
		})
		measure("Prune", heir, func(tx *Tx) (any, error) { return tx.Prune() })
	}
}

// BenchmarkJournalledCall takes calls through their four operations, 64 at a time.
func BenchmarkJournalledCall(b *testing.B) {
	const width = 64
	p := launch(b, newPath(b))
	b.ReportAllocs()
	b.ResetTimer()
	var wg sync.WaitGroup
	for worker := range width {
		wg.Go(func() {
			for i := worker; i < b.N; i += width {
				c := named(fmt.Sprint(i))
				_, err := tryGet(p, claiming(c))
				if err := errors.Join(err, p.try(starting(c)), p.try(finishing(c, success("ok")))); err != nil {
					b.Error(err)
				}
				p.Do(func(tx *Tx) error { return tx.Delivered(c.Key) }, func(error) {})
			}
		})
	}
	wg.Wait()
	p.do(func(*Tx) error { return nil })
	b.ReportMetric(float64(p.Commits())/float64(b.N), "commits/op")
}
