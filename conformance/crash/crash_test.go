//go:build unix

package crash

import (
	"flag"
	"slices"
	"sync"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

var (
	kills  = flag.Int("kills", 36, "how many sidecars to kill under each load; half as many among jobs and programs")
	passes = flag.Int("passes", 1, "how often to kill at each commit of each kind of call")
	faults = flag.Int("faults", 5, "after how many faults to stop")
	seed   = flag.Uint64("seed", 1, "the seed of the host's choices")
)

func TestCampaign(t *testing.T) {
	binaries := programs{plain: sidecar.Binary(t), mortal: build(t, crashPoints())}
	run := func(name string, load func(*host)) {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, binaries)
			load(h)
			h.audit()
			h.report()
		})
	}
	inPasses := func(sweep func(*host)) func(*host) {
		return func(h *host) {
			for range *passes {
				sweep(h)
			}
		}
	}
	// These mostly wait, for one process to see what another has done, so they run beside the others.
	var sweeps sync.WaitGroup
	defer sweeps.Wait()
	sweeps.Go(func() { run("each commit of a job", inPasses((*host).sweepJob)) })
	sweeps.Go(func() { run("each commit of a worker", inPasses((*host).sweepWorker)) })

	run("mixed load", func(h *host) { h.campaign(*kills) })
	run("repeats", func(h *host) { h.repeats(*kills) })
	run("jobs and programs", func(h *host) { h.errands(*kills / 2) })
	run("each commit", inPasses((*host).sweep))
	run("each commit of a program", inPasses((*host).sweepProgram))
}

// TestMutants breaks the order of one commit, or one rule, and requires the campaign to say so.
func TestMutants(t *testing.T) {
	const patience = 1000 // kills; a few dozen is usual
	binary := build(t, slices.Concat(crashPoints(), mutations(), errandMutations()))
	for _, mutant := range []struct {
		name, mutation string
		want           promise
		load           func(h *host, kills int)
	}{
		{"a tool runs before its start is committed", "start", onceOnly, (*host).campaign},
		{"an answer is acknowledged before it is committed", "answer", answerKept, (*host).campaign},
		{"a question is announced before it is committed", "question", questionKept, (*host).campaign},
		{"a repeat of a call that was cut off runs", "repeat", notRepeated, (*host).repeats},
		{"an outcome is given again after other effects", "outdated", notOutdated, (*host).repeats},
		{"a replay makes a call again", "replay", onceOnly, (*host).errands},
		{"a second worker runs a job", "worker", onceOnly, (*host).errands},
		{"a worker ignores a stop", "stop", stopHolds, (*host).errands},
		{"an outcome from job_status is sent again", "loan", heardOnce, (*host).errands},
		// Only the audit at the end finds this one, so its load is short.
		{"a job is lost with its sidecar", "orphan", truthful, func(h *host, _ int) { h.errands(12) }},
	} {
		t.Run(mutant.name, func(t *testing.T) {
			t.Setenv("MUTATION", mutant.mutation)
			h := newHost(t, programs{plain: binary, mortal: binary})
			wanted := func(f fault) bool { return f.broken == mutant.want }
			h.enough = func() bool { return slices.ContainsFunc(h.faults, wanted) }
			mutant.load(h, patience)
			h.audit()
			i := slices.IndexFunc(h.faults, wanted)
			if i < 0 {
				h.report()
				t.Fatalf("%d kills did not break %q", h.kills, mutant.want)
			}
			t.Logf("caught after %d kills: %s", h.kills, h.faults[i].text)
		})
	}
}
