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

type inboxFlags struct {
	*setup
	thread nonEmpty
	json   bool
}

func newInbox() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inbox",
		Short: "Show the open questions and approvals",
		Long: `Show the open questions and approvals of every process, oldest first.

On a terminal it offers to answer each. Enter skips one, and Ctrl-D the rest.`,
		Example: `  toolsidecar inbox
  toolsidecar inbox --json | jq -r '.[].id'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &inboxFlags{setup: addSetup(cmd)}
	cmd.Flags().Var(&f.thread, "thread", "show only the thread with this `ID`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print an array of interactions")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		err := f.withState(cmd.Context(), func(rt *dyntools.Runtime) error { return f.run(cmd.Context(), rt) })
		if errors.Is(err, errNoState) {
			return printNothing(f.json, "No open questions: "+err.Error())
		}
		return err
	}
	return cmd
}

func (f *inboxFlags) run(ctx context.Context, rt *dyntools.Runtime) error {
	questions, err := openQuestions(ctx, rt, string(f.thread))
	switch {
	case err != nil:
		return err
	case len(questions) == 0:
		return printNothing(f.json, "No open questions")
	case f.json:
		return printJSON(questions)
	case console.IsTerminal(os.Stdin) && console.IsTerminal(os.Stdout):
		return f.askEach(ctx, rt, questions)
	}
	for _, question := range questions {
		if _, err := fmt.Printf("%s\n%s\n", heading(question), console.Describe(question, os.Stdout)); err != nil {
			return err
		}
	}
	return nil
}

func openQuestions(ctx context.Context, rt *dyntools.Runtime, thread string) ([]protocol.Interaction, error) {
	var questions []protocol.Interaction
	params := protocol.ListParams{ThreadID: thread, Limit: protocol.MaxPage}
	for {
		page, err := rt.Interactions(params).Wait(ctx)
		questions = append(questions, page.Interactions...)
		if err != nil || page.NextCursor == nil {
			return questions, err
		}
		params.Cursor = *page.NextCursor
	}
}

func heading(question protocol.Interaction) string {
	age := humanize.Time(question.CreatedAt)
	text := fmt.Sprintf("%s  %s  %s  thread %s", question.ID, question.Kind, age, question.ThreadID)
	if question.Detached {
		text += "  (detached)"
	}
	return console.Line(text)
}

// askEach asks the questions in turn. A question that gets no answer stays open.
func (f *inboxFlags) askEach(ctx context.Context, rt *dyntools.Runtime, questions []protocol.Interaction) error {
	f.recordConfiguredSecrets(ctx)
	ctx, stop := untilSignal(ctx)
	defer stop()
	prompter := console.NewPrompter(os.Stdin, os.Stdout, "skip")
	for i, question := range questions {
		fmt.Printf("[%d/%d] %s\n", i+1, len(questions), heading(question))
		err := prompter.Ask(ctx, question, func(answer protocol.Answer) error {
			return recordAnswer(ctx, rt, question, answer)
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
