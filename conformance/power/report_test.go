//go:build linux

package power

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// faultKind is a way in which a guarantee can be broken.
type faultKind string

const (
	lostQuestion  faultKind = "an announced question is lost"
	lostAnswer    faultKind = "an acknowledged answer is lost"
	lostOutcome   faultKind = "a delivered outcome is lost"
	doubledEffect faultKind = "an effect happened twice"
	wrongAnswer   faultKind = "a tool went by an answer that nobody gave"
	wrongOutcome  faultKind = "an outcome is wrong"
	damagedState  faultKind = "the state is damaged"
	failedRequest faultKind = "a request failed"
)

// These are the counts that a test looks at. The others are only printed.
const (
	cutsMade    = "cuts"
	checkpoints = "checkpoints finished while serving"
	answers     = "answers acknowledged"
	repeats     = "calls repeated under a new id"
	successes   = "outcomes: success"
)

// tally counts things by name.
type tally map[string]int

func (t tally) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&text, "\n%7d  %s", t[name], name)
	}
	return text.String()
}

// report is what happened on one machine. Its fields may be read once the machine has stopped.
type report struct {
	mu     sync.Mutex
	counts tally
	faults []fault
}

type fault struct {
	kind faultKind
	text string
}

func (r *report) count(name string) { r.add(tally{name: 1}) }

func (r *report) add(counts tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, n := range counts {
		r.counts[name] += n
	}
}

func (r *report) fault(kind faultKind, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := fmt.Sprintf("after cut %d, %s: %s", r.counts[cutsMade], kind, fmt.Sprintf(format, args...))
	r.faults = append(r.faults, fault{kind: kind, text: text})
}
