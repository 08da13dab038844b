package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// waiter is a kind of call that waits.
type waiter struct {
	tool, arguments string
	asks            bool
}

var (
	onPerson = waiter{"ask_user", `{"question":"Go on?"}`, true}
	forSlot  = waiter{"sleep", `{}`, false}
)

// crowdConfig has one slot, which the first sleep keeps, and room for the rest.
const crowdConfig = `builtins = ["ask_user"]
work_limit = 1
limits.queued_calls = 1000000

[tools.sleep]
type = "command"
description = "Run until stopped."
command = ["sleep", "3600"]
read_only = true
`

// crowd is a process in which calls wait.
type crowd struct {
	*process
	waiter
	calls int
}

// interrupts times the interrupt of a turn with one call, in a process where
// many others wait and in one where 10 do, turn about.
func (b *bench) interrupts(w waiter) func(context.Context, string) error {
	return func(ctx context.Context, row string) error {
		return b.withCrowd(ctx, w, b.waiting, func(many *crowd) error {
			return b.withCrowd(ctx, w, 10, func(few *crowd) error { return b.alternate(row, many.interrupt, few.interrupt) })
		})
	}
}

func (b *bench) withCrowd(ctx context.Context, w waiter, size int, use func(*crowd) error) error {
	s, err := b.configured(crowdConfig, "serve")
	if err != nil {
		return err
	}
	return s.with(ctx, func(p *process) error {
		c := &crowd{process: p, waiter: w}
		if err := c.join(size); err != nil {
			return err
		}
		return use(c)
	})
}

// join adds calls, each in its own turn of one of 100 threads, and sees them wait.
func (c *crowd) join(n int) error {
	var requests strings.Builder
	for range n {
		c.calls++
		fmt.Fprintf(&requests, `{"id":"call-%[1]d","method":"item/tool/call","params":{%s,"callId":"call-%[1]d","tool":%[3]q,"arguments":%s}}`+"\n",
			c.calls, c.lastTurn(), c.tool, c.arguments)
	}
	want := `"interaction/requested"`
	if !c.asks {
		requests.WriteString(`{"id":"status","method":"status"}` + "\n")
		n, want = 1, `"tasks"`
	}
	var writer sync.WaitGroup
	writer.Go(func() { _, _ = io.WriteString(c.in, requests.String()) }) // the reader sees a failure too
	for range n {
		if line, err := c.out.ReadSlice('\n'); err != nil || !bytes.Contains(line, []byte(want)) {
			_ = c.in.Close()
			writer.Wait()
			return fmt.Errorf("no %s in %.300q", want, line)
		}
	}
	writer.Wait()
	return nil
}

func (c *crowd) lastTurn() string {
	return fmt.Sprintf(`"threadId":"thread-%d","turnId":"turn-%d"`, c.calls%100, c.calls)
}

func (c *crowd) interrupt() (time.Duration, error) {
	if err := c.join(1); err != nil {
		return 0, err
	}
	began, fenced := time.Now(), 0
	line, err := c.exchange([]byte(`{"id":"stop","method":"turn/interrupt","params":{` + c.lastTurn() + "}}\n"))
	for ; err == nil && !bytes.Contains(line, []byte(`"id":"stop"`)); line, err = c.out.ReadSlice('\n') {
		fenced += bytes.Count(line, []byte(`"kind":"fenced"`))
	}
	took := time.Since(began)
	if err == nil && (fenced != 1 || !bytes.Contains(line, []byte(`"result"`))) {
		err = fmt.Errorf("%d calls were fenced before %.300s", fenced, line)
	}
	return took, err
}
