package program

import (
	"bufio"
	"context"
	"encoding/json"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/program/internal/wire"
)

// parent is what a program needs of its own call, which is a [dyntools.Call].
type parent interface {
	InvokeNumbered(call dyntools.ProgramCall, done func(value json.RawMessage))
	AddStep(step []byte)
	Steps() (steps [][]byte, resumed bool, err error)
	Idle(idle bool)
}

// calls makes and records the tool calls of one program, and passes their results to its engine.
// It also pauses the program's timeout while the program is only waiting for results.
type calls struct {
	parent parent
	limits Config
	tools  []wire.Tool
	record *recorder
	stop   context.CancelCauseFunc
	wake   chan struct{} // signals that unread has grown

	// These belong to the goroutine that listens to the engine.
	replay  *replay                // It is nil unless the program is being replayed.
	made    int                    // how many calls the program has made
	pending []dyntools.ProgramCall // those of them that are still to be invoked

	mu     sync.Mutex
	ended  int      // how many calls have a result
	unread []result // the results that have not been sent to the engine
	// held counts the bytes of the running calls' arguments and of the unread results. They are
	// outside the engine's heap, but count against the program's memory limit.
	held int
}

type result struct {
	message wire.Message
	held    int // It is 0 for a recorded result, which the record's limit bounds.
}

// resume has the program go through its history before any call is invoked.
func (c *calls) resume(past *history) {
	if len(past.calls) > 0 {
		c.replay = &replay{history: past}
	}
}

// add takes a call of c.tools[tool], which the next [calls.invokePending] starts.
func (c *calls) add(tool int, arguments json.RawMessage) error {
	if tool >= len(c.tools) {
		return errEngine
	}
	c.made++
	if c.made > c.limits.MaxCalls {
		return stoppedf("it tried to make more than %d calls, which is the limit", c.limits.MaxCalls)
	}
	call := dyntools.ProgramCall{Number: c.made, Tool: c.tools[tool].Name, Arguments: arguments}
	if c.replay != nil && !c.replay.caughtUp() {
		return c.addAgain(call)
	}
	digest := digestCall(call.Tool, arguments)
	c.record.add(entry{kind: callEntry, n: call.Number, data: digest[:]})
	return c.enqueue(call)
}

// addAgain takes a call that an earlier run has recorded.
func (c *calls) addAgain(call dyntools.ProgramCall) error {
	ended, err := c.replay.match(call)
	if err != nil {
		return err
	}
	c.mu.Lock()
	for _, message := range c.replay.due() {
		c.pushLocked(result{message: message})
	}
	c.mu.Unlock()
	if ended {
		return nil
	}
	call.Again = true
	return c.enqueue(call)
}

func (c *calls) enqueue(call dyntools.ProgramCall) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.holdLocked(len(call.Arguments)); err != nil {
		return err
	}
	c.pending = append(c.pending, call)
	return nil
}

// invokePending starts the pending calls, behind the step that records them. It does not wait for
// their results. During a replay it does nothing.
func (c *calls) invokePending() {
	if c.replay != nil || len(c.pending) == 0 {
		return
	}
	c.record.flush()
	for _, call := range c.pending {
		id := call.Number
		held := len(call.Arguments)
		c.parent.InvokeNumbered(call, func(value json.RawMessage) { c.end(id, held, value) })
	}
	clear(c.pending)
	c.pending = c.pending[:0]
}

// addClock records the program's new readings of the clock.
func (c *calls) addClock(log []byte) error {
	if c.replay != nil && !c.replay.caughtUp() {
		return divergedf("it read the clock more often than before")
	}
	c.record.add(entry{kind: clockEntry, data: log})
	return nil
}

func (c *calls) holdLocked(bytes int) error {
	c.held += bytes
	if c.held > c.limits.Memory {
		return outOfMemory(c.limits.Memory)
	}
	return nil
}

// end records the result of a call, and queues it for the engine. held is the size of the call's
// arguments.
func (c *calls) end(id, held int, value json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parent.Idle(false)
	if err := c.holdLocked(len(value) - held); err != nil {
		c.stop(err)
		return
	}
	c.record.add(entry{kind: resultEntry, n: id, data: value})
	c.pushLocked(result{message: wire.Message{Kind: wire.Result, N: id, Data: value}, held: len(value)})
}

func (c *calls) pushLocked(r result) {
	c.ended++
	c.unread = append(c.unread, r)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// idle takes note that the engine waits, and has read that many results. It pauses the timeout,
// unless a result is on its way to the engine.
func (c *calls) idle(read int) error {
	if c.replay != nil {
		over, err := c.replay.waits(read)
		if !over {
			return err
		}
		c.replay = nil
		c.invokePending()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if read == c.ended && c.ended < c.made {
		c.record.add(entry{kind: waitEntry, n: read})
		c.record.flushResults()
		c.parent.Idle(true)
	}
	return nil
}

// lastRead takes note of how many results the engine had read when the program ended.
func (c *calls) lastRead(read int) {
	if c.replay != nil {
		c.replay.read = read
	}
}

// conclude returns why the program failed, or nil, given the cause of this run's end.
func (c *calls) conclude(cause error) error {
	c.record.close()
	if c.replay != nil {
		return c.replay.ended(cause)
	}
	return cause
}

// feed sends the engine the start message and then each result, until ctx ends. A busy engine
// does not read, so this may block until the engine is killed.
func (c *calls) feed(ctx context.Context, to *bufio.Writer, start wire.Message) {
	err := wire.Write(to, start)
	for err == nil {
		message, ok := c.next(ctx)
		if !ok {
			return
		}
		err = wire.Write(to, message)
	}
}

// next waits for an unread result. It returns false if ctx ends first.
func (c *calls) next(ctx context.Context) (wire.Message, bool) {
	for {
		if message, ok := c.pop(); ok {
			return message, true
		}
		select {
		case <-c.wake:
		case <-ctx.Done():
			return wire.Message{}, false
		}
	}
}

// pop removes the oldest unread result, if there is one.
func (c *calls) pop() (wire.Message, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unread) == 0 {
		return wire.Message{}, false
	}
	oldest := c.unread[0]
	c.unread[0] = result{} // so that its data can be collected
	c.unread = c.unread[1:]
	c.held -= oldest.held
	return oldest.message, true
}
