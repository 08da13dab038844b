package codexremote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// ownID is the id of the adapter's requests, of which one is open at a time.
const ownID = `"toolsidecar-exec"`

// Adapter stands between a Codex with --remote and its server. The server reads the
// client's lines from it, and writes its own to it.
type Adapter struct {
	plan   *Plan
	client io.ReadWriter
	stderr io.Writer

	// The server reads from requests what is written to toServer.
	requests *io.PipeReader
	toServer *io.PipeWriter
	replies  chan jsontext.Value
	closed   chan struct{}
	// partial is the start of the server's next line.
	partial []byte
	// turnRoots, if set, are the workspace roots that the turn gives a resumed thread. Only Run touches it.
	turnRoots []string

	// mu keeps the lines to the client whole, and guards the fields below.
	mu sync.Mutex
	// home is Codex's home folder.
	home string
	// fault is set if Codex has warned of something with which a local exec does not run.
	fault error
}

// Adapt returns the adapter for one connection. Call [Adapter.Run] to start it.
func (p *Plan) Adapt(client io.ReadWriter, stderr io.Writer) *Adapter {
	a := &Adapter{plan: p, client: client, stderr: stderr}
	a.replies = make(chan jsontext.Value, 1)
	a.closed = make(chan struct{})
	a.requests, a.toServer = io.Pipe()
	return a
}

// Run passes on the client's lines until the client's stream ends.
func (a *Adapter) Run() {
	defer a.toServer.Close() //nolint:errcheck // Closing a pipe does not fail.
	frames := wire.NewReader(a.client, wire.NoLimit)
	for err := error(nil); err == nil; {
		var f wire.Frame
		if f, err = frames.Skim(func(string) bool { return true }); err == nil {
			err = a.fromClient(f)
		}
	}
}

// Close says that the server has ended.
func (a *Adapter) Close() {
	close(a.closed)
	_ = a.requests.Close() // Closing a pipe does not fail.
}

func (a *Adapter) Read(p []byte) (int, error) { return a.requests.Read(p) }

func (a *Adapter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		a.partial = append(a.partial, piece...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		line := a.partial
		a.partial = nil
		if err := a.fromServer(line); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (a *Adapter) fromClient(f wire.Frame) error {
	if a.plan.terminal != nil {
		return a.fromTerminal(f)
	}
	switch f.Method {
	case methodStart, methodResume:
		result, err := a.openThread()
		return a.reply(f.ID, result, err)
	case methodTurnStart:
		request, err := a.plan.completeTurn(f, a.turnRoots)
		if err != nil {
			return a.reply(f.ID, nil, err)
		}
		return a.send(request)
	}
	return a.passOn(f)
}

func (a *Adapter) passOn(f wire.Frame) error {
	_, err := a.toServer.Write(f.Line)
	return err
}

func (a *Adapter) send(m wire.Message) error {
	_, err := a.toServer.Write(lineOf(m))
	return err
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// reply answers a request of the client. `codex exec` prints an error, and ends with exit code 1.
func (a *Adapter) reply(id string, result jsontext.Value, fault error) error {
	m := wire.Message{ID: id, Result: result}
	if fault != nil {
		refusal := rpcError{Code: protocol.InvalidRequest.Code(), Message: protocol.Printable(fault.Error())}
		m = wire.Message{ID: id, Error: wire.Encode(refusal)}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	_, err := a.client.Write(lineOf(m))
	return err
}

func lineOf(m wire.Message) []byte { return append(slices.Concat(m.Parts()...), '\n') }

// serverFrame is what the adapter reads of the server's frames.
type serverFrame struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
}

func (a *Adapter) fromServer(line []byte) error {
	f, _ := wire.Decode[serverFrame](line) // What cannot be read is for the client to judge.
	if f.Method == "" && string(f.ID) == ownID {
		select {
		case a.replies <- line:
		case <-a.closed:
		}
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.home == "" { // The first result is that of initialize.
		result, _ := wire.Decode[struct {
			Home string `json:"codexHome"`
		}](f.Result)
		a.home = result.Home
	}
	isWarning := f.Method == "warning" || f.Method == "configWarning"
	if isWarning && a.plan.terminal == nil && !a.showsWarningLocked(f.Params) {
		return nil
	}
	_, err := a.client.Write(line)
	return err
}

// showsWarningLocked keeps from stdout the warnings that a local exec does not print there.
// Codex gives them no codes, so they are known by their words.
func (a *Adapter) showsWarningLocked(params jsontext.Value) bool {
	warning, _ := wire.Decode[struct {
		Message string `json:"message"`
		Summary string `json:"summary"`
		Details string `json:"details"`
	}](params)
	switch {
	case strings.HasPrefix(warning.Message, "toolsidecar: "): // The log has it.
		return false
	case strings.HasPrefix(warning.Summary, "Error parsing rules"):
		// An app-server would go on without the rules, and so allow what they forbid.
		a.fault = fmt.Errorf("load Codex's rules: %s", warning.Details)
		return false
	}
	forStderr := strings.Contains(warning.Summary, "bubblewrap") || strings.HasPrefix(warning.Summary, "Project-local")
	if forStderr && a.plan.job.JSON {
		fmt.Fprintln(a.stderr, "warning:", protocol.Printable(warning.Summary))
		return false
	}
	return true
}

// ask sends the server a request, and waits for its result.
func ask[T any](a *Adapter, method string, params any) (result T, err error) {
	if err := a.send(wire.Message{ID: ownID, Method: method, Params: wire.Encode(params)}); err != nil {
		return result, err
	}
	var line jsontext.Value
	select {
	case line = <-a.replies:
	case <-a.closed:
		return result, errors.New("the app-server ended")
	}
	response, err := wire.Decode[struct {
		Result T         `json:"result"`
		Error  *rpcError `json:"error"`
	}](line)
	if response.Error != nil {
		err = errors.New(response.Error.Message)
	}
	return response.Result, err
}
