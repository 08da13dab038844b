package dyntools_test

// This file has the program of the simulation, and the model of how it goes on after a takeover.

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// programsCalls are the tools that the program calls, one after the other.
func programsCalls() []simTool { return []simTool{toolPlain, toolApproved} }

// runProgram stores its first id, and then two steps for each call: that it is made, and its result.
func runProgram(ctx context.Context, call *dyntools.Call) (string, error) {
	steps, _, err := call.Steps()
	if err != nil {
		return "", err
	}
	add := func(step string) {
		call.AddStep([]byte(step))
		steps = append(steps, []byte(step))
	}
	if len(steps) == 0 {
		add(call.CallID)
	}
	var results []string
	for i, tool := range programsCalls() {
		made, ended := 2*i+1, 2*i+2
		next := dyntools.ProgramCall{Number: i + 1, Tool: string(tool), Again: len(steps) > made}
		next.Arguments = fmt.Appendf(nil, `{"of":%q}`, steps[0])
		if !next.Again {
			add("made")
		}
		if len(steps) <= ended {
			result, err := invoke(ctx, call, next)
			if err != nil {
				return "", err
			}
			add(result)
		}
		results = append(results, string(steps[ended]))
	}
	return "done with " + strings.Join(results, " and "), nil
}

// invoke returns a call's result as [resultWord] gives it.
func invoke(ctx context.Context, program *dyntools.Call, call dyntools.ProgramCall) (string, error) {
	values := make(chan json.RawMessage, 1)
	program.InvokeNumbered(call, func(value json.RawMessage) { values <- value })
	select {
	case value := <-values:
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = failureWord(string(value))
		}
		return text, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// runProgram takes a program as far as it goes, from its first call that has no result.
func (m *model) runProgram(p *modelProcess, program *modelCall) {
	made := len(program.results)
	switch {
	case made == len(programsCalls()):
		result := "done with " + strings.Join(program.results, " and ")
		m.saw("program: completed")
		m.finish(p, program, modelOutcome{state: protocol.CallCompleted, result: result, ran: true})
	case made == len(program.children):
		m.beginCall(p, m.newChild(p, program))
	default:
		m.findChild(p, program.children[made])
	}
}

func (m *model) newChild(p *modelProcess, program *modelCall) *modelCall {
	made := len(program.results)
	id := simRequest{simTurn: program.simTurn, id: childID(program), tool: programsCalls()[made]}
	id.argument = -1 - program.place // No other call has the same work.
	c := m.newCall(p, id, modelRequest{})
	c.live.requests = nil
	c.parent = program
	c.withheld = true // It reaches the model only through its program.
	return c
}

func childID(program *modelCall) string {
	return fmt.Sprint(program.live.run, "/", len(program.results)+1)
}

// findChild goes on with a call that an earlier run has made. It never runs again.
func (m *model) findChild(p *modelProcess, c *modelCall) {
	m.reconcile()
	c.owner = p
	m.saw("program: replay finds a call " + string(c.state))
	if !c.open() {
		m.giveToProgram(p, c, c.recorded())
		return
	}
	c.simTurn = c.parent.simTurn
	c.id = childID(c.parent)
	m.resume(p, c, &modelLive{})
}

func (m *model) giveToProgram(p *modelProcess, c *modelCall, o modelOutcome) {
	c.parent.results = append(c.parent.results, o.result)
	m.runProgram(p, c.parent)
}

// replay runs a program from the top, after a takeover.
func (m *model) replay(p *modelProcess, program *modelCall) {
	if len(program.results) > 0 {
		m.saw("program: replay gives a recorded result")
	}
	if m.commit(p, "start", func() { m.markRunning(program) }) {
		m.runProgram(p, program)
	}
}

// top returns the call that the host has made.
func (c *modelCall) top() *modelCall { return cmp.Or(c.parent, c) }

// markDelivered counts a program's calls as delivered with it.
func (c *modelCall) markDelivered(p *modelProcess) {
	c.delivered = c.delivered || !c.heldByOther(p)
	for _, child := range c.children {
		child.markDelivered(p)
	}
}

func programKinds() []string {
	return []string{
		"program: completed", "program: replay gives a recorded result", "program: replay finds a call unknown",
		"program: replay finds a call waiting", "program: replay finds a call ready",
		"program: replay finds a call completed", "program: stopped",
	}
}
