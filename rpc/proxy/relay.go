package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// maxSocketPath is the shortest limit among the platforms, less a NUL.
const maxSocketPath = 103

// relay is the remote app-server that the terminal UI sees: a WebSocket on a
// socket in a folder that only this user can enter.
type relay struct {
	options        TerminalOptions
	folder, socket string
	sweeper        *sweeper
	server         *http.Server
	stderr         *tail
	left           leftJobs
	connected      atomic.Bool
	serverFailed   atomic.Bool
	// ctx ends when the relay is stopped or has failed.
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex // orders running.Add before running.Wait, and guards err
	running sync.WaitGroup
	err     error
}

func listen(ctx context.Context, options TerminalOptions) (*relay, error) {
	parent := os.TempDir()
	if len(parent)+len("/toolsidecar-4294967295/rpc") > maxSocketPath && runtime.GOOS != "windows" {
		parent = "/tmp"
	}
	folder, err := os.MkdirTemp(parent, "toolsidecar-")
	if err != nil {
		return nil, fmt.Errorf("make a folder for the relay's socket: %w", err)
	}
	r := &relay{options: options, folder: folder, socket: filepath.Join(folder, "rpc"), stderr: &tail{}}
	r.sweeper, err = startSweeper(r.socket, folder)
	if err != nil {
		return nil, errors.Join(err, os.Remove(folder))
	}
	listener, err := net.Listen("unix", r.socket)
	if err != nil {
		r.sweeper.close()
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /rpc", r.connect)
	r.server = &http.Server{Handler: routes, ReadHeaderTimeout: options.timeout, ErrorLog: log.New(r.stderr, "", 0)}
	r.running.Go(func() {
		if err := r.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.fail(err)
		}
	})
	return r, nil
}

// connect gives a connection a runtime and an app-server of its own.
func (r *relay) connect(w http.ResponseWriter, request *http.Request) {
	if !r.admit() {
		http.Error(w, "the relay is closing", http.StatusServiceUnavailable)
		return
	}
	defer r.running.Done()
	conn, err := websocket.Accept(w, request, nil)
	if err != nil {
		return // Accept has answered the request.
	}
	defer conn.CloseNow() //nolint:errcheck // The UI may have closed it first.
	conn.SetReadLimit(-1) // A message is read as a stream, under the line limit.
	r.connected.Store(true)
	rt, err := r.options.Open(r.ctx)
	if err != nil {
		r.fail(err)
		return
	}
	options := r.options.Options
	options.Stderr = r.stderr
	options.terminal = true
	options.statusPause = terminalStatusPause
	options.windowSize = measureWindow
	options.left = &r.left
	stream := &messageStream{ctx: context.WithoutCancel(r.ctx), conn: conn}
	client, hangUp := r.adapt(stream)
	defer hangUp()
	code, err := Run(r.ctx, rt, client, client, options)
	r.left.find(stream.ctx, rt)
	if code != 0 {
		fmt.Fprintf(r.stderr, "the app-server ended with exit code %d\n", code)
		r.serverFailed.Store(true)
	}
	if err = errors.Join(err, rt.Close()); err != nil {
		r.fail(err)
	}
}

// adapt returns the client as [Run] should see it. That is with its flags applied.
func (r *relay) adapt(stream *messageStream) (client io.ReadWriter, hangUp func()) {
	adapter := r.options.plan.Adapt(stream, cmp.Or(r.options.Stderr, io.Discard))
	var running sync.WaitGroup
	running.Go(adapter.Run)
	return adapter, func() {
		adapter.Close()
		_ = stream.conn.CloseNow() // The client may have closed it first.
		running.Wait()
	}
}

func (r *relay) admit() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return false
	}
	r.running.Add(1)
	return true
}

// fail ends the relay, and with it the UI, which would hide the cause and
// connect again.
func (r *relay) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil && !errors.Is(err, context.Canceled) {
		r.err = err
	}
	r.cancel()
}

// stop ends every connection, and waits for them.
func (r *relay) stop() {
	r.fail(nil)
	_ = r.server.Close() // The socket is removed with its folder.
	r.running.Wait()
}

// close stops the relay and removes it. The UI has ended, so what the
// app-servers said can be shown if it may explain a failure, and so can the jobs that go on.
func (r *relay) close(uiFailed bool) error {
	r.stop()
	err := errors.Join(r.err, os.RemoveAll(r.folder))
	r.sweeper.close()
	if r.options.Stderr == nil {
		return err
	}
	if uiFailed || r.serverFailed.Load() {
		fmt.Fprint(r.options.Stderr, r.stderr.text())
	}
	fmt.Fprint(r.options.Stderr, r.left.line(r.options.AnswerFlags))
	return err
}

const tailBytes = 8 << 10

// tail keeps the end of the app-server's stderr, which must not be printed over the UI.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-tailBytes):]
	return len(p), nil
}

func (t *tail) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	colours := regexp.MustCompile("\x1b\\[[0-9;]*m") // Codex colours its log.
	return protocol.Printable(colours.ReplaceAllString(string(t.kept), ""))
}

// messageStream shows a WebSocket's messages as lines. One goroutine may read
// while another writes.
type messageStream struct {
	ctx  context.Context
	conn *websocket.Conn

	reading io.Reader // the rest of a message
	writing []byte    // the start of a line
}

func (m *messageStream) Read(p []byte) (n int, err error) {
	if m.reading == nil {
		_, message, err := m.conn.Reader(m.ctx)
		if err != nil {
			return 0, err
		}
		m.reading = io.MultiReader(oneLine{message}, strings.NewReader("\n"))
	}
	n, err = m.reading.Read(p)
	if errors.Is(err, io.EOF) { // It is only the message that has ended.
		m.reading = nil
		return n, nil
	}
	return n, err
}

func (m *messageStream) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		m.writing = append(m.writing, piece...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		line := wire.Trim(m.writing)
		m.writing = nil
		if len(line) == 0 {
			continue
		}
		if err := m.conn.Write(m.ctx, websocket.MessageText, line); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// oneLine turns newlines, which in JSON can only be spacing, into spaces.
type oneLine struct{ io.Reader }

func (o oneLine) Read(p []byte) (int, error) {
	n, err := o.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\n"), []byte(" ")))
	return n, err
}
