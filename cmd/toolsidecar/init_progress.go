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

// awaitInitJobs shows the progress of this process's init jobs until they have ended,
// and returns them. If ctx ends first, it suspends the runtime, which stops them.
func awaitInitJobs(ctx context.Context, rt *dyntools.Runtime, meter *console.Meter) []protocol.InitJob {
	defer context.AfterFunc(ctx, func() { rt.Suspend() })()
	meter.Show()
	_, _ = rt.AwaitInit().Wait(context.WithoutCancel(ctx)) // This cannot fail.
	return meter.Jobs()
}

// finishInitJobs waits for the init jobs that a call from the command line started.
// They would otherwise be cut off when the process exits.
func finishInitJobs(ctx context.Context, rt *dyntools.Runtime, meter *console.Meter) error {
	isActive := func(job protocol.InitJob) bool { return job.State.Active() }
	if slices.ContainsFunc(meter.Jobs(), isActive) && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "\nThe call started an init job. "+
			"Waiting for it; Ctrl-C stops it, and the next goes on from there.")
	}
	var errs []error
	for _, job := range awaitInitJobs(ctx, rt, meter) {
		if job.State == protocol.InitFailed {
			errs = append(errs, errors.New(describeInitJob(job)))
		} else {
			fmt.Fprintln(os.Stderr, describeInitJob(job))
		}
	}
	return errors.Join(errs...)
}

func describeInitJob(job protocol.InitJob) string {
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
