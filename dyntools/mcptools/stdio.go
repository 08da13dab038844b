package mcptools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
)

// exitGrace is how long a program gets after the end of its stdin, again after
// SIGTERM, and how long its children may hold its pipes after it has exited.
const exitGrace = 500 * time.Millisecond

// program is the link to a server on stdin and stdout.
type program struct {
	session *session
	process *procgroup.Process
	stdin   *os.File
	// requests has no buffer, so that a request which is given up while the
	// program does not read is known to be unsent.
	requests chan outgoing
	posts    chan outgoing
	flushed  chan struct{} // closed when the writer has ended
	workers  sync.WaitGroup
}

type outgoing struct {
	message jsonrpc.Message
	ctx     context.Context // a request's
	lost    chan<- bool     // may be nil; it is told whether none of the message could be written
}

// startProgram starts a server, and makes it the link of s.
func startProgram(c Config, keeper *procgroup.Keeper, s *session) error {
	path, err := launch.Program(c.Command[0], c.Dir, c.Env)
	if err != nil {
		return err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = theirs.Close() }()
	p := &program{session: s, stdin: ours, requests: make(chan outgoing), posts: make(chan outgoing, 1024), flushed: make(chan struct{})}
	stderr := &tail{secrets: c.Secrets}
	cmd := exec.Command(path, c.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.Cwd, launch.Variables(c.Env, c.PassEnv), exitGrace
	if s.secret != "" {
		cmd.Env = append(cmd.Env, s.secret)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, &stdout{session: s, limit: c.MessageLimit}, stderr
	s.link, s.stderr = p, stderr.reason // the program may speak at once
	if p.process, err = keeper.Start(cmd); err != nil {
		return errors.Join(launch.ExplainStart(cmd, err), ours.Close())
	}
	p.workers.Go(p.write)
	p.workers.Go(func() {
		<-p.process.Done()
		s.end(&exitError{fmt.Sprintf("it ended (%v)%s", cmd.ProcessState, stderr.reason())})
	})
	return nil
}

// exitError says how a program ended, and what it last wrote to stderr.
type exitError struct{ text string }

func (e *exitError) Error() string { return e.text }

func (p *program) request(x *exchange) error {
	lost := make(chan bool, 1)
	select {
	case p.requests <- outgoing{&jsonrpc.Request{ID: x.request.ID, Method: x.request.Method, Params: x.request.Params}, x.ctx, lost}:
	case <-x.ctx.Done():
		return &untakenError{err: context.Cause(x.ctx), stale: p.session.ctx.Err() != nil}
	}
	select {
	case unsent := <-lost:
		if unsent {
			sleep(p.session.ctx, 2*exitGrace, nil) // its exit gives a better reason
			p.session.end(&exitError{"it closed its stdin" + p.session.stderr()})
			return &untakenError{err: context.Cause(p.session.ctx), stale: true}
		}
	case <-x.ctx.Done():
	}
	return nil
}

// post does not wait, as the reader of stdout posts too. A program with that
// many messages unread has stopped reading.
func (p *program) post(_ context.Context, message jsonrpc.Message) error {
	return p.enqueue(outgoing{message: message})
}

// deliver needs no second try, as a write waits for as long as the program does not read.
func (p *program) deliver(_ context.Context, message jsonrpc.Message, _ func(error)) error {
	lost := make(chan bool, 1)
	if err := p.enqueue(outgoing{message: message, lost: lost}); err != nil {
		return err
	}
	var unsent bool
	select {
	case unsent = <-lost:
	case <-p.flushed:
		unsent = len(lost) == 0 || <-lost
	}
	if unsent {
		return errors.New("it does not read its stdin")
	}
	return nil
}

func (p *program) enqueue(next outgoing) error {
	select {
	case p.posts <- next:
		return nil
	default:
		p.session.end(&exitError{"it does not read its stdin" + p.session.stderr()})
		return context.Cause(p.session.ctx)
	}
}

// write sends posts before requests, and those that are left before it ends, so
// that no cancellation is lost.
func (p *program) write() {
	defer close(p.flushed)
	for {
		select {
		case next := <-p.posts:
			p.send(next)
			continue
		default:
		}
		if p.session.ctx.Err() != nil {
			return
		}
		select {
		case next := <-p.posts:
			p.send(next)
		case next := <-p.requests:
			p.sendRequest(next)
		case <-p.session.ctx.Done():
		}
	}
}

// sendRequest drops a request that was given up while the posts ahead of it went
// out. Its cancellation may have been among them, and would then stop nothing.
func (p *program) sendRequest(next outgoing) {
	for len(p.posts) > 0 {
		p.send(<-p.posts)
	}
	if next.ctx.Err() == nil {
		p.send(next)
	}
}

func (p *program) send(next outgoing) {
	written := 0
	if line, err := jsonrpc.EncodeMessage(next.message); err == nil {
		written, _ = p.stdin.Write(append(line, '\n')) // a program that has gone is seen to exit
	}
	if next.lost != nil {
		next.lost <- written == 0
	}
}

func (p *program) close() {
	ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
	defer cancel()
	sleep(ctx, exitGrace, p.flushed)
	_ = p.stdin.Close() // nothing is buffered
	sleep(ctx, exitGrace, p.process.Done())
	p.process.Stop(exitGrace)
	p.workers.Wait()
}
