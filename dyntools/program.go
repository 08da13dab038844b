package dyntools

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// RunsPrograms marks a tool that runs programs, and so may use [Call.Invoke].
// describe gets the tools that a program may call, by name, and returns the
// tool's description.
func RunsPrograms(describe func(callable []protocol.Tool) string) Option {
	return func(t *Tool) { t.describe, t.keepsOutput = describe, true }
}

// family is what a program's job knows of its calls. The runtime's lock guards
// it.
type family struct {
	key      persist.Digest // names the program in its calls' records
	made     int
	inFlight map[*request]struct{}
	ended    bool // the program makes and awaits no more calls
	// reused are the earlier calls whose outcomes its own calls were given.
	reused []persist.Digest
	// refused says that one of its calls was refused as a repeat.
	refused bool
}

// mayRunPrograms is also true of a tool that has gone, which is nil.
func (t *Tool) mayRunPrograms() bool { return t == nil || t.describe != nil }

// maxNesting bounds the arguments of a program's calls, which pass no door.
const maxNesting = 256

// Invoke makes a call for a program, on the whole call path, and returns at
// once. The calls get the ids PARENT/1, PARENT/2 and so on.
//
// done gets the structured result, or else the text as a JSON string, in which
// an image or a sound is its data URL. For a call that is rejected or fails it
// gets {"error": "…"}. done must not block. It is not called for a call that is
// stopped: the program's own context then ends. Calls that are in flight when
// the tool returns are stopped.
func (c *Call) Invoke(tool string, arguments json.RawMessage, done func(value json.RawMessage)) {
	noTool := func() { done(rejection(fmt.Sprintf("There is no tool %q that this program may call.", tool))) }
	if c.job == nil {
		go noTool()
		return
	}
	parent, rt := c.job, c.job.rt
	t := rt.shelf.now().tools[tool]
	if parent.tool.describe == nil || c.guarding || t == nil || !t.allows(protocol.Programmatic) {
		rt.Post(0, noTool)
		return
	}
	if absent(arguments) {
		arguments = json.RawMessage("{}")
	}
	thread, unreadable := rt.threads.use(c.ThreadID)
	j := rt.newJob(t, thread, persist.Call{
		ThreadID: c.ThreadID, Tool: tool, Arguments: bytes.Clone(arguments), Caller: &protocol.Caller{Type: protocol.CallerProgram, CallerID: c.CallID},
	})
	j.parent = parent
	j.doomed = j.prepareNested(unreadable)
	if unreadable == nil && t.allows(protocol.Direct) && !rt.threads.mayCall(thread, tool) {
		rt.Post(0, noTool)
		return
	}
	r := &request{parent: parent, nested: done}

	rt.mu.Lock()
	defer rt.mu.Unlock()
	if !parent.awaitsCallsLocked() {
		return
	}
	parent.nameLocked(&j.stored, c.CallID)
	r.params = protocol.CallParams{ThreadID: c.ThreadID, TurnID: j.stored.TurnID, CallID: j.stored.CallID, Tool: tool, Caller: j.stored.Caller}
	if rt.admitLocked(r, thread.Workspace) != nil { // the fence that refuses it has not reached the program's turn
		rt.drainLocked(rt.fence.Stop(parent.lead.task), protocol.ReasonClosed, persist.Scope{}, rt.logDrain)
		return
	}
	parent.family.inFlight[r] = struct{}{}
	j.beginLocked(r)
	// Only now, so that the call is ahead of all that wait for the slot.
	if len(parent.family.inFlight) > 0 {
		parent.yieldSlotLocked()
	}
}

// prepareNested does what a program's call needs before admission, and returns why
// it fails at once. It gets a digest of its work if it may repeat a stored call.
func (j *job) prepareNested(unreadable error) error {
	if unreadable != nil {
		return unrecorded(unreadable)
	}
	if tooDeep(j.stored.Arguments) {
		return invalidArguments(fmt.Errorf("they nest deeper than %d levels", maxNesting))
	}
	if j.tool.readOnly {
		asked, err := j.rt.threads.wasAsked(j.tool.name)
		if err != nil {
			return unrecorded(err)
		}
		if !asked {
			return nil
		}
		j.storable = true
	}
	return identify(&j.stored, j.rt.options.Agent)
}

// tooDeep leaves any other fault to the schema's check.
func tooDeep(arguments []byte) bool {
	if bytes.Count(arguments, []byte("["))+bytes.Count(arguments, []byte("{")) <= maxNesting {
		return false
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(arguments)); decoder.StackDepth() <= maxNesting; {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

func (j *job) awaitsCallsLocked() bool { return j.activeLocked() && !j.family.ended }

// nameLocked gives the program's next call its ids. A program never runs twice,
// so the key is random: no call can come again under it.
func (j *job) nameLocked(call *persist.Call, callID string) {
	f := &j.family
	if f.inFlight == nil {
		f.inFlight, f.key = map[*request]struct{}{}, j.stored.Key
		if !j.record.exists {
			rand.Read(f.key[:])
		}
	}
	f.made++
	call.TurnID, call.CallID, call.Parent = j.lead.params.TurnID, fmt.Sprintf("%s/%d", callID, f.made), f.key
	// The model knew no more when the program's call was made than when it wrote the program.
	call.SentAt = j.stored.SentAt
	call.Program = j.stored.Program
	rand.Read(call.Key[:])
}

// childEndedLocked has a program take its slot back when its last call ends. It
// holds none meanwhile, so its calls cannot wait for it. It is first in line,
// so it need not wait either, and no more programs run than the limit allows.
func (j *job) childEndedLocked(r *request) {
	delete(j.family.inFlight, r)
	if len(j.family.inFlight) == 0 && j.ticket == nil && j.activeLocked() && j.openQuestionLocked() == nil {
		j.ticket = j.rt.slots.take(0, true)
	}
}

func (j *job) childTasksLocked() []*fence.Task[*request] {
	var tasks []*fence.Task[*request]
	for r := range j.family.inFlight {
		tasks = append(tasks, r.task)
	}
	return tasks
}

// stopChildrenLocked stops the calls of a program that has ended.
func (j *job) stopChildrenLocked() {
	j.family.ended = true
	if tasks := j.childTasksLocked(); len(tasks) > 0 {
		j.rt.drainLocked(j.rt.fence.Stop(tasks...), protocol.ReasonLost, persist.Scope{}, j.rt.logDrain)
	}
}

// Idle says whether a program only waits for its calls. While it does, its
// timeout stands still. It does nothing unless the tool [RunsPrograms].
func (c *Call) Idle(idle bool) {
	j := c.job
	if j == nil {
		return
	}
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	switch {
	case j.tool.describe == nil || c.guarding || !j.activeLocked():
	case idle:
		j.clock.pause()
	default:
		j.clock.resume()
	}
}

// value returns an outcome as a program gets it.
func (o outcome) value() json.RawMessage {
	if o.result.Structured != nil && (o.result.Success || o.result.Own) {
		return protocol.MarkEarlier(o.result.Structured, o.earlier)
	}
	var parts []string
	for _, item := range o.items() {
		if item.Text != nil {
			parts = append(parts, *item.Text)
		} else if o.result.Success {
			parts = append(parts, item.ImageURL+item.AudioURL)
		}
	}
	if !o.result.Success {
		return rejection(strings.Join(parts, "\n"))
	}
	text, _ := jsontext.AppendQuote(nil, strings.Join(parts, "\n")) // shape has seen to the UTF-8
	return text
}

func rejection(text string) json.RawMessage {
	value, _ := jsonv2.Marshal(protocol.Rejection{Error: text}, jsontext.AllowInvalidUTF8(true)) // cannot fail
	return value
}
