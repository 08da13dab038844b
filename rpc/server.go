// Package rpc serves a [dyntools.Runtime] as newline-delimited JSON-RPC: the
// sidecar protocol of docs/protocol.md.
package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
	"github.com/toolsidecar/toolsidecar/rpc/internal/throttle"
)

// Options configure [Serve]. A zero field takes its default.
type Options struct {
	// ServerInfo is what initialize reports.
	ServerInfo protocol.Peer
	Limits     Limits
	// Log hears of what no request can be told. Its zero value drops all.
	Log zerolog.Logger
}

func (o Options) withDefaults() Options {
	o.ServerInfo.Name = cmp.Or(o.ServerInfo.Name, "toolsidecar")
	o.Limits = o.Limits.WithDefaults()
	return o
}

// server is one connection.
type server struct {
	rt      *dyntools.Runtime
	options Options
	conn    *jsonrpc2.Conn
	stream  *stream
	out     *output
	ctx     context.Context
	stop    context.CancelCauseFunc // ends Serve
	lists   atomic.Int64            // pages that are being read or wait for the host

	// handling is held while a message takes effect. It guards closed.
	handling sync.Mutex
	closed   bool

	// The reader's alone.
	throttle *throttle.Throttle
	client   string

	// shutdown is set from when that request is read until the end of the server
	// is arranged. Only the reader touches it.
	shutdown *drained
}

// Serve answers the messages of in on out, and closes rt before it returns.
//
// At the end of in, running calls and init jobs finish first. When ctx ends
// or out fails, they are stopped. In both cases calls that wait on a person are
// detached. It also returns after a shutdown request. Its errors are a failure
// to read, and that of [dyntools.Runtime.Unwritten]. A read of in may still be
// blocked when it returns, and what that yields is dropped.
func Serve(ctx context.Context, rt *dyntools.Runtime, in io.Reader, out io.Writer, options Options) error {
	s := &server{rt: rt, options: options.withDefaults()}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	s.out = newOutput(out, func(error) { s.stop(nil) })
	s.throttle = &throttle.Throttle{Full: s.full, Writing: s.out.writing.Load, Flushed: s.out.flushed}
	s.stream = &stream{
		lines: lines.NewReader(&yielding{Reader: in}, s.options.Limits.Line), lineLimit: s.options.Limits.Line, parser: parser{depthLimit: s.options.Limits.Depth},
		throttle: s.beforeLine, atEnd: s.atEnd, handle: s.handle, out: s.out,
	}
	s.stream.lines.Reserve()
	released := make(chan struct{})
	defer close(released)
	s.stream.released = released

	s.handling.Lock()
	s.conn = jsonrpc2.NewConn(context.WithoutCancel(ctx), s.stream, s, jsonrpc2.OnSend(s.stream.onSend), jsonrpc2.SetLogger(&s.options.Log))
	defer s.conn.Close() //nolint:errcheck // it fails only if it is closed
	s.listen()
	s.handling.Unlock()

	<-s.ctx.Done()
	rt.Suspend()
	s.handling.Lock()
	s.closed = true
	s.handling.Unlock()
	if err := rt.Close(); err != nil {
		s.options.Log.Warn().Err(err).Msg("the sidecar did not end cleanly")
	}
	if unread, ok := errors.AsType[*readError](context.Cause(s.ctx)); ok {
		return errors.Join(fmt.Errorf("read input: %w", unread.error), rt.Unwritten())
	}
	return rt.Unwritten()
}

type readError struct{ error }

// atEnd lets the calls that were read finish, and then the init jobs.
func (s *server) atEnd(err error) {
	if errors.Is(err, io.EOF) {
		err = nil
	} else {
		err = &readError{err}
	}
	s.handling.Lock()
	defer s.handling.Unlock()
	if !s.closed {
		s.rt.Finish().Then(func(protocol.Empty, error) {
			s.rt.AwaitInit().Then(func(protocol.Empty, error) {
				s.rt.Suspend().Then(func(protocol.Empty, error) { s.stopWhenWritten(err) })
			})
		})
	}
}

// beforeLine runs on the reader. It ends the server after a shutdown, once the
// requests that came with it have been handled, so that each gets its reply.
func (s *server) beforeLine() {
	if s.shutdown != nil && !s.stream.lines.HasLine() {
		s.shutdown.Then(func(protocol.Empty, error) { s.stopWhenWritten(nil) })
		s.shutdown = nil
	}
	s.throttle.Wait(s.ctx)
}

// stopWhenWritten ends Serve once the host has taken all that is queued, however
// slowly it reads.
func (s *server) stopWhenWritten(cause error) {
	s.rt.Post(0, func() {
		s.out.flush()
		s.stop(cause)
	})
}

func (s *server) listen() {
	s.rt.Listen(dyntools.Events{
		Requested: func(i protocol.Interaction) { s.notify(protocol.MethodInteractionRequested, i) },
		Settled:   func(settled protocol.Settled) { s.notify(protocol.MethodInteractionSettled, settled) },
		Progress:  func(p protocol.Progress) { s.notify(protocol.MethodToolProgress, p) },
		Completed: func(c protocol.Completed, receipt dyntools.Receipt) {
			s.sign(receipt, s.notify(protocol.MethodCallCompleted, c))
		},
		InitUpdated: func(job protocol.InitJob) { s.notify(protocol.MethodInitUpdated, job) },
		Flush:       s.out.flush,
	})
}

// notify and reply run on the runtime's delivery goroutine. They report whether
// the message is in the output's buffer.
func (s *server) notify(method string, params any) bool {
	err := s.conn.Notify(s.ctx, method, params)
	if err != nil && !errors.Is(err, jsonrpc2.ErrClosed) {
		s.options.Log.Error().Err(err).Str("method", method).Msg("a notification was not sent")
	}
	return err == nil
}

func (s *server) reply(id jsonrpc2.ID, result any, err error) bool {
	if id.Str == "" { // the request had none
		if err != nil {
			s.options.Log.Warn().Err(err).Msg("a request with no id failed")
		}
		return false
	}
	if err == nil {
		if err = s.conn.Reply(s.ctx, id, result); err == nil {
			return true
		}
	}
	e := protocol.AsError(err)
	wire := &jsonrpc2.Error{Code: int64(e.Code), Message: e.Message}
	wire.SetError(e.Data)
	_ = s.conn.ReplyWithError(s.ctx, id, wire) // fails only after Serve has returned
	return false
}

// replyToCall spares most results the connection's marshalling.
func (s *server) replyToCall(id jsonrpc2.ID, result protocol.CallResult, err error) bool {
	if err != nil || !streamable(result) {
		return s.reply(id, result, err)
	}
	s.stream.result = result
	defer func() { s.stream.result = protocol.CallResult{} }()
	return s.conn.SendResponse(s.ctx, &jsonrpc2.Response{ID: id}) == nil
}

func (s *server) sign(receipt dyntools.Receipt, buffered bool) {
	if buffered {
		s.out.sign(receipt)
	} else {
		receipt.Undelivered()
	}
}
