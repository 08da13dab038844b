package rpc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"runtime"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// stream is the connection's [jsonrpc2.ObjectStream]. Every request passes through
// it to the connection, and every reply and notification passes back.
//
// The library's own streams hang up on a bad line, and its JSON does not keep what
// the protocol promises. It refuses or changes an id such as null or 1.50. It also
// decodes params and encodes them again, which hides repeated names and bad UTF-8
// in a tool's arguments. So the parts of a message do not pass through its JSON. They
// enter a request in the connection's OnRecv hook, and leave a response in its OnSend
// hook, as the bytes that they are. An id is a string that holds its JSON text.
type stream struct {
	// read returns the next frame, and false at the end of input.
	read func() (wire.Frame, bool)
	// refuse answers a line that is no request.
	refuse func(jsonrpc2.ID, error)
	out    *wire.Writer
	closed chan struct{}

	// This belongs to the connection's reading goroutine.
	receiving wire.Message // from ReadObject until onRecv

	// sending is set from onSend until WriteObject, under the connection's lock.
	sending wire.Message
}

// ReadObject gives the connection the next request or notification.
func (s *stream) ReadObject(message any) error {
	for {
		f, ok := s.read()
		if !ok {
			// At the end of input the connection would drop the replies still to come.
			<-s.closed
		}
		select {
		case <-s.closed:
			return io.EOF
		default:
		}
		if id, fault := faultOf(f); fault != nil {
			s.refuse(jsonrpc2.ID{Str: id, IsString: true}, fault)
		} else if f.Method != "" { // Blank lines and responses are ignored.
			return s.decode(f, message)
		}
	}
}

// faultOf returns the error that a frame is answered with, if any, and the id for it.
func faultOf(f wire.Frame) (id string, fault error) {
	// Codex's notifications may quote a call's arguments, so they can nest as deeply as
	// a model likes. That must not keep a fence from being raised.
	raisesFence := f.Method == protocol.MethodItemCompleted || f.Method == protocol.MethodTurnCompleted
	if raisesFence && f.ID == "" && !f.Cut && errors.Is(f.Fault, protocol.TooLarge) {
		return "", nil
	}
	if f.Response { // Its id names no request of the host's.
		return wire.NullID, f.Fault
	}
	return cmp.Or(f.ID, wire.NullID), f.Fault
}

// decode has the connection make an empty request, for onRecv to fill in. The library reads
// each byte that it is given six times, so it is given as few as will do.
func (s *stream) decode(f wire.Frame, message any) error {
	s.receiving = f.Message
	return message.(json.Unmarshaler).UnmarshalJSON([]byte(`{"method":""}`))
}

// onRecv gives a request its method, id and params. The params are valid until the handler returns.
func (s *stream) onRecv(request *jsonrpc2.Request, _ *jsonrpc2.Response) {
	request.Method = s.receiving.Method
	request.ID = jsonrpc2.ID{Str: s.receiving.ID, IsString: true}
	request.Notif = s.receiving.ID == ""
	request.Params = new(json.RawMessage(s.receiving.Params))
	s.receiving = wire.Message{}
}

func (s *stream) onSend(request *jsonrpc2.Request, response *jsonrpc2.Response) {
	switch {
	case request != nil:
		s.sending = wire.Message{Method: request.Method, Params: jsontext.Value(*request.Params)}
	case response.Error != nil:
		failure, _ := json.Marshal(response.Error) // Its data is JSON already.
		s.sending = wire.Message{ID: response.ID.Str, Error: failure}
	default:
		s.sending = wire.Message{ID: response.ID.Str, Result: jsontext.Value(*response.Result)}
	}
}

// WriteObject queues the message. It never fails: a failed write stops the door.
func (s *stream) WriteObject(any) error {
	s.out.Send(s.sending)
	s.sending = wire.Message{}
	return nil
}

// Close ends ReadObject, and leaves the host's streams to their owner.
func (s *stream) Close() error {
	close(s.closed)
	return nil
}

// yielding lets a call that was just read run on this thread, before a read blocks it.
// The call would otherwise wait for another thread to wake. Without it, echo with one
// call at a time is about a tenth slower.
type yielding struct {
	io.Reader
	// It yields only after a read that gave one whole line. Otherwise more input is likely
	// on its way, and yielding to busy tools would hold up an interrupt that follows.
	oneLine bool
}

func (y *yielding) Read(p []byte) (int, error) {
	if y.oneLine {
		runtime.Gosched()
	}
	n, err := y.Reader.Read(p)
	y.oneLine = n > 0 && bytes.IndexByte(p[:n], '\n') == n-1
	return n, err
}
