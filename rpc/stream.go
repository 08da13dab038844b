package rpc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

// stream is the connection's jsonrpc2.ObjectStream. The library's own streams
// hang up on a bad line, change odd ids, and parse params several times. So
// this one parses each line itself and shows the connection only an id and a
// method, and it takes what the connection has marshalled as it is.
//
// An id travels through the connection as a string that holds its JSON text.
type stream struct {
	lines     *lines.Reader
	lineLimit int
	parser    parser
	// throttle is called before each line is read, and atEnd after the last.
	throttle func()
	atEnd    func(error)
	// handle takes calls directly, which spares them the cost of being shown.
	handle func(*jsonrpc2.Request)
	// The end of input is held back until released is closed, since the
	// connection then drops what is in flight.
	released <-chan struct{}

	// current is the frame being handled. The connection reads and handles on
	// one goroutine.
	current frame
	shown   []byte

	out *output
	// result is that of a response which the connection sends with none.
	result protocol.CallResult
	// sending is the message being sent. The connection holds a lock meanwhile.
	sending struct {
		request  *jsonrpc2.Request
		response *jsonrpc2.Response
	}
}

func (s *stream) ReadObject(message any) error {
	for {
		s.current = frame{}
		s.parser.release()
		s.throttle()
		select {
		case <-s.released:
			return io.EOF
		default:
		}
		line, err := s.lines.Borrow()
		handle := true
		switch {
		case errors.Is(err, lines.ErrTooLong):
			s.current = s.parser.refuse(line, fmt.Sprintf("the line is longer than %d bytes", s.lineLimit))
		case err != nil:
			s.atEnd(err)
			<-s.released
			return io.EOF
		default:
			s.current, handle = s.parser.parse(line)
		}
		if f := s.current; f.call != nil && f.id != "" {
			s.handle(&jsonrpc2.Request{Method: f.method, ID: jsonrpc2.ID{Str: f.id, IsString: true}})
		} else if handle {
			return s.show(message)
		}
	}
}

func (s *stream) show(message any) error {
	f := &s.current
	s.shown, _ = jsontext.AppendQuote(append(s.shown[:0], `{"method":`...), cmp.Or(f.method, "invalid")) // the parser has seen to the UTF-8
	if f.id != "" {
		s.shown, _ = jsontext.AppendQuote(append(s.shown, `,"id":`...), f.id)
	}
	s.shown = append(s.shown, '}')
	if m, ok := message.(json.Unmarshaler); ok {
		return m.UnmarshalJSON(s.shown)
	}
	return json.Unmarshal(s.shown, message)
}

func (s *stream) onSend(request *jsonrpc2.Request, response *jsonrpc2.Response) {
	s.sending.request, s.sending.response = request, response
}

// WriteObject never fails, since the connection would close. The output keeps
// its own error.
func (s *stream) WriteObject(any) error {
	request, response := s.sending.request, s.sending.response
	s.onSend(nil, nil)
	switch {
	case request != nil:
		s.out.line(`{"jsonrpc":"2.0","method":"`, request.Method, `","params":`, *request.Params)
	case response.Error != nil:
		body, _ := json.Marshal(response.Error) // it holds JSON already
		s.out.line(`{"jsonrpc":"2.0","id":`, response.ID.Str, `,"error":`, body)
	case response.Result == nil:
		s.out.result(response.ID.Str, &s.result)
	default:
		s.out.line(`{"jsonrpc":"2.0","id":`, response.ID.Str, `,"result":`, *response.Result)
	}
	return nil
}

// Close leaves the reader and the writer to their owner.
func (s *stream) Close() error { return nil }

// yielding lets the calls that were just read run on this thread, before a read
// blocks it. They would otherwise wait for another thread to wake.
type yielding struct {
	io.Reader
	// Amid a line more is on its way, and a yield to tools that compute would hold
	// up an interrupt behind it.
	atLineEnd bool
}

func (y *yielding) Read(p []byte) (int, error) {
	if y.atLineEnd {
		runtime.Gosched()
	}
	n, err := y.Reader.Read(p)
	y.atLineEnd = n > 0 && p[n-1] == '\n'
	return n, err
}
