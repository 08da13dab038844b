package command

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

const (
	// requestLimit bounds a question or a progress message, as JSON.
	requestLimit = 256 << 10
	// transferTime is how long a helper may take to send a request or read a reply.
	transferTime = 30 * time.Second
	// acceptPause is the wait after a failed accept, as when file descriptors run out.
	acceptPause = 50 * time.Millisecond
)

// request is the one message that a helper sends on a connection.
type request struct {
	Token string `json:"token"`
	// Ask makes Text a question. Otherwise it is progress.
	Ask     bool            `json:"ask,omitzero"`
	Text    string          `json:"text"`
	Choices []string        `json:"choices,omitempty"`
	Schema  json.RawMessage `json:"schema,omitzero"`
}

// reply is the one message that a helper may get.
type reply struct {
	Answer   string                  `json:"answer,omitempty"`
	Declined *dyntools.DeclinedError `json:"declined,omitzero"`
	Error    string                  `json:"error,omitempty"`
}

// channel is the socket on which running commands ask questions and report progress. All the
// commands of a toolset share it. It starts to listen when the first call opens a session.
type channel struct {
	handlers sync.WaitGroup

	mu       sync.Mutex
	listener net.Listener
	stop     context.CancelFunc // ends the connections
	closed   bool
	sessions map[string]*session // by token
}

func newChannel() *channel { return &channel{sessions: map[string]*session{}} }

// open starts the session of a call. The caller must close it.
func (c *channel) open(ctx context.Context, call *dyntools.Call, asks bool) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("its toolset is closed")
	}
	if c.listener == nil {
		listener, err := listen()
		if err != nil {
			return nil, fmt.Errorf("open the socket for questions and progress: %w", err)
		}
		listenCtx, stop := context.WithCancel(context.Background())
		c.listener = listener
		c.stop = stop
		c.handlers.Go(func() { c.accept(listenCtx, listener) })
	}
	token := rand.Text()
	s := &session{channel: c, token: token, address: token + ":" + c.listener.Addr().String(), call: call, asks: asks}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	c.sessions[token] = s
	return s, nil
}

func (c *channel) session(token string) *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sessions[token]
}

func (c *channel) forget(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sessions, token)
}

func (c *channel) accept(ctx context.Context, listener net.Listener) {
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err == nil {
			c.handlers.Go(func() { c.serve(ctx, conn) })
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(acceptPause):
		}
	}
}

func (c *channel) serve(ctx context.Context, conn net.Conn) {
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	var r request
	_ = conn.SetReadDeadline(time.Now().Add(transferTime))
	if err := jsonv2.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(conn, requestLimit)), &r); err != nil {
		respond(conn, reply{Error: "the request is malformed, too large or too slow"})
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	switch s := c.session(r.Token); {
	case s == nil:
		respond(conn, reply{Error: callEnded})
	case r.Ask:
		s.ask(conn, r)
	default:
		s.call.Progress(r.Text)
		respond(conn, reply{})
	}
}

func respond(conn net.Conn, r reply) {
	_ = conn.SetWriteDeadline(time.Now().Add(transferTime))
	_ = jsonv2.MarshalWrite(conn, r, jsontext.AllowInvalidUTF8(true)) // the helper may be gone
}

func (c *channel) close() error {
	c.mu.Lock()
	listener := c.listener
	wasClosed := c.closed
	c.closed = true
	c.mu.Unlock()
	if listener == nil || wasClosed {
		return nil
	}
	c.stop()
	err := listener.Close()
	c.handlers.Wait()
	return err
}
