package dyntools

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/initjob"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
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
		t.prepare = prepare
		if prepare == nil {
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

	state  string // It is the path of the state file.
	report func(protocol.InitProgress, string)
}

// initFunc returns the tool's init job as package initjob runs it.
func (t *Tool) initFunc(rt *Runtime) initjob.Func {
	return func(ctx context.Context, job initjob.Job) (string, error) {
		view := InitJob{Force: job.Force, Dir: job.Dir, Scratch: job.Scratch, state: rt.statePath(), report: job.Report}
		return t.prepare(ctx, &view)
	}
}

func (t *Tool) nothingToPrepare() error {
	return protocol.Errorf(protocol.InvalidInput, "the tool %q, of type %s, has nothing to prepare", t.name, t.kind)
}

// Progress says how far the job is; total is 0 while it is not known. It never
// waits, is safe for concurrent use, and may be called at any rate: the latest
// report is stored and announced four times a second.
func (j *InitJob) Progress(processed, total int, message string) {
	if j.report != nil {
		j.report(protocol.InitProgress{DocumentsProcessed: max(processed, 0), TotalDocuments: max(total, 0)}, message)
	}
}

// Dir returns the tool's [InitJob.Dir], which may not exist yet.
// It is empty for a call that no runtime made.
func (c *Call) Dir() string {
	if c.execution == nil {
		return ""
	}
	return c.execution.rt.folders.Dir(c.execution.tool.name)
}

var errNoRuntime = errors.New("only a call that a runtime made has an init job")

// Prepare starts the tool's init job unless one is active in any process, and
// returns the job as it stands. The job outlives the call and its turn. The error
// is [protocol.Busy] if too many jobs are active.
func (c *Call) Prepare(ctx context.Context) (protocol.InitJob, error) {
	x := c.execution
	switch {
	case x == nil:
		return protocol.InitJob{}, errNoRuntime
	case c.guarding:
		return protocol.InitJob{}, errors.New("a guardrail cannot start an init job")
	case x.ctx.Err() != nil:
		return protocol.InitJob{}, context.Canceled
	case x.tool.prepare == nil:
		return protocol.InitJob{}, x.tool.nothingToPrepare()
	}
	return awaitStep(ctx, x.rt.inits, func() (protocol.InitJob, error) {
		job, _, err := x.rt.inits.Start(protocol.InitParams{Tool: x.tool.name}, x.tool.initFunc(x.rt))
		return job, err
	})
}

// LastInit returns the tool's latest init job, or nil if there was none.
func (c *Call) LastInit(ctx context.Context) (*protocol.InitJob, error) {
	x := c.execution
	if x == nil {
		return nil, errNoRuntime
	}
	job, err := awaitStep(ctx, x.rt.inits, func() (*persist.InitJob, error) { return x.rt.inits.Read(x.tool.name) })
	if job == nil {
		return nil, err
	}
	return &job.InitJob, nil
}

// awaitStep runs a step of the init jobs, and waits for it.
func awaitStep[T any](ctx context.Context, inits *initjob.Runner, step func() (T, error)) (zero T, _ error) {
	var value T
	done := make(chan error, 1)
	inits.Enqueue(func() {
		var err error
		value, err = step()
		done <- err
	})
	select {
	case err := <-done:
		if err != nil {
			return zero, err
		}
		return value, nil
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// initText makes an init job's text fit to be stored and sent. Besides the known
// secrets it masks the user and the query of each URL, where a download's
// password or signature would be.
func (s shaper) initText(text string) string {
	text = s.secrets.Mask(text)
	if strings.Contains(text, "://") {
		text = regexp.MustCompile(`://[^\s/?#"]*@`).ReplaceAllString(text, "://"+mask.Placeholder+"@")
		text = regexp.MustCompile(`(://[^\s?"]*\?)[^\s"]*[^\s":,;.)]`).ReplaceAllString(text, "${1}"+mask.Placeholder)
	}
	return s.cut(Content{Text: text})
}
