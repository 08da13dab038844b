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

// exitGrace is how long a program gets to exit after its stdin is closed, and again after
// SIGTERM. Its children may hold its pipes for as long after it has exited.
const exitGrace = 500 * time.Millisecond

// batchBytes is the size at which no more requests join a write. It is small beside a
// pipe's own buffer, since a request that has joined can no longer be held back.
const batchBytes = 4 << 10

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

	// Only the writer uses these.
	batch  []outgoing // the messages of the next write
	buffer []byte     // their lines
}

// outgoing is a message on its way to the program's stdin.
type outgoing struct {
	line     []byte      // without its line end
	exchange *exchange   // nil unless it is a request
	lost     chan<- bool // if not nil, it is told whether none of the line could be written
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
	select {
	case p.requests <- outgoing{line: encodeRequest(x.request), exchange: x}:
		return nil
	case <-x.ctx.Done():
		return p.session.unsent(x)
	}
}

// post does not wait for the write, because the goroutine that reads stdout posts too.
func (p *program) post(_ context.Context, message jsonrpc.Message) error {
	return p.enqueue(message, nil)
}

// deliver needs no second try, as a write waits for as long as the program does not read.
func (p *program) deliver(_ context.Context, message jsonrpc.Message, _ func(error)) error {
	lost := make(chan bool, 1)
	if err := p.enqueue(message, lost); err != nil {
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

// enqueue queues a notification or a response. A full queue means that the program has
// stopped reading, so it ends the session.
func (p *program) enqueue(message jsonrpc.Message, lost chan<- bool) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	select {
	case p.posts <- outgoing{line: line, lost: lost}:
		return nil
	default:
		p.session.end(&exitError{"it does not read its stdin" + p.session.stderr()})
		return context.Cause(p.session.ctx)
	}
}

// write is the only goroutine that writes to stdin. It sends posts before requests. When
// the session ends it still sends the posts that are left, so no cancellation is lost.
func (p *program) write() {
	defer close(p.flushed)
	for p.session.ctx.Err() == nil || len(p.posts) > 0 {
		select {
		case next := <-p.posts:
			p.add(next)
			p.flush()
		case next := <-p.requests:
			p.sendRequest(next)
		case <-p.session.ctx.Done():
		}
	}
}

// sendRequest writes a request, and with it others that are waiting.
func (p *program) sendRequest(first outgoing) {
	defer p.flush()
	p.addRequest(first)
	for len(p.buffer) < batchBytes {
		select {
		case next := <-p.requests:
			p.addRequest(next)
		default:
			return
		}
	}
}

// addRequest adds the queued posts to the batch, and then a request. It drops a request
// that has been given up: its cancellation may be among those posts, and a server ignores
// the cancellation of a request that it has not seen yet.
func (p *program) addRequest(next outgoing) {
	for len(p.posts) > 0 {
		p.add(<-p.posts)
	}
	if next.exchange.ctx.Err() == nil {
		p.add(next)
	}
}

func (p *program) add(next outgoing) {
	p.batch = append(p.batch, next)
	p.buffer = append(p.buffer, next.line...)
	p.buffer = append(p.buffer, '\n')
}

// flush writes the batch, and tells each sender if none of its message was written.
func (p *program) flush() {
	written, _ := p.stdin.Write(p.buffer) // The count says all that matters of a failure.
	requestLost := false
	start := 0
	for _, message := range p.batch {
		lost := start >= written
		start += len(message.line) + 1
		if message.lost != nil {
			message.lost <- lost
		}
		if message.exchange != nil && lost {
			message.exchange.unwritten.Store(true)
			requestLost = true
		}
	}
	p.batch = nil
	p.buffer = nil
	if requestLost {
		sleep(p.session.ctx, 2*exitGrace, nil) // If the program exits meanwhile, that is a better reason.
		p.session.end(&exitError{"it closed its stdin" + p.session.stderr()})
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
