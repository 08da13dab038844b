package engine

import (
	"cmp"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Progress tells the host how the call is going, and waits until the host has taken that.
// A job's progress is stored first, for the other processes.
func (c *Call) Progress(progress protocol.Progress) {
	e := c.engine
	taken := make(chan struct{})
	post := func(error) {
		if c.phase == running {
			c.postProgressLocked(progress, func() { close(taken) })
		}
	}
	e.mu.Lock()
	if _, watched := e.watch.calls[c]; watched && progress.Message != "" {
		stored := persist.Progress{Message: progress.Message, FromOutput: progress.FromOutput}
		e.submit(&persist.AddProgress{Key: c.record.Key, Progress: stored}, post)
	} else {
		post(nil)
	}
	e.mu.Unlock()
	select {
	case <-taken:
	case <-c.ctx.Done():
	}
}

func (c *Call) postProgressLocked(progress protocol.Progress, taken func()) {
	progress.ThreadID = c.lead.name.thread
	progress.TurnID = c.lead.turnID
	progress.CallID = c.lead.name.call
	progress.Tool = c.record.Tool
	progress.Job = c.jobIDLocked()
	progress.ParentCallID = c.parentCallIDLocked()
	progress.TakenOver = progress.Job == "" && cmp.Or(c.parent, c).lead.reply == nil
	c.engine.postLocked(message{size: len(progress.Message), run: func() {
		c.engine.options.Listener.Progress(progress)
		taken()
	}})
}
