package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// logPage is how many calls are read at a time. It is small because each may hold a large result.
const logPage = 100

const noCalls = "No calls"

type logFlags struct {
	*listFlags
	tool, callState, since nonEmpty
	limit                  uint
	summary                bool
}

func newLog() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log [ID]",
		Short: "Show what ran, who decided and how it ended",
		Long: `Show the journal, oldest first: what ran, when, which rule or person decided, and how
it ended. A read-only call is in it only if it failed or asked a question.

With an ID, show that call's whole story, under any agent. ID is that of its row, its
question or its job, or else its callId.`,
		Example: `  toolsidecar log --summary --all-agents --since 12h
  toolsidecar log --tool deploy --limit 20
  toolsidecar log --call-state unknown --json
  toolsidecar log log_12`,
		Args: argsBetween(0, 1),
	}
	f := &logFlags{listFlags: addListFlags(cmd, "print an array of calls, each in full, or of totals; or the story")}
	f.addFilters(cmd)
	cmd.Flags().BoolVar(&f.summary, "summary", false, "show totals by agent and tool, and what needs a person")
	cmd.ValidArgsFunction = firstArgument(func(ctx context.Context) []string { return f.completeCalls(ctx, "") })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return f.runOne(cmd.Context(), args[0])
		}
		return f.run(cmd.Context())
	}
	return cmd
}

func (f *logFlags) addFilters(cmd *cobra.Command) {
	var states []string
	for _, state := range protocol.CallStates() {
		states = append(states, string(state))
	}
	flags := cmd.Flags()
	flags.Var(&f.tool, "tool", "show only the tool with this `NAME`")
	flags.Var(&f.callState, "call-state", "show only calls in this `STATE`: "+strings.Join(states, ", "))
	flags.Var(&f.since, "since",
		"show only calls since `WHEN`: an age (90m, 7d), a date (2026-01-31) or an RFC 3339 time")
	flags.UintVar(&f.limit, "limit", 0, "show only the latest `N`")
	completeFlag(cmd, "call-state", states...)
	_ = cmd.RegisterFlagCompletionFunc("tool", firstArgument(f.completeCalledTool))
}

func (f *logFlags) runOne(ctx context.Context, id string) error {
	switch {
	case id == "":
		return usagef("the id is empty")
	case f.summary || f.limit > 0 || cmp.Or(f.thread, f.tool, f.callState, f.since) != "":
		return usagef("an ID names one call, so it takes no filter and no --summary")
	}
	return f.withAnyAgent(ctx, func(rt *dyntools.Runtime) error { return f.tell(ctx, rt, id) })
}

func (f *logFlags) run(ctx context.Context) error {
	params, err := f.params()
	if err != nil {
		return usageError{err}
	}
	if slices.Contains(protocol.CallStates(), protocol.CallState(f.state)) {
		if _, err := os.Stat(string(f.state)); err != nil {
			return usagef("--state names the state file; to pick calls, use --call-state %s", f.state)
		}
	}
	return f.list(ctx, noCalls, func(rt *dyntools.Runtime) error {
		if f.summary {
			return f.summarize(ctx, rt, params)
		}
		return f.show(ctx, rt, params)
	})
}

func (f *logFlags) show(ctx context.Context, rt *dyntools.Runtime, params protocol.CallListParams) error {
	first := params
	first.Limit = 1
	page, err := rt.Calls(first).Wait(ctx)
	calls := f.calls(ctx, rt, params)
	switch {
	case err != nil:
		return err
	case len(page.Calls) == 0:
		return f.printNoCalls(ctx, rt)
	case f.json:
		return printJSONArray(calls)
	}
	return console.WriteTable(os.Stdout, console.Width(os.Stdout), callColumns(), calls)
}

// printNoCalls prints an empty list, and says so if other agents have calls.
func (f *logFlags) printNoCalls(ctx context.Context, rt *dyntools.Runtime) error {
	if err := f.printEmpty(ctx, rt, noCalls); err != nil {
		return err
	}
	command := "log"
	if f.summary {
		command += " --summary"
	}
	agents, err := rt.Agents().Wait(ctx)
	if others := f.othersOf(agents, hasCalls); len(others) > 0 {
		f.noteOthersHave(others, "calls", command)
	}
	return err
}

func (f *logFlags) params() (params protocol.CallListParams, err error) {
	if f.summary && f.limit > 0 {
		return params, errors.New("--summary takes no --limit; narrow it with --since")
	}
	params = protocol.CallListParams{State: protocol.CallState(f.callState), Tool: string(f.tool)}
	params.Agent = f.listedAgent()
	params.ThreadID = string(f.thread)
	params.Limit = logPage
	if f.since != "" {
		params.Since, err = parseSince(string(f.since), time.Now())
	}
	return params, cmp.Or(err, params.Check())
}

// parseSince reads an age, a date or a time. A time without a zone is local.
func parseSince(text string, now time.Time) (time.Time, error) {
	if age, err := config.ParseDuration(text); err == nil {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return moment, nil
		}
	}
	const forms = "an age (90m, 7d), a date (2026-01-31) or a time (2026-01-31T09:30)"
	return time.Time{}, fmt.Errorf("--since takes %s, not %q", forms, text)
}

// calls reads the journal a page at a time, each time that it is gone through.
func (f *logFlags) calls(
	ctx context.Context, rt *dyntools.Runtime, first protocol.CallListParams,
) console.Entries[protocol.CallRecord] {
	first.Latest = int(min(f.limit, math.MaxInt32))
	return func(use func(protocol.CallRecord) error) error {
		params := first
		left := cmp.Or(first.Latest, math.MaxInt) // More calls may be made meanwhile.
		for {
			page, err := rt.Calls(params).Wait(ctx)
			calls := page.Calls[:min(len(page.Calls), left)]
			left -= len(calls)
			err = cmp.Or(err, console.EntriesOf(calls)(use))
			if err != nil || left == 0 || page.NextCursor == nil {
				return err
			}
			params.Cursor = *page.NextCursor
		}
	}
}
