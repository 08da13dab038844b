package program

import (
	"bufio"
	"context"
	"encoding/json"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/program/internal/wire"
)

// calls makes a program's calls, brings it their results, and stops its clock
// while it only waits for them.
type calls struct {
	parent *dyntools.Call
	limits Config
	tools  []wire.Tool
	stop   context.CancelCauseFunc
	wake   chan struct{} // has a token if unread has grown

	mu          sync.Mutex
	made, ended int
	unread      []wire.Message
	// held counts the arguments of running calls, and the unread results. The
	// engine's limit does not see them, though they are the program's doing.
	held int
}

func newCalls(parent *dyntools.Call, limits Config, tools []wire.Tool, stop context.CancelCauseFunc) *calls {
	return &calls{parent: parent, limits: limits, tools: tools, stop: stop, wake: make(chan struct{}, 1)}
}

func (c *calls) make(tool int, arguments json.RawMessage) error {
	if tool >= len(c.tools) {
		return errEngine
	}
	c.mu.Lock()
	c.made++
	id, err := c.made, c.holdLocked(len(arguments))
	c.mu.Unlock()
	if id > c.limits.MaxCalls {
		return stoppedf("it tried to make more than %d calls, which is the limit", c.limits.MaxCalls)
	}
	if held := len(arguments); err == nil {
		c.parent.Invoke(c.tools[tool].Name, arguments, func(value json.RawMessage) { c.end(id, held, value) })
	}
	return err
}

func (c *calls) holdLocked(bytes int) error {
	if c.held += bytes; c.held > c.limits.Memory {
		return outOfMemory(c.limits.Memory)
	}
	return nil
}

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

// idle stops the clock, unless a result is on its way to the engine.
func (c *calls) idle(read int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if read == c.ended && c.ended < c.made {
		c.parent.Idle(true)
	}
}

// feed writes to the engine until ctx ends. A busy engine does not read, so this
// may block until it is killed.
func (c *calls) feed(ctx context.Context, to *bufio.Writer, start wire.Message) {
	for err := wire.Write(to, start); err == nil; {
		result, ok := c.next(ctx)
		if !ok {
			return
		}
		err = wire.Write(to, result)
	}
}

func (c *calls) next(ctx context.Context) (result wire.Message, ok bool) {
	for {
		c.mu.Lock()
		if ok = len(c.unread) > 0; ok {
			result, c.unread[0] = c.unread[0], wire.Message{}
			c.unread, c.held = c.unread[1:], c.held-len(result.Data)
		}
		c.mu.Unlock()
		if ok {
			return result, true
		}
		select {
		case <-c.wake:
		case <-ctx.Done():
			return result, false
		}
	}
}
