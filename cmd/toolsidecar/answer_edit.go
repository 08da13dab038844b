package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// These say how long, and how often, a person's command looks for the verdict on their edit.
const (
	verdictPatience = 3 * time.Second
	verdictInterval = 50 * time.Millisecond
)

// reportEdit says what has become of an edit that was just stored. Only the call's own process
// has the guardrails and the rules, so it may still refuse the edit and ask again.
func (s *setup) reportEdit(
	ctx context.Context, rt *dyntools.Runtime, question protocol.Interaction, answer protocol.Answer,
) error {
	story, err := awaitVerdict(ctx, rt, question)
	if err != nil {
		return err
	}
	again := story.Questions[len(story.Questions)-1]
	if again.ID != question.ID && again.Approval != nil {
		lines := append([]string{"But the edit has not run."}, again.Approval.Notes...)
		return printLines(append(lines, "To answer anew: "+s.answerCommand(again.Interaction)+" --arguments JSON")...)
	}
	if _, err = fmt.Print(console.DescribeEdit(question, answer.Arguments, os.Stdout)); err != nil {
		return err
	}
	if story.Call.State != protocol.CallReady {
		return nil
	}
	return printLines("It has not been checked yet. If a guardrail or a rule refuses it, the question is asked again.")
}

// awaitVerdict returns a call's story once its process has gone on from an answer, or has not done so in time.
func awaitVerdict(ctx context.Context, rt *dyntools.Runtime, answered protocol.Interaction) (protocol.CallStory, error) {
	for deadline := time.Now().Add(verdictPatience); ; time.Sleep(verdictInterval) {
		story, err := rt.CallStory(answered.ID).Wait(ctx)
		if err != nil || story.Call.State != protocol.CallReady || answered.Detached || time.Now().After(deadline) {
			return story, err
		}
	}
}
