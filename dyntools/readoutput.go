package dyntools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/kept"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has the two ways to read a kept output: the model's and the person's.

const readOutputDescription = "Read the whole output of an earlier call or of a job, when its result was cut " +
	"or was too long to print. It gives numbered lines, under 10 kB at a time. To find a failure in a long log, " +
	"use grep, and do not run the tool again."

const readOutputSchema = `{"type":"object","additionalProperties":false,"properties":{
"id":{"type":"string","description":"An output's id (out_…) or a job's (job_…). Default: this thread's latest output."},
"job":{"type":"string","description":"Another name for id."},
"grep":{"type":"string","description":"Give only lines with this text or regular expression, and 3 around each."},
"offset":{"type":"integer","description":"The first line to read or search, from 1. -20 means the last 20 lines."},
"limit":{"type":"integer","description":"The most lines to give or, with grep, the most matches."},
"column":{"type":"integer","description":"For a very long line: the byte of the line at offset to start from."}}}`

// outputQuery has the arguments of read_output. The numbers are floats, so that none is too large.
type outputQuery struct {
	ID, Job, Grep         string
	Offset, Limit, Column float64
}

func readOutputTool() *Tool {
	return NewTool(protocol.ToolReadOutput, readOutputDescription, []byte(readOutputSchema), readOutput, ReadOnly())
}

func readOutput(ctx context.Context, call *Call) (Result, error) {
	x := call.execution
	asked, err := decodeValue[outputQuery](call.Arguments)
	if err != nil {
		return Result{}, invalidArguments(err)
	}
	find := persist.FindOutput{ID: strings.TrimSpace(cmp.Or(asked.ID, asked.Job)), ThreadID: call.ThreadID}
	about, text, err := x.rt.openOutput(ctx, find)
	if missing, ok := errors.AsType[*protocol.Error](err); ok {
		return Failure("Nothing was read: %s.", missing.Message), nil
	} else if err != nil {
		return Result{}, err
	}
	defer text.Close()
	if about.Shared && text.Size() == 0 { // A job with output guardrails stores nothing before its end.
		state, err := x.rt.jobState(ctx, about.ID)
		if err != nil {
			return Result{}, err
		}
		about.Growing = !state.Ended()
	}
	page, err := text.Read(ctx, about, kept.Query{
		Grep:   asked.Grep,
		Offset: wholeNumber(asked.Offset),
		Limit:  wholeNumber(asked.Limit),
		Column: wholeNumber(asked.Column),
		Size:   min(x.shortText(), x.rt.options.OutputLimit),
		Mask:   x.rt.options.Secrets.Mask,
	})
	return Text(page), err
}

func wholeNumber(n float64) int64 {
	const largest = 1 << 53
	return int64(max(min(n, largest), -largest))
}

// openOutput fails as [protocol.NotFound] if there is nothing to read. An output of another
// lineage or agent gets the same words as one that never was.
func (rt *Runtime) openOutput(ctx context.Context, find persist.FindOutput) (persist.Output, *kept.Text, error) {
	named := find.ID
	find.ID = protocol.OutputID(named)
	if err := rt.queue.Do(ctx, &find); err != nil {
		return persist.Output{}, nil, err
	}
	var missing string
	switch {
	case !find.Found && named == "":
		missing = "this thread has no kept output; only a job's is kept, and one that is over 10 kB or was cut"
	case !find.Found:
		missing = fmt.Sprintf("there is no output %.80q; the id may be wrong, or its retention over", named)
	case find.Output.Removed:
		missing = fmt.Sprintf("the output %s has been removed to make room for newer ones", find.Output.ID)
	default:
		text, err := kept.Open(rt.store, find.Output.ID)
		return find.Output, text, err
	}
	return persist.Output{}, nil, protocol.Errorf(protocol.NotFound, "%s", missing)
}

// OutputThread returns the thread whose call made an output or a job, or fails as
// [protocol.NotFound]. It waits for the store.
func (rt *Runtime) OutputThread(id string) (threadID string, err error) {
	find := &persist.FindOutput{ID: protocol.OutputID(id)}
	if err := <-rt.queue.Begin(find); err != nil {
		return "", err
	}
	if !find.Found {
		return "", protocol.Errorf(protocol.NotFound, "there is no output %.80q", id)
	}
	return find.Output.ThreadID, nil
}

// OutputCopy says what [Runtime.CopyOutput] is to do.
type OutputCopy struct {
	// ID is that of a kept output, or of a job.
	ID string
	// Follow goes on with what a job prints, until the job has ended.
	Follow bool
	// ForTerminal leaves out colour codes and other control characters.
	ForTerminal bool
	// OnState, unless it is nil, is told each new state of a followed job, after its output so far.
	OnState func(protocol.CallState)
}

// followInterval is how often a followed output is looked at.
const followInterval = 100 * time.Millisecond

// CopyOutput writes a kept output of any of the agent's threads, or fails as [protocol.NotFound].
func (rt *Runtime) CopyOutput(ctx context.Context, to io.Writer, what OutputCopy) error {
	if what.ForTerminal {
		to = &kept.TerminalWriter{To: to}
	}
	var state, told protocol.CallState
	for at := int64(0); ; {
		var err error
		if what.Follow { // The state comes first, so that the last copy has all.
			if state, err = rt.jobState(ctx, what.ID); err != nil {
				return err
			}
		}
		about, err := rt.copyOutputFrom(ctx, to, what.ID, &at)
		if err == nil && state != told && what.OnState != nil {
			told = state
			what.OnState(state)
		}
		switch {
		case err != nil:
			return err
		case what.Follow && (!state.Ended() || about.Growing):
		case about.Size > at:
			return fmt.Errorf("the last %d bytes of %s could not be kept", about.Size-at, about.ID)
		default:
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followInterval):
		}
	}
}

// jobState returns the state of an output's job. An output of no job counts as completed.
func (rt *Runtime) jobState(ctx context.Context, id string) (protocol.CallState, error) {
	job, err := rt.Job(id).Wait(ctx)
	if errors.Is(err, protocol.NotFound) {
		return protocol.CallCompleted, nil
	}
	return job.State, err
}

// copyOutputFrom writes what an output has past a byte, and moves that to its end.
func (rt *Runtime) copyOutputFrom(ctx context.Context, to io.Writer, id string, at *int64) (persist.Output, error) {
	about, text, err := rt.openOutput(ctx, persist.FindOutput{ID: id})
	if err != nil {
		return about, err
	}
	defer text.Close()
	err = text.CopyFrom(to, *at)
	*at = max(*at, text.Size())
	return about, err
}
