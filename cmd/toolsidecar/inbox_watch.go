package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/inboxwatch"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// watchInterval is how often a watch looks whether the state was written to.
	watchInterval = 200 * time.Millisecond
	// deathInterval is how often it reads the state all the same, since a process that dies writes nothing.
	deathInterval = 2 * time.Second
)

// watch follows the inbox until a signal comes or stdout loses its reader. Neither is a failure.
func (f *inboxFlags) watch(ctx context.Context) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	defer watchStdout(stop)()
	follow := func(rt *dyntools.Runtime) error { return f.follow(ctx, rt) }
	err := f.withAllAgents(ctx, follow)
	if errors.Is(err, errNoState) && !f.json {
		fmt.Fprintln(os.Stderr, console.Line("Waiting for the first agent: "+err.Error()+"."))
	}
	for errors.Is(err, errNoState) && pause(ctx) {
		err = f.withAllAgents(ctx, follow)
	}
	if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

// pause waits for the next look, and reports false if ctx has ended.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(watchInterval):
		return true
	}
}

// inboxFollower prints what changes in the inbox.
type inboxFollower struct {
	*inboxFlags
	rt      *dyntools.Runtime
	tracker *inboxwatch.Tracker
	// othersWait is true while the person knows that other agents have open questions.
	othersWait bool
}

func (f *inboxFlags) follow(ctx context.Context, rt *dyntools.Runtime) error {
	w := &inboxFollower{inboxFlags: f, rt: rt}
	w.tracker = inboxwatch.New(func(ctx context.Context, params protocol.ListParams) (protocol.InteractionList, error) {
		params.Agent = f.listedAgent() // Not the thread, since only an agent's questions are counted.
		return rt.Interactions(params).Wait(ctx)
	})
	if !f.json {
		fmt.Fprintln(os.Stderr, "Watching for questions. Ctrl-C ends that.")
	}
	var seen int64
	var lookedAt time.Time
	for {
		revision, err := rt.Revision()
		if err == nil && (revision != seen || time.Since(lookedAt) > deathInterval) {
			seen = revision
			lookedAt = time.Now()
			err = w.look(ctx)
		}
		if err != nil || !pause(ctx) {
			return err
		}
	}
}

func (w *inboxFollower) look(ctx context.Context) error {
	events := inboxwatch.Events{
		Asked:   w.printAsked,
		Settled: func(question inboxwatch.Question) error { return w.printSettled(ctx, question) },
	}
	if err := w.tracker.ReadNew(ctx, events); err != nil {
		return err
	}
	agents, err := w.rt.Agents().Wait(ctx)
	if err != nil {
		return err
	}
	others := w.othersOf(agents, questionsOf)
	if !w.othersWait {
		w.noteTallies(others, "open question", "inbox --watch")
	}
	w.othersWait = len(others) > 0
	return w.tracker.FindSettled(ctx, w.countCovered(agents, questionsOf), events)
}

func (w *inboxFollower) shows(threadID string) bool {
	return w.thread == "" || threadID == string(w.thread)
}

func (w *inboxFollower) printAsked(question protocol.Interaction) error {
	switch {
	case !w.shows(question.ThreadID):
		return nil
	case w.json:
		return printJSONLine(question)
	}
	when := question.CreatedAt.Local().Format(time.DateTime) // An age would go out of date on the screen.
	_, err := fmt.Printf("%s\n%sTo answer: %s\n\n",
		w.heading(question, when), console.Describe(question, os.Stdout), w.answerCommand(question))
	return err
}

func (w *inboxFollower) printSettled(ctx context.Context, question inboxwatch.Question) error {
	if w.json || !w.shows(question.ThreadID) {
		return nil
	}
	how := "it is no longer open"
	story, _ := w.rt.CallStory(question.ID).Wait(ctx) // Its call may have been removed since.
	i := slices.IndexFunc(story.Questions, func(q protocol.AskedQuestion) bool { return q.ID == question.ID })
	if i >= 0 {
		how = fateOf(story.Questions[i], story.Call)
	}
	return printLines(fmt.Sprintf("%s (%s) is settled: %s", question.ID, question.Tool, how), "")
}
