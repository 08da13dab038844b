package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type jobStopFlags struct {
	*setup
	json bool
}

func newJobs() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "Show the calls that go on in the background",
		Long: `Show the jobs of every process, oldest first: all that have not ended, and the
latest 100 of the others. 'toolsidecar output ID --follow' shows what one prints.`,
		Example: `  toolsidecar jobs
  toolsidecar jobs --json | jq -r '.[] | select(.state == "running") | .id'
  toolsidecar jobs stop job_k3v7qw2mzr5a`,
		Args:              listsOnly("to stop a job use 'jobs stop ID', and to see its output 'toolsidecar output ID'"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := addListFlags(cmd, "print an array of jobs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		return f.list(ctx, "No jobs", func(rt *dyntools.Runtime) error { return f.showJobs(ctx, rt) })
	}
	cmd.AddCommand(newJobsStop())
	return cmd
}

// listsOnly takes no argument but the word list, which other commands need. It refuses another with advice.
func listsOnly(advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) == 1 && args[0] == "list" {
			return nil
		}
		return usagef("unknown command %q: %s", args[0], advice)
	}
}

func newJobsStop() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop ID",
		Short: "Stop a job",
		Long: `Stop a job, whichever process and agent has it. What it has done so far stays done,
so its outcome is unknown. A job that has ended stays as it is.`,
		Example: `  toolsidecar jobs stop job_k3v7qw2mzr5a`,
		Args:    argsBetween(1, 1),
	}
	f := &jobStopFlags{setup: addSetup(cmd)}
	cmd.Flags().BoolVar(&f.json, "json", false, "print the job as it then stands")
	cmd.ValidArgsFunction = firstArgument(f.completeOpenJob)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		return f.withAnyAgent(ctx, func(rt *dyntools.Runtime) error { return f.stop(ctx, rt, args[0]) })
	}
	return cmd
}

func (f *listFlags) showJobs(ctx context.Context, rt *dyntools.Runtime) error {
	list, err := rt.Jobs(protocol.JobListParams{Agent: f.listedAgent(), ThreadID: string(f.thread)}).Wait(ctx)
	switch {
	case err != nil:
		return err
	case len(list.Jobs) == 0:
		return f.printEmpty(ctx, rt, "No jobs")
	case f.json:
		return printJSON(list.Jobs)
	}
	return printColumns(f.jobColumns(), list.Jobs)
}

func (s *setup) jobs(ctx context.Context, thread string) ([]protocol.Job, error) {
	var list protocol.JobList
	err := s.withState(ctx, func(rt *dyntools.Runtime) (err error) {
		list, err = rt.Jobs(protocol.JobListParams{ThreadID: thread}).Wait(ctx)
		return err
	})
	return list.Jobs, err
}

func (f *listFlags) jobColumns() []console.Column[protocol.Job] {
	type job = protocol.Job
	when := timeFormat()
	return []console.Column[job]{
		{Heading: "ID", Cell: func(j job) string { return j.ID }},
		{Heading: "STARTED", Cell: func(j job) string { return when(j.CreatedAt) }},
		{Heading: "TIME", Cell: timeTakenBy},
		agentColumn(f, func(j job) string { return j.Agent }),
		{Heading: "THREAD", Cell: func(j job) string { return clip(j.ThreadID, 40) }, Yield: 3, Spare: true},
		{Heading: "TOOL", Cell: func(j job) string { return j.Tool }},
		{Heading: "STATE", Cell: func(j job) string { return string(j.State) }},
		{Heading: "ARGUMENTS", Cell: func(j job) string { return clip(compactJSON(j.Arguments), 60) }, Yield: 2},
		{Heading: "PROGRESS", Cell: latestOf, Yield: 1, Label: "→ "},
	}
}

func timeTakenBy(job protocol.Job) string {
	end := job.EndedAt
	if end.IsZero() {
		end = time.Now()
	}
	return max(end.Sub(job.CreatedAt), 0).Round(time.Second).String()
}

// latestOf returns what a person most needs to know of a job.
func latestOf(job protocol.Job) string {
	switch {
	case job.Question != nil:
		return fmt.Sprintf("asks %s: %s", job.Question.ID, clip(job.Question.Title, 60))
	case job.Reason != "":
		return job.Reason.Explain()
	}
	return clip(job.Progress, 80)
}

func (f *jobStopFlags) stop(ctx context.Context, rt *dyntools.Runtime, id string) error {
	before, err := rt.Job(id).Wait(ctx)
	if err != nil {
		return err
	}
	job, err := rt.StopJob(protocol.JobStopParams{ID: id, By: userName()}).Wait(ctx)
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(job)
	}
	text := fmt.Sprintf("Stopped %s (%s).", job.ID, job.Tool)
	if before.State.Ended() || job.State == protocol.CallCompleted || job.State == protocol.CallFailed {
		text = fmt.Sprintf("%s (%s) had already ended: %s.", job.ID, job.Tool, job.State)
	}
	return printLines(text)
}

func (s *setup) completeOpenJob(ctx context.Context) []string {
	var ids []string
	_ = s.withAnyAgent(ctx, func(rt *dyntools.Runtime) error { // Without a state there is nothing to offer.
		list, err := rt.Jobs(protocol.JobListParams{}).Wait(ctx)
		for _, job := range list.Jobs {
			if !job.State.Ended() {
				ids = append(ids, completion(job.ID, job.Agent, job.Tool+" "+clip(string(job.Arguments), 60)))
			}
		}
		return err
	})
	return ids
}
