package proxy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
)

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
	cmd.Env, cmd.Stderr, cmd.WaitDelay = options.Env, options.Stderr, time.Second
	// Not StdoutPipe, which Wait closes while output may still be unread.
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return appServer{}, err
	}
	defer childOut.Close() //nolint:errcheck // the child has its own copy
	cmd.Stdout = childOut
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return appServer{}, errors.Join(err, stdout.Close())
	}
	// Codex answers for its own commands. A server that one of them has detached must outlive the proxy.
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
