package dyntools

import (
	"errors"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// StartInit starts a tool's init job, and replies once that is stored. The error
// is [protocol.Conflict] if the tool has an active job in any process,
// [protocol.Busy] at [Options.InitLimit], and [protocol.Fenced] once the runtime
// is finishing or has ended.
func (rt *Runtime) StartInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	tooLate := rt.finishing.Load() || rt.ending.begun.Load() // A request that has to wait came in time.
	return rt.initRequest(params, func(tool *Tool, reply initReply) {
		if tooLate {
			reply(nil, errShuttingDown)
			return
		}
		job, started, err := rt.inits.Start(params, tool.initFunc(rt))
		if err == nil && !started {
			err = protocol.Errorf(protocol.Conflict, "the tool %q already has an init job in progress", tool.name)
		}
		reply(&persist.InitJob{InitJob: job}, err)
	})
}

// ReadInit returns a tool's latest init job, whichever process ran it. The error
// is [protocol.NotFound] if there was none.
func (rt *Runtime) ReadInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	return rt.initRequest(params, func(tool *Tool, reply initReply) { reply(rt.inits.Read(tool.name)) })
}

// CancelInit stops a tool's active job in any process, and is then like
// [Runtime.ReadInit]. If the job does not stop in time the error is
// [protocol.Timeout]. It then stays active until it does, so that no other job
// shares its folder.
func (rt *Runtime) CancelInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	tooLate := rt.ending.begun.Load()
	return rt.initRequest(params, func(tool *Tool, reply initReply) {
		if tooLate {
			reply(nil, errShuttingDown)
		} else if err := rt.inits.Cancel(tool.name); err != nil {
			reply(nil, err)
		} else {
			rt.inits.Go(func() { reply(rt.inits.AwaitCancel(tool.name)) })
		}
	})
}

// InitJobs returns the latest job of each tool that has had one, by name, served
// by this runtime or not.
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
// It waits for a toolset that is starting and may bring the tool.
func (rt *Runtime) initRequest(params protocol.InitParams, handle func(*Tool, initReply)) *Pending[protocol.InitJob] {
	if err := protocol.CheckID("tool", params.Tool); err != nil {
		return refused[protocol.InitJob](rt, err)
	}
	p := newPending[protocol.InitJob](rt)
	reply := func(job *persist.InitJob, err error) {
		switch {
		case errors.Is(err, persist.ErrClosed):
			p.reply(protocol.InitJob{}, protocol.Join(errShuttingDown, err))
		case err != nil:
			p.reply(protocol.InitJob{}, err)
		case job == nil:
			p.reply(protocol.InitJob{}, protocol.Errorf(protocol.NotFound, "the tool %q has had no init job yet", params.Tool))
		default:
			p.reply(job.InitJob, nil)
		}
	}
	rt.tools.When(params.Tool, func() {
		switch tool := rt.tools.Now().Tool(params.Tool); {
		case tool == nil:
			reply(nil, protocol.Errorf(protocol.NotFound, "there is no tool %q", params.Tool))
		case tool.prepare == nil:
			reply(nil, tool.nothingToPrepare())
		default:
			rt.inits.Enqueue(func() { handle(tool, reply) })
		}
	})
	return p
}
