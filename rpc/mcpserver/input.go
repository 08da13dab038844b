package mcpserver

import (
	"errors"
	"io"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

// read has the messages of in take effect, one after the other.
func (s *server) read(in io.Reader) {
	reader := lines.NewReader(in, s.options.LineLimit)
	for more := true; more; {
		s.throttle()
		line, err := reader.Next()
		more = s.take(line, err)
	}
}

// take reports whether to read on.
func (s *server) take(line []byte, err error) bool {
	s.handling.Lock()
	defer s.handling.Unlock()
	switch {
	case s.closed:
		return false
	case errors.Is(err, lines.ErrTooLong):
		s.handle(oversized(line, protocol.Errorf(protocol.TooLarge, "the line is longer than %d bytes", s.options.LineLimit)))
	case err != nil:
		s.atEnd(err)
		return false
	default:
		s.handle(parse(line, s.options.DepthLimit))
	}
	s.out.wake(s.rt)
	return true
}

func (s *server) handle(f frame) {
	switch {
	case f.isResponse():
		s.elicited(f)
	case f.fault != nil:
		s.out.put(failure(f.ID, f.fault))
	case f.ID != nil:
		if err := s.serve(f); err != nil {
			s.out.put(failure(f.ID, err))
		}
	case f.Method == methodCancelled: // no other notification matters
		s.cancel(f)
	}
}

// serve sees to a request's reply, or returns the error that is to be it.
func (s *server) serve(f frame) error {
	switch f.Method {
	case methodCall:
		return s.call(f)
	case methodList:
		return s.list(f)
	case methodListen:
		return s.subscribe(f)
	}
	result, err := s.sdk.ask(f.Method, f.Params)
	if err == nil {
		s.out.put(success(f.ID, result))
	}
	return err
}

// patience is how long reading pauses for calls that do not end.
const patience = time.Second

// throttle pauses reading while too much waits. If that is for calls that do
// not end, and not for the host, it goes on after a while and sets s.overflowing:
// the cancellation that would end them may be among the unread lines.
func (s *server) throttle() {
	for s.full() {
		if s.overflowing && !s.out.writing.Load() || s.ctx.Err() != nil {
			return
		}
		s.overflowing = !s.awaitEnding() && !s.out.writing.Load()
	}
	s.overflowing = false
}

// awaitEnding reports whether room was made, or a call ended, in time.
func (s *server) awaitEnding() bool {
	before, deadline := s.endedCalls(), time.After(patience)
	for s.full() && s.endedCalls() == before {
		select {
		case <-s.out.flushed:
		case <-deadline:
			return false
		case <-s.ctx.Done():
			return false
		}
	}
	return true
}

func (s *server) endedCalls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended
}

func (s *server) full() bool {
	calls, bytes := s.rt.Backlog()
	return calls >= s.options.QueueLimit || bytes >= s.options.QueueBytes
}
