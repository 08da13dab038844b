package main

import (
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// shortWait is about how long Go lets a blocked system call keep its processor.
const shortWait = 150 * time.Microsecond

// hostInput reads stdin. A read that blocks is the quickest way to get input that comes
// soon. But it keeps one of the scheduler's processors from the calls in flight, and on
// two cores journalled calls are then an eighth slower. So while several calls run and input
// is slow to come, hostInput first waits for it in Go's poller.
//
// The poller takes only files that do not block, and others may share stdin's mode. So it
// watches an epoll instance, which watches stdin.
type hostInput struct {
	epoll  syscall.RawConn
	status func() protocol.Status
	wait   time.Duration // the average of the latest reads
}

// newHostInput returns stdin itself if that cannot be watched, as a regular file cannot.
func newHostInput(status func() protocol.Status) io.Reader {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.Stdin
	}
	_ = unix.SetNonblock(epoll, true) // If this fails, so does each wait, and reads just block.
	file := os.NewFile(uintptr(epoll), "epoll")
	if unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, unix.Stdin, &unix.EpollEvent{Events: unix.EPOLLONESHOT}) != nil {
		_ = file.Close()
		return os.Stdin
	}
	conn, _ := file.SyscallConn() // It fails only for a nil file.
	return &hostInput{epoll: conn, status: status}
}

func (h *hostInput) Read(p []byte) (int, error) {
	began := time.Now()
	if h.wait > shortWait && h.status().Tasks > 1 {
		_ = h.epoll.Read(stdinIsReady) // After a failure the read itself waits.
	}
	n, err := os.Stdin.Read(p)
	h.wait += (min(time.Since(began), 8*shortWait) - h.wait) / 8
	return n, err
}

// stdinIsReady reports false only if the epoll instance will signal when stdin is.
func stdinIsReady(epoll uintptr) bool {
	events := []unix.EpollEvent{{Events: unix.EPOLLIN | unix.EPOLLONESHOT}}
	if unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, unix.Stdin, &events[0]) != nil {
		return true
	}
	ready, _ := unix.EpollWait(int(epoll), events, 0)
	return ready != 0
}
