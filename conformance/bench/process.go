package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// processTimeout bounds one process's life, so that a lost reply is an error and not a hang.
const processTimeout = 10 * time.Minute

// process is a running server that has answered initialize.
type process struct {
	dialect
	pid      int
	in       io.WriteCloser
	out      *bufio.Reader
	began    time.Time
	greeting reply
}

// with starts the server, hands it to use, and kills it.
func (s server) with(ctx context.Context, use func(*process) error) (err error) {
	ctx, kill := context.WithTimeout(ctx, processTimeout)
	defer kill()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, s.command[0], s.command[1:]...)
	cmd.Stderr = &stderr
	// A killed toolsidecar leaves its scratch folder behind.
	cmd.Env = append(cmd.Environ(), "TMPDIR="+s.scratch)
	p := &process{dialect: s.dialect}
	if err := p.start(cmd); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	err = p.greet()
	if err == nil {
		err = use(p)
	}
	kill()
	_ = cmd.Wait()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", s.name, err, &stderr)
	}
	return nil
}

func (p *process) start(cmd *exec.Cmd) (err error) {
	p.in, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if file, ok := stdout.(*os.File); ok {
		file.Fd() // This makes reads block, which is cheaper than Go's poller.
	}
	p.out = bufio.NewReaderSize(stdout, 2*largeText)
	p.began = time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	p.pid = cmd.Process.Pid
	return nil
}

func (p *process) greet() error {
	if p.initialize == "" {
		return nil
	}
	line, err := p.exchange([]byte(p.initialize))
	if err != nil {
		return err
	}
	p.greeting, err = parse(line)
	if err != nil {
		return err
	}
	_, err = io.WriteString(p.in, p.initialized)
	return err
}

// shutDown ends the process's input, and waits for it to end its output.
func (p *process) shutDown() error {
	if err := p.in.Close(); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, p.out)
	return err
}

// exchange writes requests and reads one line, which is valid until the next read.
func (p *process) exchange(requests []byte) ([]byte, error) {
	const pipeSize = 16 << 10
	if len(requests) > pipeSize { // the other end may write before it has read it all
		return p.exchangeLarge(requests)
	}
	if _, err := p.in.Write(requests); err != nil {
		return nil, err
	}
	return p.out.ReadSlice('\n')
}

func (p *process) exchangeLarge(requests []byte) ([]byte, error) {
	written := make(chan error, 1)
	go func() {
		_, err := p.in.Write(requests)
		written <- err
	}()
	line, err := p.out.ReadSlice('\n')
	if err := <-written; err != nil {
		return nil, err
	}
	return line, err
}
