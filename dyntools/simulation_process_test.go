package dyntools_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// simTool is a kind of tool. Each ends by waiting until a step lets it return.
type simTool string

const (
	toolPlain     simTool = "plain"     // It acts.
	toolApproved  simTool = "approved"  // It acts, once approved.
	toolAsking    simTool = "asking"    // It prepares, asks, and acts.
	toolResumable simTool = "resumable" // It does the same, and may prepare again.
	toolReading   simTool = "reading"   // It asks, and has no effect.

	// These are for the runs with long work.
	toolEager   simTool = "eager"   // It acts, and soon becomes a job.
	toolPatient simTool = "patient" // It acts, and becomes a job only when its turn ends.
	toolProgram simTool = "program" // It calls other tools, and goes on after a takeover.
)

func longTools() []simTool { return []simTool{toolEager, toolPatient, toolProgram} }

func (t simTool) background() bool { return t == toolEager || t == toolPatient }
func (t simTool) actsAtOnce() bool { return t == toolPlain || t.background() }

func simTools() []simTool {
	return []simTool{toolPlain, toolApproved, toolAsking, toolResumable, toolReading}
}

func (t simTool) prepares() bool   { return t == toolAsking || t == toolResumable }
func (t simTool) asksMidRun() bool { return t.prepares() || t == toolReading }

func (t simTool) options() []dyntools.Option {
	options := []dyntools.Option{dyntools.Timeout(time.Hour)}
	if t.asksMidRun() {
		options = append(options, dyntools.Asks())
	}
	switch t {
	case toolApproved:
		options = append(options, dyntools.Approval())
	case toolResumable:
		options = append(options, dyntools.Resumable())
	case toolReading:
		options = append(options, dyntools.ReadOnly())
	case toolProgram:
		describe := func([]protocol.Tool) string { return "Run the program." }
		return append(options, dyntools.RunsPrograms(describe), dyntools.Replays())
	case toolEager:
		options = append(options, dyntools.Background(), dyntools.BackgroundAfter(eagerAfter))
	case toolPatient:
		options = append(options, dyntools.Background(), dyntools.BackgroundAfter(time.Hour))
	}
	return append(options, dyntools.AllowCallers(protocol.Direct, protocol.Programmatic))
}

var (
	errCrashed = errors.New("the process has crashed")
	errFull    = errors.New("the disk is full")
)

// simProcess stands between a runtime and the world: its store, its host and the ledger
// of effects. Once it has crashed, nothing gets through.
type simProcess struct {
	persist.Store
	shared  *simStore
	runtime *dyntools.Runtime
	crashed chan none

	mu       sync.Mutex
	fault    error // It fails every write.
	cramped  bool  // No result fits into the store, but all else does.
	cut      simCut
	atCut    bool // The writer has got there, and waits for the crash.
	said     []string
	receipts map[string]dyntools.Receipt
	gates    map[string]chan none // Closing one lets a run of a tool return.
}

func (p *simProcess) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *simProcess) dead() bool {
	select {
	case <-p.crashed:
		return true
	default:
		return false
	}
}

// failing reports whether a process runs, and its writes fail.
func (p *simProcess) failing() (failing bool) {
	if p != nil && !p.dead() {
		p.locked(func() { failing = p.fault != nil })
	}
	return failing
}

// say notes what has reached the host or the ledger.
func (p *simProcess) say(format string, args ...any) {
	if !p.dead() {
		p.locked(func() { p.said = append(p.said, fmt.Sprintf(format, args...)) })
	}
}

// Apply does not return from a cut until the crash. The rest of the process comes to
// rest meanwhile, so the same things get out in every run.
func (p *simProcess) Apply(ctx context.Context, batch persist.Batch) ([]error, error) {
	if p.dead() {
		return nil, errCrashed
	}
	// Chance decides whether a start shares a batch with its claim. Here it never does.
	if at := slices.IndexFunc(batch.Commands, followsItsClaim); at > 0 {
		first, err := p.Apply(ctx, persist.Batch{Commands: batch.Commands[:at], Blocked: batch.Blocked})
		if err != nil {
			return nil, err
		}
		rest, err := p.Apply(ctx, persist.Batch{Commands: batch.Commands[at:], Blocked: batch.Blocked})
		return append(first, rest...), err
	}
	p.mu.Lock()
	cut := p.cut
	fault := p.fault
	cramped := p.cramped
	p.mu.Unlock()
	if cramped && slices.ContainsFunc(batch.Commands, storesResult) {
		return nil, errFull
	}
	isCut := func(command persist.Command) bool { return commitOf(command) == cut.commit }
	if !slices.ContainsFunc(batch.Commands, isCut) {
		return p.shared.apply(ctx, p.Store, batch, fault)
	}
	if cut.after {
		if _, err := p.shared.apply(ctx, p.Store, batch, fault); err != nil {
			p.say("the commit at the cut failed: %v", err)
		}
	}
	p.locked(func() { p.atCut = true })
	<-p.crashed
	return nil, errCrashed
}

func followsItsClaim(command persist.Command) bool {
	start, ok := command.(*persist.Start)
	return ok && start.After != nil
}

func storesResult(command persist.Command) bool {
	finish, ok := command.(*persist.Finish)
	return ok && finish.Outcome.Result != nil
}

func commitOf(command persist.Command) string {
	switch c := command.(type) {
	case *persist.Claim:
		return "claim"
	case *persist.Start:
		if c.After == nil || c.After.New { // Otherwise it writes nothing.
			return "start"
		}
	case *persist.Ask:
		return "ask"
	case *persist.Answer:
		return "answer"
	case *persist.Finish:
		return "finish"
	case *persist.Stop:
		return "stop"
	case *persist.TakeThread:
		return "take"
	case *persist.Acknowledge:
		return "acknowledge"
	case *persist.Release:
		return "release"
	}
	return "other"
}

// crash cuts the process off. It is then closed only to end its goroutines, and to
// drop its locks as the operating system would.
func (p *simProcess) crash() {
	close(p.crashed)
	_ = p.runtime.Close() // Its last writes fail.
}

func (p *simProcess) tools() (tools []*dyntools.Tool) {
	for _, kind := range append(simTools(), longTools()...) {
		tools = append(tools, tool(string(kind), p.run, kind.options()...))
	}
	return tools
}

// run is all of the tools. A run is named for the id with which it began.
func (p *simProcess) run(ctx context.Context, call *dyntools.Call) (answer string, err error) {
	kind := simTool(call.Tool)
	if kind == toolProgram {
		return runProgram(ctx, call)
	}
	answer = "yes"
	if kind.prepares() {
		p.say("effect: %s prepares", call.CallID)
	}
	if kind.actsAtOnce() {
		answer = ""
	} else if kind.asksMidRun() {
		if answer, err = call.AskText(ctx, "Go on?"); err != nil {
			return "", err
		}
	}
	if kind != toolReading {
		p.say("effect: %s acts", call.CallID)
	}
	gate := make(chan none)
	p.locked(func() { p.gates[call.CallID] = gate })
	select {
	case <-gate:
		return "done " + call.CallID + ":" + answer, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
