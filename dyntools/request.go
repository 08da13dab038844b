package dyntools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// request is one admitted item/tool/call, and one task of its turn. Several may
// wait on one job.
type request struct {
	params protocol.CallParams
	sentAt time.Time
	// A host's request has a reply. That of a program which runs here has nested
	// and parent. The stand-in for a call that was taken over has neither.
	reply  func(protocol.CallResult, Receipt, error)
	nested func(value json.RawMessage)
	parent *job

	task       *fence.Task[*request]
	job        *job
	answered   bool
	counted    bool     // it is among the idle ones
	prev, next *request // in the index
}

// Call runs a call and returns its result. What a model can act on, such as bad
// arguments, a refusal or a timeout, is a result that is no success. An error
// is a [*protocol.Error]. If ctx ends, that call is stopped.
func (rt *Runtime) Call(ctx context.Context, params protocol.CallParams) (result protocol.CallResult, err error) {
	if err := ctx.Err(); err != nil {
		return result, protocol.Errorf(protocol.Fenced, "the call was not made: %v", err)
	}
	done := make(chan struct{})
	r := rt.submit(params, func(res protocol.CallResult, receipt Receipt, e error) {
		receipt.Delivered()
		result, err = res, e
		close(done)
	})
	defer context.AfterFunc(ctx, func() {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		rt.stopRequestsLocked(r)
	})()
	<-done
	return result, err
}

// Submit is [Runtime.Call] for a host that must keep reading. The call is
// admitted or refused before it returns. reply is called once, in the manner of
// the [Events], and must see to the receipt.
func (rt *Runtime) Submit(params protocol.CallParams, reply func(protocol.CallResult, Receipt, error)) *Request {
	return &Request{rt, rt.submit(params, reply)}
}

// Request is a submitted call's place in the runtime.
type Request struct {
	rt      *Runtime
	request *request
}

// Cancel stops the call, unless it has been answered. It has taken effect when it returns.
func (r *Request) Cancel() {
	r.rt.mu.Lock()
	defer r.rt.mu.Unlock()
	r.rt.stopRequestsLocked(r.request)
}

func (j *job) parentCallIDLocked() string {
	if j.parent == nil {
		return ""
	}
	return j.parent.lead.params.CallID
}

func (rt *Runtime) submit(params protocol.CallParams, reply func(protocol.CallResult, Receipt, error)) *request {
	if absent(params.Arguments) {
		params.Arguments = json.RawMessage("{}")
	}
	params.Arguments = bytes.Clone(params.Arguments) // what is approved must not change under it
	r := &request{params: params, sentAt: time.Now(), reply: reply}
	malformed := params.Check()
	var thread persist.Thread
	var j *job
	var refusal error
	if malformed == nil {
		if rt.shelf.now().tools[params.Tool] == nil {
			rt.shelf.refresh()
		}
		thread, j, refusal = rt.prepare(r)
	}

	rt.mu.Lock()
	defer rt.mu.Unlock()
	if malformed != nil {
		rt.failLocked(r, malformed)
	} else if err := rt.admitLocked(r, thread.Workspace); err != nil {
		rt.failLocked(r, protocol.Errorf(protocol.Fenced, "%v", err))
	} else if errors.Is(refusal, errStarting) {
		rt.awaitToolLocked(r, thread)
	} else {
		rt.beginLocked(r, j, refusal)
	}
	return r
}

func (rt *Runtime) beginLocked(r *request, j *job, refusal error) {
	if refusal != nil {
		rt.failLocked(r, refusal)
		r.task.Finish()
		return
	}
	j.beginLocked(r)
}

func absent(value json.RawMessage) bool {
	value = bytes.TrimSpace(value)
	return len(value) == 0 || string(value) == "null"
}

// prepare does what a call needs before admission and can do without the lock.
func (rt *Runtime) prepare(r *request) (persist.Thread, *job, error) {
	params := r.params
	thread, unreadable := rt.threads.use(params.ThreadID)
	catalog := rt.shelf.now()
	tool := catalog.tools[params.Tool]
	switch params.Namespace {
	case "", protocol.Namespace, protocol.DeferredNamespace:
	default:
		return thread, nil, protocol.Errorf(protocol.UnknownTool, "there is no namespace %q", params.Namespace)
	}
	if !catalog.knows(params.Tool) {
		return thread, nil, errStarting
	}
	if tool == nil {
		return thread, nil, protocol.Errorf(protocol.UnknownTool, "there is no tool %q", params.Tool)
	}
	if !rt.threads.mayCall(thread, params.Tool) {
		return thread, nil, protocol.Errorf(protocol.UnknownTool, "there is no tool %q in this thread's declaration", params.Tool)
	}
	if err := rt.allow(tool, params.Caller); err != nil {
		return thread, nil, err
	}
	j := rt.newJob(tool, thread, persist.Call{
		ThreadID: params.ThreadID, TurnID: params.TurnID, CallID: params.CallID, Tool: params.Tool,
		Arguments: params.Arguments, Caller: params.Caller, Resumable: tool.repeatable(),
		SentAt: r.sentAt.UnixNano(), Program: params.Program(),
	})
	if !j.storable && unreadable == nil { // a person may have refused it while the tool still needed approval
		j.storable, unreadable = rt.threads.wasAsked(tool.name)
	}
	if unreadable != nil {
		j.doomed = unrecorded(unreadable)
	} else if j.storable {
		j.doomed = identify(&j.stored, rt.options.Agent)
	}
	return thread, j, nil
}

func (rt *Runtime) admitLocked(r *request, workspace string) (err error) {
	r.task, err = rt.fence.Admit(fence.Scope{Workspace: workspace, Thread: r.params.ThreadID, Turn: r.params.TurnID}, r)
	if err == nil {
		rt.requests.add(r)
	}
	return err
}

// retireLocked reports whether the request was still to be answered. From now
// on it is not.
func (rt *Runtime) retireLocked(r *request) bool {
	if r.answered {
		return false
	}
	r.answered = true
	rt.uncountLocked(r)
	if r.task != nil {
		rt.requests.remove(r)
	}
	if r.parent != nil {
		r.parent.childEndedLocked(r)
	}
	return true
}

func (rt *Runtime) failLocked(r *request, err error) {
	if rt.retireLocked(r) && r.reply != nil {
		rt.postLocked(letter{run: func() { r.reply(protocol.CallResult{}, Receipt{}, err) }})
	}
}

// idle counts the requests that wait with no place in the queue for a slot.
type idle struct{ count, bytes int }

func (rt *Runtime) countLocked(r *request) {
	if !r.counted && !r.answered {
		r.counted = true
		rt.idle.count++
		rt.idle.bytes += len(r.params.Arguments)
	}
}

func (rt *Runtime) uncountLocked(r *request) {
	if r.counted {
		r.counted = false
		rt.idle.count--
		rt.idle.bytes -= len(r.params.Arguments)
	}
}

// requestIndex finds unanswered requests by thread and callId, which may repeat.
type requestIndex map[callName]*request

type callName struct{ thread, call string }

func (r *request) name() callName { return callName{r.params.ThreadID, r.params.CallID} }

func (x requestIndex) add(r *request) {
	if r.next = x[r.name()]; r.next != nil {
		r.next.prev = r
	}
	x[r.name()] = r
}

func (x requestIndex) remove(r *request) {
	if r.next != nil {
		r.next.prev = r.prev
	}
	switch {
	case r.prev != nil:
		r.prev.next = r.next
	case r.next != nil:
		x[r.name()] = r.next
	default:
		delete(x, r.name())
	}
	r.prev, r.next = nil, nil
}

func (x requestIndex) find(threadID, callID string) []*request {
	var found []*request
	for r := x[callName{threadID, callID}]; r != nil; r = r.next {
		found = append(found, r)
	}
	return found
}
