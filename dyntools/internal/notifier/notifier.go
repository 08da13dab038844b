// Package notifier sends the notifications that the state holds. persist/notification.go has
// how they get there. Each target has a goroutine of its own, so a slow one holds up nothing else.
package notifier

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// lookInterval bounds how late a new notification is seen. A look costs no system call.
	lookInterval = 100 * time.Millisecond
	// probeInterval is how often the state is read all the same, since a process that dies changes no version.
	probeInterval = 5 * time.Second
	sendTimeout   = 15 * time.Second
	// The wait after a failure grows from the first of these to the second.
	firstRetry, slowestRetry = 500 * time.Millisecond, time.Minute
)

// Target is a place that notifications go to.
type Target struct {
	// ID is its key in [persist.Subscriptions], and Name is for the log.
	ID, Name string
	Send     func(context.Context, protocol.Notification) error
}

// Options configure a [Notifier].
type Options struct {
	Store   persist.Reader
	Queue   *persist.Queue
	Targets []Target
	Log     zerolog.Logger
}

// Notifier sends notifications until it is closed.
type Notifier struct {
	options Options
	cancel  context.CancelFunc
	running sync.WaitGroup

	close   sync.Once
	closing chan struct{}
	// insist is set before closing is closed. It says that failed notifications are still tried again.
	insist bool
}

// Start starts nothing if there is no target.
func Start(options Options) *Notifier {
	ctx, cancel := context.WithCancel(context.Background())
	n := &Notifier{options: options, cancel: cancel, closing: make(chan struct{})}
	for _, target := range options.Targets {
		s := &sender{Notifier: n, target: target, backoff: backoff.NewExponentialBackOff()}
		s.backoff.InitialInterval = firstRetry
		s.backoff.MaxInterval = slowestRetry
		n.running.Go(func() { s.run(ctx) })
	}
	if len(options.Targets) > 0 {
		n.running.Go(func() { n.findDead(ctx) })
	}
	return n
}

// findDead has the calls of dead processes cut off soon, whatever their agent. Otherwise nobody
// would hear of those until a person looked.
func (n *Notifier) findDead(ctx context.Context) {
	for {
		_ = n.options.Queue.Do(ctx, &persist.Reconcile{AllAgents: true}) // The next probe may do better.
		select {
		case <-time.After(probeInterval):
		case <-n.closing:
			return
		}
	}
}

// Close gives each notification that has not been tried one try, within patience in all. What is
// left stays stored, for another process. Only the first call of Close or Drain counts.
func (n *Notifier) Close(patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	n.end(ctx, false)
}

// Drain is like Close, but goes on until nothing is left to send or ctx ends.
func (n *Notifier) Drain(ctx context.Context) { n.end(ctx, true) }

func (n *Notifier) end(ctx context.Context, insist bool) {
	n.close.Do(func() {
		defer n.cancel()
		defer context.AfterFunc(ctx, n.cancel)()
		n.insist = insist
		close(n.closing)
		n.running.Wait()
	})
}

func (n *Notifier) isClosing() bool {
	select {
	case <-n.closing:
		return true
	default:
		return false
	}
}

// sender is the goroutine of one target.
type sender struct {
	*Notifier
	target  Target
	backoff *backoff.ExponentialBackOff
	// retryAt is when notifications that have failed may be tried again. A new one never waits for it.
	retryAt   time.Time
	lastFault string
}

func (s *sender) run(ctx context.Context) {
	for ctx.Err() == nil {
		version := s.options.Store.Version()
		closing := s.isClosing()
		untried := time.Now().Before(s.retryAt) || closing && !s.insist
		switch {
		case s.sendOne(ctx, untried):
		case closing && (!s.insist || !untried):
			return
		default:
			s.await(ctx, version, untried, closing)
		}
	}
}

// await returns when there may be something to do. retrying says that failed notifications were passed over.
func (s *sender) await(ctx context.Context, version uint64, retrying, closing bool) {
	until := time.Now().Add(probeInterval)
	if retrying && s.retryAt.Before(until) {
		until = s.retryAt
	}
	closed := s.closing
	if closing {
		closed = nil
	}
	for {
		select {
		case <-time.After(lookInterval):
		case <-closed:
			return
		case <-ctx.Done():
			return
		}
		if s.options.Store.Version() != version || !time.Now().Before(until) {
			return
		}
	}
}

// sendOne reports whether it has tried a notification, and has stored how that went.
func (s *sender) sendOne(ctx context.Context, untried bool) bool {
	take := &persist.TakeNotification{Target: s.target.ID, Untried: untried}
	if err := s.options.Queue.Do(ctx, take); err != nil || take.Seq == 0 {
		return false
	}
	err := s.send(ctx, take.Notification)
	if err != nil && ctx.Err() != nil { // This process is ending, which lets the notification go.
		return false
	}
	s.note(err)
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
	s.retryAt = time.Now().Add(s.backoff.NextBackOff())
	if err.Error() != s.lastFault {
		s.lastFault = err.Error()
		s.options.Log.Warn().Err(err).Str("to", s.target.Name).Msg("a notification was not sent, and will be tried again")
	}
}
