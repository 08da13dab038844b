package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// summarize prints the totals by agent and tool, and what still needs a person.
func (f *logFlags) summarize(ctx context.Context, rt *dyntools.Runtime, params protocol.CallListParams) error {
	totals, err := rt.CallTotals(params).Wait(ctx)
	switch {
	case err != nil:
		return err
	case len(totals) == 0:
		err = f.printNoCalls(ctx, rt)
	case f.json:
		err = printJSON(totals)
	default:
		err = cmp.Or(
			printColumns(totalColumns(), append(totals, sumTotals(totals))),
			printLines("", "Read-only calls that succeeded without a question are not counted."),
		)
	}
	if err != nil || f.json {
		return err
	}
	needs, err := f.needs(ctx, rt, sumTotals(totals))
	switch {
	case err != nil:
		return err
	case len(needs) > 0:
		return printLines(append([]string{"", "To look at:"}, needs...)...)
	case len(totals) > 0:
		return printLines("None of these calls needs a person.")
	}
	return nil
}

func sumTotals(totals []protocol.CallTotals) protocol.CallTotals {
	sum := protocol.CallTotals{Agent: "total"}
	for _, t := range totals {
		sum.Calls += t.Calls
		sum.Completed += t.Completed
		sum.Failed += t.Failed
		sum.Denied += t.Denied
		sum.Cancelled += t.Cancelled
		sum.Unknown += t.Unknown
		sum.Open += t.Open
		sum.WaitedMS += t.WaitedMS
		sum.RanMS += t.RanMS
	}
	return sum
}

func totalColumns() []console.Column[protocol.CallTotals] {
	type totals = protocol.CallTotals
	count := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	return []console.Column[totals]{
		{Heading: "AGENT", Cell: func(t totals) string { return clip(t.Agent, 40) }},
		{Heading: "TOOL", Cell: func(t totals) string { return t.Tool }},
		{Heading: "CALLS", Cell: func(t totals) string { return count(t.Calls) }},
		{Heading: "COMPLETED", Cell: func(t totals) string { return count(t.Completed) }},
		{Heading: "FAILED", Cell: func(t totals) string { return count(t.Failed) }},
		{Heading: "DENIED", Cell: func(t totals) string { return count(t.Denied) }, Yield: 4, Label: "denied "},
		{Heading: "CANCELLED", Cell: func(t totals) string { return count(t.Cancelled) }, Yield: 1, Label: "cancelled "},
		{Heading: "UNKNOWN", Cell: func(t totals) string { return count(t.Unknown) }, Yield: 2, Label: "unknown "},
		{Heading: "OPEN", Cell: func(t totals) string { return count(t.Open) }, Yield: 3, Label: "open "},
		{Heading: "WAITED", Cell: func(t totals) string { return formatMS(t.WaitedMS) }, Yield: 6, Label: "waited "},
		{Heading: "RAN", Cell: func(t totals) string { return formatMS(t.RanMS) }, Yield: 5, Label: "ran "},
	}
}

// needs returns lines on what a person should see to, each with the command that shows it. What is
// still open counts whatever the filters, since a question from before --since waits all the same.
func (f *logFlags) needs(ctx context.Context, rt *dyntools.Runtime, sum protocol.CallTotals) (lines []string, err error) {
	agents, err := rt.Agents().Wait(ctx)
	if err != nil {
		return nil, err
	}
	params := protocol.CallListParams{State: protocol.CallReady}
	params.Agent = f.listedAgent()
	ready, err := rt.CallTotals(params).Wait(ctx)
	add := func(count int, noun, rest, command string) {
		if count > 0 {
			what := fmt.Sprintf("  %s%s:", english.Plural(count, noun, ""), rest)
			lines = append(lines, what, "    toolsidecar "+command+f.scopeFlags())
		}
	}
	filters := flagText("thread", f.thread) + flagText("tool", f.tool) + flagText("since", f.since)
	add(f.countCovered(agents, questionsOf), "open question", "", "inbox")
	add(sumTotals(ready).Calls, "answered call", " that no process has gone on with", "log --call-state ready")
	add(sum.Unknown, "call", " cut off, with an unknown outcome", "log --call-state unknown"+filters)
	add(sum.Failed, "call", " that failed", "log --call-state failed"+filters)
	add(f.countCovered(agents, jobsOf), "job", " still running", "jobs")
	return lines, err
}
