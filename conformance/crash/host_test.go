//go:build unix

package crash

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	stateFile = "state.db"
	// tick is how often the host considers what to say next.
	tick = 3 * time.Millisecond
	// stall is how long nothing may happen before the calls count as stuck.
	stall = 30 * time.Second
)

// promise is something that the product guarantees.
type promise string

const (
	onceOnly     promise = "no effect twice"
	notRepeated  promise = "no repeat runs before the model is told"
	notOutdated  promise = "no old outcome passes for a new one"
	approvedOnly promise = "no effect without a yes"
	questionKept promise = "no announced question lost"
	answerKept   promise = "no acknowledged answer lost"
	concluded    promise = "every call reaches an outcome"
	truthful     promise = "an outcome tells what happened"
	heardOnce    promise = "no process gives a job's outcome twice"
	stopHolds    promise = "nothing follows an acknowledged stop"
	intact       promise = "the file stays intact"
	tidy         promise = "no process is left running"
	orderly      promise = "the protocol is kept"
)

type fault struct {
	broken promise
	thread *thread
	text   string
}

// host plays the agent and the person, and remembers across kills all that it
// said and heard. Only the test's goroutine touches it: others post functions.
type host struct {
	t        *testing.T
	programs programs
	dir      string
	dice     *rand.Rand
	ledger   ledger
	stderr   *os.File
	gates    []*os.File

	ctx     context.Context
	events  chan func()
	workers sync.WaitGroup
	moved   time.Time   // when a process or a thread last ended
	stuck   bool        // the host has given up waiting
	enough  func() bool // says that the faults so far end the test

	live     []*process
	active   []*thread
	threads  map[string]*thread
	tasks    map[string]*task
	lineages []*lineage
	names    int

	kills   int
	figures map[string]int
	faults  []fault
}

func newHost(t *testing.T, binaries programs) *host {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	h := &host{
		t: t, programs: binaries, dir: dir, dice: rand.New(rand.NewPCG(*seed, 0)), ctx: t.Context(),
		events: make(chan func(), 1024), moved: time.Now(),
		threads: map[string]*thread{}, tasks: map[string]*task{}, figures: map[string]int{},
	}
	h.enough = func() bool { return len(h.faults) >= *faults }
	must(t, os.WriteFile(filepath.Join(h.dir, "config.toml"), []byte(config()), 0o600))
	h.openLedger(filepath.Join(h.dir, "ledger"))
	h.stderr, err = os.OpenFile(filepath.Join(h.dir, "stderr"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	t.Cleanup(func() {
		for _, p := range h.live {
			_ = p.cmd.Process.Kill()
		}
		h.killSurvivors()
		h.workers.Wait()
		_ = h.stderr.Close()
	})
	return h
}

func (h *host) post(event func()) {
	select {
	case h.events <- event:
	case <-h.ctx.Done():
	}
}

// until handles events, and calls act at each tick, until done. It reports false
// if the test is over instead.
func (h *host) until(done func() bool, act func()) bool {
	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	for h.progress(); !h.over() && !done(); {
		select {
		case event := <-h.events:
			event()
		case <-ticks.C:
			if time.Since(h.moved) > stall && len(h.events) == 0 {
				h.giveUp()
			} else if act != nil {
				act()
			}
		}
	}
	return !h.over()
}

func (h *host) over() bool { return h.stuck || h.enough() }

func (h *host) progress() { h.moved = time.Now() }

func (h *host) giveUp() {
	h.stuck = true
	for _, th := range h.active {
		h.fail(concluded, th, "%s has been stuck for %v", th.id, stall)
	}
	if len(h.active) == 0 {
		h.fail(orderly, nil, "a process has neither replied nor ended for %v", stall)
	}
	h.dumpStacks()
}

// dumpStacks ends each live process in such a way that it writes its goroutines to stderr.
func (h *host) dumpStacks() {
	timeout := time.After(stall)
	for _, p := range h.live {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
		_, _ = fmt.Fprintf(h.stderr, "\n%s has the fate %+v and the status %s\n", p.name, p.fate, status)
		_ = p.cmd.Process.Signal(syscall.SIGQUIT)
		for exited := false; !exited; {
			select {
			case <-p.exited:
				exited = true
			case <-h.events: // Its reader must not wait for the host.
			case <-timeout:
				return
			}
		}
	}
}

func (h *host) chance(p float64) bool { return h.dice.Float64() < p }

func pick[T any](h *host, from []T) T { return from[h.dice.IntN(len(from))] }

func (h *host) newName(prefix string) string {
	h.names++
	return prefix + strconv.Itoa(h.names)
}

func (h *host) count(figure string) { h.figures[figure]++ }

func (h *host) fail(broken promise, th *thread, format string, args ...any) {
	h.faults = append(h.faults, fault{broken, th, fmt.Sprintf(format, args...)})
}

func (h *host) report() {
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(h.figures)) {
		fmt.Fprintf(&table, "\n%7d %s", h.figures[name], name)
	}
	h.t.Logf("seed %d: %d kills, %d faults%s", *seed, h.kills, len(h.faults), &table)
	told := map[*thread]bool{nil: true}
	for _, f := range h.faults {
		h.t.Errorf("broken: %s: %s", f.broken, f.text)
		if !told[f.thread] {
			told[f.thread] = true
			h.t.Log("\n" + strings.Join(f.thread.transcript, "\n"))
		}
	}
	if logged, _ := os.ReadFile(h.stderr.Name()); len(logged) > 0 {
		shown := 4000
		if h.stuck {
			shown = 200_000 // It ends with the goroutines.
		}
		h.t.Logf("the end of stderr:\n%s", logged[max(0, len(logged)-shown):])
	}
}
