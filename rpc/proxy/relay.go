package proxy

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"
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
	connected      atomic.Bool
	// ctx ends when the relay is stopped or has failed.
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex // orders running.Add before running.Wait, and guards err
	running sync.WaitGroup
	err     error
}

func listen(ctx context.Context, options TerminalOptions) (*relay, error) {
	parent := os.TempDir()
	if len(parent)+len("/toolsidecar-4294967295/rpc") > maxSocketPath {
		parent = shortTempDir()
	}
	folder, err := os.MkdirTemp(parent, "toolsidecar-")
	if err != nil {
		return nil, fmt.Errorf("make a folder for the relay's socket: %w", err)
	}
	r := &relay{options: options, folder: folder, socket: filepath.Join(folder, "rpc"), stderr: &tail{}}
	if r.sweeper, err = startSweeper(r.socket, folder); err != nil {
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
	r.server = &http.Server{Handler: routes, ReadHeaderTimeout: options.patience, ErrorLog: log.New(r.stderr, "", 0)}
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
		return // Accept has answered
	}
	defer conn.CloseNow() //nolint:errcheck // the UI may have closed it first
	conn.SetReadLimit(-1) // a message is read as a stream, under the line limit
	r.connected.Store(true)
	rt, err := r.options.Open(r.ctx)
	if err != nil {
		r.fail(err)
		return
	}
	options := r.options.Options
	options.Stderr = r.stderr
	options.terminal = true
	options.windowSize = measureWindow
	stream := &messageStream{ctx: context.WithoutCancel(r.ctx), conn: conn}
	code, err := Run(r.ctx, rt, stream, stream, options)
	if code != 0 {
		r.stderr.note(fmt.Sprintf("the app-server ended with exit code %d\n", code))
	}
	if err = errors.Join(err, rt.Close()); err != nil {
		r.fail(err)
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
	_ = r.server.Close() // the socket is removed with its folder
	r.running.Wait()
}

// close stops the relay and removes it. The UI has ended, so what the
// app-servers said can be shown if it may explain a failure.
func (r *relay) close(uiFailed bool) error {
	r.stop()
	err := errors.Join(r.err, os.RemoveAll(r.folder))
	r.sweeper.close()
	if text, noted := r.stderr.text(); r.options.Stderr != nil && (uiFailed || noted) {
		fmt.Fprint(r.options.Stderr, text)
	}
	return err
}
