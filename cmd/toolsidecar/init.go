package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type initFlags struct {
	*setup
	force, status, cancel, json bool
}

func newInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [TOOL]",
		Short: "Prepare a tool, such as by indexing its documents",
		Long: `Run a tool's init job and wait for it. With no TOOL, prepare each tool that has one, in turn.

Progress goes to stderr, and the exit code is 1 if a job fails. Ctrl-C stops the
job, and the next goes on from what was done.`,
		Example: `  toolsidecar init
  toolsidecar init handbook --force
  toolsidecar init --status`,
		Args: between(0, 1),
	}
	f := &initFlags{setup: addSetup(cmd)}
	cmd.Flags().BoolVar(&f.force, "force", false, "redo what is already prepared")
	cmd.Flags().BoolVar(&f.status, "status", false, "start nothing, and show the latest job")
	cmd.Flags().BoolVar(&f.cancel, "cancel", false, "stop the active job, whichever process runs it")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the job, or with no TOOL an array of jobs")
	cmd.ValidArgsFunction = firstArgument(f.completeTool)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args) }
	return cmd
}

func (f *initFlags) run(ctx context.Context, args []string) error {
	if f.status && f.cancel || f.force && (f.status || f.cancel) {
		return usagef("give only one of --force, --status and --cancel")
	}
	cfg, err := f.load()
	if err != nil {
		return err
	}
	interruptible, stop := untilSignal(ctx)
	defer stop()
	rt, err := f.open(ctx, cfg)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		err = f.each(interruptible, rt)
	} else {
		var job protocol.InitJob
		if job, err = f.act(interruptible, rt, args[0]); err == nil && f.json {
			err = errors.Join(printJSON(job), f.verdict(job))
		} else if err == nil {
			err = f.verdict(job)
		}
	}
	return errors.Join(err, rt.Close())
}

// each acts on every tool that has an init job. One's failure does not stop the rest.
func (f *initFlags) each(ctx context.Context, rt *dyntools.Runtime) error {
	list, err := rt.Tools().Wait(ctx)
	if err != nil {
		return err
	}
	tools := slices.DeleteFunc(list.Tools, func(t protocol.Tool) bool { return !t.SupportsInit })
	if len(tools) == 0 {
		return printNothing(f.json, "No tool has anything to prepare")
	}
	jobs, errs := []protocol.InitJob{}, []error{}
	for _, tool := range tools {
		job, err := f.act(ctx, rt, tool.Name)
		if errors.Is(err, protocol.NotFound) {
			fmt.Fprintf(os.Stderr, "%s: no job yet\n", tool.Name)
			continue
		} else if err == nil {
			jobs, err = append(jobs, job), f.verdict(job)
		}
		if errs = append(errs, err); ctx.Err() != nil {
			break
		}
	}
	if f.json {
		errs = append(errs, printJSON(jobs))
	}
	return errors.Join(errs...)
}

func (f *initFlags) act(ctx context.Context, rt *dyntools.Runtime, tool string) (protocol.InitJob, error) {
	params := protocol.InitParams{Tool: tool, Force: f.force}
	switch {
	case f.status:
		return rt.ReadInit(params).Wait(ctx)
	case f.cancel:
		if job, err := rt.ReadInit(params).Wait(ctx); err == nil && !job.State.Active() {
			fmt.Fprintf(os.Stderr, "%s has no active job. This was its last:\n", tool)
			return job, nil
		}
		return rt.CancelInit(params).Wait(ctx)
	}
	meter := console.NewMeter(os.Stderr)
	rt.Listen(dyntools.Events{InitUpdated: meter.Update})
	job, err := rt.StartInit(params).Wait(context.WithoutCancel(ctx))
	if errors.Is(err, protocol.Conflict) {
		return job, fmt.Errorf("%w in another process; --status shows it, and --cancel stops it", err)
	} else if err != nil {
		return job, err
	}
	return awaitJobs(ctx, rt, meter)[0], nil
}

// verdict prints how a job stands. The failure of one that this command ran is
// an error.
func (f *initFlags) verdict(job protocol.InitJob) error {
	if job.State == protocol.InitFailed && !f.status && !f.cancel {
		return errors.New(describeJob(job))
	} else if f.json {
		return nil
	}
	_, err := fmt.Println(describeJob(job))
	return err
}

// awaitJobs shows this process's jobs until they have ended, and returns them.
// When ctx ends it suspends the runtime, which stops them.
func awaitJobs(ctx context.Context, rt *dyntools.Runtime, meter *console.Meter) []protocol.InitJob {
	defer context.AfterFunc(ctx, func() { rt.Suspend() })()
	meter.Show()
	_, _ = rt.AwaitInit().Wait(context.WithoutCancel(ctx)) // it cannot fail
	return meter.Jobs()
}

// finishJobs sees through the jobs that a call by hand has started, which would
// otherwise end with the process.
func finishJobs(ctx context.Context, rt *dyntools.Runtime, meter *console.Meter) error {
	if slices.ContainsFunc(meter.Jobs(), func(job protocol.InitJob) bool { return job.State.Active() }) && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "\nThe call started an init job. Waiting for it; Ctrl-C stops it, and the next goes on from there.")
	}
	var errs []error
	for _, job := range awaitJobs(ctx, rt, meter) {
		if job.State == protocol.InitFailed {
			errs = append(errs, errors.New(describeJob(job)))
		} else {
			fmt.Fprintln(os.Stderr, describeJob(job))
		}
	}
	return errors.Join(errs...)
}

func describeJob(job protocol.InitJob) string {
	text := fmt.Sprintf("%s: %s", job.Tool, job.State)
	if job.State == protocol.InitCompleted && job.StartedAt != nil {
		text += fmt.Sprintf(" in %v", job.CompletedAt.Sub(*job.StartedAt).Round(10*time.Millisecond))
	} else if p := job.Progress; p.TotalDocuments > 0 {
		text += fmt.Sprintf(" at %d/%d", p.DocumentsProcessed, p.TotalDocuments)
	}
	if job.ErrorDetail != nil {
		text += ": " + console.Line(*job.ErrorDetail)
	}
	if job.Message != "" && job.State == protocol.InitFailed {
		text += "\n  Its last message: " + console.Line(job.Message)
	} else if job.Message != "" {
		text += "\n  " + console.Line(job.Message)
	}
	return text
}

// addInitStatus fills in a list that was made without the state file.
func (s *setup) addInitStatus(ctx context.Context, tools []protocol.Tool) error {
	if !slices.ContainsFunc(tools, func(t protocol.Tool) bool { return t.SupportsInit }) {
		return nil
	}
	err := s.withState(ctx, func(rt *dyntools.Runtime) error {
		jobs, err := rt.InitJobs().Wait(ctx)
		protocol.SetInitStatus(tools, jobs)
		return err
	})
	if errors.Is(err, errNoState) {
		return nil
	}
	return err
}
