package command

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
)

func (c *command) run(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
	located := c.template.locate()
	words, err := c.template.expand(located, call.Arguments)
	if err != nil {
		return dyntools.Result{}, err
	}
	program, err := launch.Program(c.Command[0], c.Dir, c.Env)
	if err != nil {
		return notStarted(err)
	}
	if launch.IsPath(words[0]) {
		words[0] = program // so that it can find the files beside it
	}
	secret, secretEnv, err := c.credential(ctx)
	if err != nil {
		return dyntools.Result{}, err
	}
	session, err := c.set.channel.open(ctx, call, c.Asks)
	if err != nil {
		return notStarted(err)
	}
	defer session.close()

	releaseScripts, err := c.holdScripts(located, call.Cwd, session.cancel)
	if err != nil {
		return notStarted(err)
	}
	defer releaseScripts()
	env := append(c.environment(located, session.address), secretEnv...)
	cmd := &exec.Cmd{Path: program, Args: words, Dir: call.Cwd, Env: env}
	out := c.newOutput(call)
	streams, err := attach(cmd, call.Arguments, out, out.transcript.Stderr())
	if err != nil {
		return notStarted(err)
	}
	process, err := c.start(ctx, cmd)
	streams.started()
	if err != nil {
		streams.finish(0)
		return notStarted(err)
	}
	stopped := supervise(process, session, call.Grace())
	if stopped {
		streams.finish(0)
		out.close()
		if ctx.Err() != nil { // the runtime says why
			return out.failure("The command was stopped."), nil
		}
		const message = "The command was stopped before its end, and may have had effects. %v"
		return out.failure(fmt.Sprintf(message, context.Cause(session.ctx))), nil
	}
	streams.finish(outputGrace)
	out.close()
	exit, exited := errors.AsType[*exec.ExitError](process.Wait())
	switch {
	case !exited && c.succeeds(0):
		return out.result(0), process.Wait()
	case !exited:
		return out.failure("The command failed with exit code 0."), process.Wait()
	case c.succeeds(exit.ExitCode()):
		return out.result(exit.ExitCode()), nil
	}
	return c.failed(ctx, exit.ProcessState, secret, out)
}

// succeeds reports whether an exit code means success.
func (c Config) succeeds(code int) bool {
	if c.SuccessExitCodes == nil {
		return code == 0
	}
	return slices.Contains(c.SuccessExitCodes, code)
}

func (c *command) start(ctx context.Context, cmd *exec.Cmd) (*procgroup.Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	process, err := c.set.keeper.Start(cmd)
	if err != nil {
		return nil, launch.ExplainStart(cmd, err)
	}
	return process, nil
}

func notStarted(err error) (dyntools.Result, error) {
	return dyntools.Failure("The command did not start: %v.", err), nil
}

// supervise waits for the command to exit. If the session ends first, it stops the command.
func supervise(process *procgroup.Process, session *session, grace time.Duration) (stopped bool) {
	var stopping sync.WaitGroup
	defer stopping.Wait()
	select {
	case <-process.Done():
	case <-session.ctx.Done():
		stopped = true
		stopping.Go(func() { process.Stop(grace) })
		<-process.Done()
	}
	// A helper whose question gets no reply never exits, and it ignores SIGTERM.
	if session.hangUp(stopped) {
		process.Kill()
	}
	return stopped
}
