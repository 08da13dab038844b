package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	driver "modernc.org/sqlite"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func stoppingScope(reason protocol.Reason, scope persist.Scope) *persist.Stop {
	return &persist.Stop{Reason: reason, Scope: scope}
}

// exercise uses every command but the lists of a whole table, which may scan.
func exercise(t *testing.T) process {
	p := launch(t, newFile(t))
	p.Do(storetest.Asking(named("a"), "a"), starting("unknown"), starting("unsent"))
	p.Finish(named("unsent"))
	p = p.successor()

	// Takeovers and repeats
	p.Do(&persist.PutThread{After: persist.Thread{ID: "fork", ForkedFrom: "thread"}})
	p.Claim(storetest.Retry(named("a"), "c"))
	p.Claim(storetest.Retry(named("a"), "c"))
	p.Claim(storetest.Retry(named("unsent"), "again"))
	p.TakeThread("thread")
	p.Do(&persist.Acknowledge{Key: named("unknown").Key, Warns: true, HasChildren: true})
	p.Do(&persist.Release{Key: named("unknown").Key, Retract: true})

	// Questions
	always := storetest.Approving("a")
	always.Answer.Remember = true
	p.Do(&persist.ListQuestions{Limit: 1}, &persist.ListQuestions{ThreadID: "thread", Limit: 1})
	p.Do(&persist.FindQuestion{Reference: persist.Reference{ThreadID: "thread", CallID: "c"}})
	p.Do(always, &persist.ListAnswers{}, &persist.FindApproval{ThreadID: "thread"})
	p.Complete(named("a"))
	p.Deliver(named("a"))

	// Programs and stops
	thread := []string{"thread"}
	for _, id := range []string{"completed", "dropped"} {
		p.Do(&persist.StartProgram{Program: protocol.ProgramStart{ThreadID: "thread", TurnID: "turn", CallID: id}})
	}
	p.Do(&persist.CheckProgram{ThreadID: "thread", CallID: "completed", Complete: true})
	p.Ask(named("d"))
	p.Do(storetest.Stopping(protocol.ReasonLost, named("d")))
	p.Do(stoppingScope(protocol.ReasonInterrupted, persist.Scope{Threads: thread, TurnID: "turn", Background: true}))
	p.Do(stoppingScope(protocol.ReasonClosed, persist.Scope{Threads: thread, Strays: true}))
	p.Do(&persist.ListCalls{CallFilter: persist.CallFilter{ThreadID: "thread"}, Latest: 1, Limit: 1})

	// Jobs and steps
	job := named("job")
	p.Do(&persist.Start{Call: job, JobID: "job_a", JobLimit: 1}, &persist.Promote{Call: job})
	p.Do(&persist.AddProgress{Key: job.Key}, &persist.ReadJobs{Readings: []persist.JobReading{{Key: job.Key}}})
	p.Do(&persist.AddSteps{Key: job.Key, Steps: [][]byte{nil}}, &persist.ListSteps{Key: job.Key})
	p.Do(&persist.ListJobs{Search: persist.JobSearch{LineageOf: "thread", Ended: 1}})
	p.Do(stoppingScope(protocol.ReasonJobStopped, persist.Scope{JobID: "job_a"}))
	p.Deliver(job)

	// A person's commands
	p.Ask(named("e"))
	p.Do(&persist.Cancel{Reference: persist.Reference{ID: "e"}}, &persist.ListCancelled{})
	p.Do(&persist.ReadStory{Reference: persist.Reference{ID: "log_1"}})
	p.Do(&persist.ListCalls{CallFilter: persist.CallFilter{Tool: "deploy"}, Limit: 1, NewestFirst: true})
	p.Do(&persist.ListCalls{CallFilter: persist.CallFilter{State: protocol.CallFailed}, Limit: 1, NewestFirst: true})
	p.Do(&persist.TakeNotification{Target: "chat"}, &persist.TakeNotification{Target: "chat", Untried: true})

	// The rest
	p.Do(&persist.KeepThread{ID: "thread"}, &persist.ForgetApprovals{Filter: protocol.ApprovalFilter{ThreadID: "second"}})
	p.Do(&persist.PutThread{After: persist.Thread{ID: "thread"}})
	p.Do(&persist.AddArtifact{Artifact: persist.Artifact{Artifact: protocol.Artifact{ID: "art"}}})
	p.Do(&persist.ListArtifacts{ID: new("art")}, &persist.RemoveArtifacts{IDs: []string{"art"}})
	p.putBlob("picture")
	_, threadErr := p.Thread("thread")
	_, threadsErr := p.Threads("w")
	_, unstartedErr := p.HasUnstarted("deploy")
	storetest.Check(t, errors.Join(threadErr, threadsErr, unstartedErr, p.SweepBlobs(t.Context())))
	p.Later = 2 * storetest.Retention
	p.Do(&persist.Prune{})
	return p
}

func TestNoQueryScansATable(t *testing.T) {
	p := exercise(t)
	// owners has a row for each live process. A search by agent alone is a scan.
	const tables = "calls|call_keys|call_contents|told|interactions|threads|approvals|programs|artifacts|jobs|job_progress|program_steps|notifications"
	scan := regexp.MustCompile(`(?m)^SCAN (` + tables + `)\b|\(agent=\?\)|AUTOMATIC|ANY\(`)
	// These sort only the calls of one work or one program, or the jobs of one thread or lineage.
	sortsFew := regexp.MustCompile(`work = \?|parent = \?\s+ORDER BY|job_thread (=|IN)`)
	searches := 0
	for _, query := range p.store().Queries() {
		plan := p.query("EXPLAIN QUERY PLAN "+query, make([]any, 40)...)
		searches += strings.Count(plan, "SEARCH")
		if strings.HasPrefix(query, "SELECT DISTINCT thread_id") { // The stray threads may be any.
			continue
		}
		if strings.Contains(query, "FROM inboxes WHERE ?1") || strings.Contains(query, "min(tool)") { // One row each.
			continue
		}
		if scan.MatchString(plan) || strings.Contains(plan, "TEMP B-TREE") && !sortsFew.MatchString(query) {
			t.Errorf("%s\n%s", query, plan)
		}
	}
	if searches < 40 {
		t.Errorf("only %d searches were seen", searches)
	}
}

// crowd stores n calls in the thread "crowd", all under one callId. Every second
// one waits, and the others have been delivered.
func (p process) crowd(n int) {
	var commands []persist.Command
	for i := range n {
		c := storetest.NewCall("crowd", strconv.Itoa(i), "a")
		c.Work = c.Key
		if i%2 == 0 {
			commands = append(commands, storetest.Asking(c, c.TurnID))
			continue
		}
		finish := storetest.Finishing(c, &persist.Result{})
		commands = append(commands, storetest.Starting(c), finish, &persist.Acknowledge{Key: c.Key})
	}
	for batch := range slices.Chunk(commands, 5000) {
		p.Do(batch...)
	}
}

// amongOthers has measure apply commands beside n calls that are not their business.
// measure must undo what they write.
func amongOthers(t testing.TB, n int, measure func(name string, p process, command persist.Command)) {
	p := launch(t, newFile(t))
	unsent := storetest.NewCall("crowd", "last", "unsent")
	p.crowd(n)
	p.Ask(named("a"))
	p.Complete(unsent)
	fresh := storetest.NewCall("crowd", "new", "new")
	byCall := persist.Reference{ThreadID: "thread", CallID: "a"}
	measure("Claim", p, &persist.Claim{Call: fresh})
	measure("Start", p, storetest.Starting(fresh))
	measure("Acknowledge", p, &persist.Acknowledge{Key: unsent.Key, HasChildren: true, Warns: true})
	measure("ListAnswers", p, &persist.ListAnswers{})
	measure("ListQuestions", p, &persist.ListQuestions{ThreadID: "thread", Limit: 100})
	measure("FindQuestion", p, &persist.FindQuestion{Reference: byCall})
	measure("LatestCalls", p, &persist.ListCalls{Latest: 5, Limit: 5})
	measure("LatestCallsOfAThread", p, &persist.ListCalls{CallFilter: persist.CallFilter{ThreadID: "crowd"}, Latest: 5, Limit: 5})

	p = p.successor()
	measure("FirstReconcile", p, &persist.Reconcile{})
	p.Reconcile()
	turn := persist.Scope{Threads: []string{"crowd"}, TurnID: "4", Background: true}
	measure("Reconcile", p, &persist.Reconcile{})
	measure("TakeThread", p, &persist.TakeThread{ThreadID: "thread"})
	measure("Stop", p, stoppingScope(protocol.ReasonInterrupted, turn))
	measure("Prune", p, &persist.Prune{})
}

// undo is a command that the store does not have, so it rolls its batch back.
type undo struct{ persist.Command }

func (p process) tryAndUndo(command persist.Command) {
	p.t.Helper()
	p.blames(p.Try(command, undo{}), "undo")
}

// pagesRead returns how many pages the store has looked at since it was last asked.
func (p process) pagesRead() (pages int) {
	p.t.Helper()
	storetest.Check(p.t, p.store().Writer().Raw(func(conn any) error {
		hits, _, hitsErr := conn.(driver.DBStatus).Status(driver.DBStatusCacheHit, true)
		misses, _, missesErr := conn.(driver.DBStatus).Status(driver.DBStatusCacheMiss, true)
		pages = hits + misses
		return errors.Join(hitsErr, missesErr)
	}))
	return pages
}

func TestStopOfManyEqualCallsGrowsOnlyWithTheirNumber(t *testing.T) {
	pagesPerCall := func(n int) int {
		p := launch(t, newFile(t))
		var calls []persist.Call
		var starts []persist.Command
		for i := range n {
			calls = append(calls, storetest.Retry(named("a"), strconv.Itoa(i)))
			starts = append(starts, storetest.Starting(calls[i]))
		}
		p.Do(starts...)
		p.pagesRead()
		p.Do(storetest.Stopping(protocol.ReasonInterrupted, calls...))
		return p.pagesRead() / n
	}
	if few, many := pagesPerCall(20), pagesPerCall(400); many > 3*few {
		t.Errorf("a stop read %d pages for each of 20 calls, and %d for each of 400", few, many)
	}
}

// A larger journal only makes each tree deeper, here by two levels at most.
func TestNoCommandGrowsWithTheJournal(t *testing.T) {
	pages := map[string][]int{}
	for _, n := range []int{10, 2000} {
		amongOthers(t, n, func(name string, p process, command persist.Command) {
			p.pagesRead()
			p.tryAndUndo(command)
			pages[name] = append(pages[name], p.pagesRead())
		})
	}
	for name, read := range pages {
		t.Run(name, func(t *testing.T) {
			if read[0] == 0 || read[1] > 3*read[0] {
				t.Errorf("it read %d pages beside 10 calls, and %d beside 2,000", read[0], read[1])
			}
		})
	}
}

func TestStopDoesNotGrowWithTheRunningCallsOfOtherThreads(t *testing.T) {
	pagesBeside := func(n int) int {
		p := launch(t, newFile(t))
		var starts []persist.Command
		for i := range n {
			starts = append(starts, storetest.Starting(storetest.NewCall("crowd", "turn", strconv.Itoa(i))))
		}
		p.Do(starts...)
		p.pagesRead()
		p.Do(stoppingScope(protocol.ReasonInterrupted, persist.Scope{Threads: []string{"thread"}, TurnID: "turn"}))
		return p.pagesRead()
	}
	if few, many := pagesBeside(10), pagesBeside(2000); few == 0 || many > 3*few {
		t.Errorf("it read %d pages beside 10 calls, and %d beside 2,000", few, many)
	}
}

// BenchmarkAmongOthers shows what commands cost beside calls that are not their
// business. Each one's writes are undone, so no commit is timed.
func BenchmarkAmongOthers(b *testing.B) {
	for _, n := range []int{10, 100_000} {
		amongOthers(b, n, func(name string, p process, command persist.Command) {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				p.t = b
				for b.Loop() {
					p.tryAndUndo(command)
				}
			})
		})
	}
}

// countingStore counts batches. Read the count once its queue is closed.
type countingStore struct {
	persist.Store
	batches int
}

func (s *countingStore) Apply(ctx context.Context, batch persist.Batch) ([]error, error) {
	s.batches++
	return s.Store.Apply(ctx, batch)
}

// BenchmarkJournalledCall takes calls through their four commands, 64 at a time.
func BenchmarkJournalledCall(b *testing.B) {
	const width = 64
	store := &countingStore{Store: launch(b, newPath(b))}
	queue := persist.NewQueue(store, time.Minute)
	result := &persist.Result{Items: []protocol.ContentItem{protocol.TextItem("ok")}, Success: true}
	b.ReportAllocs()
	b.ResetTimer()
	var wg sync.WaitGroup
	for worker := range width {
		wg.Go(func() {
			for i := worker; i < b.N; i += width {
				c := named(strconv.Itoa(i))
				finish := storetest.Finishing(c, result)
				for _, step := range []persist.Command{&persist.Claim{Call: c}, storetest.Starting(c), finish} {
					if err := <-queue.Begin(step); err != nil {
						b.Error(err)
					}
				}
				queue.Begin(&persist.Acknowledge{Key: c.Key})
			}
		})
	}
	wg.Wait()
	storetest.Check(b, queue.Close())
	b.ReportMetric(float64(store.batches)/float64(b.N), "batches/op")
}
