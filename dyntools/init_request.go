package dyntools

import (
	"errors"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// StartInit starts a tool's init job, and replies once that is stored. The error
// is [protocol.Conflict] if the tool has an active job in any process,
// [protocol.Busy] at [Options.InitLimit], and [protocol.Fenced] once the runtime
// is finishing or has ended.
func (rt *Runtime) StartInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	rt.mu.Lock()
	finishing := rt.finishing // now, since a request that has to wait came in time
	rt.mu.Unlock()
	return rt.initRequest(params, func(tool *Tool, reply initReply) {
		if finishing {
			reply(protocol.InitJob{}, shuttingDown())
			return
		}
		rt.startInitLocked(tool, params.Force, func(job protocol.InitJob, started bool, err error) {
			if err == nil && !started {
				err = protocol.Errorf(protocol.Conflict, "the tool %q already has an init job in progress", tool.name)
			}
			reply(job, err)
		})
	})
}

// ReadInit returns a tool's latest init job, whichever process ran it. The error
// is [protocol.NotFound] if there was none.
func (rt *Runtime) ReadInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	return rt.initRequest(params, func(tool *Tool, reply initReply) {
		rt.readInitLocked(tool.name, func(record *persist.InitJob, err error) { reply.with(tool, record, err) })
	})
}

// CancelInit stops a tool's active job in any process, and is then like
// [Runtime.ReadInit]. If the job does not stop in time the error is
// [protocol.Timeout]. It then stays active until it does, so that no other job
// shares its folder.
func (rt *Runtime) CancelInit(params protocol.InitParams) *Pending[protocol.InitJob] {
	return rt.initRequest(params, func(tool *Tool, reply initReply) {
		if rt.ending != nil {
			reply(protocol.InitJob{}, shuttingDown())
			return
		}
		rt.inits.busy++
		done := func(record *persist.InitJob, err error) {
			reply.with(tool, record, err)
			rt.inits.leave()
		}
		deadline := time.Now().Add(rt.options.LifecycleTimeout)
		rt.doLocked(func(tx *persist.Tx) error { return tx.CancelInit(tool.name) }, func(err error) {
			if run := rt.inits.runs[tool.name]; run != nil {
				run.cancel(errInitCancelled)
			} else if err != nil {
				done(nil, err)
				return
			}
			rt.awaitCancelLocked(tool.name, deadline, done)
		})
	})
}

// InitJobs returns the latest job of each tool that has had one, by name, served
// by this runtime or not.
func (rt *Runtime) InitJobs() *Pending[[]protocol.InitJob] {
	rt.reconcileInit()
	return query(rt, (*persist.Tx).InitJobs)
}

type initReply func(protocol.InitJob, error)

func (reply initReply) with(tool *Tool, record *persist.InitJob, err error) {
	switch {
	case err != nil:
		reply(protocol.InitJob{}, err)
	case record == nil:
		reply(protocol.InitJob{}, protocol.Errorf(protocol.NotFound, "the tool %q has had no init job yet", tool.name))
	default:
		reply(record.InitJob, nil)
	}
}

// initRequest calls handle, with the lock held, for a tool that can be prepared.
// It waits for a toolset that is starting and may bring the tool.
func (rt *Runtime) initRequest(params protocol.InitParams, handle func(*Tool, initReply)) *Pending[protocol.InitJob] {
	if err := protocol.CheckID("tool", params.Tool); err != nil {
		return refused[protocol.InitJob](rt, err)
	}
	p := newPending[protocol.InitJob](rt)
	reply := func(job protocol.InitJob, err error) {
		if _, typed := errors.AsType[*protocol.Error](err); err != nil && !typed && rt.ending != nil {
			err = protocol.Join(shuttingDown(), err) // the state may have been closed
		}
		p.replyLocked(job, err)
	}
	rt.whenKnown(params.Tool, func() {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		switch tool := rt.shelf.now().tools[params.Tool]; {
		case tool == nil:
			reply(protocol.InitJob{}, protocol.Errorf(protocol.NotFound, "there is no tool %q", params.Tool))
		case tool.prepare == nil:
			reply(protocol.InitJob{}, nothingToPrepare(tool))
		default:
			handle(tool, reply)
		}
	})
	return p
}

func nothingToPrepare(t *Tool) error {
	return protocol.Errorf(protocol.InvalidInput, "the tool %q, of type %s, has nothing to prepare", t.name, t.kind)
}

func shuttingDown() error { return protocol.Errorf(protocol.Fenced, "the sidecar is shutting down") }

// startInitLocked gives done the job that it started, or the one that is active.
func (rt *Runtime) startInitLocked(tool *Tool, force bool, done func(job protocol.InitJob, started bool, err error)) {
	if rt.ending != nil {
		done(protocol.InitJob{}, false, shuttingDown())
		return
	}
	var record *persist.InitJob
	var started bool
	rt.inits.busy++
	rt.reconcileInit()
	rt.doLocked(func(tx *persist.Tx) (err error) {
		record, started, err = tx.StartInit(protocol.InitParams{Tool: tool.name, Force: force}, rt.options.InitLimit)
		return err
	}, func(err error) {
		defer rt.inits.leave()
		if err != nil {
			done(protocol.InitJob{}, false, err)
			return
		}
		if done(record.InitJob, started, nil); started {
			rt.runInitLocked(tool, record.InitJob)
		}
	})
}

// reconcileInit looks for jobs whose process has died. It is an operation of its
// own, so that a state that cannot be written can still be read.
func (rt *Runtime) reconcileInit() {
	rt.doLocked((*persist.Tx).ReconcileInit, func(err error) {
		if err != nil {
			rt.warnLocked(err, "the init jobs of dead processes could not be reconciled")
		}
	})
}

// readInitLocked waits for the sweep, so a job that is read as failed has left no
// downloads.
func (rt *Runtime) readInitLocked(tool string, done func(*persist.InitJob, error)) {
	var record *persist.InitJob
	rt.reconcileInit()
	rt.store.Do(func(tx *persist.Tx) (err error) {
		record, err = tx.InitJob(tool)
		return err
	}, func(err error) {
		rt.store.AfterSweep(func() {
			rt.mu.Lock()
			defer rt.mu.Unlock()
			done(record, err)
		})
	})
}

// awaitCancelLocked polls until the tool has no active job that was cancelled.
func (rt *Runtime) awaitCancelLocked(tool string, deadline time.Time, done func(*persist.InitJob, error)) {
	rt.readInitLocked(tool, func(record *persist.InitJob, err error) {
		run := rt.inits.runs[tool]
		switch {
		case err != nil || record == nil || !record.State.Active() || !record.Cancelled && (run == nil || run.ctx.Err() == nil):
			done(record, err)
		case time.Now().After(deadline):
			done(nil, protocol.Errorf(protocol.Timeout, "after %v, the init job of %q has not stopped; it stays active until it does", rt.options.LifecycleTimeout, tool))
		default:
			rt.after(initInterval/10, func() { rt.awaitCancelLocked(tool, deadline, done) })
		}
	})
}

// replyWithInitStatus gives a list once the states of its tools' jobs are in it.
// A list is worth having without them, so a fault of the state is only logged.
func (rt *Runtime) replyWithInitStatus(p *Pending[protocol.ToolList], list protocol.ToolList) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if !slices.ContainsFunc(list.Tools, func(t protocol.Tool) bool { return t.SupportsInit }) {
		p.replyLocked(list, nil)
		return
	}
	rt.reconcileInit()
	rt.doLocked(func(tx *persist.Tx) error {
		jobs, err := tx.InitJobs()
		protocol.SetInitStatus(list.Tools, jobs)
		return err
	}, func(err error) {
		if err != nil {
			rt.warnLocked(err, "the init jobs could not be read")
		}
		p.replyLocked(list, nil)
	})
}
