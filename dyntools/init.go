package dyntools

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Init gives a tool something to prepare, as a background job.
//
// The job belongs to no turn, and has no timeout. ctx ends when it is cancelled
// or the runtime ends. It may also be cut off by a crash, so prepare should keep
// what it has done in [InitJob.Dir] and go on from there the next time. An error
// or a panic fails the job. message says what was done, and is kept either way.
func Init(prepare func(ctx context.Context, job *InitJob) (message string, err error)) Option {
	return func(t *Tool) {
		if t.prepare = prepare; prepare == nil {
			t.refuse(errors.New("its init job has no function"))
		}
	}
}

// InitJob is a tool's view of the job that prepares it.
type InitJob struct {
	// Force asks for all to be done anew.
	Force bool
	// Dir is a lasting private folder beside the state, for this agent and tool.
	// One job at a time has it, but calls in any process may read it meanwhile.
	Dir string
	// Scratch is an empty folder that is removed however the job ends. After a
	// crash, the next process that starts or looks at a job removes it.
	Scratch string

	state string // the state file as it was named, or ""

	mu       sync.Mutex
	progress protocol.InitProgress
	message  string
}

// Progress says how far the job is; total is 0 while it is not known. It never
// waits, is safe for concurrent use, and may be called at any rate: the latest
// report is stored and announced four times a second.
func (j *InitJob) Progress(processed, total int, message string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.progress, j.message = protocol.InitProgress{DocumentsProcessed: max(processed, 0), TotalDocuments: max(total, 0)}, message
}

func (j *InitJob) latest() (protocol.InitProgress, string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.progress, j.message
}

// Dir returns the tool's [InitJob.Dir], which may not exist yet.
// It is empty for a call that no runtime made.
func (c *Call) Dir() string {
	if c.job == nil {
		return ""
	}
	return c.job.rt.store.ToolDir(c.job.tool.name)
}

var errNoRuntime = errors.New("only a call that a runtime made has an init job")

// Prepare starts the tool's init job unless one is active in any process, and
// returns the job as it stands. The job outlives the call and its turn. The error
// is [protocol.Busy] if too many jobs are active.
func (c *Call) Prepare(ctx context.Context) (protocol.InitJob, error) {
	if c.job == nil {
		return protocol.InitJob{}, errNoRuntime
	}
	return awaitInit(ctx, c.job.rt, func(done func(protocol.InitJob, error)) {
		switch j := c.job; {
		case c.guarding:
			done(protocol.InitJob{}, errors.New("a guardrail cannot start an init job"))
		case !j.activeLocked():
			done(protocol.InitJob{}, context.Canceled)
		case j.tool.prepare == nil:
			done(protocol.InitJob{}, nothingToPrepare(j.tool))
		default:
			j.rt.startInitLocked(j.tool, false, func(job protocol.InitJob, _ bool, err error) { done(job, err) })
		}
	})
}

// LastInit returns the tool's latest init job, or nil if there was none.
func (c *Call) LastInit(ctx context.Context) (*protocol.InitJob, error) {
	if c.job == nil {
		return nil, errNoRuntime
	}
	rt := c.job.rt
	record, err := awaitInit(ctx, rt, func(done func(*persist.InitJob, error)) { rt.readInitLocked(c.job.tool.name, done) })
	if record == nil {
		return nil, err
	}
	return &record.InitJob, nil
}

// awaitInit calls begin with the lock held, and waits for what it gives to done.
func awaitInit[T any](ctx context.Context, rt *Runtime, begin func(done func(T, error))) (zero T, _ error) {
	var value T
	given := make(chan error, 1)
	rt.mu.Lock()
	begin(func(v T, err error) {
		value = v
		given <- err
	})
	rt.mu.Unlock()
	select {
	case err := <-given:
		if err != nil {
			return zero, err
		}
		return value, nil
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// inits is what a runtime knows of its own init jobs. Which jobs are active is
// for the state file to say. The runtime's lock guards it.
type inits struct {
	runs  map[string]*initRun // by tool
	busy  int                 // jobs, from the request on, and cancellations that wait
	idle  []func()            // to be called when busy is 0
	stuck []string            // the tools whose jobs were abandoned
}

func (s *inits) leave() {
	if s.busy--; s.busy == 0 {
		for _, f := range s.idle {
			f()
		}
		s.idle = nil
	}
}

func (s *inits) whenIdle(f func()) {
	if s.busy == 0 {
		f()
	} else {
		s.idle = append(s.idle, f)
	}
}

// AwaitInit replies when this runtime has no active init job. A host that is
// about to exit waits for it, unless it means to cut the jobs off.
func (rt *Runtime) AwaitInit() *Pending[protocol.Empty] {
	p := newPending[protocol.Empty](rt)
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.inits.whenIdle(func() { p.replyLocked(protocol.Empty{}, nil) })
	return p
}

// stopInitLocked stops the jobs of a runtime that is ending. wait returns when
// each has been recorded as ended, having stopped or been abandoned.
func (rt *Runtime) stopInitLocked() (wait func() error) {
	for _, run := range rt.inits.runs {
		run.cancel(errInitShutdown)
	}
	stopped := make(chan error, 1)
	timer := rt.after(rt.options.LifecycleTimeout, func() {
		for _, run := range rt.inits.runs {
			close(run.abandoned)
		}
	})
	rt.inits.whenIdle(func() {
		timer.Stop()
		stopped <- abandonedInit(rt.options.LifecycleTimeout, rt.inits.stuck)
	})
	return func() error { return <-stopped }
}

func abandonedInit(after time.Duration, tools []string) error {
	if len(tools) == 0 {
		return nil
	}
	return protocol.Errorf(protocol.Timeout, "after %v, abandoned init jobs of %s that did not stop", after, strings.Join(slices.Sorted(slices.Values(tools)), ", "))
}
