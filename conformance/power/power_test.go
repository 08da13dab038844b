//go:build linux

package power

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"testing"
)

var (
	cuts = flag.Int("cuts", 600, "how often the power is cut")
	seed = flag.Uint64("seed", 1, "the seed of the dice")
)

// cutsPerMachine is how many cuts one state file goes through. Each audit reads all
// of the file's history, so a longer one would make the test slow.
const cutsPerMachine = 10

func TestMain(m *testing.M) {
	if err := installShim(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func TestPowerLoss(t *testing.T) {
	total := &report{counts: tally{}}
	t.Run("machines", func(t *testing.T) {
		for number := 0; number*cutsPerMachine < *cuts; number++ {
			t.Run(fmt.Sprint(number), func(t *testing.T) {
				t.Parallel()
				r := runMachine(t, number, false)
				total.add(r.counts)
				for _, f := range r.faults {
					t.Error(f.text)
				}
			})
		}
	})
	t.Log(total.counts)
	if total.counts[cutsMade] >= 500 { // A shorter run may miss something by chance.
		checkCoverage(t, total.counts)
	}
}

// checkCoverage fails a run that passed only because it never got to the hard cases.
func checkCoverage(t *testing.T, counts tally) {
	for _, name := range []string{
		checkpoints,
		answers,
		repeats,
		successes,
		cutKind(recovering, logWrite),
		cutKind(serving, logWrite),
		cutKind(serving, logSync),
		cutKind(serving, databaseWrite),
		cutKind(closing, databaseWrite),
	} {
		if counts[name] == 0 {
			t.Errorf("the run had no %s", name)
		}
	}
}

// TestSyncingOff shows that the model and the audit can find what they look for.
func TestSyncingOff(t *testing.T) {
	const machines = 10
	found := tally{}
	for number := range machines {
		r := runMachine(t, number, true)
		found[cutsMade] += r.counts[cutsMade]
		for _, f := range r.faults {
			found[string(f.kind)]++
		}
	}
	t.Log(found)
	for _, kind := range []faultKind{lostAnswer, doubledEffect} {
		if found[string(kind)] == 0 {
			t.Errorf("with syncing off, the test never found that %s", kind)
		}
	}
}

// runMachine takes one state file through its cuts. It stops early if the file is damaged.
func runMachine(t *testing.T, number int, syncingOff bool) *report {
	folder, err := filepath.EvalSymlinks(t.TempDir()) // The store gives SQLite a path without links.
	if err != nil {
		t.Fatal(err)
	}
	dice := rand.New(rand.NewPCG(*seed, uint64(number)))
	r := &report{counts: tally{}}
	h := &host{dice: splitDice(dice), report: r, questions: map[string]*question{}}
	var left image
	for done := 0; ; done++ {
		d, err := newDisk(folder, left, splitDice(dice), syncingOff)
		if err != nil {
			t.Fatal(err)
		}
		last := done == cutsPerMachine // The last session only audits the cut before it.
		s := &session{disk: d, host: h, report: r}
		usable := s.run(t.Context(), !last)
		if err := d.discard(); err != nil {
			t.Fatal(err)
		}
		if last || !usable {
			return r
		}
		r.add(d.counts)
		r.count(cutsMade)
		left = d.left
	}
}

// splitDice returns new dice, whose use does not change what the old ones roll.
func splitDice(dice *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(dice.Uint64(), 0)) }
