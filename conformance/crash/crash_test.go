//go:build unix

package crash

import (
	"flag"
	"slices"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

var (
	kills  = flag.Int("kills", 36, "how many processes to kill under each load")
	passes = flag.Int("passes", 1, "how often to kill at each commit of each kind of call")
	faults = flag.Int("faults", 5, "after how many faults to stop")
	seed   = flag.Uint64("seed", 1, "the seed of the host's choices")
)

func TestCampaign(t *testing.T) {
	binaries := programs{plain: sidecar.Binary(t), mortal: build(t, crashPoints())}
	t.Run("mixed load", func(t *testing.T) {
		h := newHost(t, binaries)
		h.campaign(*kills)
		h.audit()
		h.report()
	})
	t.Run("repeats", func(t *testing.T) {
		h := newHost(t, binaries)
		h.repeats(*kills)
		h.audit()
		h.report()
	})
	t.Run("jobs and programs", func(t *testing.T) {
		h := newHost(t, binaries)
		h.errands(*kills)
		h.audit()
		h.report()
	})
	t.Run("each commit of a job and a program", func(t *testing.T) {
		h := newHost(t, binaries)
		for range *passes {
			h.sweepErrands()
		}
		h.audit()
		h.report()
	})
	t.Run("each commit", func(t *testing.T) {
		h := newHost(t, binaries)
		for range *passes {
			h.sweep()
		}
		h.audit()
		h.report()
	})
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
		{"a job is lost with its sidecar", "orphan", questionKept, (*host).errands},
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
