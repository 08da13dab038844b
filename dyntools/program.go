package dyntools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// RunsPrograms marks a tool that runs programs, and so may use [Call.Invoke].
// describe gets the tools that a program may call, by name, and returns the
// tool's description.
func RunsPrograms(describe func(callable []protocol.Tool) string) Option {
	return func(t *Tool) {
		t.describe = describe
		t.keepsOutput = true
	}
}

func (t *Tool) runsPrograms() bool { return t.describe != nil }

// maxNesting bounds the arguments of a program's calls, which pass no door.
const maxNesting = 256

// Invoke makes a call for a program, on the whole call path, and returns at
// once. The calls get the ids PARENT/1, PARENT/2 and so on.
//
// done gets the structured result, or else the text as a JSON string, in which
// an image or a sound is its data URL. For a call that is rejected or fails it
// gets {"error": "…"}. done must not block. It is not called for a call that is
// stopped: the program's own context then ends. Calls that are in flight when
// the tool returns are stopped.
func (c *Call) Invoke(tool string, arguments json.RawMessage, done func(value json.RawMessage)) {
	c.InvokeNumbered(ProgramCall{Tool: tool, Arguments: arguments}, done)
}

// Replays is for a tool that [RunsPrograms], and that can go on after a takeover. It is then
// run again from the top, and must take what has happened from [Call.Steps].
func Replays() Option { return func(t *Tool) { t.replays = true } }

// ProgramCall is a call that a program makes.
type ProgramCall struct {
	// Number counts the program's calls from 1. No number runs twice, even across a takeover.
	Number    int
	Tool      string
	Arguments json.RawMessage
	// Again says that an earlier run made the call, and recorded no result. It then gets the
	// outcome that is stored, goes on at its question, or starts if it never has. If it was cut
	// off, it gets an error which says that its outcome is unknown.
	Again bool
}

// InvokeNumbered is [Call.Invoke] for a tool that [Replays].
func (c *Call) InvokeNumbered(call ProgramCall, done func(value json.RawMessage)) {
	noTool := func() { done(rejection(fmt.Sprintf("There is no tool %q that this program may call.", call.Tool))) }
	x := c.execution
	if x == nil {
		go noTool()
		return
	}
	call.Arguments = ownArguments(call.Arguments)
	project := x.rt.projectOfThread(c.ThreadID)
	x.rt.tools.When(project, call.Tool, func(tools snapshot) { // A reload may have replaced its toolset.
		plan, found := planner{x.rt}.planChild(c, call, tools)
		if !found || !c.runsProgram() {
			x.rt.Post(0, noTool)
			return
		}
		plan.Project = project
		// The call's outcome counts as delivered with its program's, so its receipt is left alone.
		x.live.Spawn(plan, call.Number, func(o engine.Outcome, _ *engine.Receipt) { done(programValue(o)) })
	})
}

func (c *Call) runsProgram() bool {
	return c.execution != nil && !c.guarding && c.execution.tool.runsPrograms()
}

// AddStep stores a step of a tool that [Replays], and returns at once. Steps are stored in
// order, and ahead of all that later calls do, so a crash can lose only the last ones.
// It does nothing for a call that is not stored.
func (c *Call) AddStep(step []byte) {
	if c.runsProgram() {
		c.execution.live.AddStep(step)
	}
}

// Steps returns what earlier runs of the call have added. resumed is false for its first run.
func (c *Call) Steps() (steps [][]byte, resumed bool, err error) {
	if !c.runsProgram() || !c.execution.resumed.Load() {
		return nil, false, nil
	}
	x := c.execution
	list := &persist.ListSteps{Key: x.stored.Key}
	if err := x.rt.queue.Do(x.ctx, list); err != nil {
		return nil, true, err
	}
	return list.Steps, true, nil
}

// planChild reports false if a program may not call the tool.
func (p planner) planChild(program *Call, call ProgramCall, tools snapshot) (engine.Plan, bool) {
	thread, unreadable := p.threads.Use(program.ThreadID)
	caller := &protocol.Caller{Type: protocol.CallerProgram, CallerID: program.CallID}
	plan := engine.Plan{
		Call:      persist.Call{ThreadID: program.ThreadID, Tool: call.Tool, Arguments: call.Arguments, Caller: caller},
		Workspace: thread.Workspace,
	}
	d := define(tools, tools.Entry(call.Tool))
	tool := d.tool
	readOnly := program.execution.tool.readOnly // A reload may have given its tools effects since it began.
	callable := tool != nil && tool.allows(protocol.Programmatic) && (tool.readOnly || !readOnly) &&
		(!tool.allows(protocol.Direct) || p.threads.MayCall(thread, call.Tool))
	switch {
	case !callable && call.Again: // It cannot run, but it may have a record.
		plan.Storable = true
		p.assign(&plan, definition{tool: &Tool{name: call.Tool, gone: true}, tools: tools}, thread)
	case !callable:
		return plan, false
	case tooDeep(call.Arguments):
		err := invalidArguments(fmt.Errorf("they nest deeper than %d levels", maxNesting))
		plan.Refusal = new(p.shaper.failure(err))
	default:
		// A worker is of use only if the program can come back for the outcome.
		continues := program.execution.tool.recovery() == persist.Continue
		plan.Job.Background = continues && d.worker(p.Runtime) != nil
		w := p.planNew(&plan, d, thread, unreadable)
		w.mayUseWorker = continues
		w.ofReadOnlyProgram = readOnly
		w.output.private = len(program.execution.tool.outputGuardrails) > 0
		w.lostEarlier.Store(call.Again && tool.readOnly && !tool.waits())
	}
	return plan, true
}

// tooDeep leaves any other fault to the schema's check.
func tooDeep(arguments []byte) bool {
	if bytes.Count(arguments, []byte("["))+bytes.Count(arguments, []byte("{")) <= maxNesting {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(arguments))
	for decoder.StackDepth() <= maxNesting {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Idle says whether a program only waits for its calls. While it does, its
// timeout stands still. It does nothing unless the tool [RunsPrograms].
func (c *Call) Idle(idle bool) {
	if c.execution != nil && !c.guarding {
		c.execution.live.Idle(idle)
	}
}

// withEffects adds to a program's failure what its stored calls did, so that the model
// can go on from there.
func withEffects(result persist.Result, program *Tool, children []*persist.Record) persist.Result {
	lines := []string{"The program made these calls with effects, and no others. Do not repeat those that completed:"}
	if len(children) == 0 {
		lines[0] = "The program made no call with effects."
	}
	for _, child := range children {
		lines = append(lines, effect(program, child))
	}
	list := strings.Join(lines, "\n")
	return withFirstText(result, list, func(text string) string { return text + "\n" + list })
}

// withWarnings begins the result of a program that succeeded with the calls that were refused
// as repeats, and with those that a crash cut off. The program may not have passed that on,
// and once its result is delivered, the refused calls run again.
func withWarnings(result persist.Result, program *Tool, children []*persist.Record) persist.Result {
	result = withEdits(result, program, children)
	passedOn := strings.Contains(textOf(result), persist.UnknownOutcome)
	lines := []string{"Note: these calls of the program were cut off. Check them before you make them again:"}
	for _, child := range children {
		switch {
		case child == nil:
		case child.Refused:
			lines[0] = "Note: check these calls of the program before you make them again, as they will then run:"
			lines = append(lines, effect(program, child))
		case child.Started && child.Result == nil && !passedOn:
			lines = append(lines, effect(program, child))
		}
	}
	if len(lines) == 1 {
		return result
	}
	list := strings.Join(lines, "\n")
	return withFirstText(result, list, func(text string) string { return list + "\nIts output:\n" + text })
}

// withEdits begins the result of a program with the calls that ran with a person's arguments.
func withEdits(result persist.Result, program *Tool, children []*persist.Record) persist.Result {
	lines := []string{"Note: these calls of the program did not run as it made them:"}
	for _, child := range children {
		if child != nil && child.Edited != nil {
			lines = append(lines, effect(program, child))
		}
	}
	if len(lines) == 1 {
		return result
	}
	list := strings.Join(lines, "\n")
	return withFirstText(result, list, func(text string) string { return list + "\nIts output:\n" + text })
}

// withFirstText edits the text with which a result begins. One that begins with none gets alone.
// The line of a kept output stays first.
func withFirstText(result persist.Result, alone string, edit func(string) string) persist.Result {
	items := itemsOf(result)
	if len(items) > 0 && items[0].Text != nil {
		var line string
		if result.Kept != nil && strings.HasPrefix(*items[0].Text, result.Kept.Line()) {
			line = result.Kept.Line()
		}
		alone = line + edit(strings.TrimPrefix(*items[0].Text, line))
		items = items[1:]
	}
	result.Items = append([]protocol.ContentItem{protocol.TextItem(alone)}, items...)
	return result
}

// effect is the line for one of a program's calls. It quotes no arguments or results for a
// program that has output guardrails, or may have had them, since they have not seen those.
func effect(program *Tool, r *persist.Record) string {
	if r == nil {
		return "- a call whose record cannot be read: it may have taken effect"
	}
	quote := !program.gone && len(program.outputGuardrails) == 0
	call := fmt.Sprintf("- %s: %s", r.CallID, r.Tool)
	switch {
	case quote && r.Edited != nil:
		call += "(" + quoteArguments(r.Edited) + ")"
	case quote:
		call += "(" + brief(r.Arguments) + ")"
	}
	if r.Edited != nil {
		call += ", with arguments that a person changed"
	}
	ended := r.Result != nil && r.State != protocol.CallUnknown
	switch {
	case r.Refused:
		return call + ": not run: it repeats an earlier call, which may have taken effect"
	case ended && quote:
		return fmt.Sprintf("%s: %s with %s", call, r.State, brief(programValue(engine.Outcome{Result: *r.Result})))
	case ended:
		return fmt.Sprintf("%s: %s", call, r.State)
	case r.Started:
		return call + ": unknown: it was cut off, and may have taken effect"
	}
	return call + ": cancelled: it never ran"
}

func brief(text []byte) string {
	const most = 200
	short := fmt.Sprintf("%.*s", most, text)
	if len(short) < len(text) {
		return short + "..."
	}
	return short
}
