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

// session is one call's use of the channel. The command's helpers find it by its token.
type session struct {
	channel *channel
	token   string
	address string // the value of the channel's variable in the command's environment
	call    *dyntools.Call
	asks    bool // the config lets the command ask questions
	// ctx ends when no question may be answered any more. If the command still
	// runs then, it must be stopped.
	ctx    context.Context
	cancel context.CancelCauseFunc
	asking sync.WaitGroup

	mu      sync.Mutex
	waiting []net.Conn // the connections of helpers that have had no reply
	ended   bool       // further questions are refused
}

// ask puts a helper's question to a person. The helper gets a reply only if the person answers
// or declines, or if the question is invalid. On any other failure it gets none and the
// command is stopped, since the script could mistake an error for a refusal.
func (s *session) ask(conn net.Conn, r request) {
	err := r.check()
	if err == nil {
		err = s.admit(conn)
	}
	if err != nil {
		respond(conn, reply{Error: err.Error()})
		return
	}
	defer s.asking.Done()
	defer s.leave(conn)
	ctx, cancel := context.WithCancel(s.ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() {
		defer cancel()
		_, _ = conn.Read(make([]byte, 1)) // returns when either end hangs up
	})
	answer, err := s.askPerson(ctx, r)
	declined, isDeclined := errors.AsType[*dyntools.DeclinedError](err)
	switch {
	case ctx.Err() != nil: // the helper has gone, or the call is ending
	case err != nil && !isDeclined:
		s.cancel(err)
	default:
		s.leave(conn)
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

// admit records that a helper waits for an answer, or returns why it may not ask.
func (s *session) admit(conn net.Conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.asks:
		return errors.New("this tool may not ask questions; set asks = true in its config")
	case s.ended:
		return errors.New(callEnded)
	case len(s.waiting) >= askerLimit && s.ctx.Err() == nil:
		return fmt.Errorf("this call has %d questions waiting, which is the limit", askerLimit)
	}
	s.waiting = append(s.waiting, conn)
	s.asking.Add(1)
	return nil
}

func (s *session) askPerson(ctx context.Context, r request) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if len(r.Schema) == 0 {
		return s.call.AskText(ctx, r.Text, r.Choices...)
	}
	form, err := s.call.AskForm(ctx, r.Text, r.Schema)
	return string(form), err
}

func (s *session) leave(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(other net.Conn) bool { return other == conn })
}

// hangUp is called when the command has exited. It withdraws the open questions, and reports
// whether a helper is still waiting for an answer. Later questions are refused, unless the
// call was stopped. In that case they get no reply, since the rest of the process group is
// about to be killed.
func (s *session) hangUp(stopped bool) (stranded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel(nil)
	s.ended = !stopped
	return slices.ContainsFunc(s.waiting, func(conn net.Conn) bool {
		// A write shows whether the helper is still there. If it is, it skips the space as JSON
		// whitespace.
		_ = conn.SetWriteDeadline(time.Now().Add(transferTime))
		_, err := conn.Write([]byte{' '})
		return err == nil
	})
}

// close makes the token invalid, and waits until the questions are withdrawn.
func (s *session) close() {
	s.channel.forget(s.token)
	s.mu.Lock()
	s.cancel(nil)
	s.ended = true
	for _, conn := range s.waiting {
		_ = conn.Close()
	}
	s.mu.Unlock()
	s.asking.Wait()
}
