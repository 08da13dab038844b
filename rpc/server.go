// Package rpc serves a [dyntools.Runtime] as newline-delimited JSON-RPC: the
// sidecar protocol of docs/protocol.md.
package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"
	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// Options configure [Serve]. A zero field takes its default.
type Options struct {
	// ServerInfo is what initialize reports.
	ServerInfo protocol.Peer
	Limits     Limits
	// Log gets the warnings that belong to no request. Its zero value drops them.
	Log zerolog.Logger
}

// Limits bound what a door takes in. A field that is not positive takes its default.
type Limits struct {
	// Line is the longest line, in bytes. The default is 64 MiB.
	Line int
	// Depth is how deeply a line may nest. The default is 256, and JSON deeper than
	// 10,000 is never read.
	Depth int
	// QueuedCalls and QueuedBytes say how much may wait for a work slot or for the
	// host. The defaults are 4,096 and 256 MiB.
	QueuedCalls, QueuedBytes int
}

// WithDefaults returns the limits that apply.
func (l Limits) WithDefaults() Limits {
	return Limits{
		Line:        cmp.Or(max(l.Line, 0), 64<<20),
		Depth:       min(cmp.Or(max(l.Depth, 0), 256), 10_000),
		QueuedCalls: cmp.Or(max(l.QueuedCalls, 0), 4096),
		QueuedBytes: cmp.Or(max(l.QueuedBytes, 0), 256<<20),
	}
}

// maxLists bounds the pages of lists that wait, whose size is not known until they are read.
const maxLists = 8

// server is one connection.
type server struct {
	rt       *dyntools.Runtime
	options  Options
	door     *wire.Door
	conn     *jsonrpc2.Conn
	handlers map[string]handler
	lists    atomic.Int64 // pages that are being read or wait for the host

	// These belong to the connection's reading goroutine.
	client string
	// shutdown is set from when that request is read until the door is told of it.
	shutdown *drained

	// result is the buffer of replyToCall.
	result json.RawMessage
}

// Serve answers the messages of in on out, and closes rt before it returns.
//
// At the end of in, running calls and init jobs finish first. When ctx ends
// or out fails, they are stopped. In both cases calls that wait on a person are
// detached. It also returns after a shutdown request. Its errors are a failure
// to read, and that of [dyntools.Runtime.Unwritten]. A read of in may still be
// blocked when it returns, and what that yields is dropped.
func Serve(ctx context.Context, rt *dyntools.Runtime, in io.Reader, out io.Writer, options Options) error {
	options.ServerInfo.Name = cmp.Or(options.ServerInfo.Name, "toolsidecar")
	s := &server{rt: rt, options: options}
	s.door = wire.Open(ctx, rt, &yielding{Reader: in}, out, wire.Limits(options.Limits.WithDefaults()))
	s.door.In.Reserve()
	s.door.AwaitsInit = true
	s.door.AlsoFull = func() bool { return s.lists.Load() >= maxLists }
	s.handlers = s.methods()
	s.connect()
	defer s.conn.Close() //nolint:errcheck // It fails only if it is closed.
	s.door.Shutdown()
	return s.door.Close(options.Log)
}

// connect starts the connection, and has the runtime's events sent on it.
func (s *server) connect() {
	// The connection reads from the moment that it is made, before s.conn is set.
	ready := make(chan struct{})
	defer close(ready)
	stream := &stream{out: s.door.Out, closed: make(chan struct{})}
	stream.refuse = func(id jsonrpc2.ID, err error) { s.door.Handle(func() { s.post(id, nil, err) }) }
	stream.read = func() (wire.Frame, bool) {
		<-ready
		return s.read()
	}
	s.conn = jsonrpc2.NewConn(context.WithoutCancel(s.door.Context()), stream, s,
		jsonrpc2.OnRecv(stream.onRecv), jsonrpc2.OnSend(stream.onSend), jsonrpc2.SetLogger(&s.options.Log))
	s.rt.Listen(dyntools.Events{
		Requested: func(i protocol.Interaction) { s.notify(protocol.MethodInteractionRequested, i) },
		Settled:   func(settled protocol.Settled) { s.notify(protocol.MethodInteractionSettled, settled) },
		Progress:  func(p protocol.Progress) { s.notify(protocol.MethodToolProgress, p) },
		Completed: func(c protocol.Completed, receipt dyntools.Receipt) {
			s.sign(receipt, s.notify(protocol.MethodCallCompleted, c))
		},
		InitUpdated:   func(job protocol.InitJob) { s.notify(protocol.MethodInitUpdated, job) },
		ToolsChanged:  func() { s.notify(protocol.MethodToolsChanged, protocol.Empty{}) },
		ConfigNotices: s.configNotices,
		Flush:         s.door.Out.Flush,
	})
}

func (s *server) configNotices(added []dyntools.ConfigNotice) {
	for _, notice := range added {
		if !notice.Reloaded {
			s.notify(protocol.MethodConfigNotice, protocol.ConfigNotice{File: notice.File, Message: notice.Message})
		}
	}
}

// read returns the host's next frame. After a shutdown request it first takes the
// lines that came with that request, so that each gets its reply.
func (s *server) read() (wire.Frame, bool) {
	if s.shutdown != nil && !s.door.In.HasLine() {
		s.door.StopAfter(s.shutdown, nil)
		s.shutdown = nil
	}
	return s.door.Read()
}

// notify reports whether the notification was queued. Like reply, it runs on the
// goroutine that gives the runtime's events.
func (s *server) notify(method string, params any) bool {
	s.door.Out.FlushIfLarge()
	err := s.conn.Notify(s.door.Context(), method, params)
	if err != nil && !errors.Is(err, jsonrpc2.ErrClosed) {
		s.options.Log.Error().Err(err).Str("method", method).Msg("a notification was not sent")
	}
	return err == nil
}

// reply sends the result, or the error if there is one. It reports whether the result was queued.
func (s *server) reply(id jsonrpc2.ID, result any, err error) bool {
	if id.Str == "" {
		if err != nil {
			s.options.Log.Warn().Err(err).Msg("a request with no id failed")
		}
		return false
	}
	s.door.Out.FlushIfLarge()
	if err == nil {
		err = s.conn.Reply(s.door.Context(), id, result)
	}
	if err != nil {
		e := protocol.AsError(err)
		failure := &jsonrpc2.Error{Code: int64(e.Code), Message: e.Message}
		failure.SetError(e.Data)
		_ = s.conn.ReplyWithError(s.door.Context(), id, failure) // It fails only after Serve has returned.
	}
	return err == nil
}

// replyToCall is reply for a call. It encodes content items itself, since they may be large.
func (s *server) replyToCall(id jsonrpc2.ID, result protocol.CallResult, err error) bool {
	if err != nil || result.ContentItems == nil || result.Caller != nil {
		return s.reply(id, result, err)
	}
	s.door.Out.FlushIfLarge()
	encoded := json.RawMessage(encodeResult(s.result, result))
	if cap(encoded) <= wire.MaxReused {
		s.result = encoded
	}
	return s.conn.SendResponse(s.door.Context(), &jsonrpc2.Response{ID: id, Result: &encoded}) == nil
}

// encodeResult returns the JSON of a result that has only content items. It may use
// the room of out. U+2028 and U+2029 are escaped, since some hosts end a line at them.
//
// The usual result, one text, is written by hand, because the JSON library escapes a
// byte at a time. With the library, echo with 1 MiB of text is about a fifth slower.
func encodeResult(out []byte, result protocol.CallResult) []byte {
	items := result.ContentItems
	if len(items) != 1 || items[0].Type != protocol.InputText || items[0].Text == nil {
		return wire.EncodeWith(result, items, jsontext.EscapeForJS(true))
	}
	out = append(out[:0], `{"contentItems":[{"type":"inputText","text":"`...)
	out = protocol.AppendEscaped(out, *items[0].Text)
	out = append(out, `"}],"success":`...)
	return append(strconv.AppendBool(out, result.Success), '}')
}

// sign sees to the receipt of an outcome that was just queued, or could not be.
func (s *server) sign(receipt dyntools.Receipt, queued bool) {
	switch {
	case !queued:
		receipt.Undelivered()
	case receipt.Needed():
		s.door.Out.Sign(receipt)
	}
}
