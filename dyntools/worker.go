package dyntools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/detach"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// The call path is split between two processes for a tool that [RunsInWorker]. The call's owner
// walks it as far as the journal, and then starts a worker. That runs the tool, checks its
// output, and records the outcome. The owner delivers it.

// Worker is a program that runs one job for a runtime, and outlives it. The program must call [Work].
type Worker struct {
	// Command is the program and its words. It gets this process's environment and folder.
	Command []string
	// Path is the file to run, if that is not Command[0].
	Path string
	// Setup is passed on to the program, which needs it to build the same tools.
	Setup []byte
	// SetupFor may be nil. It gives one job's Setup, just before its worker starts. After an error the
	// call does not run.
	SetupFor func(call *Call) ([]byte, error)
}

// WorkOrder says what a [Worker]'s runtime must have.
type WorkOrder struct {
	// Tool is the one tool that it needs.
	Tool         string
	State, Agent string
	Setup        []byte
}

// assignment is all that a worker is sent. It goes through a pipe, since it holds secrets.
// What need not be UTF-8 is sent as bytes.
type assignment struct {
	Tool, Project, Agent string
	State, Cwd, Setup    []byte
	Key                  persist.Digest
	Arguments            json.RawMessage
	Fingerprint          []byte
	Secrets              [][]byte
	PrivateOutput        bool
}

// acceptance is a worker's one reply.
type acceptance struct {
	Worker persist.Owner
	Error  string
}

// workerVariable marks a worker's environment. A worker starts none of its own, so a program
// that runs its usual main in place of [Work] cannot multiply.
const workerVariable = "TOOLSIDECAR_WORKER"

// entrust has a worker run a call that has started.
func (x *execution) entrust() engine.Outcome {
	key, mayRun := x.live.BeginElsewhere()
	if !mayRun {
		return x.Failed(failf("The call was stopped before it ran."))
	}
	a := x.assignment(key)
	if setupFor := x.worker(x.rt).SetupFor; setupFor != nil {
		var err error
		if a.Setup, err = setupFor(x.readOnlyCall()); err != nil {
			return x.Failed(failf("The call did not run: %v", err))
		}
	}
	worker, err := x.startWorker(a)
	if err != nil {
		return x.Failed(failf("The call did not run, because its background process did not start: %v.", err))
	}
	return engine.Outcome{State: protocol.CallRunning, Worker: worker}
}

func (x *execution) assignment(key persist.Digest) assignment {
	options := x.rt.options
	state, _ := filepath.Abs(options.State) // Without a working folder, the real path will do.
	a := assignment{
		Tool:          x.tool.name,
		Project:       x.project,
		Agent:         options.Agent,
		State:         []byte(cmp.Or(state, x.rt.file)),
		Cwd:           []byte(x.call.Cwd),
		Setup:         x.worker(x.rt).Setup,
		Key:           key,
		Arguments:     x.call.Arguments,
		Fingerprint:   x.fingerprint(),
		PrivateOutput: x.output.private,
	}
	for secret := range maps.Keys(options.Secrets.set().Forms()) {
		a.Secrets = append(a.Secrets, []byte(secret))
	}
	return a
}

// fingerprint returns nil if there is none to take. The tool then reports its own fault.
func (x *execution) fingerprint() []byte {
	if x.tool.fingerprint == nil {
		return nil
	}
	fingerprint, _ := x.tool.fingerprint(x.readOnlyCall())
	return fingerprint
}

// startWorker returns once a worker has taken the call on. After an error the worker has
// exited, unless the call was stopped.
func (x *execution) startWorker(a assignment) (persist.Owner, error) {
	worker := x.worker(x.rt)
	input, err := jsonv2.Marshal(a, protocol.Lenient())
	if err != nil {
		return persist.Nobody, err
	}
	cmd := exec.Command(cmp.Or(worker.Path, worker.Command[0]))
	cmd.Args = slices.Clone(worker.Command)
	cmd.Env = append(os.Environ(), workerVariable+"=1")
	cmd.Stdin = bytes.NewReader(input)
	exited := make(chan error, 1)
	reply, err := detach.Start(cmd, func(err error) {
		exited <- err
		x.rt.engine.ReadJobs()
	})
	if err != nil {
		return persist.Nobody, err
	}
	defer reply.Close()
	defer context.AfterFunc(x.ctx, func() { _ = reply.Close() })()
	var accepted acceptance
	_ = jsonv2.UnmarshalDecode(jsontext.NewDecoder(reply), &accepted) // If there is no reply, its exit says why.
	if accepted.Worker != persist.Nobody {
		return accepted.Worker, nil
	}
	select {
	case err = <-exited:
	case <-x.ctx.Done():
		err = x.ctx.Err()
	}
	return persist.Nobody, errors.New(cmp.Or(accepted.Error, fmt.Sprintf("it exited (%v)", err)))
}

// Work is the whole life of a [Worker]. It reads its order from in, has open start a runtime for
// it, says on out whether it has the job, runs the job, and closes the runtime. If ctx ends,
// the job is cut off.
func Work(ctx context.Context, in io.Reader, out io.Writer, open func(WorkOrder) (*Runtime, error)) error {
	defer detach.SurviveClosedStdout()()
	reply := func(accepted acceptance) {
		_ = jsonv2.MarshalWrite(out, accepted, protocol.Lenient()) // The job goes on without its owner.
	}
	var a assignment
	if err := jsonv2.UnmarshalRead(in, &a, protocol.Lenient()); err != nil {
		return errors.New("the order for a job is missing or malformed") // The cause might quote a secret.
	}
	rt, err := open(WorkOrder{Tool: a.Tool, State: string(a.State), Agent: a.Agent, Setup: a.Setup})
	if err != nil {
		reply(acceptance{Error: err.Error()})
		return err
	}
	ended, err := rt.takeOn(a)
	if err != nil {
		reply(acceptance{Error: err.Error()})
		return errors.Join(err, rt.Close())
	}
	reply(acceptance{Worker: rt.store.Self()})
	select {
	case stopped := <-ended:
		rt.awaitWrites(ctx)
		rt.awaitNotifications(ctx, stopped)
	case <-ctx.Done():
	}
	return rt.Close()
}

// takeOn begins an assignment, unless its call has been stopped or its tool is not the owner's.
// When the call ends, the channel says whether that was by a stop.
func (rt *Runtime) takeOn(a assignment) (stopped <-chan bool, err error) {
	for _, secret := range a.Secrets {
		rt.options.Secrets.Add(string(secret))
	}
	tools := rt.toolsIn(string(a.Cwd))
	d := define(tools, tools.Entry(a.Tool))
	d.project = a.Project // The worker may have been given the tool as one of the user's.
	if d.tool == nil {
		return nil, fmt.Errorf("it has no tool %s", a.Tool)
	}
	entrust := &persist.Entrust{Key: a.Key}
	if err := <-rt.queue.Begin(entrust); err != nil {
		return nil, err
	}
	plan := engine.Plan{Call: entrust.Record.Call, Storable: true}
	w := planner{rt}.assign(&plan, d, persist.Thread{Cwd: string(a.Cwd)})
	w.planned.background = true
	w.output.private = a.PrivateOutput
	plan.Work = &entrusted{work: w, assignment: a}
	done := make(chan bool, 1)
	rt.engine.RunAsWorker(plan, entrust.Record, func(stopped bool) { done <- stopped })
	return done, nil
}

// entrusted is the work of a call in its worker.
type entrusted struct {
	*work
	assignment assignment
}

// Run walks the rest of the call path. What runs must be what the owner has let through.
func (e *entrusted) Run(live *engine.Call, call *persist.Call) engine.Outcome {
	x := e.newExecution(live, call)
	x.shown = call.Arguments
	x.edited = call.Edited
	x.asked = e.assignment.Arguments
	x.call.Arguments = e.assignment.Arguments
	if !bytes.Equal(x.fingerprint(), e.assignment.Fingerprint) {
		return x.Failed(failf("The call did not run: the program of the tool %s has just changed.", x.tool.name))
	}
	return x.outcomeOf(x.run())
}

// writePatience is how long a worker stays for an outcome that the state does not take, as
// on a full disk. Nobody else has that outcome.
const writePatience = 10 * time.Minute

func (rt *Runtime) awaitWrites(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, writePatience)
	defer cancel()
	for rt.queue.Behind() && ctx.Err() == nil {
		awaitChange(ctx, rt.store, rt.store.Version(), time.Second)
	}
}

// notifyPatience is how long a worker stays to tell people how its job ended. It may be the last process.
const notifyPatience = time.Minute

func (rt *Runtime) awaitNotifications(ctx context.Context, stopped bool) {
	if stopped { // Whoever stopped the job waits for this process to exit.
		rt.notifier.Close(0)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, notifyPatience)
	defer cancel()
	rt.notifier.Drain(ctx)
}
