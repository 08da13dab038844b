package notifier

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// lookInterval bounds how late a new notification is seen. A look only reads the state's version.
	lookInterval = 100 * time.Millisecond
	sendTimeout  = 15 * time.Second
	// The wait after a failure grows from the first of these to about the second.
	firstRetry, slowestRetry = 500 * time.Millisecond, time.Minute
)

// sender is the goroutine of one target.
type sender struct {
	*Notifier
	target  Target
	backoff *backoff.ExponentialBackOff
	// retryAt is when notifications that have failed may be tried again. A new one never waits for it.
	retryAt   time.Time
	lastFault string
}

func newSender(n *Notifier, target Target) *sender {
	s := &sender{Notifier: n, target: target, backoff: backoff.NewExponentialBackOff()}
	s.backoff.InitialInterval = firstRetry
	s.backoff.MaxInterval = slowestRetry
	return s
}

// run sends until the notifier has closed. retries bounds the notifications that have failed before.
func (s *sender) run(ctx, retries context.Context) {
	for ctx.Err() == nil {
		version := s.options.Store.Version()
		closing := s.isClosing()
		backingOff := time.Now().Before(s.retryAt) || retries.Err() != nil
		switch {
		case s.sendOne(ctx, retries, backingOff):
		case closing && (!s.insist || !backingOff):
			return
		default:
			s.await(ctx, version, backingOff, closing)
		}
	}
}

// await returns when there may be something to do.
func (s *sender) await(ctx context.Context, version uint64, backingOff, closing bool) {
	wait := probeInterval
	if backingOff {
		wait = min(wait, time.Until(s.retryAt))
	}
	due := time.After(wait)
	closed := s.closing
	if closing {
		closed = nil
	}
	for s.options.Store.Version() == version {
		select {
		case <-time.After(lookInterval):
		case <-due:
			return
		case <-closed:
			return
		case <-ctx.Done():
			return
		}
	}
}

// sendOne reports whether it has tried a notification, and has stored how that went.
func (s *sender) sendOne(ctx, retries context.Context, untried bool) bool {
	take := &persist.TakeNotification{Target: s.target.ID, Untried: untried}
	if err := s.options.Queue.Do(ctx, take); err != nil || take.Seq == 0 {
		return false
	}
	sending := ctx
	if take.Failed {
		sending = retries
	}
	err := s.send(sending, take.Notification)
	s.note(err)
	// This is stored even if ctx has ended.
	return s.options.Queue.Do(ctx, &persist.SettleNotification{Seq: take.Seq, Arrived: err == nil}) == nil
}

func (s *sender) send(ctx context.Context, notification protocol.Notification) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v", cause)
		}
	}()
	ctx, cancel := context.WithTimeoutCause(ctx, sendTimeout, fmt.Errorf("it did not answer within %v", sendTimeout))
	defer cancel()
	return s.target.Send(ctx, notification)
}

// note sets the time of the next retry. It logs a fault once for as long as that stays the same.
func (s *sender) note(err error) {
	if err == nil {
		s.backoff.Reset()
		s.retryAt = time.Time{}
		s.lastFault = ""
		return
	}
	// New notifications that fail in the meantime do not put it off, or a burst would make it a minute.
	if now := time.Now(); !now.Before(s.retryAt) {
		s.retryAt = now.Add(s.backoff.NextBackOff())
	}
	if err.Error() != s.lastFault {
		s.lastFault = err.Error()
		s.options.Log.Warn().Err(err).Str("to", s.target.Name).
			Msg("a notification was not sent, and will be tried again")
	}
}
