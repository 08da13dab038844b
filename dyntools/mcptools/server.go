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

// startOverrun is how many start timeouts a start may take in all. It goes on after its
// callers have stopped waiting, so that a first download of the server can finish.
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
	outdated chan struct{} // holds a value if the tools should be listed again
	warn     func(string)
	// cancellationCtx outlasts ctx, so that cancellations still go out while the sidecar stops.
	cancellationCtx   context.Context
	stopCancellations context.CancelCauseFunc

	mu     sync.Mutex
	latest *attempt

	// skipProbe says that the server exits or hangs at server/discover. Only the attempt
	// that is under way uses it.
	skipProbe bool
}

// attempt is one try at starting a session. All who need a session wait for the same one.
type attempt struct {
	done    chan struct{}
	session *session // nil if it failed
	err     error
}

func newServer(c Config) *server {
	s := &server{Config: c, identity: c.identity(), keeper: procgroup.New(), outdated: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.cancellationCtx, s.stopCancellations = context.WithCancelCause(context.Background())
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

// acquire returns a session that the caller must release, and starts one if need be.
func (s *server) acquire(ctx context.Context) (*session, error) {
	variable, err := s.variable(ctx)
	if err != nil {
		return nil, err
	}
	// It can take three tries: the current session may have ended, and the one that
	// another caller is starting may have an older secret.
	var unusable *attempt
	for range 3 {
		try, err := s.startAfter(unusable, variable)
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
		if try.session.variable != variable {
			try.session.retire()
		}
		if try.session.use() {
			return try.session, nil
		}
		unusable = try
	}
	if err := context.Cause(unusable.session.ctx); err != nil {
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

// startAfter returns the latest attempt. If that has failed or is the unusable one, it
// begins another.
func (s *server) startAfter(unusable *attempt, variable string) (*attempt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	before := s.latest
	if before != nil && before != unusable && before.err == nil {
		return before, nil
	}
	try := &attempt{done: make(chan struct{})}
	s.latest = try
	s.workers.Go(func() {
		if before != nil && before.session != nil && before.session.ctx.Err() != nil {
			<-before.session.closed // The old program may still hold a lock or a port.
		}
		session, err := s.dial(variable)
		s.mu.Lock()
		try.session = session
		try.err = err
		s.mu.Unlock()
		if err == nil {
			s.relist()
		}
		close(try.done)
	})
	return try, nil
}

// dial makes a session. A program that exits at the probe for the modern revision is
// started again without the probe. One that hangs is not probed at the next attempt.
func (s *server) dial(variable string) (*session, error) {
	limit := startOverrun * s.StartTimeout
	ctx, cancel := deadline.WithTimeoutCause(s.ctx, limit, fmt.Errorf("it did not answer within %v", limit))
	defer cancel()
	session, err := s.open(ctx, variable)
	if _, exited := errors.AsType[*exitError](err); exited && !s.skipProbe {
		s.skipProbe = true
		session, err = s.open(ctx, variable)
	}
	if err != nil {
		// If it failed without the probe too, the probe was not the cause.
		hung := s.Command != nil && ctx.Err() != nil
		s.skipProbe = hung && !s.skipProbe
	}
	return session, err
}

// open starts a session and makes its handshake.
func (s *server) open(ctx context.Context, variable string) (*session, error) {
	streamOpen := make(chan struct{})
	session := newSession(s.ctx, s.relist)
	session.cancellationCtx = s.cancellationCtx
	session.warn = s.warn
	session.variable = variable
	session.streamOpened = sync.OnceFunc(func() { close(streamOpen) })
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
	probeTimeout := s.StartTimeout / 5
	if s.skipProbe {
		probeTimeout = 0
	}
	if err := session.handshake(ctx, probeTimeout); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("%w%s", context.Cause(ctx), session.stderr())
		}
		session.end(err)
		<-session.closed
		return nil, err
	}
	if session.needsStream() {
		s.workers.Go(session.listen)
		// The wait is short, since some servers send no header until they have a notification.
		sleep(ctx, min(s.StartTimeout/10, time.Second), streamOpen)
	}
	return session, nil
}

// attach gives a session its link.
func (s *server) attach(session *session) (err error) {
	session.stdio = s.Command != nil
	if session.stdio {
		return startStdioLink(s.Config, s.keeper, session)
	}
	session.link, err = newHTTPLink(s.Config, session)
	return err
}

// close ends the session, and kills what is still running when ctx ends. Cancellations get
// three quarters of that time. The rest is for ending the session, and for other toolsets.
func (s *server) close(ctx context.Context) error {
	s.mu.Lock()
	s.stop(errClosed)
	s.mu.Unlock()
	giveUp := func() { s.stopCancellations(errClosed) }
	defer giveUp()
	if end, ok := ctx.Deadline(); ok {
		timer := time.AfterFunc(time.Until(end)*3/4, giveUp)
		defer timer.Stop()
	}
	stopWatching := context.AfterFunc(ctx, func() {
		giveUp()
		_ = s.keeper.Close()
	})
	defer stopWatching()
	s.workers.Wait()
	return s.keeper.Close()
}
