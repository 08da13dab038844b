package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type jobsFlags struct {
	*setup
	thread nonEmpty
	json   bool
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
		Args:              listsOnly,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &jobsFlags{setup: addSetup(cmd)}
	cmd.Flags().Var(&f.thread, "thread", "show only the thread with this `ID`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print an array of jobs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.list(cmd.Context()) }
	cmd.AddCommand(newJobsStop())
	return cmd
}

// listsOnly takes the word list too, which other commands need.
func listsOnly(_ *cobra.Command, args []string) error {
	if len(args) == 0 || len(args) == 1 && args[0] == "list" {
		return nil
	}
	const advice = "unknown command %q: to stop a job use 'jobs stop ID', and to see its output 'toolsidecar output ID'"
	return usagef(advice, args[0])
}

func newJobsStop() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop ID",
		Short: "Stop a job",
		Long: `Stop a job, whichever process has it. What it has done so far stays done, so its
outcome is unknown. A job that has ended stays as it is.`,
		Example: `  toolsidecar jobs stop job_k3v7qw2mzr5a`,
		Args:    argsBetween(1, 1),
	}
	f := &jobsFlags{setup: addSetup(cmd)}
	cmd.Flags().BoolVar(&f.json, "json", false, "print the job as it then stands")
	cmd.ValidArgsFunction = firstArgument(f.completeOpenJob)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		return f.withState(ctx, func(rt *dyntools.Runtime) error { return f.stop(ctx, rt, args[0]) })
	}
	return cmd
}

func (f *jobsFlags) list(ctx context.Context) error {
	jobs, err := f.jobs(ctx, string(f.thread))
	switch {
	case errors.Is(err, errNoState):
		return printNothing(f.json, "No jobs: "+err.Error())
	case err != nil:
		return err
	case len(jobs) == 0:
		return printNothing(f.json, "No jobs")
	case f.json:
		return printJSON(jobs)
	}
	return printTable("ID\tSTARTED\tTIME\tTHREAD\tTOOL\tSTATE\tARGUMENTS\tPROGRESS", jobs, jobCells)
}

func (s *setup) jobs(ctx context.Context, thread string) ([]protocol.Job, error) {
	var list protocol.JobList
	err := s.withState(ctx, func(rt *dyntools.Runtime) (err error) {
		list, err = rt.Jobs(protocol.JobListParams{ThreadID: thread}).Wait(ctx)
		return err
	})
	return list.Jobs, err
}

func jobCells(job protocol.Job) []string {
	end := job.EndedAt
	if end.IsZero() {
		end = time.Now()
	}
	return []string{
		job.ID,
		job.CreatedAt.Local().Format(time.DateTime),
		max(end.Sub(job.CreatedAt), 0).Round(time.Second).String(),
		clip(job.ThreadID, 40),
		job.Tool,
		string(job.State),
		clip(string(job.Arguments), 60),
		latestOf(job),
	}
}

// latestOf returns what a person most needs to know of a job.
func latestOf(job protocol.Job) string {
	switch {
	case job.Question != nil:
		return fmt.Sprintf("asks %s: %s", job.Question.ID, clip(job.Question.Title, 60))
	case job.Reason != "":
		return job.Reason.Explain()
	}
	return cmp.Or(clip(job.Progress, 80), "-")
}

func (f *jobsFlags) stop(ctx context.Context, rt *dyntools.Runtime, id string) error {
	before, err := rt.Job(id).Wait(ctx)
	if err != nil {
		return err
	}
	job, err := rt.StopJob(protocol.JobStopParams{ID: id}).Wait(ctx)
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
	_, err = fmt.Println(console.Line(text))
	return err
}

func (s *setup) completeOpenJob(ctx context.Context) []string {
	jobs, _ := s.jobs(ctx, "") // Without a state there is nothing to offer.
	var ids []string
	for _, job := range jobs {
		if !job.State.Ended() {
			description := console.Line(job.Tool + " " + clip(string(job.Arguments), 60))
			ids = append(ids, cobra.CompletionWithDesc(job.ID, description))
		}
	}
	return ids
}
