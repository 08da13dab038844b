package dyntools

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/failures"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/initjob"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/notifier"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/registry"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/threads"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/persist/sqlite"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Runtime runs the calls of a set of tools. It is safe for concurrent use.
//
// It only joins its parts, each of which keeps its own state and its own lock.
type Runtime struct {
	options Options // What a reload replaces is read from tools.
	cwd     string  // It is the folder of threads that have none.
	file    string  // It is the real path of the state file.
	scratch string  // It holds the state, if no path was given.

	store     persist.Store
	queue     *persist.Queue
	engine    *engine.Engine
	tools     *registry.Registry[*Tool]
	threads   *threads.Book
	secrets   *threads.Secrets
	inits     *initjob.Runner
	failures  *failures.Recorder
	notifier  *notifier.Notifier
	folders   initjob.Folders
	shaper    shaper
	listeners listeners

	reconciled *Pending[protocol.Reconciled]
	stopUpkeep func()
	// lastFolders has, by project, the folder of the last thread that was declared. "" stands for any project.
	lastFolders sync.Map
	stopConfig  func()
	// admitting is held for reading from when a request takes its thread's secrets until it
	// is admitted, so that no drain ends in between and has them unmasked.
	admitting sync.RWMutex
	finishing atomic.Bool // No more input will come.
	ending    ending
}

// Open checks the tools, opens the toolsets in order, and opens the state. If a
// step fails, what was opened is closed again, last first. What dead processes
// left is reconciled in the background, ahead of all other use of the state.
func Open(ctx context.Context, options Options) (*Runtime, error) {
	return open(ctx, options, (*Runtime).openSQLite)
}

// open is given what sets the runtime's store and file.
func open(ctx context.Context, options Options, openStore func(*Runtime) error) (*Runtime, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	rt := &Runtime{options: options, tools: newRegistry(options)}
	rt.options.Tools, rt.options.Toolsets = nil, nil // A reload must be able to let go of them.
	if err := rt.Reload(ctx, options); err != nil {
		return nil, err
	}
	if err := openStore(rt); err != nil {
		return nil, errors.Join(err, rt.tools.Close(), os.RemoveAll(rt.scratch))
	}
	rt.start()
	toolsChanged := func() { rt.listeners.each(func(e *Events) { signal(e.ToolsChanged) }) }
	rt.tools.Watch(ctx, func() { rt.Post(0, toolsChanged) })
	rt.stopConfig = rt.followConfig(ctx)
	return rt, nil
}

func (rt *Runtime) openSQLite() (err error) {
	path := rt.options.State
	if path == "" {
		if rt.scratch, err = os.MkdirTemp("", "toolsidecar-"); err != nil {
			return err
		}
		path = filepath.Join(rt.scratch, "state.db")
	}
	store, err := sqlite.Open(path, sqlite.Options{
		Agent:         rt.options.Agent,
		AllAgents:     rt.options.AllAgents,
		Subscriptions: subscriptionsOf(rt.options.Notify),
		Patience:      rt.options.QuestionExpiry,
		Retention:     rt.options.JournalRetention,
		LockTimeout:   rt.options.LifecycleTimeout,
		Skipped:       func(err error) { rt.options.Log.Error().Err(err).Msg("a stored record is passed over") },
	})
	if err != nil {
		return err
	}
	rt.store = store
	rt.file = store.File()
	return nil
}

func (rt *Runtime) start() {
	o := rt.options
	rt.cwd, _ = os.Getwd() // Without one, commands inherit what is left of it.
	rt.listeners.events = []*Events{{}}
	rt.queue = persist.NewQueue(rt.store, o.LifecycleTimeout)
	rt.threads = threads.NewBook(rt.store, rt.queue, o.FenceMemory, o.JournalRetention)
	rt.secrets = threads.NewSecrets(o.Secrets.set())
	rt.shaper = shaper{secrets: o.Secrets, limit: o.OutputLimit, blobs: rt.store, tools: rt.tools}
	rt.failures = failures.New(rt.queue, o.Log)
	rt.engine = engine.New(engine.Options{
		Agent:            o.Agent,
		Cancelled:        rt.shaper.recorded,
		FailedUnstored:   rt.noteFailure,
		Store:            rt.store,
		Queue:            rt.queue,
		Listener:         &rt.listeners,
		Secrets:          o.Secrets.set(),
		Log:              o.Log,
		PlanStored:       planner{rt}.planStored,
		Defer:            planner{rt}.deferStored,
		AfterDeferred:    rt.tools.AfterDeferred,
		WorkLimit:        o.WorkLimit,
		JobLimit:         o.JobLimit,
		QuestionLimit:    o.QuestionLimit,
		FenceMemory:      o.FenceMemory,
		LifecycleTimeout: o.LifecycleTimeout,
		QuestionExpiry:   o.QuestionExpiry,
	})
	rt.reconciled = rt.reconcile()
	rt.stopUpkeep = startUpkeep(rt.queue, rt.store, o)
	rt.notifier = rt.startNotifier()
	rt.folders = initjob.Folders{Base: rt.file, Agent: o.Agent, Processes: rt.store}
	rt.inits = initjob.New(initjob.Options{
		Queue:    rt.queue,
		Folders:  rt.folders,
		Limit:    o.InitLimit,
		Patience: o.LifecycleTimeout,
		Clean:    rt.shaper.initText,
		Log:      o.Log,
		Announce: func(job protocol.InitJob, taken func()) {
			rt.Post(len(job.Message), func() {
				rt.listeners.each(func(e *Events) { tell(e.InitUpdated, underToolName(job)) })
				taken()
			})
		},
	})
}

// Agent returns the name of the runtime's part of the state file.
func (rt *Runtime) Agent() string { return rt.options.Agent }

// Reconciled reports what the runtime found, at its start, of dead processes.
// If the state could not be written then, it looks again.
func (rt *Runtime) Reconciled() *Pending[protocol.Reconciled] {
	if rt.reconciled.failed() {
		return rt.reconcile()
	}
	return rt.reconciled
}

func (rt *Runtime) reconcile() *Pending[protocol.Reconciled] {
	reconcile := &persist.Reconcile{}
	p := query(rt, nil, reconcile, func() protocol.Reconciled { return reconcile.Counts })
	p.Then(func(_ protocol.Reconciled, err error) {
		if err != nil {
			rt.options.Log.Warn().Err(err).Msg("what dead processes left could not be reconciled")
		}
	})
	return p
}

// Status returns the live counts. They are all 0 at rest.
func (rt *Runtime) Status() protocol.Status { return rt.engine.Status() }

// Backlog returns how many messages wait for a work slot, a toolset, the same
// call or the host, and about how large they are. A host that reads from a peer
// should pause while it is high. It falls before [Events.Flush] is called.
func (rt *Runtime) Backlog() (calls, bytes int) { return rt.engine.Backlog() }

// startUpkeep removes old records, unused blobs and unused output, now and from time to time.
// The first removal is queued before it returns, so no list shows what is past its time.
func startUpkeep(queue *persist.Queue, store persist.Store, options Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	interval := min(options.JournalRetention, options.QuestionExpiry) / 4
	interval = min(max(interval, 100*time.Millisecond), time.Hour)
	warn := func(err error, text string) {
		if err != nil && ctx.Err() == nil {
			options.Log.Warn().Err(err).Msg(text)
		}
	}
	prune := &persist.Prune{}
	pruned := queue.Begin(prune)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			err := <-pruned
			warn(err, "old records could not be removed")
			wait := interval
			if err == nil && prune.More {
				wait = time.Millisecond // Other processes get their turn in between.
			} else if err == nil {
				warn(store.SweepBlobs(ctx), "unused content could not be removed")
				warn(store.SweepOutputs(ctx), "unused output could not be removed")
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			queue.Begin(&persist.Reconcile{}) // If it fails, so does the next command.
			pruned = queue.Begin(prune)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
