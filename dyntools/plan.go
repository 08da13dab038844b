package dyntools

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// planner turns a request, a program's call or a stored call into a plan for the
// engine. It applies the caller rules.
type planner struct{ *Runtime }

// planRequest returns a plan with no work if a toolset that is starting may bring the tool.
func (p planner) planRequest(params protocol.CallParams, project string, sentAt time.Time) engine.Plan {
	thread, unreadable := p.threads.Use(params.ThreadID)
	plan := engine.Plan{
		Call: persist.Call{
			ThreadID:  params.ThreadID,
			TurnID:    params.TurnID,
			CallID:    params.CallID,
			Tool:      params.Tool,
			Arguments: params.Arguments,
			Caller:    params.Caller,
			Cwd:       p.cwdOf(thread),
		},
		Sender:    persist.Sender{At: sentAt, Program: params.Program()},
		Workspace: thread.Workspace,
		Project:   project,
		Asks:      true, // It may, for all that is known yet.
	}
	tools := p.toolsOf(project)
	d := define(tools, tools.Entry(params.Tool))
	var err error
	switch {
	case !slices.Contains([]string{"", protocol.Namespace, protocol.DeferredNamespace}, params.Namespace):
		err = protocol.Errorf(protocol.UnknownTool, "there is no namespace %q", params.Namespace)
	case !tools.Knows(params.Tool):
		return plan
	default:
		err = p.checkCallable(&d, thread, params)
	}
	if err != nil {
		plan.Refusal = &engine.Outcome{Err: err}
		return plan
	}
	plan.Job = d.tool.jobPlan(params.Job, params.Caller)
	w := p.planNew(&plan, d, thread, unreadable)
	w.mcp = params.MCP
	w.jobPolicy = params.Job
	w.mustNotWait = params.RefuseWaiting
	w.hostCuts = params.HostCuts
	w.hostKeepsJobs = !params.Job.Waits
	w.output.hostLimit = params.HostLimit
	return plan
}

// checkCallable refuses a tool that the request may not call. It is nil if there is none of that name.
func (p planner) checkCallable(d *definition, thread persist.Thread, params protocol.CallParams) error {
	tool := d.tool
	switch {
	case tool == nil, tool.relay && params.MCP == nil, tool.isFinder() && params.MCP != nil:
		return protocol.Errorf(protocol.UnknownTool, "there is no tool %q", params.Tool)
	case !tool.own && !p.threads.MayCall(thread, params.Tool):
		return protocol.Errorf(protocol.UnknownTool, "there is no tool %q in this thread's declaration", params.Tool)
	case params.RefuseWaiting && tool.waits() && tool.allows(protocol.Direct):
		return refuseWaiting(tool)
	}
	return tool.allow(params.Caller, settingsOf(d.tools, "").programmatic)
}

// beginLater plans a request again once its tool is known.
func (p planner) beginLater(request *engine.Request, params protocol.CallParams, project string, sentAt time.Time) {
	p.tools.When(project, params.Tool, func(snapshot) {
		plan := p.planRequest(params, project, sentAt)
		if plan.Waits() { // A toolset went stale meanwhile.
			p.beginLater(request, params, project, sentAt)
			return
		}
		request.Begin(plan)
	})
}

// planNew completes the plan of a call that has just come. unreadable is the error, if
// any, from reading its thread. It returns the plan's work.
func (p planner) planNew(plan *engine.Plan, d definition, thread persist.Thread, unreadable error) *work {
	err := p.planStorage(plan, &d, unreadable)
	w := p.assign(plan, d, thread)
	if err == nil && plan.Storable {
		err = p.identify(&plan.Call, &w.planned)
	}
	if err != nil {
		plan.Refusal = new(w.Failed(err))
	}
	return w
}

// planStorage says what a call needs of the store.
func (p planner) planStorage(plan *engine.Plan, d *definition, unreadable error) error {
	tool := d.tool
	asksFirst := tool.mayNeedApproval()
	if !asksFirst && unreadable == nil { // A person may have been asked while the tool still needed approval.
		asksFirst, unreadable = p.threads.WasAsked(tool.name)
	}
	checksFirst := tool.vet != nil || d.restricted() || len(tool.inputGuardrails)+len(tool.policy.rules) > 0
	journalled := tool.recovery() != persist.Rerun || plan.Job.Background
	direct := !plan.Call.Caller.IsProgram()
	plan.Storable = journalled || asksFirst || tool.mayAsk()
	plan.Unseen = !journalled && !asksFirst && direct
	plan.StartsAtOnce = journalled && !asksFirst && !checksFirst && !plan.Job.Background && direct
	if unreadable != nil {
		return engine.Unrecorded(unreadable)
	}
	return nil
}

// planAgain plans a call that has not started for another definition of its tool, which it completes.
// A call that may be stored stays so, and keeps its identity.
func (p planner) planAgain(x *execution, d *definition) (engine.Plan, error) {
	plan := engine.Plan{Call: *x.stored, Job: d.tool.jobPlan(x.jobPolicy, x.caller)}
	if x.stored.Nested() {
		plan.Job = engine.JobPlan{Background: x.mayUseWorker && d.worker(p.Runtime) != nil}
	}
	err := p.planStorage(&plan, d, nil)
	if err == nil && plan.Storable && !x.storable {
		err = p.identify(&plan.Call, d)
	}
	if x.stored.Nested() { // Its key follows from its program's.
		plan.Call.Key = x.stored.Key
	}
	plan.Storable = plan.Storable || x.storable
	d.complete(&plan)
	return plan, err
}

// deferStored is the engine's Defer.
func (p planner) deferStored(r *persist.Record, then func()) bool {
	return p.tools.Defer(p.projectOfThread(r.ThreadID), r.Tool, then)
}

func (p planner) planStored(r *persist.Record) (engine.Plan, error) {
	thread, err := p.threads.Use(r.ThreadID)
	plan := engine.Plan{Call: r.Call, Workspace: thread.Workspace, Storable: true}
	tools := p.toolsIn(thread.Cwd)
	d := define(tools, tools.Entry(r.Tool))
	d.tool = toolOrGone(tools, r.Tool)
	plan.Job = d.tool.jobPlan(protocol.JobPolicy{}, r.Caller)
	p.assign(&plan, d, thread)
	return plan, err
}

// assign gives a plan its work, and says how that lives.
func (p planner) assign(plan *engine.Plan, d definition, thread persist.Thread) *work {
	if d.tool.secretNames != nil {
		d.secrets, _ = p.secrets.Take(thread.ID, d.tool.secretNames)
	}
	d.complete(plan)
	w := &work{
		rt:          p.Runtime,
		planned:     d,
		cwd:         p.cwdOf(thread),
		caller:      plan.Call.Caller,
		fromProgram: plan.Call.Caller.IsProgram() || plan.Sender.Program != "",
	}
	plan.Work = w
	plan.Call.Cwd = w.cwd
	return w
}

// complete has a definition and its call's plan each take what they need of the other.
func (d *definition) complete(plan *engine.Plan) {
	d.storable = plan.Storable
	d.background = plan.Job.Background
	plan.Call.Recovery = d.tool.recovery()
	plan.Call.OwnSecrets = plan.Call.OwnSecrets || d.secrets != nil
	plan.Asks = d.tool.mayAsk()
	plan.Spawns = d.tool.runsPrograms() || d.tool.gone
}

func (rt *Runtime) cwdOf(thread persist.Thread) string { return cmp.Or(thread.Cwd, rt.cwd) }

// maxKeptParsed is the size up to which arguments stay parsed until they are validated.
const maxKeptParsed = 1 << 10

// identify gives a call its digests. They are stored, so the recipe never
// changes. It takes the arguments as sent: a changed default must not turn the
// same call into a new one. Nor must a null that stands for an absent argument.
func (p planner) identify(call *persist.Call, d *definition) error {
	parsed, err := schema.Parse(call.Arguments)
	if err != nil {
		return invalidArguments(err)
	}
	arguments, err := d.tool.input.Canonical(parsed)
	if err != nil {
		return invalidArguments(err)
	}
	if d.tool.exact && !d.tool.mayNeedApproval() && len(call.Arguments) <= maxKeptParsed {
		d.parsed = new(parsed)
	}
	agent := p.options.Agent
	call.Work = workOf(call.Tool, arguments)
	sum := digest([]byte(agent), []byte(call.ThreadID), []byte(call.TurnID), []byte(call.CallID), call.Work[:])
	call.Key = persist.NewKey(call.ThreadID, call.CallID, sum)
	return nil
}

func workOf(tool string, canonical []byte) persist.Digest { return digest([]byte(tool), canonical) }

// digest hashes each part after its length, so that no two lists run together.
func digest(parts ...[]byte) (sum persist.Digest) {
	hash := sha256.New()
	var length [8]byte
	for _, part := range parts {
		binary.BigEndian.PutUint64(length[:], uint64(len(part)))
		hash.Write(length[:])
		hash.Write(part)
	}
	hash.Sum(sum[:0])
	return sum
}
