package mcpserver

import (
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const (
	methodCall         = "tools/call"
	methodList         = "tools/list"
	methodListen       = "subscriptions/listen"
	methodElicit       = "elicitation/create"
	methodCancelled    = "notifications/cancelled"
	methodProgress     = "notifications/progress"
	methodAcknowledged = "notifications/subscriptions/acknowledged"
	methodToolsChanged = "notifications/tools/list_changed"
)

// read has the host's messages take effect, one after the other.
func (s *server) read() {
	for {
		f, ok := s.door.Read()
		if !ok || !s.door.Handle(func() { s.handle(f) }) {
			return
		}
	}
}

func (s *server) handle(f wire.Frame) {
	defer s.door.Wake()
	switch {
	case f.Response:
		s.elicited(f)
	case f.Fault != nil:
		s.fail(f.ID, f.Fault)
	case f.ID == wire.NullID:
		s.fail(f.ID, wire.BadID())
	case f.ID != "":
		if err := s.serve(f); err != nil {
			s.fail(f.ID, err)
		}
	case f.Method == methodCancelled: // No other notification matters.
		s.cancel(f)
	}
}

// serve sees to a request's reply, or returns the error that is to be it.
func (s *server) serve(f wire.Frame) error {
	switch f.Method {
	case methodCall:
		return s.call(f)
	case methodList:
		return s.list(f)
	case methodListen:
		return s.subscribe(f)
	}
	result, err := s.sdk.ask(f.Method, f.Params.Clone())
	if err == nil {
		s.reply(f.ID, result)
	}
	return err
}

// paramsOf reads a request's params, which may be absent, and finds out who sent
// them. shape says, for the error, what they must hold.
func paramsOf[T interface{ meta() meta }](s *server, f wire.Frame, shape string) (T, host, error) {
	params, err := lenient.Decode[T](f.Params)
	if err != nil && f.Params != nil {
		return params, host{}, protocol.Errorf(protocol.InvalidInput, "params must be an object in which %s", shape)
	}
	h, err := s.sdk.vet(params.meta())
	return params, h, err
}
