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
		Asks:      true, // It may, for all that is known yet.
	}
	tools := p.toolsOf(project)
	tool := tools.Tool(params.Tool)
	var err error
	switch {
	case !slices.Contains([]string{"", protocol.Namespace, protocol.DeferredNamespace}, params.Namespace):
		err = protocol.Errorf(protocol.UnknownTool, "there is no namespace %q", params.Namespace)
	case !tools.Knows(params.Tool):
		return plan
	default:
		err = p.checkCallable(tool, thread, params)
	}
	if err != nil {
		plan.Refusal = &engine.Outcome{Err: err}
		return plan
	}
	plan.Job = tool.jobPlan(params.Job, params.Caller)
	w := p.planNew(&plan, tool, thread, unreadable)
	w.mcp = params.MCP
	w.hostCuts = params.HostCuts
	w.hostKeepsJobs = !params.Job.Waits
	w.output.hostLimit = params.HostLimit
	return plan
}

// checkCallable refuses a tool that the request may not call. tool is nil if there is none of that name.
func (p planner) checkCallable(tool *Tool, thread persist.Thread, params protocol.CallParams) error {
	switch {
	case tool == nil, tool.relay && params.MCP == nil:
		return protocol.Errorf(protocol.UnknownTool, "there is no tool %q", params.Tool)
	case !tool.own && !p.threads.MayCall(thread, params.Tool):
		return protocol.Errorf(protocol.UnknownTool, "there is no tool %q in this thread's declaration", params.Tool)
	}
	return tool.allow(params.Caller, p.options.Programmatic)
}

// beginLater plans a request again once its tool is known.
func (p planner) beginLater(request *engine.Request, params protocol.CallParams, project string, sentAt time.Time) {
	p.tools.When(params.Tool, func() {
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
func (p planner) planNew(plan *engine.Plan, tool *Tool, thread persist.Thread, unreadable error) *work {
	asksFirst := tool.mayNeedApproval()
	if !asksFirst && unreadable == nil { // A person may have been asked while the tool still needed approval.
		asksFirst, unreadable = p.threads.WasAsked(tool.name)
	}
	checksFirst := tool.vet != nil || tool.connection != nil || len(tool.inputGuardrails)+len(tool.policy.rules) > 0
	journalled := tool.recovery() != persist.Rerun || plan.Job.Background
	direct := !plan.Call.Caller.IsProgram()
	plan.Storable = journalled || asksFirst || tool.mayAsk()
	plan.Unseen = !journalled && !asksFirst && direct
	plan.StartsAtOnce = journalled && !asksFirst && !checksFirst && !plan.Job.Background && direct
	w := p.assign(plan, tool, thread)
	var err error
	if unreadable != nil {
		err = engine.Unrecorded(unreadable)
	} else if plan.Storable {
		err = w.identify(plan)
	}
	if err != nil {
		plan.Refusal = new(w.Failed(err))
	}
	return w
}

func (p planner) planStored(r *persist.Record) (engine.Plan, error) {
	thread, err := p.threads.Use(r.ThreadID)
	plan := engine.Plan{Call: r.Call, Workspace: thread.Workspace, Storable: true}
	tool := toolOrGone(p.tools.Now(), r.Tool)
	plan.Job = tool.jobPlan(protocol.JobPolicy{}, r.Caller)
	p.assign(&plan, tool, thread)
	return plan, err
}

// assign gives a plan its work, and says how that lives.
func (p planner) assign(plan *engine.Plan, tool *Tool, thread persist.Thread) *work {
	w := &work{
		rt:          p.Runtime,
		tool:        tool,
		cwd:         p.cwdOf(thread),
		caller:      plan.Call.Caller,
		fromProgram: plan.Call.Caller.IsProgram() || plan.Sender.Program != "",
		storable:    plan.Storable,
		background:  plan.Job.Background,
	}
	if tool.secretNames != nil {
		w.secrets, _ = p.secrets.Take(thread.ID, tool.secretNames)
	}
	plan.Work = w
	plan.Call.Cwd = w.cwd
	plan.Call.Recovery = tool.recovery()
	plan.Call.OwnSecrets = plan.Call.OwnSecrets || w.secrets != nil
	plan.Asks = tool.mayAsk()
	plan.Spawns = tool.runsPrograms() || tool.gone
	return w
}

func (rt *Runtime) cwdOf(thread persist.Thread) string { return cmp.Or(thread.Cwd, rt.cwd) }

// maxKeptParsed is the size up to which arguments stay parsed until they are validated.
const maxKeptParsed = 1 << 10

// identify gives a call its digests. They are stored, so the recipe never
// changes. It takes the arguments as sent: a changed default must not turn the
// same call into a new one. Nor must a null that stands for an absent argument.
func (w *work) identify(plan *engine.Plan) error {
	call := &plan.Call
	parsed, err := schema.Parse(call.Arguments)
	if err != nil {
		return invalidArguments(err)
	}
	arguments, err := w.tool.input.Canonical(parsed)
	if err != nil {
		return invalidArguments(err)
	}
	if w.tool.exact && !w.tool.mayNeedApproval() && len(call.Arguments) <= maxKeptParsed {
		w.parsed = new(parsed)
	}
	agent := w.rt.options.Agent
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
