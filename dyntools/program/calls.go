package program

import (
	"bufio"
	"context"
	"encoding/json"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/program/internal/wire"
)

// calls makes the tool calls of one program and passes their results to its engine. It also
// pauses the program's timeout while the program is only waiting for results.
type calls struct {
	parent *dyntools.Call
	limits Config
	tools  []wire.Tool
	stop   context.CancelCauseFunc
	wake   chan struct{} // signals that unread has grown

	mu     sync.Mutex
	made   int            // how many calls have begun
	ended  int            // how many of them have a result
	unread []wire.Message // the results that have not been sent to the engine
	// held counts the bytes of the running calls' arguments and of the unread results. They are
	// outside the engine's heap, but count against the program's memory limit.
	held int
}

func newCalls(parent *dyntools.Call, limits Config, tools []wire.Tool, stop context.CancelCauseFunc) *calls {
	return &calls{parent: parent, limits: limits, tools: tools, stop: stop, wake: make(chan struct{}, 1)}
}

// invoke starts a call of c.tools[tool]. It does not wait for the result.
func (c *calls) invoke(tool int, arguments json.RawMessage) error {
	if tool >= len(c.tools) {
		return errEngine
	}
	c.mu.Lock()
	c.made++
	id := c.made
	held := len(arguments)
	err := c.holdLocked(held)
	c.mu.Unlock()
	if id > c.limits.MaxCalls {
		return stoppedf("it tried to make more than %d calls, which is the limit", c.limits.MaxCalls)
	}
	if err != nil {
		return err
	}
	c.parent.Invoke(c.tools[tool].Name, arguments, func(value json.RawMessage) { c.end(id, held, value) })
	return nil
}

func (c *calls) holdLocked(bytes int) error {
	c.held += bytes
	if c.held > c.limits.Memory {
		return outOfMemory(c.limits.Memory)
	}
	return nil
}

// end queues the result of a call for the engine. held is the size of the call's arguments.
func (c *calls) end(id, held int, value json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended++
	c.parent.Idle(false)
	if err := c.holdLocked(len(value) - held); err != nil {
		c.stop(err)
		return
	}
	c.unread = append(c.unread, wire.Message{Kind: wire.Result, N: id, Data: value})
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// idle pauses the timeout, unless a result is on its way to the engine. read is how many
// results the engine has read.
func (c *calls) idle(read int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if read == c.ended && c.ended < c.made {
		c.parent.Idle(true)
	}
}

// feed sends the engine the start message and then each result, until ctx ends. A busy engine
// does not read, so this may block until the engine is killed.
func (c *calls) feed(ctx context.Context, to *bufio.Writer, start wire.Message) {
	err := wire.Write(to, start)
	for err == nil {
		result, ok := c.next(ctx)
		if !ok {
			return
		}
		err = wire.Write(to, result)
	}
}

// next waits for an unread result. It returns false if ctx ends first.
func (c *calls) next(ctx context.Context) (wire.Message, bool) {
	for {
		if result, ok := c.pop(); ok {
			return result, true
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
	result := c.unread[0]
	c.unread[0] = wire.Message{} // so that its data can be collected
	c.unread = c.unread[1:]
	c.held -= len(result.Data)
	return result, true
}
