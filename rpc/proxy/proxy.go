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
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/rpc"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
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
	// MaxWakes is how often in a row jobs may wake a thread with no word from a person.
	// Later outcomes wait for the person's next turn. The default is 10.
	MaxWakes int
	// Progress has the client sent tools' progress and the ends of jobs, as the
	// notifications of made-up hooks. The terminal UI always gets those.
	Progress bool
	// StateGuard, if set, is told which threads can write the state file. The
	// runtime must have been opened with options that it protects.
	StateGuard *StateGuard
	// Stderr gets the app-server's. If it is nil, that is dropped.
	Stderr io.Writer
	// Limits.Line bounds a frame of the client and a call of our tools. Past the
	// queue's limits, further calls fail as busy. Limits.Depth does not apply, since
	// frames are passed on unread.
	Limits rpc.Limits
	// Log gets warnings of name clashes, changed tools and frames that could not pass.
	Log zerolog.Logger

	// timeout bounds a look-up in Codex, and a last write that makes no progress.
	timeout time.Duration
	// grace is how long Codex has to end at the end of its input, and again after
	// SIGTERM.
	grace time.Duration
	// terminal says that the client is the terminal UI, which hides the log and
	// has no tools outside its own namespace.
	terminal bool
	// oneTurn says that the client is known to be `codex exec`.
	oneTurn bool
	// folder is where the app-server runs, if that is not this process's folder.
	folder string
	// These are explained with their defaults.
	joinDelay, gatherDelay, statusPause, revealDelay time.Duration
	// windowSize measures the terminal UI's window. It is nil for other clients.
	windowSize func() (columns, rows int)
	// left may be nil.
	left *leftJobs
}

func (o Options) withDefaults() Options {
	o.Limits = o.Limits.WithDefaults()
	o.timeout = cmp.Or(o.timeout, 5*time.Second)
	o.grace = cmp.Or(o.grace, 2*time.Second)
	o.MaxWakes = cmp.Or(o.MaxWakes, defaultMaxWakes)
	o.joinDelay = cmp.Or(o.joinDelay, defaultJoinDelay)
	o.gatherDelay = cmp.Or(o.gatherDelay, defaultGatherDelay)
	o.statusPause = cmp.Or(o.statusPause, defaultStatusPause)
	o.revealDelay = cmp.Or(o.revealDelay, defaultRevealDelay)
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
func Run(
	ctx context.Context, rt *dyntools.Runtime, in io.Reader, out io.Writer, options Options,
) (exitCode int, err error) {
	options = options.withDefaults()
	keeper := procgroup.New()
	defer func() { err = errors.Join(err, keeper.Close()) }()
	codex, err := startAppServer(keeper, options)
	if err != nil {
		return 1, err
	}
	door := wire.Open(ctx, rt, in, out, wire.Limits(options.Limits))
	newSession(rt, door, codex.stdin, options).serve(codex)
	return exitCodeOf(codex.Wait()), nil
}

// serve passes frames until a side or ctx ends, and then ends the rest.
func (s *session) serve(codex appServer) {
	if guard := s.options.StateGuard; guard != nil {
		defer guard.follow(s)()
	}
	s.rt.Listen(s.events())
	codexRead := make(chan struct{})
	var codexSide sync.WaitGroup
	go s.toClient.Run()
	go s.readClient()
	codexSide.Go(func() {
		<-codex.Done()
		s.door.Stop()
	})
	codexSide.Go(func() {
		s.readCodex(codex.stdout)
		close(codexRead)
	})
	codexSide.Go(func() {
		s.toCodex.Run()
		_ = codex.stdin.Close()
	})
	<-s.door.Context().Done()
	s.locked(func() { s.suspended = true })
	s.door.Shutdown()
	s.awaitSuspension()
	s.stopCodex(codex, codexRead)
	codexSide.Wait()
	s.lookUps.Wait()
	s.abandon()
	s.toClient.Drain(s.options.timeout)
}

func (s *session) events() dyntools.Events {
	events := dyntools.Events{
		Requested:  s.questionRequested,
		Settled:    s.questionSettled,
		Completed:  s.completed,
		JobRunning: s.jobRunning,
		JobEnded:   s.jobEnded,

		ConfigNotices: s.configNoticesChanged,
	}
	if s.showsProgress() {
		events.Progress = s.progressed
		events.LastLine = s.printed
	}
	return events
}

// awaitSuspension withdraws the prompts and the status lines, and waits until the runtime's calls have stopped.
func (s *session) awaitSuspension() {
	s.locked(func() {
		for _, t := range s.threads {
			s.prompts.DropAll(t)
			s.clearStatusLocked(t)
		}
	})
	s.toCodex.LiftLimits()
	if _, err := s.rt.Suspend().Wait(context.Background()); err != nil {
		s.options.Log.Warn().Err(err).Msg("the calls did not all stop cleanly")
	}
}

// stopCodex ends Codex's input, and then Codex. read is closed when its output has been read.
func (s *session) stopCodex(codex appServer, read <-chan struct{}) {
	s.toClient.Widen() // Codex should not have to wait for the client in order to end.
	s.toCodex.Drain(s.options.grace)
	within(s.options.grace, codex.Done())
	codex.Stop(s.options.grace)
	s.toClient.LiftLimits()
	within(s.options.grace, read) // A process that left the group may hold the pipe open.
	_ = codex.stdin.Close()
	_ = codex.stdout.Close()
}

// within waits for done, but no longer than limit.
func within(limit time.Duration, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}

// process is what a session needs of a [procgroup.Process].
type process interface {
	Done() <-chan struct{}
	Wait() error
	Stop(grace time.Duration)
}

// appServer is a running Codex.
type appServer struct {
	process
	stdin  io.WriteCloser
	stdout io.ReadCloser
}

func startAppServer(keeper *procgroup.Keeper, options Options) (appServer, error) {
	if len(options.Command) == 0 {
		return appServer{}, errors.New("no app-server command is given")
	}
	cmd := exec.Command(options.Command[0], options.Command[1:]...)
	cmd.Env = options.Env
	cmd.Dir = options.folder
	cmd.Stderr = options.Stderr
	cmd.WaitDelay = time.Second
	// StdoutPipe will not do, since Wait closes it while output may still be unread.
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return appServer{}, err
	}
	defer childOut.Close() //nolint:errcheck // The child has its own copy.
	cmd.Stdout = childOut
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return appServer{}, errors.Join(err, stdout.Close())
	}
	// Codex looks after its own commands. A server that one of them left running must outlive the proxy.
	child, err := keeper.StartShallow(cmd)
	if err != nil {
		return appServer{}, errors.Join(fmt.Errorf("start the app-server: %w", err), stdout.Close())
	}
	return appServer{child, stdin, stdout}, nil
}

func exitCodeOf(waited error) int {
	exit, ok := errors.AsType[*exec.ExitError](waited)
	switch {
	case waited == nil || errors.Is(waited, exec.ErrWaitDelay):
		return 0
	case !ok:
		return 1
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}
