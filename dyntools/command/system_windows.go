package command

import (
	"fmt"
	"io"
	"os"
	"time"
)

// endReading makes reads of a pipe fail after the timeout, unless cancel is called first.
// Pipes have no deadlines on Windows, but closing one cancels its read.
func endReading(pipe *os.File, timeout time.Duration) (cancel func()) {
	timer := time.AfterFunc(timeout, func() { _ = pipe.Close() })
	return func() { timer.Stop() }
}

// readBuffered has nothing to take from a pipe that endReading has closed.
func readBuffered(io.Writer, *os.File) {}

func describeExit(state *os.ProcessState) string {
	return fmt.Sprintf("The command failed with exit code %d.", state.ExitCode())
}
