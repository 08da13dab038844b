package program

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/dyntools/program/internal/wire"
)

// maxMessage bounds a call's arguments, an error, and a program's images together.
const maxMessage = 32 << 20

// errEngine says that the engine ended early, or sent a message that is not valid.
var errEngine = errors.New("its engine failed")

// failure is a sentence for the model.
type failure string

func (f failure) Error() string { return string(f) }

func stoppedf(format string, args ...any) error {
	return failure("The program was stopped: " + fmt.Sprintf(format, args...) + ".")
}

func outOfMemory(limit int) error {
	return stoppedf("it ran out of memory (the limit is %s)", size(limit))
}

func size(bytes int) string { return humanize.IBytes(uint64(bytes)) }

func (r *runner) run(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
	var program wire.Program
	if err := jsonv2.Unmarshal(call.Arguments, &program); err != nil {
		return dyntools.Result{}, err
	}
	program.Tools = *r.callable.Load()
	program.Memory = r.Memory
	start, err := jsonv2.Marshal(program)
	if err != nil {
		return dyntools.Result{}, err
	}
	c, err := r.start(call)
	if err != nil {
		return dyntools.Failure("The program did not run, because its engine did not start: %v.", err), nil
	}

	ctx, stop := context.WithCancelCause(ctx)
	calls := newCalls(call, r.Config, program.Tools, stop)
	out := &output{text: call.NewCapture()}
	var workers sync.WaitGroup
	workers.Go(func() { calls.feed(ctx, bufio.NewWriter(c.stdin), wire.Message{Kind: wire.Start, Data: start}) })
	workers.Go(func() {
		<-ctx.Done()
		c.kill()
	})
	err = listen(bufio.NewReader(c.stdout), calls, out)
	if errors.Is(err, errEngine) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	stop(err)
	workers.Wait()
	if errors.Is(err, errEngine) {
		err = stoppedf("%v (%s)", err, c.exitReason())
	}
	return out.result(err), nil
}

// listen acts on the engine's messages, and returns why the program failed.
func listen(from io.Reader, calls *calls, out *output) error {
	for {
		m, err := wire.Read(from, maxMessage)
		switch {
		case errors.Is(err, wire.ErrTooLarge) && m.Kind == wire.Call:
			return stoppedf("a call's arguments are over the limit of %s", size(maxMessage))
		case errors.Is(err, wire.ErrTooLarge) && m.Kind == wire.Image:
			return tooManyImages()
		case errors.Is(err, wire.ErrTooLarge) && m.Kind == wire.Failed:
			return stoppedf("it threw an error of over %s", size(maxMessage))
		case err != nil:
			return errEngine
		}
		switch m.Kind {
		case wire.Call:
			err = calls.invoke(m.N, m.Data)
		case wire.Idle:
			calls.idle(m.N)
		case wire.Text:
			out.addText(m.N, m.Data)
		case wire.Image:
			err = out.addImage(string(m.Data))
		case wire.Done:
			return nil
		case wire.Failed:
			return failure(m.Data)
		case wire.Exhausted:
			return outOfMemory(calls.limits.Memory)
		default:
			return errEngine
		}
		if err != nil {
			return err
		}
	}
}

// child is an engine's process.
type child struct {
	process *procgroup.Process
	stdin   *os.File
	stdout  *os.File
	stderr  *dyntools.Capture // for reading once the process has ended
}

func (r *runner) start(call *dyntools.Call) (*child, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close() //nolint:errcheck // the child has its own copy
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close() //nolint:errcheck // the child has its own copy

	c := &child{stdin: stdin, stdout: stdout, stderr: call.NewCapture()}
	cmd := exec.Command(r.helper[0], r.helper[1:]...)
	cmd.Env = []string{}
	cmd.Stdin = childIn
	cmd.Stdout = childOut
	cmd.Stderr = c.stderr
	cmd.WaitDelay = call.Grace()
	c.process, err = r.keeper.StartShallow(cmd)
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	return c, nil
}

// kill gives no grace, since the engine has nothing to save.
func (c *child) kill() {
	c.process.Kill()
	_ = c.stdin.Close()
	_ = c.stdout.Close()
}

// exitReason says why the child ended: the first line of its stderr, or else its exit status.
func (c *child) exitReason() string {
	if line, _, _ := strings.Cut(strings.TrimSpace(c.stderr.Text().Text), "\n"); line != "" {
		return fmt.Sprintf("%.300s", line)
	}
	if err := c.process.Wait(); err != nil {
		return err.Error()
	}
	return "it ended early"
}
