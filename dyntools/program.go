package dyntools

import (
	"bytes"
	"encoding/json"
	"fmt"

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
	noTool := func() { done(rejection(fmt.Sprintf("There is no tool %q that this program may call.", tool))) }
	x := c.execution
	if x == nil {
		go noTool()
		return
	}
	plan, found := planner{x.rt}.planChild(c, tool, ownArguments(arguments))
	if !found || c.guarding || !x.tool.runsPrograms() {
		x.rt.Post(0, noTool)
		return
	}
	// The call's outcome counts as delivered with its program's, so its receipt is left alone.
	x.live.Spawn(plan, func(o engine.Outcome, _ *engine.Receipt) { done(programValue(o)) })
}

// planChild reports false if a program may not call the tool.
func (p planner) planChild(program *Call, name string, arguments json.RawMessage) (engine.Plan, bool) {
	thread, unreadable := p.threads.Use(program.ThreadID)
	caller := &protocol.Caller{Type: protocol.CallerProgram, CallerID: program.CallID}
	plan := engine.Plan{
		Call:      persist.Call{ThreadID: program.ThreadID, Tool: name, Arguments: arguments, Caller: caller},
		Workspace: thread.Workspace,
	}
	tool := p.tools.Now().Tool(name)
	if tool == nil || !tool.allows(protocol.Programmatic) {
		return plan, false
	}
	if tooDeep(arguments) {
		err := invalidArguments(fmt.Errorf("they nest deeper than %d levels", maxNesting))
		plan.Refusal = new(p.shaper.failure(err))
	} else {
		p.planNew(&plan, tool, thread, unreadable)
	}
	return plan, !tool.allows(protocol.Direct) || p.threads.MayCall(thread, name)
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
