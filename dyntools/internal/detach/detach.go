// Package detach starts a process that outlives this one.
package detach

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Start starts a process that outlives this one, and that no signal for this one's
// group or terminal reaches. It returns the process's stdout, which the caller must close.
// exited is given the result of cmd.Wait, unless this process has ended by then.
func Start(cmd *exec.Cmd, exited func(error)) (stdout io.ReadCloser, err error) {
	reading, writing, err := os.Pipe() // Wait would close the one from StdoutPipe before it is read.
	if err != nil {
		return nil, err
	}
	defer writing.Close() //nolint:errcheck // The process has its own copy.
	cmd.Stdout = writing
	cmd.SysProcAttr = detached()
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, reading.Close())
	}
	go func() { exited(cmd.Wait()) }() // Nobody can wait for this, since the process is to outlive all.
	return reading, nil
}

// SurviveClosedStdout has a write to a closed stdout fail, where it would end the process.
// That holds until stop is called, and is not passed on to children.
func SurviveClosedStdout() (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGPIPE)
	return func() { signal.Stop(signals) }
}
