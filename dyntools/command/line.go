package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
)

const (
	callEnded = "the call that started this command has ended"
	// askerLimit bounds the helpers of one call that wait for an answer.
	askerLimit = 64
)

// line is one call's part of the channel.
type line struct {
	channel        *channel
	token, address string
	call           *dyntools.Call
	asks           bool
	// ctx ends when no question may be answered any more. If the command still
	// runs then, it must be stopped.
	ctx    context.Context
	cancel context.CancelCauseFunc
	asking sync.WaitGroup

	mu      sync.Mutex
	waiting []net.Conn // of the helpers that have had no reply
	ended   bool       // further questions are refused
}

// ask puts a helper's question to a person. Only that person, or a fault in the
// question, brings a reply, since a script could act on any.
func (l *line) ask(conn net.Conn, r request) {
	err := r.check()
	if err == nil {
		err = l.admit(conn)
	}
	if err != nil {
		respond(conn, reply{Error: err.Error()})
		return
	}
	defer l.asking.Done()
	defer l.leave(conn)
	ctx, cancel := context.WithCancel(l.ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() {
		defer cancel()
		_, _ = conn.Read(make([]byte, 1)) // returns when either end hangs up
	})
	answer, err := l.put(ctx, r)
	switch declined, ok := errors.AsType[*dyntools.DeclinedError](err); {
	case ctx.Err() != nil:
	case err != nil && !ok:
		l.cancel(err)
	default:
		l.leave(conn)
		respond(conn, reply{Answer: answer, Declined: declined})
		_ = conn.Close()
	}
}

func (r request) check() error {
	switch {
	case strings.TrimSpace(r.Text) == "":
		return errors.New("the question is empty")
	case len(r.Schema) == 0:
		return nil
	case len(r.Choices) > 0:
		return errors.New("a question has choices or a schema, not both")
	}
	if _, err := schema.Compile(r.Schema); err != nil {
		return fmt.Errorf("the form's schema: %w", err)
	}
	return nil
}

func (l *line) admit(conn net.Conn) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !l.asks:
		return errors.New("this tool may not ask questions; set asks = true in its config")
	case l.ended:
		return errors.New(callEnded)
	case len(l.waiting) >= askerLimit && l.ctx.Err() == nil:
		return fmt.Errorf("this call has %d questions waiting, which is the limit", askerLimit)
	}
	l.waiting = append(l.waiting, conn)
	l.asking.Add(1)
	return nil
}

func (l *line) put(ctx context.Context, r request) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if len(r.Schema) == 0 {
		return l.call.AskText(ctx, r.Text, r.Choices...)
	}
	form, err := l.call.AskForm(ctx, r.Text, r.Schema)
	return string(form), err
}

func (l *line) leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(other net.Conn) bool { return other == conn })
}

// hangUp is called when the command has exited. It withdraws the questions, and
// reports whether a helper is left waiting. Later ones are refused, unless the
// call was stopped: then what is left of the group is about to be killed.
func (l *line) hangUp(stopped bool) (stranded bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel(nil)
	l.ended = !stopped
	return slices.ContainsFunc(l.waiting, func(conn net.Conn) bool {
		// A helper may have gone a moment ago. One that has not skips the space.
		_ = conn.SetWriteDeadline(time.Now().Add(transferTime))
		_, err := conn.Write([]byte{' '})
		return err == nil
	})
}

// close ends the token's life, and waits until the questions are withdrawn.
func (l *line) close() {
	l.channel.forget(l.token)
	l.mu.Lock()
	l.cancel(nil)
	l.ended = true
	for _, conn := range l.waiting {
		_ = conn.Close()
	}
	l.mu.Unlock()
	l.asking.Wait()
}
