package mcptools

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// cancelLimit is how long a cancellation is tried for.
	cancelLimit = 10 * time.Minute
	// cancelOverdue is how long one may be on its way before the log tells of it.
	cancelOverdue = 5 * time.Second
)

// cancel tells the server that a call was stopped. It waits a moment for that, so that
// the server normally knows before the host does. If the link is slow, the cancellation
// goes on in the background.
func (s *session) cancel(x *exchange) {
	if !s.beginCancellation() {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer s.endCancellation()
		s.sendCancellation(x)
	}()
	sleep(s.cancellationCtx, postTimeout, done)
}

// beginCancellation counts a cancellation, or reports false if the session is over. An
// HTTP session is kept open until the cancellation is sent. A program is not kept
// running for that, since its exit stops the call too.
func (s *session) beginCancellation() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.cancellations.Add(1)
	if !s.stdio {
		s.users++
	}
	return true
}

func (s *session) endCancellation() {
	if !s.stdio {
		s.release()
	}
	s.cancellations.Done()
}

// awaitCancellations waits until none is on its way. The session must have ended.
func (s *session) awaitCancellations() {
	// Taking the lock makes sure that one which is just beginning has been counted.
	s.mu.Lock()
	s.retired = true
	s.mu.Unlock()
	s.cancellations.Wait()
}

// sendCancellation delivers a cancellation. It warns at the first failed or slow try,
// and again if it gives up.
func (s *session) sendCancellation(x *exchange) {
	subject := fmt.Sprintf("the cancellation of a call of %.200q (request %v)", x.tool, x.request.ID.Raw())
	var first sync.Once
	failed := func(err error) {
		first.Do(func() {
			s.warn(subject + " has not reached the MCP server, and is still being tried: " + describe(err))
		})
	}
	overdue := time.AfterFunc(cancelOverdue, func() { failed(fmt.Errorf("it was not taken within %v", cancelOverdue)) })
	givenUp := errors.New("it was tried for " + cancelLimit.String())
	ctx, stop := context.WithTimeoutCause(s.cancellationCtx, cancelLimit, givenUp)
	defer stop()

	message := notification(methodCancel, cancellation{x.request.ID.Raw(), "The call was stopped."})
	err := s.link.deliver(ctx, message, failed)
	overdue.Stop()
	first.Do(func() {}) // This waits for a warning that is under way, and prevents a later one.
	if err != nil {
		s.warn(fmt.Sprintf("%s failed, so the MCP server may go on with the call: %s", subject, describe(err)))
	}
}
