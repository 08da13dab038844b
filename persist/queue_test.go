package persist_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// The tests run in a synctest bubble, whose clock moves only when all else is blocked.

const lockTimeout = 10 * time.Second

var errFull = errors.New("the disk is full")

// write and read are commands that only the fake store knows.
type (
	write struct {
		persist.Command
		name string
	}
	read write
)

func outcome(name string) *persist.Finish {
	result := &persist.Result{Success: true}
	return &persist.Finish{
		Call:    persist.Call{CallID: name},
		Outcome: persist.Outcome{State: protocol.CallCompleted, Result: result},
	}
}

// nameOf calls an outcome that has become a mark "mark:NAME".
func nameOf(command persist.Command) string {
	switch c := command.(type) {
	case *write:
		return c.name
	case *read:
		return c.name
	}
	finish := command.(*persist.Finish)
	if finish.Outcome.Result == nil {
		return "mark:" + finish.Call.CallID
	}
	return finish.Call.CallID
}

// fakeStore commits the names of commands.
type fakeStore struct {
	persist.Store

	mu       sync.Mutex
	faults   map[string]error // A write of that name fails its batch.
	refusals map[string]error
	locked   bool          // Each write waits in vain for another process.
	gate     chan struct{} // If it is not nil, a batch waits until it is closed.
	commits  []string
	closes   int
	closeErr error
}

func (s *fakeStore) Name() string { return "fake store" }

func (s *fakeStore) Close() error {
	s.closes++
	return s.closeErr
}

// change edits the store between two batches.
func (s *fakeStore) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *fakeStore) Apply(ctx context.Context, batch persist.Batch) ([]error, error) {
	var gate chan struct{}
	s.change(func() { gate = s.gate })
	if gate != nil {
		<-gate
	}
	refusals, err := s.apply(batch)
	if errors.Is(err, persist.ErrLocked) && batch.Blocked == nil {
		<-ctx.Done()
	}
	return refusals, err
}

func (s *fakeStore) apply(batch persist.Batch) (refusals []error, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var written []string
	for _, command := range batch.Commands {
		name := nameOf(command)
		refusals = append(refusals, s.refusals[name])
		switch _, isRead := command.(*read); {
		case isRead:
		case batch.Blocked != nil:
			return nil, batch.Blocked
		case s.locked:
			return nil, fmt.Errorf("%s: %w", s.Name(), persist.ErrLocked)
		case s.faults[name] != nil:
			return nil, s.faults[name]
		case s.refusals[name] == nil:
			written = append(written, name)
		}
	}
	if len(written) > 0 {
		s.commits = append(s.commits, strings.Join(written, " "))
	}
	return refusals, nil
}

// rig is a queue on a fake store. It notes each callback as "NAME WORD".
type rig struct {
	*persist.Queue
	t     *testing.T
	store *fakeStore

	mu     sync.Mutex
	heard  []string
	undone int // the commands whose done has not been called
}

// withQueue runs a test, and then checks that each command was done exactly once.
func withQueue(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		store := &fakeStore{faults: map[string]error{}, refusals: map[string]error{}}
		r := &rig{Queue: persist.NewQueue(store, lockTimeout), t: t, store: store}
		defer func() {
			_ = r.Close() // The tests that care have looked at the error.
			synctest.Wait()
			if r.undone != 0 || store.closes != 1 {
				t.Errorf("%d commands were not done, and the store was closed %d times", r.undone, store.closes)
			}
		}()
		test(r)
	})
}

func word(err error) string {
	words := map[error]string{
		nil:               "ok",
		errFull:           "full",
		persist.ErrLocked: "locked",
		persist.ErrClosed: "closed",
		protocol.Conflict: "refused",
	}
	for cause, word := range words {
		if errors.Is(err, cause) {
			return word
		}
	}
	return err.Error()
}

// callback returns a function that may be called once. It adds undone to the count until then.
func (r *rig) callback(name string, undone int) func(error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.undone += undone
	called := false
	return func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if called {
			r.t.Errorf("%s was called back twice", name)
		}
		called = true
		r.undone -= undone
		r.heard = append(r.heard, name+" "+word(err))
	}
}

func (r *rig) submit(c persist.Command) { r.Submit(c, r.callback(nameOf(c), 1)) }

func (r *rig) require(c persist.Command) {
	r.Require(c, r.callback(nameOf(c)+" delayed:", 0), r.callback(nameOf(c), 1))
}

// together has the commands that queue adds wait behind a batch, so that they share the next.
func (r *rig) together(queue func()) {
	gate := make(chan struct{})
	r.store.change(func() { r.store.gate = gate })
	r.Begin(&read{})
	synctest.Wait()
	queue()
	close(gate)
}

// hears waits until the queue is idle, and checks the callbacks since it was last called.
func (r *rig) hears(want ...string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.heard, want) {
		r.t.Fatalf("the callbacks are %q, want %q", r.heard, want)
	}
	r.heard = nil
}

// committed waits until the queue is idle, and checks all commits so far.
func (r *rig) committed(want ...string) {
	r.t.Helper()
	synctest.Wait()
	r.store.change(func() {
		if !slices.Equal(r.store.commits, want) {
			r.t.Errorf("the commits are %q, want %q", r.store.commits, want)
		}
	})
}

func (r *rig) isBehind(want bool) {
	r.t.Helper()
	synctest.Wait()
	if r.Behind() != want {
		r.t.Fatalf("Behind is %t", !want)
	}
}

func (r *rig) fail(names ...string) {
	r.store.change(func() {
		for _, name := range names {
			r.store.faults[name] = errFull
		}
	})
}

func (r *rig) lock() { r.store.change(func() { r.store.locked = true }) }

func (r *rig) mend() {
	r.store.change(func() {
		r.store.locked = false
		clear(r.store.faults)
	})
}

func TestWhatQueuesUpSharesACommitInOrder(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.submit(&write{name: "a"})
		r.hears("a ok")
		r.together(func() {
			r.submit(&write{name: "b"})
			r.submit(&read{name: "read"})
			r.require(&write{name: "c"})
			r.submit(&write{name: "d"})
			r.hears()
		})
		r.hears("b ok", "read ok", "c ok", "d ok")
		r.committed("a", "b c d")
		r.isBehind(false)
	})
}

func TestCommitHasABoundedSize(t *testing.T) {
	const maxBatch = 512
	withQueue(t, func(r *rig) {
		var names []string
		r.together(func() {
			for i := range maxBatch + 1 {
				names = append(names, strconv.Itoa(i))
				r.submit(&write{name: names[i]})
			}
		})
		r.committed(strings.Join(names[:maxBatch], " "), names[maxBatch])
	})
}

func TestRefusalIsNeitherDelayedNorMarked(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.store.refusals["b"] = protocol.Errorf(protocol.Conflict, "no")
		r.together(func() {
			r.submit(&write{name: "a"})
			r.require(outcome("b"))
			r.submit(&write{name: "c"})
		})
		r.hears("a ok", "b refused", "c ok")
		r.committed("a c")
		r.isBehind(false)
	})
}

func TestFailingWriteDoesNotFailItsBatchMates(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("bad")
		r.together(func() {
			r.require(outcome("a"))
			r.submit(&write{name: "bad"})
			r.submit(&write{name: "b"})
		})
		r.hears("a ok", "bad full", "b ok")
		r.isBehind(false)

		r.mend()
		time.Sleep(time.Minute)
		r.committed("a", "b") // A write that is not required is not tried again.
	})
}

func TestNothingIsWrittenPastADelayedWrite(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("head")
		r.together(func() {
			r.submit(&write{name: "before"})
			r.require(&write{name: "head"})
			r.submit(&write{name: "mate"})
			r.submit(&read{name: "read"})
		})
		r.hears("before ok", "head delayed: full", "mate full", "read ok")
		r.isBehind(true)

		r.submit(&write{name: "later"})
		r.require(&write{name: "second"})
		r.require(outcome("third"))
		r.require(&read{name: "required read"})
		r.hears("later full", "second delayed: full", "third delayed: full", "required read ok")
		time.Sleep(time.Minute)
		r.hears()
		r.committed("before")

		r.mend()
		time.Sleep(time.Second)
		r.hears("head ok", "second ok", "third ok")
		r.committed("before", "head second third")
		r.isBehind(false)
	})
}

func TestDelayedWriteGoesBeforeTheNextCommand(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("head")
		r.require(&write{name: "head"})
		r.hears("head delayed: full")
		r.mend()
		r.submit(&write{name: "next"})
		r.hears("head ok", "next ok")
		r.committed("head", "next")
	})
}

func TestDelayedWritesGetThroughOneByOne(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("a", "b")
		for _, name := range []string{"a", "b", "c"} {
			r.require(&write{name: name})
		}
		r.hears("a delayed: full", "b delayed: full", "c delayed: full")
		r.mend()
		r.fail("b")
		time.Sleep(time.Second)
		r.hears("a ok")
		r.isBehind(true)
		r.mend()
		time.Sleep(time.Second)
		r.hears("b ok", "c ok")
		r.committed("a", "b c")
	})
}

func TestOutcomeThatTheStoreWillNotTakeBecomesAMark(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("big")
		r.together(func() {
			r.require(outcome("big"))
			r.require(outcome("small"))
		})
		r.hears("big delayed: full", "big ok", "small ok")
		r.committed("mark:big", "small")
		r.isBehind(false)
	})
}

func TestOutcomeThatIsNotRequiredJustFails(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("big")
		r.submit(outcome("big"))
		r.hears("big full")
		r.committed()
	})
}

func TestOutcomeIsKeptIfItsMarkFailsToo(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("a", "mark:a")
		r.require(outcome("a"))
		r.hears("a delayed: full")
		r.isBehind(true)
		r.mend()
		time.Sleep(time.Second)
		r.hears("a ok")
		r.committed("a")
	})
}

func TestOutcomeStaysWholeWhileTheStoreIsLocked(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.lock()
		r.require(outcome("a"))
		time.Sleep(lockTimeout)
		r.hears("a delayed: locked")
		time.Sleep(time.Minute)
		r.mend()
		time.Sleep(2 * time.Second)
		r.hears("a ok")
		r.committed("a")
	})
}

func TestOutcomeStaysWholeIfTheStoreIsLockedOnlyAtItsSecondTry(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("bad")
		r.together(func() {
			r.Submit(&write{name: "bad"}, func(error) { r.lock() })
			r.require(outcome("a"))
			r.submit(&write{name: "b"})
		})
		time.Sleep(lockTimeout)
		r.hears("a delayed: locked", "b locked")
		r.mend()
		time.Sleep(time.Second)
		r.committed("a")
	})
}

func TestBatchWaitsOnceForALockedStore(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.lock()
		r.together(func() {
			r.submit(&write{name: "a"})
			r.submit(&write{name: "b"})
			r.submit(&read{name: "read"})
		})
		time.Sleep(lockTimeout - time.Millisecond)
		r.hears()
		time.Sleep(time.Millisecond)
		r.hears("a locked", "b locked", "read ok")
		r.isBehind(false)
	})
}

func TestReadWaitsOnlyBrieflyBehindALockedWrite(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.lock()
		r.require(&write{name: "head"})
		time.Sleep(lockTimeout)
		r.hears("head delayed: locked")
		r.submit(&read{name: "read"})
		time.Sleep(100 * time.Millisecond)
		r.hears("read ok")
	})
}

func TestDoGivesUpWaitingButNotTheCommand(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.together(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if err := r.Do(ctx, &write{name: "a"}); !errors.Is(err, context.DeadlineExceeded) {
				r.t.Errorf("got %v", err)
			}
		})
		r.committed("a")
		r.fail("b")
		if err := r.Do(context.Background(), &write{name: "b"}); !errors.Is(err, errFull) {
			r.t.Errorf("got %v", err)
		}
	})
}

func TestCloseRunsWhatIsQueuedAndRefusesTheRest(t *testing.T) {
	withQueue(t, func(r *rig) {
		closed := make(chan error, 1)
		r.together(func() {
			r.submit(&write{name: "queued"})
			go func() { closed <- r.Close() }()
			synctest.Wait()
			r.require(&write{name: "late"})
			r.hears("late closed")
		})
		if err := <-closed; err != nil {
			r.t.Error(err)
		}
		r.hears("queued ok")
		r.committed("queued")
	})
}

func TestCloseTriesDelayedWritesALastTime(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.fail("a")
		r.require(&write{name: "a"})
		r.hears("a delayed: full")
		r.mend()
		if err := r.Close(); err != nil {
			r.t.Error(err)
		}
		r.hears("a ok")
	})
}

func TestCloseReportsLostWrites(t *testing.T) {
	withQueue(t, func(r *rig) {
		r.store.closeErr = errors.New("it did not close")
		r.fail("a")
		r.require(&write{name: "a"})
		r.require(outcome("b"))
		r.hears("a delayed: full", "b delayed: full")
		for range 2 {
			err := r.Close()
			hasCauses := errors.Is(err, errFull) && errors.Is(err, r.store.closeErr)
			if !hasCauses || !strings.HasPrefix(err.Error(), "fake store: 2 of its changes") {
				r.t.Errorf("got %v", err)
			}
		}
		r.hears("a closed", "b closed")
		r.committed()
	})
}
