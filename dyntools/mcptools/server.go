package mcptools

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
)

// startOverrun is how many start timeouts a start goes on for after its callers
// have left, so that a first download can finish.
const startOverrun = 6

var errClosed = errors.New("the sidecar is stopping")

// server keeps one session with a server, and makes another when that is over.
type server struct {
	Config
	identity string
	keeper   *procgroup.Keeper
	ctx      context.Context
	stop     context.CancelCauseFunc
	workers  sync.WaitGroup
	outdated chan struct{} // the tools should be listed again
	warn     func(string)
	// sending outlasts ctx, so that cancellations can still go out while the sidecar stops.
	sending     context.Context
	stopSending context.CancelCauseFunc

	mu     sync.Mutex
	latest *start

	skipProbe bool // it cannot bear server/discover; only the start under way uses this
}

// start is one try at a session, which all who need one share.
type start struct {
	done    chan struct{}
	session *session // nil if it failed
	err     error
}

func newServer(c Config) *server {
	s := &server{Config: c, identity: c.identity(), keeper: procgroup.New(), outdated: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.sending, s.stopSending = context.WithCancelCause(context.Background())
	return s
}

// relist asks the watcher to list the tools again.
func (s *server) relist() {
	select {
	case s.outdated <- struct{}{}:
	default:
	}
}

// acquireInTime is [server.acquire] for a call, which waits for a start only so long.
func (s *server) acquireInTime(ctx context.Context) (*session, error) {
	if session := s.acquireRunning(); session != nil {
		return session, nil
	}
	late := fmt.Errorf("it has not started within %v, and is still starting", s.StartTimeout)
	ctx, cancel := deadline.WithTimeoutCause(ctx, s.StartTimeout, late)
	defer cancel()
	return s.acquire(ctx)
}

// acquireRunning returns the current session if it can be had with no waiting, and so
// with no timer. Otherwise it returns nil.
func (s *server) acquireRunning() *session {
	if s.passesSecret() { // The secret must be read again, which may take time.
		return nil
	}
	var running *session
	s.mu.Lock()
	if s.latest != nil {
		running = s.latest.session
	}
	s.mu.Unlock()
	if running == nil || !running.use() {
		return nil
	}
	return running
}

// acquire returns a session that the caller must release.
func (s *server) acquire(ctx context.Context) (*session, error) {
	variable, err := s.variable(ctx)
	if err != nil {
		return nil, err
	}
	var spent *start
	for range 3 { // the session may be spent, and the one under way have an older secret
		try, err := s.startAfter(spent, variable)
		if err != nil {
			return nil, err
		}
		select {
		case <-try.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if try.err != nil {
			return nil, try.err
		}
		if try.session.secret != variable {
			try.session.retire()
		}
		if spent = try; try.session.use() {
			return try.session, nil
		}
	}
	if err := context.Cause(spent.session.ctx); err != nil {
		return nil, err
	}
	return nil, errReplaced
}

// variable returns the connection's secret as NAME=value, or "" if the server gets none.
func (s *server) variable(ctx context.Context) (string, error) {
	if !s.passesSecret() {
		return "", nil
	}
	name, secret, err := s.Connection.Variable(ctx)
	return name + "=" + secret, err
}

// passesSecret reports whether the server is a program that gets a secret in a variable.
func (s *server) passesSecret() bool { return s.Connection != nil && s.Command != nil }

// startAfter returns the latest start, or a new one if that failed or is spent.
func (s *server) startAfter(spent *start, variable string) (*start, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	before := s.latest
	if before != nil && before != spent && before.err == nil {
		return before, nil
	}
	try := &start{done: make(chan struct{})}
	s.latest = try
	s.workers.Go(func() {
		if before != nil && before.session != nil && before.session.ctx.Err() != nil {
			<-before.session.closed // it may hold a lock or a port
		}
		session, err := s.dial(variable)
		s.mu.Lock()
		try.session, try.err = session, err
		s.mu.Unlock()
		if err == nil {
			s.relist()
		}
		close(try.done)
	})
	return try, nil
}

// dial makes a session. A program that exits on the probe for the modern revision
// is started again without it, and one that hangs gets none the next time.
func (s *server) dial(variable string) (*session, error) {
	limit := startOverrun * s.StartTimeout
	ctx, cancel := deadline.WithTimeoutCause(s.ctx, limit, fmt.Errorf("it did not answer within %v", limit))
	defer cancel()
	skipProbe := s.skipProbe
	session, err := s.open(ctx, variable, skipProbe)
	if _, exited := errors.AsType[*exitError](err); exited && !skipProbe {
		skipProbe = true
		session, err = s.open(ctx, variable, skipProbe)
	}
	if s.skipProbe = skipProbe; err != nil {
		s.skipProbe = !skipProbe && s.Command != nil && ctx.Err() != nil
	}
	return session, err
}

func (s *server) open(ctx context.Context, variable string, skipProbe bool) (*session, error) {
	session := newSession(s.ctx, s.relist)
	session.sending = s.sending
	session.warn = s.warn
	listening := make(chan struct{})
	session.secret, session.listening = variable, sync.OnceFunc(func() { close(listening) })
	if err := s.attach(session); err != nil {
		session.end(err)
		return nil, err
	}
	s.workers.Go(func() {
		<-session.ctx.Done()
		session.link.close()
		session.awaitCancellations()
		close(session.closed)
	})
	patience := s.StartTimeout / 5
	if skipProbe {
		patience = 0
	}
	if err := session.greet(ctx, patience); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("%w%s", context.Cause(ctx), session.stderr())
		}
		session.end(err)
		<-session.closed
		return nil, err
	}
	if session.listens() {
		s.workers.Go(session.listen)
		sleep(ctx, min(s.StartTimeout/10, time.Second), listening) // some send no header until they have a notice
	}
	return session, nil
}

func (s *server) attach(session *session) (err error) {
	if session.stdio = s.Command != nil; !session.stdio {
		session.link, err = newEndpoint(s.Config, session)
		return err
	}
	return startProgram(s.Config, s.keeper, session)
}

// close ends the session, and kills what is still left when ctx ends. Cancellations
// get most of that time. The rest is for ending the session, and for other toolsets.
func (s *server) close(ctx context.Context) error {
	s.mu.Lock()
	s.stop(errClosed)
	s.mu.Unlock()
	giveUp := func() { s.stopSending(errClosed) }
	defer giveUp()
	defer context.AfterFunc(ctx, giveUp)()
	if end, ok := ctx.Deadline(); ok {
		defer time.AfterFunc(time.Until(end)*3/4, giveUp).Stop()
	}
	defer context.AfterFunc(ctx, func() { _ = s.keeper.Close() })()
	s.workers.Wait()
	return s.keeper.Close()
}
