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

// waitingConfig has one work slot, which the first sleep keeps, and a queue for all other calls.
const waitingConfig = `builtins = ["ask_user"]
work_limit = 1
limits.queued_calls = 1000000

[tools.sleep]
type = "command"
description = "Run until stopped."
command = ["sleep", "3600"]
read_only = true
`

// waitingProcess is a process in which calls wait.
type waitingProcess struct {
	*process
	waiter
	calls int
}

// interrupts times the interrupt of a turn that has one call. It takes turns between a
// process in which many other calls wait and one in which 10 do.
func (b *bench) interrupts(w waiter) func(context.Context, string) error {
	return func(ctx context.Context, row string) error {
		return b.withWaitingCalls(ctx, w, b.waiting, func(many *waitingProcess) error {
			return b.withWaitingCalls(ctx, w, 10, func(few *waitingProcess) error {
				return b.alternate(row, many.interrupt, few.interrupt)
			})
		})
	}
}

func (b *bench) withWaitingCalls(ctx context.Context, w waiter, size int, use func(*waitingProcess) error) error {
	s, err := b.configured(waitingConfig, "serve")
	if err != nil {
		return err
	}
	return s.with(ctx, func(p *process) error {
		c := &waitingProcess{process: p, waiter: w}
		if err := c.addCalls(size); err != nil {
			return err
		}
		return use(c)
	})
}

// addCalls makes n calls, each in its own turn of one of 100 threads, and returns once they all wait.
func (c *waitingProcess) addCalls(n int) error {
	var requests strings.Builder
	for range n {
		c.calls++
		fmt.Fprintf(&requests, `{"id":"call-%[1]d","method":"item/tool/call","params":`+
			`{%s,"callId":"call-%[1]d","tool":%[3]q,"arguments":%s}}`+"\n",
			c.calls, c.lastTurn(), c.tool, c.arguments)
	}
	want := `"interaction/requested"`
	if !c.asks {
		requests.WriteString(`{"id":"status","method":"status"}` + "\n")
		n = 1
		want = `"tasks"`
	}
	var writer sync.WaitGroup
	writer.Go(func() { _, _ = io.WriteString(c.in, requests.String()) }) // the reader sees a failure too
	for range n {
		line, err := c.out.ReadSlice('\n')
		if err != nil || !bytes.Contains(line, []byte(want)) {
			_ = c.in.Close()
			writer.Wait()
			return fmt.Errorf("no %s in %.300q", want, line)
		}
	}
	writer.Wait()
	return nil
}

func (c *waitingProcess) lastTurn() string {
	return fmt.Sprintf(`"threadId":"thread-%d","turnId":"turn-%d"`, c.calls%100, c.calls)
}

func (c *waitingProcess) interrupt() (time.Duration, error) {
	if err := c.addCalls(1); err != nil {
		return 0, err
	}
	began := time.Now()
	fenced := 0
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
