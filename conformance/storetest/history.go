package storetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func historyTests() []test {
	return []test{
		recordSaysWhoAndWhatDecided,
		editedCallIsRepeatedByEitherWork,
		timeIsSplitIntoWaitingAndRunning,
		timeAfterACrashIsNoRunningTime,
		notedFailureIsOnlyHistory,
		notedFailuresAreBounded,
		pagesAgreeWithTheWholeJournal,
		storyHasQuestionsAndCalls,
		revisionFollowsEveryCommit,
	}
}

func failure(id string) persist.Failure {
	outcome := persist.Outcome{State: protocol.CallFailed, Result: &persist.Result{}}
	return persist.Failure{Call: Named(id), Outcome: outcome, Count: 1, SentAt: time.Now(), EndedAt: time.Now()}
}

func noting(failures ...persist.Failure) *persist.NoteFailures {
	return &persist.NoteFailures{Failures: failures}
}

func recordSaysWhoAndWhatDecided(t *testing.T, p *Process) {
	edited := Named("edited")
	edited.Ruling = &protocol.Ruling{Verdict: protocol.VerdictAsk, Rule: "rule 1"}
	p.Ask(edited)
	p.Approve("edited")
	Equal(t, p.record(edited).ApprovedBy, "ada")
	edited.Edited = json.RawMessage(`{"n":1}`)
	p.Complete(edited)
	r := p.record(edited)
	Equal(t, string(r.Arguments)+string(r.Edited), `{"n":9007199254740993}{"n":1}`)
	Equal(t, r.Ruling, edited.Ruling)

	p.Ask(Named("denied"))
	p.Do(answering("denied", protocol.Answer{Action: protocol.Deny, By: "ada"}))
	Equal(t, p.record(Named("denied")).DeniedBy, "ada")
	failed := persist.Outcome{State: protocol.CallFailed, Result: &persist.Result{}}
	p.Do(&persist.Finish{Call: Named("denied"), Outcome: failed})
	flood := failure("ruled")
	flood.Count = 7
	flood.Call.Ruling = &protocol.Ruling{Verdict: protocol.VerdictDeny}
	p.Do(noting(flood, failure("bad")))
	p.Ask(Named("open"))
	totals := Get(p, &persist.SumCalls{}).Totals[0]
	totals.WaitedMS, totals.RanMS = 0, 0
	want := protocol.CallTotals{Agent: "default", Tool: "deploy", Calls: 11, Completed: 1, Failed: 1, Denied: 8, Open: 1}
	Equal(t, totals, want)
}

func editedCallIsRepeatedByEitherWork(t *testing.T, p *Process) {
	start := Starting(Named("a"))
	start.EditedWork = []persist.Digest{Named("edit").Work}
	p.Do(start)
	p = p.Successor()
	Equal(t, IDs(p.repeats(p.claiming(Retry(Named("a"), "b"))).Earlier), "a")
	Equal(t, IDs(p.repeats(p.claiming(Named("edit"))).Earlier), "a")
	p.Peer(otherAgent).isNew(Named("edit"))
}

func timeIsSplitIntoWaitingAndRunning(t *testing.T, p *Process) {
	c := Named("a")
	times := func() string {
		waited, ran := p.record(c).Times(p.now())
		sum := Get(p, &persist.SumCalls{}).Totals[0]
		Equal(t, (time.Duration(sum.WaitedMS) * time.Millisecond).Round(time.Minute), waited.Round(time.Minute))
		Equal(t, (time.Duration(sum.RanMS) * time.Millisecond).Round(time.Minute), ran.Round(time.Minute))
		return fmt.Sprint(waited.Round(time.Minute).Minutes(), ran.Round(time.Minute).Minutes())
	}
	p.Ask(c)
	p.Later += 60 * time.Minute
	Equal(t, times(), "60 0")
	p.Approve("a")
	p.Later += 10 * time.Minute
	p.Start(c)
	p.Later += 3 * time.Minute
	Equal(t, times(), "70 3")
	p.Do(Asking(c, "second"))
	p.Later += 20 * time.Minute
	p.Approve("second")
	p.Start(c)
	p.Later += 2 * time.Minute
	p.Finish(c)
	p.Later += time.Hour
	Equal(t, times(), "90 5")
}

func timeAfterACrashIsNoRunningTime(t *testing.T, p *Process) {
	c := Named("a")
	p.Start(c)
	p.Later += 3 * time.Minute
	p.Ask(c)
	p.Approve("a")
	p.Start(c)
	p = p.Successor()
	p.Later += 8 * time.Hour
	p.Do(&persist.Reconcile{})
	_, ran := p.record(c).Times(p.now())
	Equal(t, ran.Round(time.Minute), 3*time.Minute)
	Equal(t, Get(p, &persist.SumCalls{}).Totals[0].RanMS, ran.Milliseconds())
}

func notedFailureIsOnlyHistory(t *testing.T, p *Process) {
	noted := failure("a")
	p.Do(noting(noted))
	noted.Count = 5
	p.Do(noting(noted))
	Equal(t, p.Journal(), "a")
	Equal(t, p.Records()[0].Noted, 5)
	Equal(t, IDs(p.pageThrough(persist.CallFilter{OnlyStored: true}, false)), "")
	p = p.Successor()
	p.isNew(Retry(Named("a"), "b"))
	Equal(t, IDs(p.TakeThread("thread")), "")
	unstarted, err := p.HasUnstarted("deploy")
	Check(t, err)
	Equal(t, unstarted, false)
}

func notedFailuresAreBounded(t *testing.T, p *Process) {
	p.Complete(Named("effect"))
	p.Peer(otherAgent).Do(noting(failure("other")))
	flood := noting()
	for i := range persist.KeptFailures + 2 {
		flood.Failures = append(flood.Failures, failure(fmt.Sprint(i)))
	}
	p.Do(flood)
	Equal(t, IDs(Get(p.Peer(seesAll), &persist.ListCalls{Limit: 3}).Records), "effect other 2")
}

// pagesAgreeWithTheWholeJournal tries every mix of filters, since each may take another way through the store.
func pagesAgreeWithTheWholeJournal(t *testing.T, p *Process) {
	agents := []*Process{p, p.Peer(otherAgent)}
	for i := range 60 {
		c := NewCall([]string{"a", "b", "c", "d", "e"}[i%5], "turn", fmt.Sprint(i))
		c.Tool = []string{"build", "deploy", "test"}[i%7%3]
		[]func(persist.Call){agents[i%2].Complete, agents[i%2].Start, agents[i%2].Ask}[i%3](c)
	}
	long := noting() // A long thread may be read in another way than a short one.
	for i := range 510 {
		noted := failure(fmt.Sprint("long", i))
		noted.Call.ThreadID = "b"
		long.Failures = append(long.Failures, noted)
	}
	agents[1].Do(long)
	person := p.Peer(seesAll)
	all := person.Records()
	for mix := range 32 {
		pick := func(bit int, value string) string { return []string{"", value}[mix>>bit&1] }
		f := persist.CallFilter{Agent: pick(0, "other"), ThreadID: pick(1, "b"), Tool: pick(2, "build")}
		f.State = []protocol.CallState{"", protocol.CallCompleted, protocol.CallRunning, protocol.CallWaiting}[mix>>3]
		want := slices.DeleteFunc(slices.Clone(all), func(r *persist.Record) bool {
			return cmp.Or(f.Agent, r.Agent) != r.Agent || cmp.Or(f.ThreadID, r.ThreadID) != r.ThreadID ||
				cmp.Or(f.Tool, r.Tool) != r.Tool || cmp.Or(f.State, r.State) != r.State
		})
		Equal(t, IDs(person.pageThrough(f, false)), IDs(want))
		slices.Reverse(want)
		Equal(t, IDs(person.pageThrough(f, true)), IDs(want))
	}
}

func (p *Process) pageThrough(f persist.CallFilter, newestFirst bool) (records []*persist.Record) {
	list := &persist.ListCalls{CallFilter: f, Limit: 7, NewestFirst: newestFirst}
	for len(Get(p, list).Records) > 0 {
		records = append(records, list.Records...)
		list.After = records[len(records)-1].ID
	}
	return records
}

func storyHasQuestionsAndCalls(t *testing.T, p *Process) {
	long := childOf(Named("program"), Named("long"))
	long.Arguments = fmt.Appendf(nil, `{"text":%q}`, strings.Repeat("x", 5000))
	p.Start(Named("program"))
	p.Ask(long)
	p.Approve("long")
	program := Get(p, &persist.ReadStory{Reference: persist.Reference{ID: "program"}})
	Equal(t, IDs(program.Calls), "long")
	Equal(t, string(program.Calls[0].Arguments), "{}")
	child := Get(p, &persist.ReadStory{Reference: persist.Reference{ID: program.Calls[0].EntryID()}})
	Equal(t, child.Record.Arguments, long.Arguments)
	Equal(t, child.Program.CallID, "program")
	Equal(t, child.Record.Interactions[0].Answer.By, "ada")
	Equal(t, child.Record.Interactions[0].SettledAt.After(child.Record.CreatedAt), true)
}

func revisionFollowsEveryCommit(t *testing.T, p *Process) {
	revision := func() int64 {
		r, err := p.Revision()
		Check(t, err)
		return r
	}
	for i, writer := range []*Process{p, p.Peer()} {
		before := revision()
		writer.Journal()
		Equal(t, revision(), before)
		writer.Start(Named(fmt.Sprint(i)))
		Equal(t, revision() != before, true)
	}
}
