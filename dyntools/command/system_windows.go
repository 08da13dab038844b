package command

import (
	"fmt"
	"io"
	"os"
	"time"
)

// endReading makes reads of a pipe fail after patience, until it is called off.
// Pipes have no deadlines here, but closing one cancels its read.
func endReading(pipe *os.File, patience time.Duration) (callOff func()) {
	timer := time.AfterFunc(patience, func() { _ = pipe.Close() })
	return func() { timer.Stop() }
}

// readBuffered has nothing to take from a pipe that endReading has closed.
func readBuffered(io.Writer, *os.File) {}

func describeExit(state *os.ProcessState) string {
	return fmt.Sprintf("The command failed with exit code %d.", state.ExitCode())
}
