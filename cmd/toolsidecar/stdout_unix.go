//go:build unix

package main

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// watchStdout calls closed when stdout loses its reader, which a process that
// writes nothing would not otherwise learn.
func watchStdout(closed func()) (stop func()) {
	woken, wake, err := os.Pipe()
	if err != nil {
		return func() {} // The next write will find a closed stdout.
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		watched := []unix.PollFd{
			{Fd: int32(unix.Stdout), Events: unix.POLLHUP},
			{Fd: int32(woken.Fd()), Events: unix.POLLIN},
		}
		_, err := unix.Poll(watched, -1)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(watched, -1)
		}
		if err == nil && watched[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			closed()
		}
	}()
	return func() {
		_ = wake.Close()
		<-done
		_ = woken.Close()
	}
}
