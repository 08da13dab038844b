package mcptools

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
)

// dial makes a session. A program that exits at the probe for the modern revision is
// started again without the probe. One that hangs is not probed at the next attempt.
func (in *instance) dial(variable string) (*session, error) {
	limit := startOverrun * in.StartTimeout
	ctx, cancel := deadline.WithTimeoutCause(in.ctx, limit, fmt.Errorf("it did not answer within %v", limit))
	defer cancel()
	probe := !in.skipProbe.Load()
	session, err := in.open(ctx, variable, probe)
	if _, exited := errors.AsType[*exitError](err); exited && probe {
		probe = false
		session, err = in.open(ctx, variable, probe)
	}
	switch {
	case err == nil:
		in.skipProbe.Store(!probe)
	case in.ctx.Err() == nil:
		// If it failed without the probe too, the probe was not the cause.
		hung := in.Command != nil && ctx.Err() != nil
		in.skipProbe.Store(hung && probe)
	}
	return session, err
}

// open starts a session and makes its handshake.
func (in *instance) open(ctx context.Context, variable string, probe bool) (*session, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	streamOpen := make(chan struct{})
	session := in.newSession(variable)
	session.streamOpened = sync.OnceFunc(func() { close(streamOpen) })
	cleanUp, err := in.attach(session)
	if err != nil {
		session.end(err)
		return nil, err
	}
	in.workers.Go(func() {
		<-session.ctx.Done()
		session.link.close()
		session.awaitCancellations()
		cleanUp()
		close(session.closed)
	})
	var probeTimeout time.Duration
	if probe {
		probeTimeout = in.StartTimeout / 5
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
		in.workers.Go(session.listen)
		// The wait is short, since some servers send no header until they have a notification.
		sleep(ctx, min(in.StartTimeout/10, time.Second), streamOpen)
	}
	in.watchAgain(ctx, session)
	return session, nil
}

func (in *instance) newSession(variable string) *session {
	s := newSession(in.ctx, in.relist)
	s.number = in.sessions.Add(1)
	s.cancellationCtx = in.cancellationCtx
	s.warn = in.warn
	s.notify = in.notify
	s.variable = variable
	s.stdio = in.Command != nil
	if in.Roots {
		s.root = in.folder
	}
	return s
}

// attach gives a session its link. cleanUp is called once that is closed.
func (in *instance) attach(session *session) (cleanUp func(), err error) {
	cleanUp = func() {}
	if !session.stdio {
		link, err := newHTTPLink(in.Config, session)
		if err != nil {
			return nil, err
		}
		session.link = link
		session.stateful = link.stateful
		return cleanUp, nil
	}
	if err := in.checkStart(in.folder); err != nil {
		return nil, err
	}
	p := in.place(in.folder)
	if p.cwd == "" {
		if cleanUp, err = in.makePrivate(&p); err != nil {
			return nil, err
		}
	}
	if err := startStdioLink(in.Config, p, in.keeper, session); err != nil {
		cleanUp()
		return nil, err
	}
	return cleanUp, nil
}
