package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// tell prints all that the journal has of one call.
func (f *logFlags) tell(ctx context.Context, rt *dyntools.Runtime, id string) error {
	story, err := rt.CallStory(id).Wait(ctx)
	switch {
	case err != nil:
		return err
	case f.json:
		return printJSON(story)
	}
	text := factsOf(story) + "\n" + describeStart(story.Call)
	for _, question := range story.Questions {
		text += "\n" + describeAsked(question, story.Call)
	}
	if _, err := fmt.Print(text + describeEnd(story.Call)); err != nil || len(story.Calls) == 0 {
		return err
	}
	return cmp.Or(printLines("", "The calls that it made:"), printColumns(callColumns(), story.Calls))
}

// factsOf returns a labelled line for each fact that the call has.
func factsOf(story protocol.CallStory) string {
	call := story.Call
	text := console.Line(fmt.Sprintf("%s  %s  %s", call.ID, call.Tool, stateOf(call))) + "\n"
	add := func(label, value string) {
		if value != "" {
			text += fmt.Sprintf("  %-9s %s\n", label, console.Line(value))
		}
	}
	add("Agent", call.Agent)
	add("Thread", call.ThreadID)
	add("Turn", call.TurnID)
	add("Call", call.CallID)
	add("Program", story.Program)
	add("Job", call.Job)
	add("Folder", call.Cwd)
	add("Decision", decisionOf(call, math.MaxInt16))
	if call.Ruling != nil {
		add("Reason", call.Ruling.Reason)
	}
	add("Waited", formatMS(call.WaitedMS))
	add("Ran", formatMS(call.RanMS))
	return text
}

// event begins a part of a story with its time.
func event(at time.Time, what string) string {
	return at.Local().Format(time.DateTime) + "  " + console.Line(what) + "\n"
}

func quoteJSON(value []byte) string {
	return console.Quote(string(protocol.Readable(value)), os.Stdout)
}

func describeStart(call protocol.CallRecord) string {
	called := "Called"
	if call.Count > 1 {
		called = fmt.Sprintf("The first of %d failures was called", call.Count)
	}
	if call.ArgumentsOmitted != "" {
		return event(call.CreatedAt, called+". Its arguments are not kept: "+call.ArgumentsOmitted+".")
	}
	return event(call.CreatedAt, called+" with:") + quoteJSON(call.Arguments)
}

func describeAsked(question protocol.AskedQuestion, call protocol.CallRecord) string {
	text := event(question.CreatedAt, "Question "+question.ID) + console.Restate(question.Interaction, os.Stdout)
	answer := question.Answer
	if answer == nil && question.Reason == "" {
		return text + "It is still open.\n"
	}
	text += "\n" + event(question.SettledAt, fateOf(question, call))
	if answer == nil {
		return text
	}
	for _, value := range [][]byte{answer.Value, answer.Arguments} {
		if value != nil {
			text += quoteJSON(value)
		}
	}
	if answer.Reason != "" {
		text += console.Quote(answer.Reason, os.Stdout)
	}
	return text
}

// fateOf says how a question of a call was settled.
func fateOf(question protocol.AskedQuestion, call protocol.CallRecord) string {
	switch {
	case question.Answer != nil:
		return question.Answer.Describe(question.Kind)
	case question.Reason == protocol.ReasonCancelled && call.CancelledBy != "":
		return call.CancelledBy + " cancelled the call"
	}
	return "cancelled, as " + question.Reason.Explain()
}

func describeEnd(call protocol.CallRecord) (text string) {
	if call.EditedArguments != nil {
		text += "\nIt went on with these arguments in place of the model's:\n" + quoteJSON(call.EditedArguments)
	}
	switch {
	case call.State == protocol.CallReady:
		return text + "\nIt is answered, and waits for a process to go on with it.\n"
	case !call.State.Ended():
		return text
	}
	ended := "Ended: " + string(call.State)
	if call.Reason != "" {
		ended += ", as " + call.Reason.Explain()
	}
	text += "\n" + event(call.EndedAt, ended)
	if result := resultOf(call); result != "" {
		text += console.Quote(strings.ReplaceAll(result, "\r\n", "\n"), os.Stdout)
	}
	return text
}
