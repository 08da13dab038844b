// Package initjob runs init jobs, which prepare a tool in the background. An init job
// belongs to no turn. The store says which are active, in all processes.
//
// The methods of [Runner] block. A door that must keep reading calls them from
// [Runner.Enqueue].
package initjob

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// interval is how often a job's progress is stored and announced, and how late it
// sees a cancellation from another process.
const interval = 250 * time.Millisecond

var (
	errCancelled = errors.New("the job was cancelled")
	errShutdown  = errors.New("the job was interrupted: the sidecar shut down")
)

// Options configure a [Runner].
type Options struct {
	Queue   *persist.Queue
	Folders Folders
	// Limit is how many jobs may be active in this process.
	Limit int
	// Patience is how long a job has to stop.
	Patience time.Duration
	// Clean makes a job's text fit to be stored and sent.
	Clean func(string) string
	// Announce tells the host how a job stands, and calls taken once the host has that.
	Announce func(job protocol.InitJob, taken func())
	Log      zerolog.Logger
}

// Runner runs the init jobs of one process. It is safe for concurrent use.
type Runner struct {
	options Options
	// jobs is the parent of each job's context, and abandon is closed when Stop waits no longer.
	jobs     context.Context
	stopJobs context.CancelCauseFunc
	abandon  chan struct{}

	mu    sync.Mutex
	runs  map[string]*run // by tool
	last  chan struct{}   // It is closed when the last step that was enqueued has run.
	busy  int             // It counts the runner's goroutines.
	idle  []func()        // They are called when busy is 0.
	stuck []string        // They are the tools whose jobs were abandoned.
}

// New returns a runner, which begins by removing the scratch folders of dead processes.
func New(options Options) *Runner {
	r := &Runner{options: options, abandon: make(chan struct{}), runs: map[string]*run{}}
	r.jobs, r.stopJobs = context.WithCancelCause(context.Background())
	r.Go(options.Folders.sweep)
	return r
}

// Go runs f on a goroutine for which the runner waits.
func (r *Runner) Go(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.goLocked(f)
}

func (r *Runner) goLocked(f func()) {
	r.busy++
	go func() {
		f()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.busy--
		if r.busy == 0 {
			for _, then := range r.idle {
				then()
			}
			r.idle = nil
		}
	}()
}

// Enqueue runs step after those that were enqueued before it, and returns at once.
func (r *Runner) Enqueue(step func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, done := r.last, make(chan struct{})
	r.last = done
	r.goLocked(func() {
		defer close(done)
		if before != nil {
			<-before
		}
		step()
	})
}

// WhenIdle calls then once no job is active and no step is left. then must not use the runner.
func (r *Runner) WhenIdle(then func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.busy == 0 {
		then()
	} else {
		r.idle = append(r.idle, then)
	}
}

// Start stores a job for a tool and has it run, unless one is active in any process. It
// returns the tool's active job, and whether that is new. Call it from a step: the job
// begins after that step, so a reply comes before the job's announcements.
// Each of ended is called once the new job has ended.
func (r *Runner) Start(params protocol.InitParams, prepare Func, ended ...func()) (protocol.InitJob, bool, error) {
	r.reconcile()
	start := &persist.StartInit{Params: params, Limit: r.options.Limit}
	if err := r.do(start); err != nil || !start.Started {
		return start.Job, false, err
	}
	job := &run{runner: r, prepare: prepare, job: start.Job}
	job.ctx, job.cancel = context.WithCancelCause(r.jobs)
	r.mu.Lock()
	r.runs[params.Tool] = job
	r.mu.Unlock()
	r.Enqueue(func() {
		r.Go(func() {
			job.watch()
			for _, then := range ended {
				then()
			}
		})
	})
	return start.Job, true, nil
}

// Read returns a tool's latest job, or nil. One that is read as failed has left no scratch folder.
func (r *Runner) Read(tool string) (*persist.InitJob, error) {
	r.reconcile()
	r.options.Folders.sweep()
	return r.latest(tool)
}

func (r *Runner) latest(tool string) (*persist.InitJob, error) {
	list := &persist.ListInit{Tool: tool}
	if err := r.do(list); err != nil || len(list.Jobs) == 0 {
		return nil, err
	}
	return &list.Jobs[0], nil
}

// List returns the latest job of each tool that has had one, by name.
func (r *Runner) List() (jobs []protocol.InitJob, err error) {
	r.reconcile()
	list := &persist.ListInit{}
	if err := r.do(list); err != nil {
		return nil, err
	}
	for _, job := range list.Jobs {
		jobs = append(jobs, job.InitJob)
	}
	return jobs, nil
}

// Cancel asks a tool's active job, in any process, to stop.
func (r *Runner) Cancel(tool string) error {
	err := r.do(&persist.CancelInit{Tool: tool})
	if job := r.runOf(tool); job != nil {
		job.cancel(errCancelled)
		return nil
	}
	return err
}

// AwaitCancel is [Runner.Read], once the tool has no active job that was cancelled.
func (r *Runner) AwaitCancel(tool string) (*persist.InitJob, error) {
	for deadline := time.Now().Add(r.options.Patience); ; time.Sleep(interval / 10) {
		local := r.runOf(tool)
		job, err := r.Read(tool)
		if job == nil || !job.State.Active() || !job.Cancelled && (local == nil || local.ctx.Err() == nil) {
			return job, err
		}
		if time.Now().After(deadline) {
			const stuck = "after %v, the init job of %q has not stopped; it stays active until it does"
			return nil, protocol.Errorf(protocol.Timeout, stuck, r.options.Patience, tool)
		}
	}
}

// Stop cancels all jobs, and those that start later. wait returns when each has been
// recorded as ended, having stopped or been abandoned. Call it once.
func (r *Runner) Stop() (wait func() error) {
	r.stopJobs(errShutdown)
	timer := time.AfterFunc(r.options.Patience, func() { close(r.abandon) })
	return func() error {
		stuck := make(chan []string, 1)
		r.WhenIdle(func() { stuck <- slices.Sorted(slices.Values(r.stuck)) })
		tools := <-stuck
		timer.Stop()
		if len(tools) == 0 {
			return nil
		}
		const abandoned = "after %v, abandoned init jobs of %s that did not stop"
		return protocol.Errorf(protocol.Timeout, abandoned, r.options.Patience, strings.Join(tools, ", "))
	}
}

// reconcile only logs a failure, so that a store that cannot be written can still be read.
func (r *Runner) reconcile() {
	if err := r.do(&persist.ReconcileInit{}); err != nil && !errors.Is(err, persist.ErrClosed) {
		r.options.Log.Warn().Err(err).Msg("the init jobs of dead processes could not be reconciled")
	}
}

func (r *Runner) runOf(tool string) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[tool]
}

func (r *Runner) do(command persist.Command) error { return <-r.options.Queue.Begin(command) }
