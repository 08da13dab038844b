package program_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/program"
)

// stage stands in for the runtime in one run of a program. The test ends the calls.
type stage struct {
	t       *testing.T
	invoked chan *invocation
	waits   chan struct{}
	added   chan struct{}
	ended   chan struct{}
	cancel  context.CancelFunc
	result  dyntools.Result
	err     error

	mu    sync.Mutex
	steps [][]byte
}

type invocation struct {
	dyntools.ProgramCall
	done  func(json.RawMessage)
	steps int // how many steps had been added by then
}

func (c *invocation) String() string {
	text := fmt.Sprintf("%d %s%s", c.Number, c.Tool, c.Arguments)
	if c.Again {
		return text + " again"
	}
	return text
}

func (c *invocation) end(value string) { c.done(json.RawMessage(value)) }

func (s *stage) InvokeNumbered(call dyntools.ProgramCall, done func(json.RawMessage)) {
	s.invoked <- &invocation{ProgramCall: call, done: done, steps: len(s.record())}
}

func (s *stage) AddStep(step []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = append(s.steps, step)
	s.added <- struct{}{}
}

func (s *stage) record() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.steps)
}

func (s *stage) Steps() ([][]byte, bool, error) { return s.record(), len(s.record()) > 0, nil }

func (s *stage) Idle(idle bool) {
	if idle {
		s.waits <- struct{}{}
	}
}

// begin starts a run that has the given steps behind it.
func begin(t *testing.T, trial program.Trial, steps [][]byte) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s := &stage{
		t: t, steps: slices.Clone(steps), cancel: cancel,
		invoked: make(chan *invocation, 1000), waits: make(chan struct{}, 1000),
		added: make(chan struct{}, 1000), ended: make(chan struct{}),
	}
	if trial.Helper == nil {
		trial.Helper = engineCommand(t)
	}
	if trial.Tools == nil {
		trial.Tools = []string{"a", "b"}
	}
	go func() {
		defer close(s.ended)
		s.result, s.err = trial.Run(ctx, t, s)
	}()
	t.Cleanup(func() { s.crash() })
	return s
}

// crash ends the run, and returns the steps that it had added before.
func (s *stage) crash() [][]byte {
	steps := s.record()
	s.cancel()
	<-s.ended
	return steps
}

// settle waits until the program waits or has ended, and returns its new calls.
func (s *stage) settle() (calls []*invocation, ended bool) {
	select {
	case <-s.waits:
	case <-s.ended:
		ended = true
	}
	return s.newCalls(), ended
}

func (s *stage) newCalls() (calls []*invocation) {
	for len(s.invoked) > 0 {
		calls = append(calls, <-s.invoked)
	}
	return calls
}

// awaitStep waits for a step that holds the given bytes.
func (s *stage) awaitStep(part string) {
	s.t.Helper()
	for !bytes.Contains(slices.Concat(s.record()...), []byte(part)) {
		select {
		case <-s.added:
		case <-s.ended:
			s.t.Fatalf("no step holds %q", part)
		}
	}
}

// calls checks the calls that the program makes before it next waits.
func (s *stage) calls(want string) []*invocation {
	s.t.Helper()
	calls, ended := s.settle()
	if ended {
		s.t.Fatalf("it ended with %q, %v", s.text(), s.err)
	}
	if got := fmt.Sprint(calls); got != want {
		s.t.Fatalf("got the calls %s, want %s", got, want)
	}
	return calls
}

func (s *stage) text() string {
	<-s.ended
	var texts []string
	for _, content := range s.result.Content {
		texts = append(texts, content.Text)
	}
	return strings.Join(texts, "\n")
}

func (s *stage) prints(want string) {
	s.t.Helper()
	if got := s.text(); got != want || s.err != nil || len(s.invoked) > 0 {
		s.t.Errorf("got %q, %v and %d more calls; want %q", got, s.err, len(s.invoked), want)
	}
}

func (s *stage) cannotGoOn(cause string) {
	s.t.Helper()
	if calls, ended := s.settle(); !ended || len(calls) > 0 {
		s.t.Fatalf("it went on, with the calls %v", calls)
	}
	if !errors.Is(s.err, dyntools.ErrUnknownOutcome) || !strings.Contains(s.err.Error(), cause) {
		s.t.Errorf("got %v and %q, want %q", s.err, s.text(), cause)
	}
}

func TestReplayGoesOnAfterEachCrash(t *testing.T) {
	t.Parallel()
	trial := program.Trial{Code: `
		text("begun");
		const three = [1, 2, 3].map((n) => tools.a({n}));
		const first = await Promise.race(three);
		text(await tools.b({first}));
		text(await Promise.all(three), await Promise.any(three), await tools.b())`}
	s := begin(t, trial, nil)
	calls := s.calls(`[1 a{"n":1} 2 a{"n":2} 3 a{"n":3}]`)
	calls[2].end(`"three"`)
	s.calls(`[4 b{"first":"three"}]`)
	calls[0].end(`"one"`)
	s.calls(`[]`)

	s = begin(t, trial, s.crash())
	s.calls(`[2 a{"n":2} again 4 b{"first":"three"} again]`)
	s = begin(t, trial, s.crash())
	calls = s.calls(`[2 a{"n":2} again 4 b{"first":"three"} again]`)
	calls[1].end(`"four"`)
	s.calls(`[]`)
	calls[0].end(`{"error":"unknown"}`)
	s.calls(`[5 b{}]`)

	s = begin(t, trial, s.crash())
	s.calls(`[5 b{} again]`)[0].end(`9007199254740993`)
	const output = "begun\nfour\n" + `["one",{"error":"unknown"},"three"] one 9007199254740993`
	s.prints(output)
	begin(t, trial, s.crash()).prints(output) // The crash came before its outcome was stored.
}

// erratic puts all that could differ between two runs into its calls' arguments.
const erratic = `
	const seen = [];
	async function worker(name) {
		for (let i = 0; i < 3; i++) {
			let spins = 0;
			for (const until = Date.now() + 2; Date.now() < until; ) spins++;
			const facts = {name, spins, seen: seen.join(), random: Math.random(), date: new Date(), text: Date()};
			const pair = [tools.a(facts), tools.b({at: new facts.date.constructor().getTime()})];
			seen.push(await Promise.race(pair));
			for (let hops = Math.random() * 4; hops > 1; hops--) await null;
			seen.push(name);
		}
	}
	await Promise.all(["x", "y", "z"].map(worker));
	text(seen.length)`

// Each run ends its calls in a random order and in random batches, and a crash then loses as
// many steps as it may.
func TestReplayAfterRandomCrashes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		made := map[int]string{}
		var steps [][]byte
		for finished := false; !finished; {
			s := begin(t, program.Trial{Code: erratic}, steps)
			needed, ended := driveAtRandom(s, random, made)
			finished = ended
			if finished {
				s.prints("18")
			}
			steps = s.crash()
			steps = steps[:needed+random.IntN(len(steps)-needed+1)]
		}
		if len(made) != 18 {
			t.Errorf("it made %d calls", len(made))
		}
	}
}

// driveAtRandom returns how many steps the calls that were invoked depend on.
func driveAtRandom(s *stage, random *rand.Rand, made map[int]string) (needed int, ended bool) {
	var running []*invocation
	for {
		calls, ended := s.settle()
		crashes := !ended && random.IntN(4) == 0
		if crashes {
			s.crash()
			calls = append(calls, s.newCalls()...)
		}
		for _, call := range calls {
			what := call.Tool + string(call.Arguments)
			if before, known := made[call.Number]; known && (before != what || !call.Again) {
				s.t.Fatalf("got the call %v, which was %s", call, before)
			}
			made[call.Number] = what
			needed = call.steps
		}
		if ended || crashes {
			return needed, ended
		}
		running = append(running, calls...)
		random.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
		batch := min(len(running), 1+random.IntN(3))
		for _, call := range running[:batch] {
			call.end(strconv.Itoa(call.Number))
		}
		running = running[batch:]
	}
}

func TestReplayThatDiverges(t *testing.T) {
	t.Parallel()
	const code = `tools.b(); const t = Date.now(); await tools.a({n: 1}); await tools.a({n: 2})`
	s := begin(t, program.Trial{Code: code}, nil)
	s.calls(`[1 b{} 2 a{"n":1}]`)[1].end(`1`)
	s.calls(`[3 a{"n":2}]`)
	s.awaitStep("W\x01\x00") // It has waited with one result read.
	steps := s.crash()

	for changed, cause := range map[string]string{
		`tools.a()`:                          "diverged: call 1 has another tool or other arguments",
		`tools.b(); tools.a({n: 2})`:         "diverged: call 2 has another tool or other arguments",
		`tools.b(); await tools.a({n: 1})`:   "diverged: it waited where it had made call 3",
		`await tools.b(); tools.a({n: 1})`:   "diverged: it waited where it had made call 2",
		`text("nothing")`:                    "diverged: it ended early",
		`tools.b(); throw new Error("boom")`: "it ended early (The program failed at line 1: Error: boom)",
		`Date.now(); Date.now(); tools.b()`:  "diverged: it read the clock more often",
		`tools.b(); await tools.a({n: 1}); tools.a({n: 2}); tools.a({n: 3}); null.x`: "diverged: it ended early",
	} {
		begin(t, program.Trial{Code: changed}, steps).cannotGoOn(cause)
	}
	begin(t, program.Trial{Code: code, Config: program.Config{MaxCalls: 2}}, steps).cannotGoOn("more than 2 calls")
	begin(t, program.Trial{Code: code, Helper: []string{t.TempDir()}}, steps).cannotGoOn("its engine did not start")
	begin(t, program.Trial{Code: code}, steps[1:]).cannotGoOn("step 1 of its record is malformed")
}

func TestFailureJustBeforeACrashStands(t *testing.T) {
	t.Parallel()
	trial := program.Trial{Code: `tools.b(); text(await tools.a()); throw 1`}
	s := begin(t, trial, nil)
	s.calls(`[1 b{} 2 a{}]`)[1].end(`"so far"`)
	const failure = "The program failed: it threw 1\nIts output so far:\nso far"
	s.prints(failure)
	begin(t, trial, s.crash()).prints(failure)
}

func TestResultIsRecordedWhileTheProgramIsBusy(t *testing.T) {
	t.Parallel()
	s := begin(t, program.Trial{Code: `tools.a(); for (;;) {}`}, nil)
	(<-s.invoked).end(`"late"`)
	s.awaitStep(`"late"`)
	begin(t, program.Trial{Code: `await tools.a()`}, s.crash()).prints("late")
}

func TestProgramWithoutCallsRecordsNothing(t *testing.T) {
	t.Parallel()
	s := begin(t, program.Trial{Code: `for (const until = Date.now() + 30; Date.now() < until; ) {} "waited"`}, nil)
	s.prints("waited")
	if steps := s.crash(); len(steps) > 0 {
		t.Errorf("got the steps %q", steps)
	}
}

func TestRecordPastItsLimit(t *testing.T) {
	t.Parallel()
	trial := program.Trial{Code: `for (let i = 1; i <= 5; i++) text((await tools.a()).length)`, MaxRecord: 2 << 10}
	large := `"` + strings.Repeat("x", 700) + `"`
	s := begin(t, trial, nil)
	for n := 1; n <= 2; n++ {
		s.calls(fmt.Sprintf("[%d a{}]", n))[0].end(large)
	}
	s.calls("[3 a{}]")

	s = begin(t, trial, s.crash()) // The limit is for all its runs together.
	s.calls("[3 a{} again]")[0].end(large)
	fourth := s.calls("[4 a{}]")[0]
	begin(t, trial, s.record()[:fourth.steps]).cannotGoOn("its record was over the limit of 2.0 KiB")
	fourth.end(large)
	s.calls("[5 a{}]")[0].end(large)
	s.prints("700\n700\n700\n700\n700")
	if size := len(slices.Concat(s.crash()...)); size > trial.MaxRecord {
		t.Errorf("the record has %d bytes", size)
	}
}

func TestReplayKeepsItsTools(t *testing.T) {
	t.Parallel()
	const code = `await tools.b(); await tools.a({all: Object.keys(tools)})`
	s := begin(t, program.Trial{Code: code}, nil)
	s.calls(`[1 b{}]`)[0].end(`1`)
	s.calls(`[2 a{"all":["a","b"]}]`)
	begin(t, program.Trial{Code: code, Tools: []string{"c", "a"}}, s.crash()).calls(`[2 a{"all":["a","b"]} again]`)
}

func TestReplayKeepsItsTimeZone(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no zone to record")
	}
	begin(t, program.Trial{Code: `new Date(0).getHours()`}, program.BegunIn("JST-9")).prints("9")
}

func TestTimeIsRepeatedAndThenGoesOn(t *testing.T) {
	t.Parallel()
	trial := program.Trial{Code: `const call = tools.a(); const before = Date.now(); await call; text(before, Date.now())`}
	began := time.Now().UnixMilli()
	s := begin(t, trial, nil)
	s.calls(`[1 a{}]`)
	s.awaitStep("W\x00\x00") // It has waited with no result read.
	steps := s.crash()
	crashed := time.Now().UnixMilli()
	for time.Now().UnixMilli() == crashed {
		runtime.Gosched()
	}

	s = begin(t, trial, steps)
	s.calls(`[1 a{} again]`)[0].end(`1`)
	var before, after int64
	_, _ = fmt.Sscan(s.text(), &before, &after)
	if before < began || before > crashed || after <= crashed || after > time.Now().UnixMilli() {
		t.Errorf("it read %q, began at %d and crashed at %d", s.text(), began, crashed)
	}
}

func TestBuiltInsThatReplaysReplace(t *testing.T) {
	t.Parallel()
	h := newHost(t, program.Config{})
	for code, want := range map[string]string{
		`text(new Date(0), new Date("2020-01-02Z").getUTCDate(), Date.UTC(1970, 0, 2), +new Date(undefined))`:                            `"1970-01-01T00:00:00.000Z" 2 86400000 NaN`,
		`text(new Date() instanceof Date, new Date().constructor === Date, Date.name, Date.length, typeof Date())`:                       "true true Date 7 string",
		`class Day extends Date { n() { return 1 } }; text(new Day().n(), Date.now() - new Day() < 60000)`:                               "1 true",
		`const ref = new WeakRef({n: 1}); await tools.raw(); ref.deref()`:                                                                `{"n":1}`,
		`new FinalizationRegistry(text).register({}, "gone"); for (let i = 0; i < 1e5; i++) { const a = {}; a.a = a } await tools.raw()`: "{}",
		`typeof performance + typeof crypto`: "undefinedundefined",
	} {
		h.prints(code, want)
	}
	if first := h.run(`Math.random()`).Text(); first == h.run(`Math.random()`).Text() {
		t.Errorf("two programs drew %s", first)
	}
}
