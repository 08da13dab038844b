// Package proxy gives a runtime's tools to an app-server client that knows
// nothing of them. [Run] stands between the client and Codex: it declares the
// tools, answers their calls, puts their questions to the client as Codex's own
// prompts, and passes all else on. [Terminal] does so for the stock terminal UI.
// docs/proxy.md lists what is changed in which frame.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/rpc"
)

// Options configure [Run].
type Options struct {
	// Command starts the app-server, such as {"codex", "app-server"}.
	Command []string
	// Env is Codex's environment. If it is nil, that is this process's.
	Env []string
	// Inbox keeps questions from the client. They wait for an answer from
	// elsewhere, such as `toolsidecar answer`.
	Inbox bool
	// AnswerFlags follow the id in each `toolsidecar answer` command that is shown,
	// such as " --agent ops".
	AnswerFlags string
	// StateGuard, if set, is told which threads can write the state file. The
	// runtime must have been opened with options that it protects.
	StateGuard *StateGuard
	// Stderr gets the app-server's. If it is nil, that is dropped.
	Stderr io.Writer
	// Limits.Line bounds a frame of the client and a call of our tools. Past the
	// queue's limits, further calls fail as busy. Limits.Depth does not apply, since
	// frames are passed on unread.
	Limits rpc.Limits
	// Log hears of clashes, changed tools and frames that could not pass.
	Log zerolog.Logger

	// patience bounds a look-up in Codex, and a last write that makes no headway.
	patience time.Duration
	// grace is how long Codex has to end at the end of its input, and again after
	// SIGTERM.
	grace time.Duration
	// terminal says that the client is the terminal UI, which hides the log and
	// has no tools outside its own namespace.
	terminal bool
	// windowSize measures the terminal UI's window. It is nil for other clients.
	windowSize func() (columns, rows int)
}

func (o Options) withDefaults() Options {
	o.Limits = o.Limits.WithDefaults()
	o.patience = cmp.Or(o.patience, 5*time.Second)
	o.grace = cmp.Or(o.grace, 2*time.Second)
	return o
}

// Run starts the app-server and serves one client on in and out, until either
// of them or ctx ends. It then suspends the runtime, so that open questions
// outlive it, ends the app-server's process group, and returns the app-server's
// exit code, or 128 plus its signal. The error is for one that did not start.
//
// Run is the runtime's listener, and the caller closes the runtime afterwards.
// A Read of in or a Write of out that still blocks is left to end with its
// stream.
func Run(ctx context.Context, rt *dyntools.Runtime, in io.Reader, out io.Writer, options Options) (exitCode int, err error) {
	options = options.withDefaults()
	keeper := procgroup.New()
	defer func() { err = errors.Join(err, keeper.Close()) }()
	codex, err := startAppServer(keeper, options)
	if err != nil {
		return 1, err
	}
	newSession(rt, options).serve(ctx, in, out, codex)
	return exitCodeOf(codex.Wait()), nil
}

// serve passes frames until a side or ctx ends, and then ends the rest.
func (s *session) serve(ctx context.Context, in io.Reader, out io.Writer, codex appServer) {
	if guard := s.options.StateGuard; guard != nil {
		defer guard.follow(s)()
	}
	s.rt.Listen(dyntools.Events{Requested: s.questionRequested, Settled: s.questionSettled, Completed: s.completed})
	clientEnded, codexEnded := make(chan struct{}), make(chan struct{})
	var pipes sync.WaitGroup
	go s.toClient.run(out)
	go func() { defer close(clientEnded); s.readClient(in) }()
	pipes.Go(func() { s.toCodex.run(codex.stdin); _ = codex.stdin.Close() })
	pipes.Go(func() { defer close(codexEnded); s.readCodex(codex.stdout) })

	select {
	case <-ctx.Done():
	case <-clientEnded:
	case <-s.toClient.done:
	case <-codexEnded:
	case <-s.toCodex.done:
	case <-codex.Done():
	}
	s.suspend(context.WithoutCancel(ctx))

	s.toClient.widen() // Codex should not have to wait for the client to be able to end
	s.toCodex.flush(s.options.grace)
	within(s.options.grace, codex.Done())
	codex.Stop(s.options.grace)
	s.toClient.free()
	within(s.options.grace, codexEnded) // a process that left the group may hold the pipe
	_, _ = codex.stdin.Close(), codex.stdout.Close()
	pipes.Wait()
	s.lookUps.Wait()
	s.abandon()
	s.toClient.flush(s.options.patience)
}

// within waits for done, but no longer than limit.
func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
