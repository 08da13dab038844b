// Package notifier sends the notifications that the state holds. persist/notification.go has
// how they get there. Each target has a goroutine of its own, so a slow one holds up nothing else.
package notifier

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// probeInterval is how often the state is read although its version is the same. That does
	// not change when a process dies, or lets a notification go.
	probeInterval = 2 * time.Second
	// retryPatience is how long [Notifier.Close] goes on with notifications that have failed before.
	// It is short, since a target that hangs costs every short-lived process that much.
	retryPatience = 500 * time.Millisecond
)

var errEnding = errors.New("it had not answered when this process ended")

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
	running sync.WaitGroup
	// stopRetries ends the work on notifications that have failed before, and stop ends all work.
	stop, stopRetries func()

	close   sync.Once
	closing chan struct{}
	// insist is set before closing is closed. It says that senders still wait for their next retry.
	insist bool
}

// Start starts nothing if there is no target.
func Start(options Options) *Notifier {
	ctx, cancel := context.WithCancelCause(context.Background())
	retries, cancelRetries := context.WithCancelCause(ctx)
	n := &Notifier{
		options:     options,
		stop:        func() { cancel(errEnding) },
		stopRetries: func() { cancelRetries(errEnding) },
		closing:     make(chan struct{}),
	}
	if len(options.Targets) == 0 {
		return n
	}
	// This is queued first, so that even a process that ends at once sends what it finds.
	reconciled := options.Queue.Begin(&persist.Reconcile{AllAgents: true})
	n.running.Go(func() { n.findDead(reconciled) })
	for _, target := range options.Targets {
		n.running.Go(func() { newSender(n, target).run(ctx, retries) })
	}
	return n
}

// findDead has the calls of dead processes cut off soon, whatever their agent. Otherwise nobody
// would hear of those until a person looked.
func (n *Notifier) findDead(reconciled <-chan error) {
	for {
		select {
		case <-reconciled: // After an error, the next probe may do better.
		case <-n.closing:
			return
		}
		select {
		case <-time.After(probeInterval):
		case <-n.closing:
			return
		}
		reconciled = n.options.Queue.Begin(&persist.Reconcile{AllAgents: true})
	}
}

// Close sends what is due, within patience in all. What is left stays stored, for another
// process. Only the first call of Close or Drain counts.
func (n *Notifier) Close(patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	defer time.AfterFunc(retryPatience, n.stopRetries).Stop()
	n.end(ctx, false)
}

// Drain is like Close, but goes on until nothing is left to send or ctx ends.
func (n *Notifier) Drain(ctx context.Context) { n.end(ctx, true) }

func (n *Notifier) end(ctx context.Context, insist bool) {
	n.close.Do(func() {
		defer n.stop()
		defer context.AfterFunc(ctx, n.stop)()
		if ctx.Err() != nil { // No sender may begin what it cannot finish.
			n.stop()
		}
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
