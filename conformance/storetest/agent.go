package storetest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func agentTests() []test {
	return []test{
		listsCoverAllAgentsOnlyIfTheStoreSeesThem,
		idIsFoundUnderAnyAgent,
		agentsAreCounted,
		deadProcessesOfAllAgentsAreReconciled,
		rememberedApprovalIsLimitedListedAndRevoked,
	}
}

func seesAll(o *Options) {
	o.Agent = "person"
	o.AllAgents = true
}

func asJob(c persist.Call) []persist.Command {
	return []persist.Command{&persist.Start{Call: c, JobID: "job_" + c.CallID, JobLimit: 9}, &persist.Promote{Call: c}}
}

func listsCoverAllAgentsOnlyIfTheStoreSeesThem(t *testing.T, p *Process) {
	other := p.Peer(otherAgent)
	p.Ask(Named("a"))
	other.Ask(Named("b"))
	p.Ask(NewCall("second", "turn", "c"))
	other.Do(asJob(Named("d"))...)
	person := p.Peer(seesAll)
	Equal(t, person.Inbox(), "a b c")
	Equal(t, person.inboxPage("thread", 0, 9), "a b")
	Equal(t, person.Journal(), "a b c d")
	Equal(t, person.Records()[1].Agent, "other")
	Equal(t, len(Get(person, &persist.ListQuestions{Agent: "other", Limit: 9}).Questions), 1)
	Equal(t, len(Get(person, &persist.ListJobs{Search: persist.JobSearch{Listed: true}}).Jobs), 1)
	Equal(t, len(Get(person, &persist.ListJobs{Search: persist.JobSearch{Listed: true, Agent: "default"}}).Jobs), 0)

	ofOther := &persist.ListCalls{CallFilter: persist.CallFilter{Agent: "other"}, Limit: 9}
	Equal(t, IDs(Get(person, ofOther).Records), "b d")
	Equal(t, IDs(Get(p, ofOther).Records), "a c")
	Equal(t, len(Get(p, &persist.ListJobs{Search: persist.JobSearch{Listed: true}}).Jobs), 0)
}

func idIsFoundUnderAnyAgent(t *testing.T, p *Process) {
	p.Ask(Named("a"))
	p.Ask(Named("b"))
	p.Do(asJob(Named("c"))...)
	person := p.Peer(seesAll)
	taking := Approving("a")
	taking.TakeOver = true
	person.refuses(taking, protocol.NotFound)
	stop := &persist.Stop{Reason: protocol.ReasonJobStopped, Scope: persist.Scope{JobID: "job_c", By: "ada"}}
	person.Do(answering("a", always()), cancelling("b"), stop, Asking(Named("own"), "own"))
	Equal(t, p.remembered("thread"), "ada")
	Equal(t, p.Standing(Named("b")), "cancelled/cancelled owed self")
	Equal(t, p.Standing(Named("c")), "unknown/job_stopped owed self")
	Equal(t, p.record(Named("c")).CancelledBy, "ada")
	Equal(t, len(Get(p, &persist.ListJobs{Search: persist.JobSearch{ID: "job_c"}}).Jobs), 1)
	Equal(t, person.find("own").Record.Agent, "person")
}

func agentsAreCounted(t *testing.T, p *Process) {
	build := Named("c")
	build.Tool = "build"
	p.Ask(Named("a"))
	p.Do(Asking(Named("a"), "changed"))
	p.Ask(Named("b"))
	p.Approve("b")
	other := p.Peer(otherAgent)
	other.Do(asJob(build)...)
	other.Do(&persist.Start{Call: Named("d"), JobID: "job_d", JobLimit: 9})
	Equal(t, Get(p, &persist.FindOtherAgents{ThreadID: "thread"}).Agents, []string{"other"})
	Equal(t, len(Get(p, &persist.FindOtherAgents{ThreadID: "second"}).Agents), 0)
	Equal(t, Get(p, &persist.ListAgents{}).Agents, []protocol.AgentActivity{
		{Agent: "default", Questions: 1, Tools: []string{"deploy"}},
		{Agent: "other", Jobs: 1, Tools: []string{"build", "deploy"}},
	})
}

func deadProcessesOfAllAgentsAreReconciled(t *testing.T, p *Process) {
	other := p.Peer(otherAgent)
	other.Start(Named("a"))
	other.Die()
	person := p.Peer(seesAll)
	p.Reconcile()
	Equal(t, person.Standing(Named("a")), "running owed other")
	p.Do(&persist.Reconcile{AllAgents: true})
	Equal(t, person.Standing(Named("a")), "unknown/lost owed nobody")
}

func rememberedApprovalIsLimitedListedAndRevoked(t *testing.T, p *Process) {
	approver := func(values string) string {
		return Get(p, &persist.FindApproval{ThreadID: "thread", Basis: persist.Limit(digest("basis"), []byte(values))}).By
	}
	for _, env := range []string{"staging", "test", "never"} {
		ask := Asking(Named(env), env)
		ask.Interaction.Values = []byte(env)
		ask.Interaction.Approval.Covers = strings.TrimSuffix(env, "never")
		p.Do(ask, answering(env, always()))
	}
	edit := always()
	edit.Arguments = json.RawMessage(`{"n":1}`)
	p.Do(Asking(Named("edited"), "edited"), answering("edited", edit))
	Equal(t, approver("staging")+approver("production")+approver("never")+approver(""), "ada")

	person := p.Peer(seesAll)
	listed := Get(person, &persist.ListApprovals{Limit: 9}).Approvals
	Equal(t, len(listed), 2)
	Equal(t, listed[0].Agent+" "+listed[0].Covers+" "+listed[0].ApprovedBy, "default staging ada")
	Equal(t, Get(person, &persist.ListApprovals{After: listed[0].Seq, Limit: 9}).Approvals, listed[1:])
	Equal(t, len(Get(p.Peer(otherAgent), &persist.ForgetApprovals{}).Forgotten), 0)
	Equal(t, Get(person, &persist.ForgetApprovals{Filter: protocol.ApprovalFilter{ID: listed[0].ID}}).Forgotten, listed[:1])
	Equal(t, approver("staging")+","+approver("test"), ",ada")
}
