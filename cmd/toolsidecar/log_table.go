package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// callColumns are the columns of the journal.
func callColumns() []console.Column[protocol.CallRecord] {
	type call = protocol.CallRecord
	when := timeFormat()
	folder := folderFormat()
	width := max(80, console.Width(os.Stdout))
	arguments := func(c call) string { return argumentsOf(c, width) }
	edited := func(c call) string { return clip(compactJSON(c.EditedArguments), width) }
	result := func(c call) string { return clip(resultOf(c), width) }
	return []console.Column[call]{
		{Heading: "ID", Cell: func(c call) string { return c.ID }},
		{Heading: "WHEN", Cell: func(c call) string { return when(c.CreatedAt) }},
		{Heading: "AGENT", Cell: func(c call) string { return clip(c.Agent, 40) }, Yield: 10, Label: "agent "},
		{Heading: "THREAD", Cell: func(c call) string { return clip(c.ThreadID, 40) }, Yield: 4, Spare: true},
		{Heading: "TOOL", Cell: func(c call) string { return c.Tool }},
		{Heading: "STATE", Cell: stateOf},
		{Heading: "WAITED", Cell: func(c call) string { return formatMS(c.WaitedMS) }, Yield: 9, Label: "waited "},
		{Heading: "RAN", Cell: func(c call) string { return formatMS(c.RanMS) }, Yield: 8, Label: "ran "},
		{Heading: "JOB", Cell: func(c call) string { return c.Job }, Sparse: true, Yield: 5},
		{Heading: "FOLDER", Cell: func(c call) string { return folder(c.Cwd) }, Yield: 7, Label: "in "},
		{Heading: "DECISION", Cell: func(c call) string { return decisionOf(c, 60) }, Yield: 6, Whole: true},
		{Heading: "ARGUMENTS", Cell: arguments, Yield: 3},
		{Heading: "EDITED TO", Cell: edited, Sparse: true, Yield: 2, Label: "edited to "},
		{Heading: "RESULT", Cell: result, Yield: 1, Label: "→ "},
	}
}

// stateOf adds the count of a row that stands for many calls.
func stateOf(call protocol.CallRecord) string {
	if call.Count > 1 {
		return fmt.Sprintf("%s ×%d", call.State, call.Count)
	}
	return string(call.State)
}

func argumentsOf(call protocol.CallRecord, width int) string {
	if call.ArgumentsOmitted != "" {
		return "(arguments not kept: " + call.ArgumentsOmitted + ")"
	}
	return clip(compactJSON(call.Arguments), width)
}

func resultOf(call protocol.CallRecord) string {
	if call.Result == nil {
		return ""
	}
	return strings.TrimSpace(call.Result.Text())
}

// decisionOf names the rule and the people that decided about a call, each in at most width characters.
func decisionOf(call protocol.CallRecord, width int) string {
	var parts []string
	add := func(did, who string) {
		if who != "" {
			parts = append(parts, did+" "+clip(who, width))
		}
	}
	if call.Ruling != nil {
		add(verbOf(call.Ruling.Verdict), call.Ruling.Rule)
	}
	add("approved by", call.ApprovedBy)
	if call.Remembered && call.ApprovedBy != "" {
		parts[len(parts)-1] += " (remembered)"
	}
	add("denied by", call.DeniedBy)
	add("cancelled by", call.CancelledBy)
	return strings.Join(parts, ", ")
}

func verbOf(verdict protocol.Verdict) string {
	switch verdict {
	case protocol.VerdictAllow:
		return "allowed by"
	case protocol.VerdictDeny:
		return "denied by"
	}
	return "held by"
}

// folderFormat returns how a table shows a folder. A terminal gets a short form, which keeps the path's end.
func folderFormat() func(string) string {
	const longest = 32
	if console.Width(os.Stdout) == 0 {
		return func(path string) string { return path }
	}
	home, _ := os.UserHomeDir()
	return func(path string) string {
		if below, err := filepath.Rel(home, path); err == nil && path != "" && filepath.IsLocal(below) {
			path = filepath.Join("~", below)
		}
		if letters := []rune(path); len(letters) > longest {
			return "…" + string(letters[len(letters)-longest+1:])
		}
		return path
	}
}
