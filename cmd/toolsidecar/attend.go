package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// attendant puts the questions of one call to the person who made it.
type attendant struct {
	ctx      context.Context
	rt       *dyntools.Runtime
	prompter *console.Prompter // nil with no terminal
	command  func(protocol.Interaction) string
	prompts  sync.WaitGroup
	turn     sync.Mutex // held by the prompt that is shown

	mu   sync.Mutex
	open map[string]context.CancelFunc // ends a prompt, by its interaction's id
}

// attend makes a call and sees it through. command spells how a question is
// answered from elsewhere, and meter hears of the init jobs that it starts.
func attend(ctx context.Context, rt *dyntools.Runtime, params protocol.CallParams, command func(protocol.Interaction) string, meter *console.Meter) (protocol.CallResult, error) {
	prompting, cancel := context.WithCancel(ctx)
	a := &attendant{ctx: prompting, rt: rt, command: command, open: map[string]context.CancelFunc{}}
	if console.IsTerminal(os.Stdin) && console.IsTerminal(os.Stderr) {
		a.prompter = console.NewPrompter(os.Stdin, os.Stderr, "dismiss")
	}
	rt.Listen(dyntools.Events{Requested: a.requested, Settled: a.settled, InitUpdated: meter.Update, Progress: func(p protocol.Progress) {
		fmt.Fprintln(os.Stderr, "progress:", console.Line(p.Message))
	}})
	result, err := rt.Call(ctx, params)
	a.mu.Lock() // no prompt begins after this
	cancel()
	a.mu.Unlock()
	a.prompts.Wait()
	return result, err
}

func (a *attendant) requested(question protocol.Interaction) {
	if a.prompter == nil {
		text := console.Describe(question, os.Stderr)
		fmt.Fprintf(os.Stderr, "%sThere is no terminal to ask at. Waiting for:\n  %s\n", text, a.command(question))
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(a.ctx)
		a.open[question.ID] = cancel
		a.prompts.Go(func() { a.prompt(ctx, question) })
	}
}

func (a *attendant) settled(settled protocol.Settled) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cancel := a.open[settled.ID]; cancel != nil {
		cancel()
		delete(a.open, settled.ID)
	}
}

// prompt asks until the question is settled. A person who gives no answer has
// dismissed it.
func (a *attendant) prompt(ctx context.Context, question protocol.Interaction) {
	a.turn.Lock()
	defer a.turn.Unlock()
	submit := func(answer protocol.Answer) error {
		answer.By = userName()
		_, err := a.rt.Resolve(protocol.ResolveParams{ID: question.ID, Answer: answer}).Wait(context.WithoutCancel(ctx))
		return err
	}
	err := a.prompter.Ask(ctx, question, submit)
	if errors.Is(err, console.ErrNoAnswer) {
		err = submit(protocol.Answer{Action: protocol.Dismiss})
	}
	a.mu.Lock()
	open := a.open[question.ID] != nil
	a.mu.Unlock()
	switch {
	case errors.Is(err, context.Canceled) && open: // the call has ended, and says how
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "The question is no longer open.")
	case err != nil:
		fmt.Fprintln(os.Stderr, "The answer was not taken:", console.Line(err.Error()))
	}
}
