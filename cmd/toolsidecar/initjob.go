package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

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
