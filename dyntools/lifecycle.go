package dyntools

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Interrupt stops a turn for good, with its jobs and the late calls of the thread's completed turns.
// After the reply, even a [protocol.Timeout], nothing of them gets out.
func (rt *Runtime) Interrupt(threadID, turnID string) *Pending[protocol.Empty] {
	malformed := protocol.TurnParams{ThreadID: threadID, TurnID: turnID}.Check()
	return acknowledged(rt, malformed, func(reply func(error)) { rt.engine.Interrupt(threadID, turnID, reply) })
}

// CloseThread stops a thread's calls, and fences later ones until the thread is
// declared again.
func (rt *Runtime) CloseThread(threadID string) *Pending[protocol.Empty] {
	return acknowledged(rt, protocol.CheckID("threadId", threadID), func(reply func(error)) {
		rt.closeThreads([]string{threadID}, reply, func(reply func(error)) { rt.engine.CloseThread(threadID, reply) })
	})
}

// CloseWorkspace is [Runtime.CloseThread] for each thread of a workspace.
func (rt *Runtime) CloseWorkspace(workspaceID string) *Pending[protocol.Empty] {
	return acknowledged(rt, protocol.CheckID("workspaceId", workspaceID), func(reply func(error)) {
		ids, unlisted := rt.threads.InWorkspace(workspaceID)
		rt.closeThreads(ids, reply, func(reply func(error)) {
			rt.engine.CloseWorkspace(workspaceID, ids, func(err error) { reply(protocol.Join(err, unlisted)) })
		})
	})
}

// UnloadThread stops a thread's calls, and detaches those that wait on a person. Its jobs go on.
// Later calls are admitted, and declaring the thread takes the detached ones over again.
func (rt *Runtime) UnloadThread(threadID string) { rt.unload(threadID, rt.logDrain) }

// ReleaseThread is [Runtime.UnloadThread] with a reply, which comes once the calls have stopped.
// It is for a host that has left, and whose jobs are to go on.
func (rt *Runtime) ReleaseThread(threadID string) *Pending[protocol.Empty] {
	malformed := protocol.CheckID("threadId", threadID)
	return acknowledged(rt, malformed, func(reply func(error)) { rt.unload(threadID, reply) })
}

// unload leaves the toolsets what a job that runs in this process may need.
func (rt *Runtime) unload(threadID string, reply func(error)) {
	if jobsGoOn := rt.engine.UnloadThread(threadID, reply); !jobsGoOn {
		rt.endThreads(threadID)
	}
}

// endThreads lets the toolsets give up what they hold for threads.
func (rt *Runtime) endThreads(ids ...string) {
	for _, set := range asToolsets(rt.tools.Open()) {
		for _, id := range ids {
			tell(set.ThreadEnded, id)
		}
	}
}

// closeThreads starts a drain of threads that end for good, and drops their own secrets.
// The fence comes first, so that no call gets in between and uses the configured ones. The
// secrets stay masked unless the drain succeeds, since a tool that has them may still run.
func (rt *Runtime) closeThreads(ids []string, reply func(error), drain func(reply func(error))) {
	rt.admitting.Lock()
	defer rt.admitting.Unlock()
	unmask := make(chan func(), 1)
	drain(func(err error) {
		if err == nil {
			(<-unmask)()
		}
		reply(err)
	})
	unmask <- rt.secrets.Drop(ids...)
	rt.endThreads(ids...)
}

// ending is the one drain of the whole runtime.
type ending struct {
	begin, close sync.Once
	begun        atomic.Bool
	reply        *Pending[protocol.Empty]
	done         chan struct{} // It is closed once err is set, without a wait for the host.
	err          error
}

// Finish says that no more input will come. Calls that wait on a person, now or
// later, are detached, or lost if they cannot run again. The reply comes when
// the others have ended or become jobs, and been answered.
func (rt *Runtime) Finish() *Pending[protocol.Empty] {
	rt.finishing.Store(true)
	return acknowledged(rt, nil, rt.engine.Finish)
}

// Suspend stops all calls and closes the toolsets. Calls that wait on a person,
// programs and the jobs of workers are detached, for another process to take over after [Runtime.Close].
func (rt *Runtime) Suspend() *Pending[protocol.Empty] { return rt.end(protocol.ReasonLost) }

// Shutdown is like [Runtime.Suspend], but stops the calls that that would
// detach. Of the two, only the first that is called counts.
func (rt *Runtime) Shutdown() *Pending[protocol.Empty] { return rt.end(protocol.ReasonShutdown) }

func (rt *Runtime) end(reason protocol.Reason) *Pending[protocol.Empty] {
	e := &rt.ending
	e.begin.Do(func() {
		rt.finishing.Store(true)
		e.begun.Store(true)
		e.reply = newPending[protocol.Empty](rt)
		e.done = make(chan struct{})
		drained := rt.engine.End(reason)
		initsStopped := rt.inits.Stop()
		rt.tools.StopWaiting() // The fence is up by now, so a call that waited for a toolset is fenced.
		go func() {
			defer close(e.done)
			rt.stopConfig()
			e.err = protocol.Join(<-drained, initsStopped(), rt.tools.Close())
			e.reply.reply(protocol.Empty{}, e.err)
		}()
	})
	return e.reply
}

// Close suspends the runtime unless it has ended, gives the host its last
// callbacks, and closes the state. Its error includes that of the ending. Later
// calls wait for the first, and return nil.
func (rt *Runtime) Close() (err error) {
	rt.ending.close.Do(func() {
		rt.Suspend()
		<-rt.ending.done
		rt.stopUpkeep()
		rt.engine.Close()
		rt.failures.Close()
		rt.notifier.Close(closingPatience)
		err = protocol.Join(rt.ending.err, rt.queue.Close(), os.RemoveAll(rt.scratch))
	})
	return err
}

// Unwritten closes the runtime if it is open. It returns an error if the state
// file lacks changes, such as a cancellation, that the runtime has acted on. A
// question that was to be cancelled is then still open, so a program should
// report the error and exit with a failure. [Runtime.Close] includes the same error.
func (rt *Runtime) Unwritten() error {
	_ = rt.Close() // Its other errors leave the state whole.
	return rt.queue.Close()
}
