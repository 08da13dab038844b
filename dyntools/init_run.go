package dyntools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// initInterval is how often a job's progress is stored and announced, and how
// late it sees a cancellation from another process.
const initInterval = 250 * time.Millisecond

var (
	errInitCancelled = errors.New("the job was cancelled")
	errInitShutdown  = errors.New("the job was interrupted: the sidecar shut down")
)

// initRun is an active job of this process. One goroutine runs the tool's
// function, and another watches over it.
type initRun struct {
	rt        *Runtime
	tool      *Tool
	ctx       context.Context
	cancel    context.CancelCauseFunc
	abandoned chan struct{} // closed when the runtime will wait no longer
	view      InitJob
	queued    int // announcements that the host has yet to take; guarded by rt.mu

	// The watcher's alone.
	job   protocol.InitJob
	saved protocol.InitJob
}

// initOutcome is how the tool's function ended.
type initOutcome struct {
	message string
	err     error
}

func (rt *Runtime) runInitLocked(tool *Tool, job protocol.InitJob) {
	r := &initRun{rt: rt, tool: tool, job: job, abandoned: make(chan struct{})}
	r.view.Force, r.view.Dir = job.Force, rt.store.ToolDir(tool.name)
	r.view.state = rt.options.State
	if r.ctx, r.cancel = context.WithCancelCause(context.Background()); rt.ending != nil {
		r.cancel(errInitShutdown)
	}
	if rt.inits.runs == nil {
		rt.inits.runs = map[string]*initRun{}
	}
	rt.inits.runs[tool.name] = r
	rt.inits.busy++
	r.announceLocked()
	go r.watch() // the runtime's ending waits for it
}

func (r *initRun) watch() {
	defer r.cancel(nil)
	scratch, err := r.makeFolders()
	outcome := initOutcome{err: cmp.Or(err, r.ctx.Err())}
	if outcome.err == nil {
		r.job.State, r.job.StartedAt = protocol.InitInProgress, notBefore(r.job.CreatedAt)
		r.save()
		outcome = r.attend()
	}
	if err := os.RemoveAll(scratch); err != nil {
		r.rt.options.Log.Warn().Err(err).Str("tool", r.tool.name).Msg("an init job's scratch folder was not removed")
	}
	r.end(outcome)
}

func (r *initRun) makeFolders() (scratch string, err error) {
	if err = os.MkdirAll(r.view.Dir, 0o700); err == nil {
		r.view.Scratch, err = r.rt.store.MakeScratch()
	}
	return r.view.Scratch, err
}

// attend runs the tool's function, and keeps the record up with it.
func (r *initRun) attend() initOutcome {
	ended := make(chan initOutcome, 1)
	go r.prepare(ended)
	ticker := time.NewTicker(initInterval)
	defer ticker.Stop()
	for {
		select {
		case outcome := <-ended:
			return outcome
		case <-ticker.C:
			r.takeProgress()
			r.save()
		case <-r.abandoned:
			r.rt.mu.Lock()
			r.rt.inits.stuck = append(r.rt.inits.stuck, r.tool.name)
			r.rt.mu.Unlock()
			return initOutcome{err: errInitShutdown}
		}
	}
}

func (r *initRun) prepare(ended chan<- initOutcome) {
	outcome := initOutcome{err: errors.New("the job's goroutine exited")}
	defer func() {
		if cause := recover(); cause != nil {
			outcome.err = fmt.Errorf("the job failed with a panic: %v", cause)
			r.rt.options.Log.Error().Str("tool", r.tool.name).Bytes("stack", debug.Stack()).Msg("an init job panicked")
		}
		ended <- outcome
	}()
	if outcome.message, outcome.err = r.tool.prepare(r.ctx, &r.view); outcome.err != nil {
		outcome.err = errors.New(outcome.err.Error()) // here, since that is the tool's code too
	}
}

func (r *initRun) takeProgress() {
	progress, message := r.view.latest()
	r.job.Progress, r.job.Message = progress, r.rt.publicText(message)
}

// save stores and announces the job if it has changed, and looks for a
// cancellation. A job goes on while the state cannot be written.
func (r *initRun) save() {
	wanted, changed := true, r.job != r.saved
	done := make(chan struct{})
	r.rt.doLocked(func(tx *persist.Tx) (err error) {
		if wanted, err = tx.InitWanted(r.tool.name); err != nil {
			wanted = true
		} else if changed {
			err = tx.SaveInit(r.job)
		}
		return err
	}, func(err error) {
		defer close(done)
		if !wanted {
			r.cancel(errInitCancelled)
		}
		// Progress does not pile up behind a host that has stopped reading.
		if err == nil && changed && (r.queued == 0 || r.job.State != r.saved.State) {
			r.saved = r.job
			r.announceLocked()
		}
	})
	<-done
}

func (r *initRun) end(outcome initOutcome) {
	rt, job := r.rt, &r.job
	r.takeProgress()
	job.State, job.CompletedAt = protocol.InitCompleted, notBefore(*cmp.Or(job.StartedAt, &job.CreatedAt))
	if outcome.err == nil || outcome.message != "" {
		job.Message = rt.publicText(outcome.message)
	}
	if outcome.err != nil {
		detail := cmp.Or(context.Cause(r.ctx), outcome.err).Error()
		job.State, job.ErrorDetail = protocol.InitFailed, new(rt.publicText(cmp.Or(detail, "the job failed")))
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.insistLocked(func(tx *persist.Tx) error { return tx.SaveInit(*job) }, func(error) {
		if rt.inits.runs[job.Tool] == r {
			delete(rt.inits.runs, job.Tool)
		}
		r.announceLocked()
		rt.inits.leave()
	})
}

func (r *initRun) announceLocked() {
	listener, job := r.rt.events.InitUpdated, r.job
	if listener == nil {
		return
	}
	r.queued++
	r.rt.postLocked(letter{size: len(job.Message), run: func() {
		listener(job)
		r.rt.mu.Lock()
		defer r.rt.mu.Unlock()
		r.queued--
	}})
}

// notBefore returns the time as it is stored, even if the clock was set back.
func notBefore(earlier time.Time) *time.Time {
	return new(time.UnixMilli(max(time.Now().UnixMilli(), earlier.UnixMilli())).UTC())
}

// publicText makes a job's text fit to be stored and sent. Besides the known
// secrets it masks the user and the query of each URL, where a download's
// password or signature would be.
func (rt *Runtime) publicText(text string) string {
	if text = rt.options.Secrets.Mask(text); strings.Contains(text, "://") {
		text = regexp.MustCompile(`://[^\s/?#"]*@`).ReplaceAllString(text, "://"+masked+"@")
		text = regexp.MustCompile(`(://[^\s?"]*\?)[^\s"]*[^\s":,;.)]`).ReplaceAllString(text, "${1}"+masked)
	}
	return rt.cut(Content{Text: text})
}
