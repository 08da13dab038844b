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

// callPrompts shows the questions of one call to the person who made it.
type callPrompts struct {
	ctx           context.Context // ends with the call
	rt            *dyntools.Runtime
	prompter      *console.Prompter // nil if there is no terminal
	answerCommand func(protocol.Interaction) string
	prompts       sync.WaitGroup
	showing       sync.Mutex // held by the prompt that is on the screen

	mu   sync.Mutex
	open map[string]context.CancelFunc // ends a prompt, by its interaction's id
}

// callWithPrompts makes a call, shows its progress and questions, and waits for its
// result. answerCommand gives the command that answers a question from another
// terminal. meter receives the updates of any init job that the call starts.
func callWithPrompts(
	ctx context.Context,
	rt *dyntools.Runtime,
	params protocol.CallParams,
	answerCommand func(protocol.Interaction) string,
	meter *console.Meter,
) (protocol.CallResult, error) {
	prompting, cancel := context.WithCancel(ctx)
	p := &callPrompts{ctx: prompting, rt: rt, answerCommand: answerCommand, open: map[string]context.CancelFunc{}}
	if console.IsTerminal(os.Stdin) && console.IsTerminal(os.Stderr) {
		p.prompter = console.NewPrompter(os.Stdin, os.Stderr, "dismiss")
	}
	rt.Listen(dyntools.Events{
		Requested:   p.requested,
		Settled:     p.settled,
		InitUpdated: meter.Update,
		Progress:    printProgress,
	})
	result, err := rt.Call(ctx, params)
	// Cancelling under the lock ensures that no prompt begins while we wait for the others.
	p.mu.Lock()
	cancel()
	p.mu.Unlock()
	p.prompts.Wait()
	return result, err
}

func printProgress(progress protocol.Progress) {
	fmt.Fprintln(os.Stderr, "progress:", console.Line(progress.Message))
}

func (p *callPrompts) requested(question protocol.Interaction) {
	if p.prompter == nil {
		text := console.Describe(question, os.Stderr)
		fmt.Fprintf(os.Stderr, "%sThere is no terminal to ask at. Waiting for:\n  %s\n",
			text, p.answerCommand(question))
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(p.ctx)
		p.open[question.ID] = cancel
		p.prompts.Go(func() { p.prompt(ctx, question) })
	}
}

func (p *callPrompts) settled(settled protocol.Settled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cancel := p.open[settled.ID]; cancel != nil {
		cancel()
		delete(p.open, settled.ID)
	}
}

// prompt asks until the question is settled. A person who gives no answer has
// dismissed it.
func (p *callPrompts) prompt(ctx context.Context, question protocol.Interaction) {
	p.showing.Lock()
	defer p.showing.Unlock()
	submit := func(answer protocol.Answer) error {
		answer.By = userName()
		params := protocol.ResolveParams{ID: question.ID, Answer: answer}
		resolved, err := p.rt.Resolve(params).Wait(context.WithoutCancel(ctx))
		if resolved.Note != "" {
			fmt.Fprintf(os.Stderr, "Note: %s.\n", console.Line(resolved.Note))
		}
		return err
	}
	err := p.prompter.Ask(ctx, question, submit)
	if errors.Is(err, console.ErrNoAnswer) {
		err = submit(protocol.Answer{Action: protocol.Dismiss})
	}
	p.mu.Lock()
	open := p.open[question.ID] != nil
	p.mu.Unlock()
	switch {
	case errors.Is(err, context.Canceled) && open:
		// The call has ended. Its own result or error tells the person why.
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "The question is no longer open.")
	case err != nil:
		fmt.Fprintln(os.Stderr, "The answer was not taken:", console.Line(err.Error()))
	}
}
