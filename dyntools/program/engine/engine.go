// Package engine is the JavaScript engine of package program, which runs it as a child
// process. It is a separate package so that a host which names another binary as its helper
// does not link QuickJS.
package engine

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	lib "modernc.org/libquickjs"

	"github.com/toolsidecar/toolsidecar/dyntools/program/internal/wire"
)

//go:embed prelude.js
var prelude string

// textPiece is the most text in one message.
const textPiece = 64 << 10

// Main runs the one program that comes on stdin, and ends the process, whose
// memory it limits. A host that is its own helper calls it first thing in main,
// when it finds the arguments that it gave to program.Toolset.
func Main() {
	e := &engine{in: bufio.NewReader(os.Stdin), out: bufio.NewWriter(os.Stdout)}
	e.must(e.open())
	if failure := e.run(); failure != nil {
		e.end(wire.Message{Kind: wire.Failed, Data: []byte(failure.Error())})
	}
	e.end(wire.Message{Kind: wire.Done})
}

// engine runs one program, on one goroutine.
type engine struct {
	in      *bufio.Reader
	out     *bufio.Writer
	program wire.Program
	js      *quickJS
	clock   *clock
	// The functions that prelude.js returns.
	follow, settle, finish, explain value

	calls   int // how many calls the program has made
	results int // how many results it has been given
}

// must ends the process on a fault that is not the program's.
func (e *engine) must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "the program's engine:", err)
		os.Exit(1)
	}
}

func (e *engine) send(m wire.Message) { e.must(wire.Write(e.out, m)) }

func (e *engine) end(last wire.Message) {
	last.N = e.results
	e.send(last)
	os.Exit(0)
}

func (e *engine) receive(kind wire.Kind) wire.Message {
	next, err := e.in.Peek(1)
	e.must(err)
	if wire.Kind(next[0]) != kind {
		e.must(errors.New("its input does not come from a tool of type program"))
	}
	m, err := wire.Read(e.in, math.MaxInt32)
	e.must(err)
	return m
}

func (e *engine) open() error {
	if err := jsonv2.Unmarshal(e.receive(wire.Start).Data, &e.program); err != nil {
		return err
	}
	limit := uint64(e.program.Memory)
	if err := limitMemory(ceiling(limit)); err != nil {
		return fmt.Errorf("limit its memory: %w", err)
	}
	e.js = newQuickJS(&heap{limit: limit, exhausted: func() { e.end(wire.Message{Kind: wire.Exhausted}) }})
	if e.program.Seed != 0 {
		e.js.seedRandom(e.program.Seed)
	}
	e.clock = newClock(time.Now, e.program.Clock)
	return e.installGlobals()
}

// installGlobals runs prelude.js, which gives the program its globals.
func (e *engine) installGlobals() error {
	js := e.js
	tools, err := jsonv2.Marshal(e.program.Tools)
	if err != nil {
		return err
	}
	script, ok := js.compile("prelude", prelude)
	if !ok {
		return errors.New(js.text(script))
	}
	completion, _ := js.promised(js.start(script))
	setUp := js.member(completion, "value")
	exports, ok := js.call(setUp,
		js.string(string(tools)), js.function(e.call), js.function(e.text), js.function(e.image),
		js.getter(e.clock.read))
	if !ok {
		return errors.New(js.text(exports))
	}
	e.follow = js.member(exports, "follow")
	e.settle = js.member(exports, "settle")
	e.finish = js.member(exports, "finish")
	e.explain = js.member(exports, "explain")
	return nil
}

// sendClock sends the readings of the clock on which the next message may depend.
func (e *engine) sendClock() {
	log := e.clock.takeLog()
	if len(log) > 0 && e.program.Seed != 0 {
		e.send(wire.Message{Kind: wire.Clock, Data: log})
	}
}

func (e *engine) call(tool int, arguments []byte) (id int) {
	e.sendClock()
	e.send(wire.Message{Kind: wire.Call, N: tool, Data: arguments})
	e.calls++
	return e.calls
}

func (e *engine) text(_ int, text []byte) int {
	pieces := slices.Collect(slices.Chunk(text, textPiece))
	if len(pieces) == 0 {
		pieces = append(pieces, nil)
	}
	for n, piece := range pieces {
		e.send(wire.Message{Kind: wire.Text, N: n, Data: piece})
	}
	return 0
}

func (e *engine) image(_ int, url []byte) int {
	e.send(wire.Message{Kind: wire.Image, Data: url})
	return 0
}

// run runs the program to its end. The error tells the model why it failed.
func (e *engine) run() error {
	script, returns, err := e.compile()
	if err != nil {
		return err
	}
	main, ok := e.js.call(e.follow, e.js.start(script), e.js.integer(returns))
	if !ok {
		return e.thrown("failed", main)
	}
	for {
		if thrown, ok := e.js.runPending(); !ok {
			return e.thrown("failed", thrown)
		}
		reason, state := e.js.promised(main)
		switch {
		case state == lib.EJS_PROMISE_REJECTED:
			return e.thrown("failed", reason)
		case e.results == e.calls:
			return e.conclude(state == lib.EJS_PROMISE_FULFILLED)
		}
		e.js.free(reason)
		if thrown, ok := e.await(); !ok {
			return e.thrown("failed", thrown)
		}
	}
}

// await gives the program the next result. It never gives two at once, or one while the program
// has a promise callback to run, so a replay need only keep their order.
func (e *engine) await() (thrown value, ok bool) {
	if e.in.Buffered() == 0 {
		e.sendClock()
		e.send(wire.Message{Kind: wire.Idle, N: e.results})
	}
	result := e.receive(wire.Result)
	e.results++
	e.clock.wake()
	return e.js.call(e.settle, e.js.integer(result.N), e.js.string(string(result.Data)))
}

// conclude ends a program that has no promise callback and no call left. Unhandled rejections
// are reported only here, since until now the program could still add a handler.
func (e *engine) conclude(ended bool) error {
	if reason, found := e.js.unhandled(); found {
		return e.thrown("left a rejected promise unhandled", reason)
	}
	if !ended {
		return failure("The program awaits a promise that can never settle.")
	}
	if thrown, ok := e.js.call(e.finish); !ok {
		return e.thrown("failed", thrown)
	}
	return nil
}
