package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// logPage is how many calls are read at a time. It is small because each may hold a large result.
const logPage = 100

type logFlags struct {
	*setup
	thread, tool, callState, since nonEmpty
	limit                          uint
	json                           bool
}

func newLog() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Show what ran, who approved it and how it ended",
		Long: `Show the journal, oldest first: what ran, when, who approved it and how it ended.

A read-only call is in it only if it asked a question.`,
		Example: `  toolsidecar log --limit 20
  toolsidecar log --tool deploy --since 7d
  toolsidecar log --call-state unknown --json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &logFlags{setup: addSetup(cmd)}
	f.addFilters(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print an array of calls, each in full")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) }
	return cmd
}

func (f *logFlags) addFilters(cmd *cobra.Command) {
	var states []string
	for _, state := range protocol.CallStates() {
		states = append(states, string(state))
	}
	flags := cmd.Flags()
	flags.Var(&f.thread, "thread", "show only the thread with this `ID`")
	flags.Var(&f.tool, "tool", "show only the tool with this `NAME`")
	flags.Var(&f.callState, "call-state", "show only calls in this `STATE`: "+strings.Join(states, ", "))
	flags.Var(&f.since, "since",
		"show only calls since `WHEN`: an age (90m, 7d), a date (2026-01-31) or an RFC 3339 time")
	flags.UintVar(&f.limit, "limit", 0, "show only the latest `N`")
	completeFlag(cmd, "call-state", states...)
	_ = cmd.RegisterFlagCompletionFunc("tool", firstArgument(f.completeTool))
}

func (f *logFlags) run(ctx context.Context) error {
	params, err := f.params()
	if err != nil {
		return usageError{err}
	}
	var calls []protocol.CallRecord
	err = f.withState(ctx, func(rt *dyntools.Runtime) (err error) {
		calls, err = f.read(ctx, rt, params)
		return err
	})
	switch {
	case errors.Is(err, errNoState) && slices.Contains(protocol.CallStates(), protocol.CallState(f.state)):
		return usagef("--state names the state file; to pick calls, use --call-state %s", f.state)
	case errors.Is(err, errNoState):
		return printNothing(f.json, "No calls: "+err.Error())
	case err != nil:
		return err
	case len(calls) == 0:
		return printNothing(f.json, "No calls")
	case f.json:
		return printJSON(calls)
	}
	return printCalls(calls)
}

// printCalls has a column for jobs only if a call was one.
func printCalls(calls []protocol.CallRecord) error {
	if !slices.ContainsFunc(calls, func(call protocol.CallRecord) bool { return call.Job != "" }) {
		return printTable("WHEN\tTHREAD\tTOOL\tSTATE\tAPPROVED BY\tARGUMENTS\tRESULT", calls, callCells)
	}
	const jobColumn = 4
	cells := func(call protocol.CallRecord) []string {
		return slices.Insert(callCells(call), jobColumn, cmp.Or(call.Job, "-"))
	}
	return printTable("WHEN\tTHREAD\tTOOL\tSTATE\tJOB\tAPPROVED BY\tARGUMENTS\tRESULT", calls, cells)
}

func (f *logFlags) params() (params protocol.CallListParams, err error) {
	params = protocol.CallListParams{State: protocol.CallState(f.callState), Tool: string(f.tool)}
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

// read walks the pages, and holds on to no more than it will print.
func (f *logFlags) read(
	ctx context.Context, rt *dyntools.Runtime, params protocol.CallListParams,
) ([]protocol.CallRecord, error) {
	var calls []protocol.CallRecord
	params.Latest = int(min(f.limit, math.MaxInt32))
	for {
		page, err := rt.Calls(params).Wait(ctx)
		for _, call := range page.Calls {
			if !f.json {
				call = abridge(call)
			}
			calls = append(calls, call)
			if f.limit > 0 && uint(len(calls)) > f.limit { // More may have been made meanwhile.
				calls = calls[1:]
			}
		}
		if err != nil || page.NextCursor == nil {
			return calls, err
		}
		params.Cursor = *page.NextCursor
	}
}

// abridge cuts a call's arguments and result down to what a row shows.
func abridge(call protocol.CallRecord) protocol.CallRecord {
	call.Arguments = []byte(clip(string(call.Arguments), 60))
	if call.Result != nil {
		// The clone lets go of the full text, which may be large.
		text := strings.Clone(clip(strings.TrimSpace(call.Result.Text()), 80))
		call.Result = &protocol.CallResult{ErrorMessage: text}
	}
	return call
}

func callCells(call protocol.CallRecord) []string {
	var result string
	if call.Result != nil {
		result = call.Result.Text()
	}
	approver := cmp.Or(clip(call.ApprovedBy, 40), "-")
	if call.Remembered {
		approver += " (remembered)"
	}
	return []string{
		call.CreatedAt.Local().Format(time.DateTime),
		clip(call.ThreadID, 40),
		call.Tool,
		string(call.State),
		approver,
		string(call.Arguments),
		cmp.Or(result, "-"),
	}
}
