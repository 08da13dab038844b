package dyntools_test

// The simulation drives two runtimes on one store with random steps, and compares them
// with a model after each step.
//
//   - simulation_steps_test.go chooses the steps.
//   - simulation_system_test.go and simulation_process_test.go carry them out for real.
//   - simulation_store_test.go has what depends on the kind of store.
//   - simulation_model*_test.go say what should happen.
//
// A seed gives one run, on a fresh store. Each run has a [synctest] bubble, which tells
// when all goroutines are at rest, and has a clock that moves only when it is told to.
//
// Every third run has long work, and no writes that fail. Its jobs run in their runtimes: a
// worker is a process, so workers are left to conformance/crash.
//
// It leaves out forks and sub-agents, timeouts, expiry and the work limit.

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var (
	simCrashes = flag.Int("sim.crashes", defaultCrashes(), "how many crashes the simulation has")
	simSeed    = flag.Uint64("sim.seed", 1, "the seed of the simulation's first run")
)

const (
	crashesPerRun = 20
	runsPerReport = 250
	stepsShown    = 40
	// enoughCrashes is the length from which every kind of step and outcome must occur.
	enoughCrashes = 400
	// enoughForLongWork is the same for the kinds that only every third run has.
	enoughForLongWork = 2000
)

// defaultCrashes is lower under the race detector, which slows SQLite many times over.
func defaultCrashes() int {
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return enoughCrashes
	}
	return enoughForLongWork
}

func TestSimulation(t *testing.T) { simulate(t, sqliteBackend) }

func TestSimulationRepeatsItself(t *testing.T) {
	for seed := *simSeed; seed < *simSeed+3; seed++ {
		first := simulateRun(t, sqliteBackend, seed, simTally{})
		second := simulateRun(t, sqliteBackend, seed, simTally{})
		equal(t, strings.Join(second, "\n"), strings.Join(first, "\n"))
	}
}

// simTally counts the kinds of step and outcome that have occurred.
type simTally map[string]int

// simulate shares the runs among the processors.
func simulate(t *testing.T, backend simBackend) {
	runs := (*simCrashes + crashesPerRun - 1) / crashesPerRun
	tallies := make([]simTally, runtime.GOMAXPROCS(0))
	var workers sync.WaitGroup
	for worker := range tallies {
		tallies[worker] = simTally{}
		workers.Go(func() {
			for run := worker; run < runs && !t.Failed(); run += len(tallies) {
				simulateRun(t, backend, *simSeed+uint64(run), tallies[worker])
				if (run+1)%runsPerReport == 0 {
					t.Logf("about %d crashes so far", (run+1)*crashesPerRun)
				}
			}
		})
	}
	workers.Wait()
	total := simTally{}
	for _, tally := range tallies {
		for kind, count := range tally {
			total[kind] += count
		}
	}
	if t.Failed() {
		return
	}
	for _, kind := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%8d %s", total[kind], kind)
	}
	required := requiredKinds()
	if *simCrashes >= enoughForLongWork {
		required = append(required, longKinds()...)
	}
	for _, kind := range required {
		if total[kind] == 0 && *simCrashes >= enoughCrashes {
			t.Errorf("it never occurred: %s", kind)
		}
	}
}

// simulation is one run.
type simulation struct {
	random *rand.Rand
	model  *model
	system *simSystem
	// crashRate is the share of steps that crash. Calm runs get deeper than stormy ones.
	crashRate float64
	long      bool // The run has long work.
	choices   []stepChoice
	turns     map[string]int // the latest of each thread
	requests  []simRequest   // all that were sent, each once
	log       []string
}

// simulateRun returns the steps of a run, each with what came of it.
func simulateRun(t *testing.T, backend simBackend, seed uint64, tally simTally) []string {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), model: newModel(tally), turns: map[string]int{}}
	s.crashRate = pick(s.random, []float64{0.1, 0.3, 0.5, 0.5})
	s.choices = stepChoices()
	s.long = seed%3 == 0
	if s.long {
		s.choices = longChoices()
		s.crashRate = pick(s.random, []float64{0.1, 0.2})
	}
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			if t.Failed() {
				last := s.log[max(0, len(s.log)-stepsShown):]
				const report = "to see it again: -run 'TestSimulation$' -sim.seed %d -sim.crashes %d\n%s"
				t.Logf(report, seed, crashesPerRun, strings.Join(last, "\n"))
			}
		}()
		s.system = newSimSystem(t, backend)
		s.system.long = s.long
		defer s.system.close()
		for s.model.crashes < crashesPerRun {
			s.take(t, s.choose())
		}
	})
	return s.log
}

// take has the model and the system take a step, and compares them.
func (s *simulation) take(t *testing.T, step simStep) {
	s.log = append(s.log, fmt.Sprintf("%d. %v", step.number, step))
	want := s.model.take(step)
	got := s.system.take(step)
	for _, line := range got.said {
		s.log[len(s.log)-1] += "\n\t" + line
	}
	compareLines(t, "replies, events and effects", got.said, want.said)
	compareLines(t, "journal", got.journal, want.journal)
	compareLines(t, "open questions", got.questions, want.questions)
	compareLines(t, "processes", got.processes, want.processes)
	if t.Failed() {
		t.FailNow()
	}
}

// simView is all that is compared after a step.
type simView struct {
	said      []string // The hosts and the ledger of effects got these during the step. They are sorted.
	journal   []simEntry
	questions []simQuestion
	processes []simStatus
}

func compareLines[T comparable](t *testing.T, what string, got, want []T) {
	if slices.Equal(got, want) {
		return
	}
	report := "the system and the model differ in their " + what
	for _, line := range got {
		if !slices.Contains(want, line) {
			report += fmt.Sprintf("\nonly the system has: %+v", line)
		}
	}
	for _, line := range want {
		if !slices.Contains(got, line) {
			report += fmt.Sprintf("\nonly the model has: %+v", line)
		}
	}
	t.Errorf("%s\nthe system has %d in all, and the model %d", report, len(got), len(want))
}

// advance moves the bubble's clock on, which takes no real time, and waits for rest.
func advance(by time.Duration) {
	<-time.After(by)
	synctest.Wait()
}

// requiredKinds are what a simulation must have seen to count.
func requiredKinds() []string {
	kinds := []string{
		"takeover: the same call", "takeover: a repeat", "takeover: a declaration", "takeover: an answer",
		"takeover: behind a fence",
		"answer: in the owner", "answer: from another process", "answer: to a detached call",
		"answer: accepted", "answer: alreadyAccepted", "answer: conflict", "answer: error",
		"repeat: joins", "repeat: gets the outcome", "repeat: refused", "repeat: runs once told",
		"reply: done", "reply: unknown", "reply: cancelled", "reply: denied", "reply: declined", "reply: refused",
		"reply: unrecorded", "reply: fenced", "reply: busy",
		"notice: a substitute", "notice: done", "notice: unknown",
		"drain: ok", "drain: timeout", "drain: error",
		"left: detached", "left: lost question", "left: unknown",
		"write: delayed", "write: landed late", "write: lost in a crash", "write: outcome became a mark",
	}
	for _, tool := range simTools() {
		kinds = append(kinds, "tool: "+string(tool))
	}
	for _, choice := range stepChoices() {
		kinds = append(kinds, "step: "+string(choice.kind))
		for _, commit := range choice.commits {
			kinds = append(kinds, "crash: before "+commit, "crash: after "+commit)
		}
	}
	return append(kinds, "step: "+string(stepStart), "step: "+string(stepCrash))
}

// longKinds are what the runs with long work must have seen too.
func longKinds() []string {
	kinds := append(jobKinds(), programKinds()...)
	for _, tool := range longTools() {
		kinds = append(kinds, "tool: "+string(tool))
	}
	for _, choice := range longChoices() {
		kinds = append(kinds, "step: "+string(choice.kind))
	}
	return kinds
}
