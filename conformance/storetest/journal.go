package storetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func journalTests() []test {
	return []test{
		callComesBackAsItWasStored,
		oddJSONDoesNotLoseAnOutcome,
		callStartsOnce,
		callThatWasStoredSinceItsClaimIsBusy,
		startThatFollowsItsClaimNeedsANewCall,
		claimFindsACallOfItsOwnBatch,
		openCallEndsInAnyWayAndStaysEnded,
		finishWithdrawsAnOpenQuestion,
		finishWithNoResultLeavesAMark,
		callThatIsNotStoredLeavesNoRecord,
		outcomeThatWasNeverStoredBecomesUnknown,
		listFiltersAndPages,
		listSaysWhichCallsRanOnARememberedApproval,
		hasUnstartedFindsACallWithNoEffectYet,
		pruneKeepsWhatIsOpenOrRecent,
		pruneGoesInSteps,
	}
}

func callComesBackAsItWasStored(t *testing.T, p *Process) {
	c := background(resumable(NewCall("thré'ad", "tu\x00rn", `"; DROP TABLE calls`)))
	c.Caller = &protocol.Caller{Type: protocol.CallerProgram, CallerID: "parent"}
	c.Parent = digest("parent")
	c.Cwd = "/src"
	c.Masked = true
	c.OwnSecrets = true
	result := success("")
	result.Structured = json.RawMessage(`[9007199254740993,1.10]`)
	result.Own = true
	before := p.now()
	p.isNew(c)
	p.Do(&persist.Start{Call: c, First: true, ApprovedBy: "ada"})
	Equal(t, p.Standing(c), "running withheld self")
	p.Do(Finishing(c, result))
	p.Deliver(c)

	claim := p.Successor().Claim(c)
	r := claim.Record
	Equal(t, claim.Retry, false)
	Equal(t, r.Call, c)
	Equal(t, r.Result, result)
	Equal(t, r.State, protocol.CallCompleted)
	Equal(t, r.Started, true)
	Equal(t, r.ApprovedBy, "ada")
	if r.CreatedAt.Before(before) || r.BeganAt.Before(r.CreatedAt) || !r.MovedAt.After(r.BeganAt) {
		t.Errorf("sent at %v, created at %v, began at %v, moved at %v", before, r.CreatedAt, r.BeganAt, r.MovedAt)
	}
}

func oddJSONDoesNotLoseAnOutcome(t *testing.T, p *Process) {
	for i, text := range []string{`{"a":1,"a":2}`, `null`, "\"\xff\"", `"\ud800"`, ``} {
		c := Named(strconv.Itoa(i))
		c.Arguments = json.RawMessage(text)
		result := success("\xff")
		if text != "" {
			result.Structured = c.Arguments
		}
		p.Start(c)
		p.Do(Finishing(c, result))
		Equal(t, *p.record(c).Result.Items[0].Text, "\uFFFD")
		if i < 2 {
			Equal(t, string(p.record(c).Result.Structured), text)
		}
	}
}

func callStartsOnce(t *testing.T, p *Process) {
	c := Named("a")
	p.Ask(c)
	p.refuses(Starting(c), protocol.Conflict)
	p.Approve("a")
	p.Do(&persist.Start{Call: c, ApprovedBy: "ada"})
	Equal(t, p.Standing(c), "running owed self")
	p.refuses(Starting(c), protocol.Conflict)
	p.Finish(c)
	p.refuses(Starting(c), protocol.Conflict)
	p.refuses(Finishing(c, success("again")), protocol.Conflict)
	Equal(t, p.record(c).Result, success("ok"))
	Equal(t, p.record(c).ApprovedBy, "ada")
}

func callThatWasStoredSinceItsClaimIsBusy(t *testing.T, p *Process) {
	c := Named("a")
	p.isNew(c)
	rival := p.Peer()
	rival.Start(c)
	rival.Die()
	p.Reconcile()
	p.TakeThread("thread")
	p.refuses(&persist.Start{Call: c, First: true}, protocol.Busy)
	p.refuses(&persist.Ask{Call: c, First: true, Interaction: approval("q")}, protocol.Busy)
	Equal(t, p.Standing(c), "unknown/lost owed self")
}

func startThatFollowsItsClaimNeedsANewCall(t *testing.T, p *Process) {
	claimAndStart := func(c persist.Call) error {
		claim := p.claiming(c)
		return p.Try(claim, &persist.Start{Call: c, First: true, After: claim})
	}
	c := Named("a")
	Check(t, claimAndStart(c))
	p.Finish(c)
	p = p.Successor()
	for _, again := range []persist.Call{c, Retry(c, "b")} {
		Equal(t, errors.Is(claimAndStart(again), protocol.Busy), true)
	}
	Equal(t, p.Journal(), "a")
}

func claimFindsACallOfItsOwnBatch(t *testing.T, p *Process) {
	p.Start(Named("c"))
	var commands []persist.Command
	var claims []*persist.Claim
	for _, step := range strings.Fields("?a +b ?b ?c ?d +f ?e ?f ?g ?b ?a") {
		if c := Named(step[1:]); step[0] == '+' {
			commands = append(commands, Starting(c))
		} else {
			claims = append(claims, p.claiming(c))
			commands = append(commands, claims[len(claims)-1])
		}
	}
	p.Do(commands...)
	var found string
	for _, claim := range claims {
		if !claim.New {
			found += claim.Record.CallID
		}
	}
	Equal(t, found, "bcfb")
}

func openCallEndsInAnyWayAndStaysEnded(t *testing.T, p *Process) {
	for _, from := range []protocol.CallState{protocol.CallWaiting, protocol.CallReady, protocol.CallRunning} {
		for _, to := range protocol.CallStates() {
			c := Named(fmt.Sprint(from, " to ", to))
			p.Ask(c)
			if from != protocol.CallWaiting {
				p.Approve(c.CallID)
			}
			if from == protocol.CallRunning {
				p.Start(c)
			}
			finish := &persist.Finish{Call: c, Outcome: persist.Outcome{State: to, Result: success("ok")}}
			if !to.Ended() {
				p.refuses(finish, protocol.Conflict)
				Equal(t, p.record(c).State, from)
				continue
			}
			p.Do(finish)
			p.refuses(Asking(c, "late"), protocol.Conflict)
			p.refuses(Starting(c), protocol.Conflict)
			p.refuses(finish, protocol.Conflict)
			Equal(t, p.record(c).State, to)
		}
	}
}

func finishWithdrawsAnOpenQuestion(t *testing.T, p *Process) {
	c := Named("a")
	p.Ask(c)
	failure := persist.Outcome{State: protocol.CallFailed, Result: &persist.Result{}}
	p.Do(&persist.Finish{Call: c, Outcome: failure, ApprovedBy: "bo"})
	Equal(t, p.find("a").Interaction.Reason, protocol.ReasonWithdrawn)
	Equal(t, p.Inbox(), "")
	Equal(t, p.Standing(c), "failed owed self")
	Equal(t, p.record(c).ApprovedBy, "bo")
}

func finishWithNoResultLeavesAMark(t *testing.T, p *Process) {
	c := Named("a")
	p.Start(c)
	p.Do(&persist.Finish{Call: c})
	Equal(t, p.Standing(c), "unknown/unrecorded owed self")
	p.repeats(p.claiming(Retry(c, "b")))
}

func callThatIsNotStoredLeavesNoRecord(t *testing.T, p *Process) {
	c := Named("a")
	p.isNew(c)
	p.Finish(c)
	p.Deliver(c)
	p.Do(&persist.Release{Key: c.Key})
	p.stopsNothing(stoppingThread(protocol.ReasonInterrupted, "turn", c))
	Equal(t, p.prune(), false)
	Equal(t, p.Journal(), "")
}

func outcomeThatWasNeverStoredBecomesUnknown(t *testing.T, p *Process) {
	released := Named("released")
	p.Start(released)
	p.Do(&persist.Release{Key: released.Key})
	Equal(t, p.Claim(released).Record.State, protocol.CallUnknown)

	delivered := Named("delivered")
	p.Start(delivered)
	p.Deliver(delivered)
	Equal(t, p.Successor().Claim(delivered).Record.State, protocol.CallUnknown)
}

func listFiltersAndPages(t *testing.T, p *Process) {
	other := NewCall("second", "turn", "c")
	other.Tool = "build"
	p.Complete(Named("a"))
	p.Ask(Named("b"))
	since := p.now().Add(time.Minute)
	p.Later = time.Hour
	p.Complete(other)
	p.Start(Named("d"))
	for _, c := range []struct {
		list persist.ListCalls
		want string
	}{
		{persist.ListCalls{}, "a b c d"},
		{persist.ListCalls{CallFilter: persist.CallFilter{ThreadID: "thread"}}, "a b d"},
		{persist.ListCalls{CallFilter: persist.CallFilter{State: protocol.CallCompleted}}, "a c"},
		{persist.ListCalls{CallFilter: persist.CallFilter{Tool: "build"}}, "c"},
		{persist.ListCalls{CallFilter: persist.CallFilter{Since: since}}, "c d"},
		{persist.ListCalls{Latest: 1}, "d"},
		{persist.ListCalls{Latest: 3}, "b c d"},
		{persist.ListCalls{Latest: 4}, "a b c d"},
		{persist.ListCalls{Latest: 9}, "a b c d"},
		{persist.ListCalls{CallFilter: persist.CallFilter{ThreadID: "thread"}, Latest: 2}, "b d"},
		{persist.ListCalls{CallFilter: persist.CallFilter{State: protocol.CallCompleted}, Latest: 1}, "c"},
		{persist.ListCalls{CallFilter: persist.CallFilter{Tool: "deploy"}, Latest: 2}, "b d"},
		{persist.ListCalls{CallFilter: persist.CallFilter{Since: since}, Latest: 3}, "c d"},
	} {
		c.list.Limit = 10
		Equal(t, IDs(Get(p, &c.list).Records), c.want)
	}
	page := Get(p, &persist.ListCalls{CallFilter: persist.CallFilter{ThreadID: "thread"}, Limit: 2}).Records
	Equal(t, IDs(page), "a b")
	next := &persist.ListCalls{CallFilter: persist.CallFilter{ThreadID: "thread"}, After: page[1].ID, Limit: 2}
	Equal(t, IDs(Get(p, next).Records), "d")
	Equal(t, IDs(Get(p, &persist.ListCalls{Latest: 3, Limit: 2}).Records), "b c")
	Equal(t, IDs(Get(p, &persist.ListCalls{Latest: 1, After: page[1].ID, Limit: 2}).Records), "c d")
}

func listSaysWhichCallsRanOnARememberedApproval(t *testing.T, p *Process) {
	p.Ask(Named("asked"))
	p.Approve("asked")
	p.Do(&persist.Start{Call: Named("asked"), ApprovedBy: "ada"})
	p.Do(&persist.Start{Call: Named("remembered"), ApprovedBy: "ada"})
	p.Start(Named("free"))
	for _, r := range p.Records() {
		Equal(t, r.Remembered, r.CallID == "remembered")
	}
}

func hasUnstartedFindsACallWithNoEffectYet(t *testing.T, p *Process) {
	has := func(p *Process, tool string) bool {
		found, err := p.HasUnstarted(tool)
		Check(t, err)
		return found
	}
	p.Ask(Named("a"))
	Equal(t, has(p, "deploy"), true)
	Equal(t, has(p, "build"), false)
	Equal(t, has(p.Peer(otherAgent), "deploy"), false)
	p.Approve("a")
	p.Start(Named("a"))
	Equal(t, has(p, "deploy"), false)
}

func pruneKeepsWhatIsOpenOrRecent(t *testing.T, p *Process) {
	ended := NewCall("idle", "turn", "ended")
	p.Ask(ended)
	p.Do(answering("ended", always()))
	p.Complete(ended)
	p.Ask(Named("open"))
	p.putThread(persist.Thread{ID: "idle", Workspace: "w"})
	p.putThread(persist.Thread{ID: "thread", Workspace: "w"})
	hasty := p.Peer(func(o *Options) { o.Retention = time.Second })
	hasty.Later = Retention - time.Hour
	hasty.prune()
	Equal(t, p.Journal(), "ended open")

	p.Later = Retention + time.Hour
	Equal(t, p.prune(), false)
	p.Later = 0 // What is missing now was removed, and has not only expired.
	Equal(t, p.Journal(), "open")
	Equal(t, p.Inbox(), "open")
	p.isNew(ended)
	p.refuses(&persist.FindQuestion{Reference: persist.Reference{ID: "ended"}}, protocol.NotFound)
	Equal(t, p.remembered("idle"), "")
	Equal(t, p.thread("idle"), nil)
	Equal(t, p.thread("thread").Workspace, "w")
}

func pruneGoesInSteps(t *testing.T, p *Process) {
	const calls = 501 // It is more than a step may remove.
	var commands []persist.Command
	for i := range calls {
		c := Named(strconv.Itoa(i))
		commands = append(commands, Starting(c), Finishing(c, success("ok")))
	}
	p.Do(commands...)
	p.Later = Retention + time.Hour
	for left := calls; left > 0; {
		more := p.prune()
		now := len(p.Records())
		if now >= left || left-now == calls || now > 0 && !more {
			t.Fatalf("a step left %d of %d calls; does it say that there are more: %t", now, left, more)
		}
		left = now
	}
	Equal(t, p.prune(), false)
}
