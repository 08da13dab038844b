package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const noQuestions = "No open questions"

type inboxFlags struct{ *listFlags }

func newInbox() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inbox",
		Short: "Show the open questions and approvals",
		Long: `Show the open questions and approvals of every process, oldest first.

On a terminal it offers to answer each. Enter skips one, and Ctrl-D the rest.
With --watch it asks nothing, and goes on printing until a signal ends it.`,
		Example: `  toolsidecar inbox
  toolsidecar inbox --all-agents --watch
  toolsidecar inbox --json | jq -r '.[].id'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &inboxFlags{addListFlags(cmd, "print an array of interactions, or with --watch one to a line")}
	watch := cmd.Flags().BoolP("watch", "w", false, "go on printing new questions, and which are settled")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if *watch {
			return f.watch(ctx)
		}
		return f.list(ctx, noQuestions, func(rt *dyntools.Runtime) error { return f.run(ctx, rt) })
	}
	return cmd
}

func (f *inboxFlags) run(ctx context.Context, rt *dyntools.Runtime) error {
	questions, err := f.openQuestions(ctx, rt)
	switch {
	case err != nil:
		return err
	case len(questions) == 0:
		return f.printEmpty(ctx, rt, noQuestions)
	case f.json:
		return printJSON(questions)
	case console.IsTerminal(os.Stdin) && console.IsTerminal(os.Stdout):
		return f.askEach(ctx, rt, questions)
	}
	for _, question := range questions {
		heading := f.heading(question, humanize.Time(question.CreatedAt))
		if _, err := fmt.Printf("%s\n%s\n", heading, console.Describe(question, os.Stdout)); err != nil {
			return err
		}
	}
	return nil
}

func (f *inboxFlags) openQuestions(ctx context.Context, rt *dyntools.Runtime) ([]protocol.Interaction, error) {
	var questions []protocol.Interaction
	params := protocol.ListParams{Agent: f.listedAgent(), ThreadID: string(f.thread), Limit: protocol.MaxPage}
	for {
		page, err := rt.Interactions(params).Wait(ctx)
		questions = append(questions, page.Interactions...)
		if err != nil || page.NextCursor == nil {
			return questions, err
		}
		params.Cursor = *page.NextCursor
	}
}

// heading is one line, or two on a terminal that is too narrow for that.
func (f *inboxFlags) heading(question protocol.Interaction, when string) string {
	text := fmt.Sprintf("%s  %s  %s", question.ID, question.Kind, when)
	if f.allAgents {
		text += "  agent " + question.Agent
	}
	thread := "thread " + question.ThreadID
	if question.Detached {
		thread += "  (detached)"
	}
	const counter = len("[10/10] ") // It may come first.
	between := "  "
	if width := console.Width(os.Stdout); width > 0 && counter+len(text+between+thread) > width {
		between = "\n"
	}
	return console.Line(text) + between + console.Line(thread)
}

// askEach asks the questions in turn. A question that gets no answer stays open.
func (f *inboxFlags) askEach(ctx context.Context, rt *dyntools.Runtime, questions []protocol.Interaction) error {
	f.recordConfiguredSecrets(ctx)
	ctx, stop := untilSignal(ctx)
	defer stop()
	prompter := console.NewPrompter(os.Stdin, os.Stdout, "skip")
	for i, question := range questions {
		fmt.Printf("[%d/%d] %s\n", i+1, len(questions), f.heading(question, humanize.Time(question.CreatedAt)))
		err := prompter.Ask(ctx, question, func(answer protocol.Answer) error {
			_, err := f.recordAnswer(ctx, rt, question, answer)
			return err
		})
		switch {
		case errors.Is(err, io.EOF) || ctx.Err() != nil:
			return nil
		case errors.Is(err, console.ErrNoAnswer):
			fmt.Println("Left open.")
		case errors.Is(err, protocol.Conflict):
			fmt.Println("The answer was not taken:", console.Line(err.Error()))
		case err != nil:
			return err
		}
		fmt.Println()
	}
	return nil
}
