package initjob

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Func prepares a tool. It returns a message that says what was done.
type Func func(context.Context, Job) (string, error)

// Job is what a [Func] is given.
type Job struct {
	Force        bool
	Dir, Scratch string
	// Report says how far the job is. It never waits.
	Report func(protocol.InitProgress, string)
}

// Folders are where init jobs work. They are on this machine, whatever the store.
type Folders struct {
	// Base begins the path of each.
	Base      string
	Agent     string
	Processes persist.Liveness
}

// Dir returns the path of a tool's lasting folder. The sum in its name tells
// agents apart, and names that differ only in case.
func (f Folders) Dir(tool string) string {
	sum := sha256.Sum256([]byte(tool + "/" + f.Agent))
	return filepath.Join(f.Base+"-tools", fmt.Sprintf("%s-%x", tool, sum[:8]))
}

func (f Folders) scratchRoot() string { return f.Base + "-scratch" }

// makeScratch makes a private folder that is named for this process, so that
// another removes it if this one dies. The process must have an active job.
func (f Folders) makeScratch() (string, error) {
	if err := os.MkdirAll(f.scratchRoot(), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(f.scratchRoot(), fmt.Sprintf("%d-", f.Processes.Self()))
}

// sweep removes the scratch folders of dead processes, of any agent.
func (f Folders) sweep() { persist.RemoveFilesOfDead(f.scratchRoot(), f.Processes) }

// run is an active job of this process. One goroutine runs the tool's function, and
// another watches over it.
type run struct {
	runner  *Runner
	prepare Func
	ctx     context.Context
	cancel  context.CancelCauseFunc
	latest  atomic.Pointer[report]
	untaken atomic.Int32 // It counts the announcements that the host has yet to take.

	// Only the watcher uses these.
	job, announced protocol.InitJob
}

type report struct {
	progress protocol.InitProgress
	message  string
}

// ending is how the tool's function ended.
type ending struct {
	message string
	err     error
}

func (r *run) watch() {
	defer r.cancel(nil)
	options := r.runner.options
	r.announce()
	job := Job{Force: r.job.Force, Dir: options.Folders.Dir(r.job.Tool)}
	job.Report = func(progress protocol.InitProgress, message string) { r.latest.Store(&report{progress, message}) }
	err := os.MkdirAll(job.Dir, 0o700)
	if err == nil {
		job.Scratch, err = options.Folders.makeScratch()
	}
	end := ending{err: cmp.Or(err, r.ctx.Err())}
	if end.err == nil {
		r.job.State = protocol.InitInProgress
		r.job.StartedAt = notBefore(r.job.CreatedAt)
		r.save()
		end = r.attend(job)
	}
	if err := os.RemoveAll(job.Scratch); err != nil {
		options.Log.Warn().Err(err).Str("tool", r.job.Tool).Msg("an init job's scratch folder was not removed")
	}
	r.finish(end)
}

// attend runs the tool's function, and keeps the record up with it.
func (r *run) attend(job Job) ending {
	ended := make(chan ending, 1)
	go r.call(r.job.Tool, job, ended)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case end := <-ended:
			return end
		case <-ticker.C:
			r.takeProgress()
			r.save()
		case <-r.runner.abandon:
			r.runner.mu.Lock()
			defer r.runner.mu.Unlock()
			r.runner.stuck = append(r.runner.stuck, r.job.Tool)
			return ending{err: errShutdown}
		}
	}
}

func (r *run) call(tool string, job Job, ended chan<- ending) {
	end := ending{err: errors.New("the job's goroutine exited")}
	defer func() {
		if cause := recover(); cause != nil {
			end.err = fmt.Errorf("the job failed with a panic: %v", cause)
			r.runner.options.Log.Error().Str("tool", tool).Bytes("stack", debug.Stack()).Msg("an init job panicked")
		}
		ended <- end
	}()
	end.message, end.err = r.prepare(r.ctx, job)
	if end.err != nil {
		end.err = errors.New(end.err.Error()) // The method is the tool's code too, and may panic.
	}
}

func (r *run) takeProgress() {
	if latest := r.latest.Load(); latest != nil {
		r.job.Progress = latest.progress
		r.job.Message = r.runner.options.Clean(latest.message)
	}
}

// save looks for a cancellation, and stores and announces the job if it has changed. A
// job goes on while the store cannot be written.
func (r *run) save() {
	if stored, err := r.runner.latest(r.job.Tool); err == nil && (stored == nil || stored.Cancelled) {
		r.cancel(errCancelled)
	}
	if r.job == r.announced || r.runner.do(&persist.SaveInit{Job: r.job}) != nil {
		return
	}
	// Progress does not pile up behind a host that has stopped reading.
	if r.untaken.Load() == 0 || r.job.State != r.announced.State {
		r.announce()
	}
}

func (r *run) finish(end ending) {
	options := r.runner.options
	job := &r.job
	r.takeProgress()
	job.State = protocol.InitCompleted
	job.CompletedAt = notBefore(*cmp.Or(job.StartedAt, &job.CreatedAt))
	if end.err == nil || end.message != "" {
		job.Message = options.Clean(end.message)
	}
	if end.err != nil {
		detail := cmp.Or(context.Cause(r.ctx), end.err).Error()
		job.State = protocol.InitFailed
		job.ErrorDetail = new(options.Clean(cmp.Or(detail, "the job failed")))
	}
	// The announcement is made on the queue's writer, ahead of any reply that shows the end.
	delayed := make(chan error, 2)
	announce := sync.OnceFunc(r.announce)
	tried := func(delay error) {
		announce()
		delayed <- delay
	}
	options.Queue.Require(&persist.SaveInit{Job: *job}, tried, func(error) { tried(nil) })
	if err := <-delayed; err != nil {
		options.Log.Warn().Err(err).Msg("the state could not be written")
	}
	r.runner.mu.Lock()
	defer r.runner.mu.Unlock()
	if r.runner.runs[job.Tool] == r {
		delete(r.runner.runs, job.Tool)
	}
}

func (r *run) announce() {
	r.announced = r.job
	r.untaken.Add(1)
	r.runner.options.Announce(r.job, func() { r.untaken.Add(-1) })
}

// notBefore returns the time as it is stored, even if the clock was set back.
func notBefore(earlier time.Time) *time.Time {
	return new(time.UnixMilli(max(time.Now().UnixMilli(), earlier.UnixMilli())).UTC())
}
