//go:build unix

package command

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// largestPipe is the most that a pipe can hold without privileges.
const largestPipe = 1 << 20

// endReading makes reads of a pipe fail after the timeout. The caller calls cancel once the
// reads have ended.
func endReading(pipe *os.File, timeout time.Duration) (cancel func()) {
	_ = pipe.SetReadDeadline(time.Now().Add(timeout)) // it may be closed already
	return func() {}
}

// readBuffered takes what a pipe holds, without waiting. On a busy machine the
// deadline can pass before the command's last writes were read.
func readBuffered(to io.Writer, pipe *os.File) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		buffer := make([]byte, 64<<10)
		for total := 0; total < largestPipe; { // a child may write without end
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			_, _ = to.Write(buffer[:n])
			total += n
		}
	})
}

func describeExit(state *os.ProcessState) string {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal := status.Signal()
		return fmt.Sprintf("The command was killed by signal %d (%s).", signal, unix.SignalName(signal))
	}
	return fmt.Sprintf("The command failed with exit code %d.", state.ExitCode())
}
