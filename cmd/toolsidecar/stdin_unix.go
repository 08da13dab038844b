//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// pollStdin has a host's pipe or socket read through Go's poller, until restore is called.
// A blocking read keeps one of the scheduler's processors from the calls that it has just
// read. With two cores, journalled calls are then a quarter slower.
//
// The mode belongs to all who share the stream. So a terminal is left alone, and so is a
// socket that also serves as stdout or stderr, whose writes must block.
func pollStdin() (restore func()) {
	in, err := os.Stdin.Stat()
	out, _ := os.Stdout.Stat()
	log, _ := os.Stderr.Stat()
	if err != nil || in.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 || os.SameFile(in, out) || os.SameFile(in, log) {
		return func() {}
	}
	flags, err := unix.FcntlInt(0, unix.F_GETFL, 0)
	if err != nil || flags&unix.O_NONBLOCK != 0 { // Go polls such a stdin by itself.
		return func() {}
	}
	copied, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	_ = unix.SetNonblock(copied, true) // If this fails, reads block as before.
	blocking := os.Stdin
	os.Stdin = os.NewFile(uintptr(copied), blocking.Name())
	return func() { _ = unix.SetNonblock(int(blocking.Fd()), false) }
}
