package dyntools

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// callOutput is what one call keeps of its text. Its zero value costs nothing.
type callOutput struct{}

// shareOutput lets every process read the call's output, however short, from now on and as
// it grows. It is called, on any goroutine and perhaps more than once, in the process that
// runs the tool: before a background tool runs, and when another tool's call becomes a job.
func (w *work) shareOutput() {}

// outputEnd returns at most the last size bytes of a kept output, which may still be growing in
// another process, as the model may see them. It returns "" and nil if there is none.
func (rt *Runtime) outputEnd(id string, size int) (end string, kept *protocol.KeptOutput) {
	return "", nil
}

func readOutputTool() *Tool {
	run := func(context.Context, *Call) (Result, error) { return Result{}, errors.ErrUnsupported }
	return NewTool(protocol.ToolReadOutput, "Read a kept output.", json.RawMessage(`{"type":"object"}`), run, ReadOnly())
}
