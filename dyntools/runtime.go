package dyntools

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Runtime runs the calls of a set of tools. It is safe for concurrent use.
type Runtime struct {
	options    Options
	shelf      shelf
	store      *persist.Store
	threads    *threadBook
	cwd        string // of threads that have none
	scratch    string // holds the state, if no path was given
	reconciled *Pending[protocol.Reconciled]
	workers    workers
	closeOnce  sync.Once

	// mu guards all below, and the changing parts of requests, jobs, questions
	// and drains. It is never held across I/O, a tool or a host's callback. Store
	// operations are queued under it, so the file sees events in the order that
	// memory does, and their callbacks come back in that order.
	mu        sync.Mutex
	fence     *fence.Fence[*request]
	requests  requestIndex
	jobs      map[persist.Digest]*job // those that may be stored, by each of their keys
	unwritten map[persist.Digest]*job // those whose outcome the state has not taken yet
	questions map[string]*question    // the open ones
	unstored  unstored
	startup   startup
	sending   sending
	idle      idle
	slots     slots
	outbox    outbox
	events    Events
	upkeep    upkeep
	inits     inits
	secrets   threadSecrets
	finishing bool    // no more input will come
	ending    *ending // nil until it is suspended or shut down
}

// Open checks the tools, opens the toolsets in order, and opens the state. If a
// step fails, what was opened is closed again, last first. What dead processes
// left is reconciled in the background, ahead of all other use of the state.
func Open(ctx context.Context, options Options) (*Runtime, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	rt := &Runtime{
		options:   options,
		fence:     fence.New[*request](options.FenceMemory),
		requests:  requestIndex{},
		jobs:      map[persist.Digest]*job{},
		unwritten: map[persist.Digest]*job{},
		questions: map[string]*question{},
		unstored:  unstored{notices: map[string]protocol.Settled{}, stops: map[string]*drain{}},
		sending:   sending{keys: map[persist.Digest]time.Time{}},
		secrets:   threadSecrets{threads: map[string]*ownSecrets{}, waiting: map[*job]chan struct{}{}},
		slots:     slots{free: options.WorkLimit},
	}
	if err = rt.shelf.open(ctx, options); err == nil {
		err = rt.openState()
	}
	if err != nil {
		return nil, errors.Join(err, rt.shelf.close(options.LifecycleTimeout), os.RemoveAll(rt.scratch))
	}
	rt.cwd, _ = os.Getwd() // without one, commands inherit what is left of it
	rt.threads = newThreadBook(rt.store, options)
	rt.workers.open()
	rt.openOutbox()
	rt.startUpkeep()
	rt.shelf.watch(rt.catalogChanged)
	return rt, nil
}

func (rt *Runtime) openState() (err error) {
	path := rt.options.State
	if path == "" {
		if rt.scratch, err = os.MkdirTemp("", "toolsidecar-"); err != nil {
			return err
		}
		path = filepath.Join(rt.scratch, "state.db")
	}
	rt.store, err = persist.Open(path, persist.Options{
		Agent:       rt.options.Agent,
		Patience:    rt.options.QuestionExpiry,
		Retention:   rt.options.JournalRetention,
		LockTimeout: rt.options.LifecycleTimeout,
		Skipped:     func(err error) { rt.options.Log.Error().Err(err).Msg("a stored record is passed over") },
	})
	return err
}

// Agent returns the name of the runtime's part of the state file.
func (rt *Runtime) Agent() string { return rt.options.Agent }

// Reconciled reports what the runtime found, at its start, of dead processes.
// If the state could not be written then, it looks again.
func (rt *Runtime) Reconciled() *Pending[protocol.Reconciled] {
	rt.mu.Lock()
	failed := rt.reconciled.err != nil
	rt.mu.Unlock()
	if failed {
		return rt.reconcile()
	}
	return rt.reconciled
}

// Status returns the live counts. They are all 0 at rest.
func (rt *Runtime) Status() protocol.Status {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	counts := rt.fence.Counts()
	return protocol.Status{
		Tasks: counts.Tasks, Responses: counts.Responses, Publications: counts.Publications,
		Interactions: len(rt.questions), Generations: counts.Generations,
	}
}

// Backlog returns how many messages wait for a work slot, a toolset, the same
// call or the host, and about how large they are. A host that reads from a peer
// should pause while it is high. It falls before [Events.Flush] is called.
func (rt *Runtime) Backlog() (calls, bytes int) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	return rt.slots.waiting() + rt.idle.count + rt.outbox.count, rt.slots.bytes + rt.idle.bytes + rt.outbox.bytes
}

// doLocked queues a store operation. done is called with rt.mu held.
func (rt *Runtime) doLocked(run func(*persist.Tx) error, done func(error)) {
	rt.store.Do(run, func(err error) {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		done(err)
	})
}

func (rt *Runtime) grace() time.Duration { return min(rt.options.LifecycleTimeout/4, time.Second) }

// after runs f with rt.mu held, once the time has passed.
func (rt *Runtime) after(wait time.Duration, f func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		f()
	})
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
