// Package fence tracks which work belongs to which turn, thread and workspace,
// and which of those have been stopped.
//
// A generation is the work of one thread's turn. It exists while it has a
// [Task], so a host that never reports the end of a turn leaks nothing. Raising
// a fence marks the tasks of a scope as stopped and returns a [Drain], which is
// done when they have gone. It costs what that scope holds.
//
// A Fence is a state machine with no I/O, goroutine or lock: its user
// serialises all calls on it, its tasks and its drains. No call blocks.
package fence

import "errors"

// Why [Fence.Admit] refuses.
var (
	ErrTurn    = errors.New("the turn was interrupted")
	ErrThread  = errors.New("the thread is closed until it is declared again")
	ErrProcess = errors.New("the sidecar is shutting down")
)

// Scope places a task.
type Scope struct{ Workspace, Thread, Turn string }

// Counts is the live work of a [Fence].
type Counts struct{ Tasks, Responses, Publications, Generations int }

// Fence holds the generations of one process. Each task carries a T.
type Fence[T any] struct {
	threads    map[string]*thread[T]
	workspaces map[string]set[*thread[T]]
	tasks      int
	holds      [2]int
	live       int // generations

	closed         bool
	closedThreads  *recent[string]
	fencedTurns    *recent[turnID]
	completedTurns *recent[turnID]
	interrupts     *recent[string] // the last of each thread
}

type turnID struct{ thread, turn string }

type set[K comparable] map[K]struct{}

// New returns a Fence that remembers the last memory fenced turns, and as many
// closed threads and completed turns.
func New[T any](memory int) *Fence[T] {
	clock := new(moment)
	return &Fence[T]{
		threads:        map[string]*thread[T]{},
		workspaces:     map[string]set[*thread[T]]{},
		closedThreads:  newRecent[string](memory, clock),
		fencedTurns:    newRecent[turnID](memory, clock),
		interrupts:     newRecent[string](memory, clock),
		completedTurns: newRecent[turnID](memory, clock),
	}
}

// Check returns the fence that stands in a turn's way, if any.
func (f *Fence[T]) Check(threadID, turn string) error {
	switch {
	case f.closed:
		return ErrProcess
	case f.closedThreads.has(threadID):
		return ErrThread
	case f.fencedTurns.has(turnID{threadID, turn}):
		return ErrTurn
	}
	if completed := f.completedTurns.added(turnID{threadID, turn}); completed != 0 && completed < f.interrupts.added(threadID) {
		return ErrTurn // its background script was between two calls
	}
	return nil
}

// Admit adds a task to its turn's generation, unless a fence stands in the way.
func (f *Fence[T]) Admit(scope Scope, value T) (*Task[T], error) {
	if err := f.Check(scope.Thread, scope.Turn); err != nil {
		return nil, err
	}
	task := &Task[T]{Value: value, fence: f, generation: f.generation(scope)}
	task.entry = task.generation.tasks.PushBack(task)
	f.tasks++
	return task, nil
}

// Interrupt stops a turn for good, and with it the turns of its thread that
// have completed.
func (f *Fence[T]) Interrupt(threadID, turn string) *Drain[T] {
	drain := &Drain[T]{}
	if t := f.threads[threadID]; t != nil {
		drain.stopGeneration(t.generations[turn])
		for g := range t.background {
			f.fencedTurns.add(turnID{threadID, g.turn})
			drain.stopGeneration(g)
		}
	}
	f.fencedTurns.add(turnID{threadID, turn}) // last, so that the others cannot push it out
	f.interrupts.add(threadID)
	return drain
}

// Complete stops the tasks of a turn that ended. Later ones are admitted, as
// background tasks.
func (f *Fence[T]) Complete(threadID, turn string) *Drain[T] {
	drain := &Drain[T]{}
	if id := (turnID{threadID, turn}); !f.completedTurns.has(id) { // a repeat must not put it after an interrupt
		f.completedTurns.add(id)
	}
	if t := f.threads[threadID]; t != nil {
		if g := t.generations[turn]; g != nil {
			g.complete()
			drain.stopGeneration(g)
		}
	}
	return drain
}

// Stop stops the given tasks alone.
func (f *Fence[T]) Stop(tasks ...*Task[T]) *Drain[T] {
	drain := &Drain[T]{}
	for _, task := range tasks {
		drain.stop(task)
	}
	return drain
}

// StopThread stops a thread's tasks. Later ones are admitted.
func (f *Fence[T]) StopThread(threadID string) *Drain[T] {
	drain := &Drain[T]{}
	drain.stopThread(f.threads[threadID])
	return drain
}

// CloseThread stops a thread's tasks, and refuses later ones until
// [Fence.OpenThread].
func (f *Fence[T]) CloseThread(threadID string) *Drain[T] {
	f.closedThreads.add(threadID)
	return f.StopThread(threadID)
}

// CloseWorkspace closes every thread that has tasks in a workspace. A Fence
// does not know threads with no task, so the caller names the idle ones.
func (f *Fence[T]) CloseWorkspace(workspace string, idle []string) *Drain[T] {
	drain := &Drain[T]{}
	for _, id := range idle {
		f.closedThreads.add(id)
	}
	for t := range f.workspaces[workspace] {
		f.closedThreads.add(t.id)
		drain.stopThread(t)
	}
	return drain
}

// OpenThread admits a thread's tasks again, and moves those that it has to the
// workspace. Its interrupted turns stay fenced.
func (f *Fence[T]) OpenThread(workspace, threadID string) {
	f.closedThreads.remove(threadID)
	f.MoveThread(workspace, threadID)
}

// MoveThread moves the tasks of a thread to a workspace.
func (f *Fence[T]) MoveThread(workspace, threadID string) {
	if t := f.threads[threadID]; t != nil {
		f.leaveWorkspace(t)
		f.joinWorkspace(t, workspace)
	}
}

// Close stops every task, and refuses all later ones.
func (f *Fence[T]) Close() *Drain[T] {
	f.closed = true
	drain := &Drain[T]{}
	for _, t := range f.threads {
		drain.stopThread(t)
	}
	return drain
}

// Await returns a drain that stops nothing, and is done when the tasks of this
// moment have gone.
func (f *Fence[T]) Await() *Drain[T] {
	drain := &Drain[T]{}
	for _, t := range f.threads {
		for task := range t.tasks {
			drain.await(task)
		}
	}
	return drain
}

// Counts returns the live work, abandoned tasks included.
func (f *Fence[T]) Counts() Counts {
	return Counts{Tasks: f.tasks, Responses: f.holds[Response], Publications: f.holds[Publication], Generations: f.live}
}
