// Package storetest has the tests that every [persist.Store] must pass. A store's
// own test calls [Run], and may use [Process] for what only that store does.
package storetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
)

// Fixture is one fresh, empty store, which any number of processes may open.
type Fixture struct {
	// Open opens the store as a new process would.
	Open func(Options) (persist.Store, error)
	// Kill ends a process, so that the others find it dead as soon as Kill returns.
	// The default is [persist.Store.Close].
	Kill func(persist.Store) error
	// Damage makes a record malformed. Without it, the tests that need it are skipped.
	Damage func(kind Kind, id string) error
}

// Kind is a kind of record.
type Kind string

// The kinds of record, and the id by which [Fixture.Damage] is given one.
const (
	CallRecord     Kind = "call"     // by its CallID
	QuestionRecord Kind = "question" // by its ID
	ThreadRecord   Kind = "thread"   // by its ID
	InitRecord     Kind = "init job" // by its tool
	ArtifactRecord Kind = "artifact" // by its ID
)

// Options are the settings of one process. None is zero.
type Options struct {
	// Agent partitions the store.
	Agent string
	// AllAgents has it see the other agents too. It and Subscriptions may be zero.
	AllAgents     bool
	Subscriptions persist.Subscriptions
	// Patience is how long a detached call may wait, and Retention how long an ended
	// one is kept. Each record keeps the values that it was stored with.
	Patience, Retention time.Duration
	// LockTimeout is how long the process waits for another.
	LockTimeout time.Duration
	// Skipped is to hear once of each malformed record that is passed over.
	Skipped func(error)
	// Now is the clock.
	Now func() time.Time
}

// The periods that a process has unless a test changes them.
const (
	Patience  = 7 * 24 * time.Hour
	Retention = 30 * 24 * time.Hour
)

// A test gets the first process of a fresh store.
type test func(*testing.T, *Process)

// Run runs the suite in parallel subtests. fresh is called once for each of them.
func Run(t *testing.T, fresh func(*testing.T) Fixture) {
	groups := map[string]map[string]test{
		"agent":        byName(agentTests()),
		"cancel":       byName(cancelTests()),
		"history":      byName(historyTests()),
		"notification": byName(notificationTests()),
		"batch":        byName(batchTests()),
		"blob":         byName(blobTests()),
		"init":         byName(initTests()),
		"job":          byName(jobTests()),
		"journal":      byName(journalTests()),
		"leftover":     leftoverTests(),
		"malformed":    byName(malformedTests()),
		"output":       byName(outputTests()),
		"program":      byName(programTests()),
		"question":     byName(questionTests()),
		"reconcile":    byName(reconcileTests()),
		"repeat":       byName(repeatTests()),
		"scope":        scopeTests(),
		"stop":         byName(stopTests()),
		"takeover":     byName(takeoverTests()),
		"thread":       byName(threadTests()),
	}
	for group, tests := range groups {
		for name, run := range tests {
			t.Run(group+"/"+name, func(t *testing.T) {
				t.Parallel()
				run(t, Launch(t, fresh(t)))
			})
		}
	}
}

// byName names each test for its function.
func byName(tests []test) map[string]test {
	named := map[string]test{}
	for _, run := range tests {
		name := runtime.FuncForPC(reflect.ValueOf(run).Pointer()).Name()
		named[name[strings.LastIndex(name, ".")+1:]] = run
	}
	return named
}

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless two values are deeply equal.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %s, want %s", show(got), show(want))
	}
}

// show prefers JSON, which follows pointers.
func show(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprintf("%+v", value)
	}
	return string(text)
}

func failsAs(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want the error %q", err, want)
	}
}

// Names ends the test unless an error begins with the store's name and has the cause.
func Names(t testing.TB, err error, store, cause string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), store+": ") || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want an error that names %s and %q", err, store, cause)
	}
}
