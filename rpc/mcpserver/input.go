package mcpserver

import (
	"errors"
	"io"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
	"github.com/toolsidecar/toolsidecar/rpc/internal/throttle"
)

// read has the messages of in take effect, one after the other.
func (s *server) read(in io.Reader) {
	reader := lines.NewReader(in, s.options.Limits.Line)
	for more := true; more; {
		s.throttle.Wait(s.ctx)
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
		s.handle(oversized(line, protocol.Errorf(protocol.TooLarge, "the line is longer than %d bytes", s.options.Limits.Line)))
	case err != nil:
		s.atEnd(err)
		return false
	default:
		s.handle(parse(line, s.options.Limits.Depth))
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

func (s *server) full() bool {
	return throttle.Full(s.rt, s.options.Limits.QueuedCalls, s.options.Limits.QueuedBytes)
}
