package sidecar

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
)

// Patience bounds each read, write and wait. It is reached only when a test fails.
const Patience = 30 * time.Second

// Process is a running binary. Its stdout is read only on demand, so a test that
// stops calling [Process.Next] is a host that has stopped reading. Any goroutine
// may send; one at a time may read.
type Process struct {
	cmd     *exec.Cmd
	in, out *os.File
	reader  *bufio.Reader
	log     lockedBuffer
	exited  chan struct{}
}

// Start starts cmd with pipes for its stdin, stdout and stderr. The caller must
// call [Process.Close].
func Start(cmd *exec.Cmd) (*Process, error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), in.Close())
	}
	p := &Process{cmd: cmd, in: in, out: out, reader: bufio.NewReader(out), exited: make(chan struct{})}
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = &p.log
	cmd.WaitDelay = time.Second
	if err := errors.Join(cmd.Start(), stdin.Close(), stdout.Close()); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Process.Wait reports the exit code.
	}()
	return p, nil
}

// Write sends bytes as they are.
func (p *Process) Write(data []byte) (int, error) {
	_ = p.in.SetWriteDeadline(time.Now().Add(Patience)) // Pipes on Windows have no deadlines.
	return p.in.Write(data)
}

// Send sends a request, or with a nil id a notification. Nil params are left out.
func (p *Process) Send(id any, method string, params any) error {
	line, err := jsonv2.Marshal(struct {
		ID     any    `json:"id,omitzero"`
		Method string `json:"method"`
		Params any    `json:"params,omitzero"`
	}{id, method, params})
	if err == nil {
		_, err = p.Write(append(line, '\n'))
	}
	return err
}

// Next reads a message. It returns [io.EOF] at the end of stdout, and
// [io.ErrUnexpectedEOF] if that comes in the middle of a line.
func (p *Process) Next() (Message, error) {
	_ = p.out.SetReadDeadline(time.Now().Add(Patience))
	line, err := p.reader.ReadBytes('\n')
	switch {
	case errors.Is(err, io.EOF) && len(line) > 0:
		return Message{}, io.ErrUnexpectedEOF
	case err != nil:
		return Message{}, err
	}
	return parse(line[:len(line)-1])
}

// Peek waits until the next message has begun, and leaves it unread.
func (p *Process) Peek() error {
	_ = p.out.SetReadDeadline(time.Now().Add(Patience))
	_, err := p.reader.Peek(1)
	return err
}

// CloseInput ends the process's stdin.
func (p *Process) CloseInput() error { return p.in.Close() }

// CloseOutput leaves the process's stdout without a reader.
func (p *Process) CloseOutput() error { return p.out.Close() }

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal signals the process alone. What it wrote before can still be read.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Wait returns the exit code, which is -1 after a fatal signal. It reads nothing.
func (p *Process) Wait() (int, error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(Patience):
		return 0, fmt.Errorf("the process still runs after %v", Patience)
	}
}

// Stderr returns what the process has logged so far.
func (p *Process) Stderr() string { return p.log.String() }

// Close kills the process if it still runs, waits for it and closes the pipes.
// It may be repeated.
func (p *Process) Close() {
	_ = p.cmd.Process.Kill()
	<-p.exited
	_ = p.in.Close()
	_ = p.out.Close()
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
