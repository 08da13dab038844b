package dyntools

import (
	"cmp"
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

// initName is the name under which the tool's init job is kept.
func (d *definition) initName() string { return initName(d.tool.name, d.project) }

// startInit is a step of the init jobs, for a tool whose origin is held. A new job holds that too.
func (rt *Runtime) startInit(d *definition, params protocol.InitParams) (protocol.InitJob, bool, error) {
	tool := d.tool
	prepare := func(ctx context.Context, job initjob.Job) (string, error) {
		view := InitJob{Force: job.Force, Dir: job.Dir, Scratch: job.Scratch, state: rt.statePath(), report: job.Report}
		return tool.prepare(ctx, &view)
	}
	params.Tool = d.initName()
	d.origin.Hold()
	job, started, err := rt.inits.Start(params, prepare, d.origin.Release)
	if !started {
		d.origin.Release()
	}
	return underToolName(job), started, err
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
	return c.execution.rt.folders.Dir(c.execution.initName())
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
	case !x.origin.Hold(): // The call has ended.
		return protocol.InitJob{}, context.Canceled
	}
	return awaitStep(ctx, x.rt.inits, func() (protocol.InitJob, error) {
		defer x.origin.Release()
		job, _, err := x.rt.startInit(&x.definition, protocol.InitParams{})
		return job, err
	})
}

// LastInit returns the tool's latest init job, or nil if there was none.
func (c *Call) LastInit(ctx context.Context) (*protocol.InitJob, error) {
	x := c.execution
	if x == nil {
		return nil, errNoRuntime
	}
	job, err := awaitStep(ctx, x.rt.inits, func() (*persist.InitJob, error) { return x.rt.inits.Read(x.initName()) })
	if job == nil {
		return nil, err
	}
	return new(underToolName(job.InitJob)), nil
}

// awaitStep runs a step of the init jobs, and waits for it.
func awaitStep[T any](ctx context.Context, inits *initjob.Runner, step func() (T, error)) (T, error) {
	result := make(chan func() (T, error), 1)
	inits.Enqueue(func() {
		value, err := step()
		result <- func() (T, error) { return value, err }
	})
	select {
	case get := <-result:
		return get()
	case <-ctx.Done():
		return *new(T), ctx.Err()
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

// StartInit starts a tool's init job, and replies once that is stored. The error
// is [protocol.Conflict] if the tool has an active job in any process,
// [protocol.Busy] at [Options.InitLimit], and [protocol.Fenced] once the runtime
// is finishing or has ended.
func (rt *Runtime) StartInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	return rt.initRequest(params, rt.finishing.Load(), func(d *definition, reply initReply) {
		job, started, err := rt.startInit(d, params)
		if err == nil && !started {
			err = protocol.Errorf(protocol.Conflict, "the tool %q already has an init job in progress", d.tool.name)
		}
		reply(&persist.InitJob{InitJob: job}, err)
	})
}

// ReadInit returns a tool's latest init job, whichever process ran it. The error
// is [protocol.NotFound] if there was none.
func (rt *Runtime) ReadInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	return rt.initRequest(params, false, func(d *definition, reply initReply) { reply(rt.inits.Read(d.initName())) })
}

// CancelInit stops a tool's active job in any process, and is then like
// [Runtime.ReadInit]. If the job does not stop in time the error is
// [protocol.Timeout]. It then stays active until it does, so that no other job
// shares its folder.
func (rt *Runtime) CancelInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	return rt.initRequest(params, rt.ending.begun.Load(), func(d *definition, reply initReply) {
		if err := rt.inits.Cancel(d.initName()); err != nil {
			reply(nil, err)
		} else {
			rt.inits.Go(func() { reply(rt.inits.AwaitCancel(d.initName())) })
		}
	})
}

// InitJobs returns the latest job of each tool that has had one, by name, served
// by this runtime or not. The name of a project's tool is followed by @ and a key of the project.
func (rt *Runtime) InitJobs() *Pending[[]protocol.InitJob] {
	p := newPending[[]protocol.InitJob](rt)
	rt.inits.Enqueue(func() { p.reply(rt.inits.List()) })
	return p
}

// AwaitInit replies when this runtime has no active init job. A host that is
// about to exit waits for it, unless it means to cut the jobs off.
func (rt *Runtime) AwaitInit() *Pending[protocol.Empty] {
	p := newPending[protocol.Empty](rt)
	rt.inits.WhenIdle(func() { p.reply(protocol.Empty{}, nil) })
	return p
}

var errShuttingDown = protocol.Errorf(protocol.Fenced, "the sidecar is shutting down")

// initReply takes a job, or nil if the tool has had none.
type initReply func(*persist.InitJob, error)

// initRequest runs handle as a step of the init jobs, for a tool that can be prepared.
// It waits for a toolset that is starting and may bring the tool. tooLate is as of when
// the request came, since one that has to wait still came in time.
func (rt *Runtime) initRequest(
	params protocol.InitParams, tooLate bool, handle func(*definition, initReply),
) *Pending[protocol.InitJob] {
	if err := protocol.CheckID("tool", params.Tool); err != nil {
		return refused[protocol.InitJob](rt, err)
	}
	p := newPending[protocol.InitJob](rt)
	reply := func(job *persist.InitJob, err error) {
		if errors.Is(err, persist.ErrClosed) {
			err = protocol.Join(errShuttingDown, err)
		} else if err == nil && job == nil {
			err = protocol.Errorf(protocol.NotFound, "the tool %q has had no init job yet", params.Tool)
		}
		p.reply(underToolName(cmp.Or(job, &persist.InitJob{}).InitJob), err)
	}
	rt.withHeldTool(rt.projectIn(""), params.Tool, func(d *definition) {
		rt.inits.Enqueue(func() {
			defer d.origin.Release()
			switch {
			case d.tool == nil:
				reply(nil, protocol.Errorf(protocol.NotFound, "there is no tool %q", params.Tool))
			case d.tool.prepare == nil:
				reply(nil, d.tool.nothingToPrepare())
			case tooLate:
				reply(nil, errShuttingDown)
			default:
				handle(d, reply)
			}
		})
	})
	return p
}

// withHeldTool calls then once a tool is known, or is known not to exist. then must release its origin.
func (rt *Runtime) withHeldTool(project, name string, then func(*definition)) {
	rt.tools.When(project, name, func(tools snapshot) {
		if e := tools.Entry(name); e.Origin.Hold() {
			then(new(define(tools, e)))
		} else { // A reload has just replaced it.
			rt.withHeldTool(project, name, then)
		}
	})
}
