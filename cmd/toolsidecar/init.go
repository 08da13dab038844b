package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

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
		Args: argsBetween(0, 1),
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
		return errors.Join(f.allTools(interruptible, rt), rt.Close())
	}
	return errors.Join(f.oneTool(interruptible, rt, args[0]), rt.Close())
}

func (f *initFlags) oneTool(ctx context.Context, rt *dyntools.Runtime, tool string) error {
	job, err := f.act(ctx, rt, tool)
	if err != nil {
		return err
	}
	if f.json {
		err = printJSON(job)
	}
	return errors.Join(err, f.report(job))
}

// allTools acts on every tool that has an init job. A failure does not stop the others.
func (f *initFlags) allTools(ctx context.Context, rt *dyntools.Runtime) error {
	list, err := rt.Tools().Wait(ctx)
	if err != nil {
		return err
	}
	tools := slices.DeleteFunc(list.Tools, func(t protocol.Tool) bool { return !t.SupportsInit })
	if len(tools) == 0 {
		return printNothing(f.json, "No tool has anything to prepare")
	}
	jobs := []protocol.InitJob{}
	var errs []error
	for _, tool := range tools {
		job, err := f.act(ctx, rt, tool.Name)
		if errors.Is(err, protocol.NotFound) {
			fmt.Fprintf(os.Stderr, "%s: no job yet\n", tool.Name)
			continue
		}
		if err == nil {
			jobs = append(jobs, job)
			err = f.report(job)
		}
		errs = append(errs, err)
		if ctx.Err() != nil {
			break
		}
	}
	if f.json {
		errs = append(errs, printJSON(jobs))
	}
	return errors.Join(errs...)
}

// act reads, cancels or runs a tool's init job, as the flags say, and returns the job.
func (f *initFlags) act(ctx context.Context, rt *dyntools.Runtime, tool string) (protocol.InitJob, error) {
	params := protocol.InitParams{Tool: tool, Force: f.force}
	switch {
	case f.status:
		return rt.ReadInit(params).Wait(ctx)
	case f.cancel:
		job, err := rt.ReadInit(params).Wait(ctx)
		if err == nil && !job.State.Active() {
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
	return awaitInitJobs(ctx, rt, meter)[0], nil
}

// report prints an init job's state. If this command ran the job and it failed,
// report returns that as an error instead.
func (f *initFlags) report(job protocol.InitJob) error {
	if job.State == protocol.InitFailed && !f.status && !f.cancel {
		return errors.New(describeInitJob(job))
	} else if f.json {
		return nil
	}
	_, err := fmt.Println(describeInitJob(job))
	return err
}
