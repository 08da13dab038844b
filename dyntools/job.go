package dyntools

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Jobs lists the jobs of all processes, oldest first.
func (rt *Runtime) Jobs(params protocol.JobListParams) *Pending[protocol.JobList] {
	return refused[protocol.JobList](rt, errors.ErrUnsupported)
}

// StopJob stops a job, whichever process has it, and gives it as it then stands. One that has
// ended stays as it is. It fails as [protocol.NotFound] if there is no such job.
func (rt *Runtime) StopJob(params protocol.JobStopParams) *Pending[protocol.Job] {
	return refused[protocol.Job](rt, errors.ErrUnsupported)
}

// Job returns one job, or fails as [protocol.NotFound].
func (rt *Runtime) Job(id string) *Pending[protocol.Job] {
	return refused[protocol.Job](rt, errors.ErrUnsupported)
}

// Worker is a program that runs one job for a runtime, and outlives it. The program must call [Work].
type Worker struct {
	// Command is the program and its words. It gets this process's environment and folder.
	Command []string
	// Setup is passed on to the program, which needs it to build the same tools.
	Setup []byte
}

// WorkOrder says what a [Worker]'s runtime must have.
type WorkOrder struct {
	// Tool is the one tool that it needs.
	Tool         string
	State, Agent string
	Setup        []byte
}

// Work is the whole life of a [Worker]. It reads its order from in, has open start a runtime for
// it, runs the job, and closes the runtime. It closes out as soon as it has the job. If ctx ends,
// the job is cut off.
func Work(ctx context.Context, in io.Reader, out io.WriteCloser, open func(WorkOrder) (*Runtime, error)) error {
	return errors.ErrUnsupported
}

func jobStatusTool() *Tool {
	run := func(context.Context, *Call) (Result, error) { return Result{}, errors.ErrUnsupported }
	return NewTool(protocol.ToolJobStatus, "A job's status.", json.RawMessage(`{"type":"object"}`), run, ReadOnly())
}

func jobStopTool() *Tool {
	run := func(context.Context, *Call) (Result, error) { return Result{}, errors.ErrUnsupported }
	return NewTool(protocol.ToolJobStop, "Stop a job.", json.RawMessage(`{"type":"object"}`), run, ReadOnly())
}
