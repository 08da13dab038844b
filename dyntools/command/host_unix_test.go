//go:build unix

package command

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// patience bounds a wait for an event that is sure to come.
const patience = time.Minute

// TestMain lets the test binary stand in for the helper, and for a host to kill.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || strings.HasPrefix(os.Args[1], "-") {
		goleak.VerifyTestMain(m)
		return
	}
	if err := play(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func play(part string, args []string) error {
	form := flag.String("schema", "", "")
	if err := flag.CommandLine.Parse(args); err != nil {
		return err
	}
	switch part {
	case "progress":
		return Progress(context.Background(), flag.Arg(0))
	case "ask":
		answer, err := Ask(context.Background(), Question{Text: flag.Arg(0), Choices: flag.Args()[1:], Schema: json.RawMessage(*form)})
		if err == nil {
			fmt.Println(answer)
		}
		return err
	}
	rt, err := open(dyntools.Options{State: "state.db"}, script(flag.Arg(0)))
	if err != nil {
		return err
	}
	rt.Listen(dyntools.Events{Requested: func(protocol.Interaction) { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }})
	_, err = rt.Call(context.Background(), protocol.CallParams{ThreadID: "thread", TurnID: "turn", CallID: "call", Tool: "t"})
	return err
}

// script is a tool that may ask, and takes any arguments.
func script(text string) Config {
	return Config{
		Name: "t", Description: "A test.", Command: []string{"sh", "-c", text}, Asks: true, InputSchema: json.RawMessage(`{"type":"object"}`),
		Env: map[string]string{"GORACE": "atexit_sleep_ms=0"}, PassEnv: []string{"GOCOVERDIR"},
	}
}

func open(options dyntools.Options, configs ...Config) (*dyntools.Runtime, error) {
	helper, err := os.Executable()
	if err != nil {
		return nil, err
	}
	options.Toolsets = []dyntools.Toolset{Toolset(helper, configs...)}
	return dyntools.Open(context.Background(), options)
}

// host is a runtime with the tool "t", and one thread that works in cwd.
type host struct {
	*testing.T
	rt        *dyntools.Runtime
	cwd       string
	calls     atomic.Int32
	questions chan protocol.Interaction
	settled   chan protocol.Settled
	progress  chan string
}

func newHost(t *testing.T, config Config) *host { return newHostWith(t, dyntools.Options{}, config) }

func newHostWith(t *testing.T, options dyntools.Options, config Config) *host {
	t.Helper()
	h := &host{T: t, cwd: t.TempDir(), questions: make(chan protocol.Interaction, 100), settled: make(chan protocol.Settled, 100), progress: make(chan string, 100)}
	var err error
	h.rt, err = open(options, config)
	h.must(err)
	t.Cleanup(func() { h.must(h.rt.Close()) })
	h.rt.Listen(dyntools.Events{
		Requested: func(i protocol.Interaction) { h.questions <- i },
		Settled:   func(s protocol.Settled) { h.settled <- s },
		Progress:  func(p protocol.Progress) { h.progress <- p.Message },
	})
	h.must(h.rt.Place(protocol.Thread{ID: "thread", Cwd: h.cwd}))
	return h
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

type outcome struct {
	protocol.CallResult
	err error
}

func (h *host) submit(arguments string) <-chan outcome {
	done := make(chan outcome, 1)
	id := strconv.Itoa(int(h.calls.Add(1)))
	h.rt.Submit(protocol.CallParams{ThreadID: "thread", TurnID: "turn", CallID: id, Tool: "t", Arguments: json.RawMessage(arguments)},
		func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
			receipt.Delivered()
			done <- outcome{result, err}
		})
	return done
}

func next[T any](h *host, events <-chan T) T {
	h.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(patience):
		h.Fatal("the event did not come")
		panic("unreachable")
	}
}

func (h *host) succeeds(call <-chan outcome, want string) {
	h.Helper()
	if got := next(h, call); got.err != nil || !got.Success || got.Text() != want {
		h.Errorf("got %.300q (success %v, %v), want %.300q", got.Text(), got.Success, got.err, want)
	}
}

func (h *host) fails(call <-chan outcome, wants ...string) string {
	h.Helper()
	got := next(h, call)
	for _, want := range wants {
		if got.err != nil || got.Success || !strings.Contains(got.Text(), want) {
			h.Errorf("got %.300q (success %v, %v), want a failure with %q", got.Text(), got.Success, got.err, want)
		}
	}
	return got.Text()
}

func (h *host) answer(question protocol.Interaction, answer protocol.Answer) {
	h.Helper()
	_, err := h.rt.Resolve(protocol.ResolveParams{ID: question.ID, Answer: answer}).Wait(h.Context())
	h.must(err)
}

func (h *host) interrupt(call <-chan outcome) {
	h.Helper()
	_, err := h.rt.Interrupt("thread", "turn").Wait(h.Context())
	h.must(err)
	if got := next(h, call); !errors.Is(got.err, protocol.Fenced) {
		h.Errorf("an interrupted call gives %q, %v", got.Text(), got.err)
	}
}

func (h *host) write(path, content string, mode os.FileMode) {
	h.Helper()
	// A fork while the file is open would make running it fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	h.must(os.WriteFile(path, []byte(content), mode))
}

// watch makes the FIFO "trace" in cwd, which a script opens with `exec 9>trace`.
// What was written to it comes once every process that holds it is gone.
func (h *host) watch() <-chan string {
	path := filepath.Join(h.cwd, "trace")
	h.must(syscall.Mkfifo(path, 0o600))
	trace := make(chan string, 1)
	go func() {
		fd, _ := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		fifo := os.NewFile(uintptr(fd), path)
		text, err := io.ReadAll(fifo)
		if err = errors.Join(err, fifo.Close()); err != nil {
			text = []byte(err.Error())
		}
		trace <- string(text)
	}()
	return trace
}

func (h *host) traced(trace <-chan string, want string) {
	h.Helper()
	if got := next(h, trace); got != want {
		h.Errorf("the script traced %q, want %q", got, want)
	}
}

// gate makes the FIFO "gate" in cwd, at which a script waits with `read _ <gate`.
func (h *host) gate() (pass func()) {
	path := filepath.Join(h.cwd, "gate")
	h.must(syscall.Mkfifo(path, 0o600))
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	h.must(err)
	h.Cleanup(func() { _ = fifo.Close() })
	return func() {
		_, err := fifo.WriteString("\n")
		h.must(err)
	}
}
