package program

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"

	"github.com/dustin/go-humanize"
	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools"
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
	return r.runFor(ctx, call, call)
}

// runFor runs the program of a call. Its own calls and its steps go to parent.
func (r *runner) runFor(ctx context.Context, call *dyntools.Call, parent parent) (dyntools.Result, error) {
	past, record, err := r.openRecord(parent)
	if err != nil {
		return dyntools.Result{}, err
	}
	start, err := r.startMessage(call.Arguments, past)
	if err != nil {
		return dyntools.Result{}, err
	}
	c, err := r.start(call, past.setup.Zone)
	if err != nil && len(past.calls) > 0 {
		return dyntools.Result{}, cannotGoOnf("its engine did not start: %v", err)
	} else if err != nil {
		return dyntools.Failure("The program did not run, because its engine did not start: %v.", err), nil
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	calls := &calls{
		parent: parent, limits: r.Config, tools: past.setup.Tools, record: record,
		stop: stop, wake: make(chan struct{}, 1),
	}
	calls.resume(past)
	out := &output{text: call.NewCapture()}
	err = calls.conclude(c.serve(ctx, start, calls, out))
	if errors.Is(err, dyntools.ErrUnknownOutcome) {
		return dyntools.Result{}, err // What a replay that diverged has printed may never have been so.
	}
	return out.result(err), nil
}

// openRecord returns a program's history, and the recorder that goes on from there. For a
// program that has recorded nothing, it makes the setup.
func (r *runner) openRecord(parent parent) (*history, *recorder, error) {
	steps, _, err := parent.Steps()
	if err != nil {
		return nil, nil, cannotGoOnf("its record cannot be read: %v", err)
	}
	past, err := readHistory(steps)
	if err != nil {
		return nil, nil, err
	}
	record := &recorder{addStep: parent.AddStep, limit: r.maxRecord, end: past.end}
	if past.setup != nil {
		return past, record, nil
	}
	past.setup = &setup{Seed: rand.Uint64() | 1, Zone: systemZone(), Tools: *r.callable.Load()}
	data, err := jsonv2.Marshal(past.setup)
	record.begin(entry{kind: setupEntry, data: data})
	return past, record, err
}

func (r *runner) startMessage(arguments []byte, past *history) (wire.Message, error) {
	var program wire.Program
	if err := jsonv2.Unmarshal(arguments, &program); err != nil {
		return wire.Message{}, err
	}
	program.Tools = past.setup.Tools
	program.Seed = past.setup.Seed
	program.Clock = past.clock
	program.Memory = r.Memory
	data, err := jsonv2.Marshal(program)
	return wire.Message{Kind: wire.Start, Data: data}, err
}

// serve talks to the engine until the program ends, kills it, and returns why the program failed.
func (c *child) serve(ctx context.Context, start wire.Message, calls *calls, out *output) error {
	var workers sync.WaitGroup
	workers.Go(func() { calls.feed(ctx, bufio.NewWriter(c.stdin), start) })
	workers.Go(func() {
		<-ctx.Done()
		c.kill()
	})
	err := listen(bufio.NewReader(c.stdout), calls, out)
	if errors.Is(err, errEngine) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	calls.stop(err)
	workers.Wait()
	if errors.Is(err, errEngine) {
		return stoppedf("%v (%s)", err, c.exitReason())
	}
	return err
}

// listen acts on the engine's messages, and returns why the program failed. Calls that have
// arrived together are invoked together, so that they share a step.
func listen(from *bufio.Reader, calls *calls, out *output) error {
	defer calls.invokePending()
	for {
		if from.Buffered() == 0 {
			calls.invokePending()
		}
		m, err := receive(from)
		if err != nil {
			return err
		}
		if m.Kind != wire.Call && m.Kind != wire.Clock {
			calls.invokePending()
		}
		switch m.Kind {
		case wire.Call:
			err = calls.add(m.N, m.Data)
		case wire.Clock:
			err = calls.addClock(m.Data)
		case wire.Idle:
			err = calls.idle(m.N)
		case wire.Text:
			out.addText(m.N, m.Data)
		case wire.Image:
			err = out.addImage(string(m.Data))
		default:
			calls.lastRead(m.N)
			return ending(m, calls.limits)
		}
		if err != nil {
			return err
		}
	}
}

func receive(from io.Reader) (wire.Message, error) {
	m, err := wire.Read(from, maxMessage)
	switch {
	case errors.Is(err, wire.ErrTooLarge) && m.Kind == wire.Call:
		return m, stoppedf("a call's arguments are over the limit of %s", size(maxMessage))
	case errors.Is(err, wire.ErrTooLarge) && m.Kind == wire.Image:
		return m, tooManyImages()
	case errors.Is(err, wire.ErrTooLarge) && m.Kind == wire.Failed:
		return m, stoppedf("it threw an error of over %s", size(maxMessage))
	case err != nil:
		return m, errEngine
	}
	return m, nil
}

// ending returns the failure that the engine's last message reports, if any.
func ending(last wire.Message, limits Config) error {
	switch last.Kind {
	case wire.Done:
		return nil
	case wire.Failed:
		return failure(last.Data)
	case wire.Exhausted:
		return outOfMemory(limits.Memory)
	default:
		return errEngine
	}
}
