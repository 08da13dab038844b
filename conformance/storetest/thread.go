package storetest

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func threadTests() []test {
	return []test{
		threadsComeBackAsTheyWereStored,
		putThreadKeepsWhatAnotherProcessChanged,
		putThreadWithNoToolsKeepsTheDeclaredOnes,
		keepThreadRenewsItAndItsApprovals,
		versionChangesWithAThreadOrAQuestion,
		agentsShareNothing,
	}
}

func threadsComeBackAsTheyWereStored(t *testing.T, p *Process) {
	tools := map[string]string{"deploy": "1"}
	last := map[string]persist.Thread{}
	for _, want := range []persist.Thread{
		{ID: "a", Workspace: "old"},
		{ID: "a", Workspace: "w", Cwd: "/src", Tools: tools, Allowed: []string{"deploy"}, Parent: "p"},
		{ID: "b", Workspace: "w", Tools: map[string]string{}, Allowed: []string{}, ForkedFrom: "a"},
	} {
		p.Do(&persist.PutThread{Before: last[want.ID], After: want})
		last[want.ID] = want
		Equal(t, *p.thread(want.ID), want)
	}
	Equal(t, p.thread("none"), nil)
	for workspace, want := range map[string][]string{"w": {"a", "b"}, "old": nil} {
		got, err := p.Threads(workspace)
		Check(t, err)
		Equal(t, slices.Sorted(slices.Values(got)), want)
	}
}

func putThreadKeepsWhatAnotherProcessChanged(t *testing.T, p *Process) {
	changes := []func(*persist.Thread){
		func(thread *persist.Thread) { thread.Workspace = "new" },
		func(thread *persist.Thread) { thread.Cwd = "/new" },
		func(thread *persist.Thread) { thread.Tools = map[string]string{"deploy": "2"} },
		func(thread *persist.Thread) { thread.Allowed = []string{} },
		func(thread *persist.Thread) { thread.Parent = "parent" },
		func(thread *persist.Thread) { thread.ForkedFrom = "source" },
	}
	other := p.Peer()
	for i, theirs := range changes {
		ours := changes[(i+1)%len(changes)]
		read := persist.Thread{ID: strconv.Itoa(i), Workspace: "w", Cwd: "/src"}
		read.Tools = map[string]string{"deploy": "1"}
		p.putThread(read)
		first := &persist.PutThread{Before: read, After: read}
		theirs(&first.After)
		other.Do(first)
		second := &persist.PutThread{Before: read, After: read}
		ours(&second.After)
		p.Do(second)

		want := first.After
		ours(&want)
		Equal(t, *p.thread(read.ID), want)
	}
}

func putThreadWithNoToolsKeepsTheDeclaredOnes(t *testing.T, p *Process) {
	declared := persist.Thread{ID: "a", Tools: map[string]string{"deploy": "1"}}
	p.putThread(declared)
	p.Do(&persist.PutThread{Before: declared, After: persist.Thread{ID: "a", Cwd: "/src"}})
	declared.Cwd = "/src"
	Equal(t, *p.thread("a"), declared)
}

func keepThreadRenewsItAndItsApprovals(t *testing.T, p *Process) {
	for _, id := range []string{"kept", "left"} {
		c := NewCall(id, "turn", id)
		p.putThread(persist.Thread{ID: id})
		p.Ask(c)
		p.Do(answering(id, always()))
		p.Complete(c)
	}
	p.Later = Retention / 2
	p.Do(&persist.KeepThread{ID: "kept"})
	p.Later = Retention + time.Hour
	Equal(t, p.remembered("kept"), "ada")
	Equal(t, p.remembered("left"), "")
	p.prune()
	threads, err := p.Threads("")
	Check(t, err)
	Equal(t, threads, []string{"kept"})
}

func versionChangesWithAThreadOrAQuestion(t *testing.T, p *Process) {
	other := p.Peer()
	changes := func(command persist.Command) bool {
		before := other.Version()
		p.Do(command)
		return other.Version() != before
	}
	Equal(t, changes(Starting(Named("a"))), false)
	Equal(t, changes(Asking(Named("a"), "q")), true)
	Equal(t, changes(&persist.PutThread{After: persist.Thread{ID: "thread"}}), true)
	Equal(t, changes(Finishing(Named("a"), success("ok"))), false)
}

func agentsShareNothing(t *testing.T, p *Process) {
	p.Ask(Named("a"))
	p.Ask(Named("b"))
	p.Do(answering("b", always()))
	p.Start(NewCall("stray", "turn", "c"))
	p.putThread(persist.Thread{ID: "thread", Workspace: "w"})
	p.Do(startingProgram("thread", "turn", "program"))
	p.Die()

	other := p.Peer(otherAgent)
	other.Later = 2 * Patience
	Equal(t, other.Reconcile(), protocol.Reconciled{})
	Equal(t, other.Journal(), "")
	Equal(t, other.Inbox(), "")
	Equal(t, other.inboxPage("thread", 0, 10), "")
	Equal(t, other.remembered("thread"), "")
	Equal(t, IDs(other.TakeThread("thread")), "")
	other.isNew(Retry(Named("a"), "again"))
	other.refuses(&persist.CheckProgram{ThreadID: "thread", CallID: "program"}, protocol.InvalidInput)
	other.stopsNothing(stoppingThread(protocol.ReasonClosed, ""))
	other.stopsNothing(stoppingStrays())
	for _, by := range []persist.Reference{{ID: "a"}, {ThreadID: "thread", CallID: "a"}} {
		other.refuses(&persist.FindQuestion{Reference: by}, protocol.NotFound)
	}
	Equal(t, other.thread("thread"), nil)
	threads, err := other.Threads("w")
	Check(t, err)
	Equal(t, len(threads), 0)
	other.Do(&persist.ForgetApprovals{Filter: protocol.ApprovalFilter{ThreadID: "thread"}})

	next := other.Successor()
	Equal(t, next.Reconcile(), protocol.Reconciled{Detached: 2, Unknown: 1})
	Equal(t, next.remembered("thread"), "ada")
	next.Do(&persist.CheckProgram{ThreadID: "thread", CallID: "program"})
}
