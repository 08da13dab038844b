// Package fence tracks which work belongs to which turn, thread and workspace,
// and which of those have been stopped.
//
// To raise a fence on a turn, a thread or a workspace is to mark its tasks as
// stopped and, in most cases, to refuse new ones. Doing so returns a [Drain], which
// is done when those tasks have gone. The time that it takes depends on the number
// of tasks that are stopped, not on the number in the process.
//
// A generation is the work of one turn of one thread, and that turn's jobs are another.
// It exists only while it has a [Task], so a host that never reports the end of a turn
// leaks nothing.
//
// A Fence is a state machine with no I/O, goroutine or lock. Its user must not make
// concurrent calls on it, its tasks or its drains. No call blocks.
package fence

import "errors"

// The errors with which [Fence.Admit] refuses a task.
var (
	ErrTurn    = errors.New("the turn was interrupted")
	ErrThread  = errors.New("the thread is closed until it is declared again")
	ErrProcess = errors.New("the sidecar is shutting down")
)

// Scope says which workspace, thread and turn a task belongs to.
type Scope struct {
	Workspace, Thread, Turn string
	// Job says that the task outlives its turn. Of the fences on turns, only an interrupt of
	// that very turn stops it.
	Job bool
}

// Counts is the live work of a [Fence].
type Counts struct{ Tasks, Responses, Publications, Generations int }

// Fence holds the generations of one process. Each task carries a T.
type Fence[T any] struct {
	threads     map[string]*thread[T]
	workspaces  map[string]set[*thread[T]]
	tasks       int
	holds       [2]int // by Hold
	generations int

	closed         bool
	closedThreads  *recent[string]
	fencedTurns    *recent[turnID]
	completedTurns *recent[turnID]
	interrupts     *recent[string] // when each thread was last interrupted
}

type turnID struct{ thread, turn string }

type set[K comparable] map[K]struct{}

// New returns a Fence that remembers the latest fenced turns, closed threads and
// completed turns, up to memory of each.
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

// Check returns the error with which a new task of the turn would be refused, or nil.
func (f *Fence[T]) Check(threadID, turn string) error {
	switch {
	case f.closed:
		return ErrProcess
	case f.closedThreads.has(threadID):
		return ErrThread
	case f.fencedTurns.has(turnID{threadID, turn}):
		return ErrTurn
	}
	// A completed turn may leave a script running in the background, and a later interrupt
	// of the thread stops that too. If the script was between two calls, it had no task
	// for Interrupt to find, so its next call is refused here.
	completed := f.completedTurns.added(turnID{threadID, turn})
	if completed != 0 && completed < f.interrupts.added(threadID) {
		return ErrTurn
	}
	return nil
}

// Admit adds a task to its turn's generation, unless [Fence.Check] refuses it. A job's task
// is not refused for its turn: it carries on work that an interrupt of that turn would have ended.
func (f *Fence[T]) Admit(scope Scope, value T) (*Task[T], error) {
	err := f.Check(scope.Thread, scope.Turn)
	if err != nil && (!scope.Job || !errors.Is(err, ErrTurn)) {
		return nil, err
	}
	task := &Task[T]{Value: value, fence: f, generation: f.generation(scope)}
	task.entry = task.generation.tasks.PushBack(task)
	f.tasks++
	return task, nil
}

// Interrupt stops a turn's tasks and refuses its later ones. It does the same for the
// thread's completed turns, which may have tasks in the background.
func (f *Fence[T]) Interrupt(threadID, turn string) *Drain[T] {
	drain := &Drain[T]{}
	if t := f.threads[threadID]; t != nil {
		drain.stopGeneration(t.generations[part{turn: turn}])
		drain.stopGeneration(t.generations[part{turn: turn, jobs: true}])
		for g := range t.background {
			f.fencedTurns.add(turnID{threadID, g.turn})
			drain.stopGeneration(g)
		}
	}
	// This turn is added last, so that the others cannot push it out of the limited memory.
	f.fencedTurns.add(turnID{threadID, turn})
	f.interrupts.add(threadID)
	return drain
}

// Complete stops the tasks of a turn that ended. Later ones are admitted, as
// background tasks.
func (f *Fence[T]) Complete(threadID, turn string) *Drain[T] {
	drain := &Drain[T]{}
	// Only the first report counts. A repeat after an interrupt would make the turn look
	// newer than the interrupt, and Check would admit its tasks again.
	if id := (turnID{threadID, turn}); !f.completedTurns.has(id) {
		f.completedTurns.add(id)
	}
	if t := f.threads[threadID]; t != nil {
		if g := t.generations[part{turn: turn}]; g != nil {
			g.complete()
			drain.stopGeneration(g)
		}
	}
	return drain
}

// Stop stops only the given tasks.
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

// StopTurns is [Fence.StopThread], but for the thread's jobs. It stops the given tasks too.
func (f *Fence[T]) StopTurns(threadID string, tasks ...*Task[T]) *Drain[T] {
	drain := f.Stop(tasks...)
	if t := f.threads[threadID]; t != nil {
		for task := range t.turnTasks {
			drain.stop(task)
		}
	}
	return drain
}

// Tasks returns the values of the tasks that a turn has, but for its jobs.
func (f *Fence[T]) Tasks(threadID, turn string) (values []T) {
	if t := f.threads[threadID]; t != nil && t.generations[part{turn: turn}] != nil {
		for task := range t.generations[part{turn: turn}].all {
			values = append(values, task.Value)
		}
	}
	return values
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

// Await returns a drain that stops nothing, and is done when all tasks that exist
// now have gone, but for those of jobs.
func (f *Fence[T]) Await() *Drain[T] {
	drain := &Drain[T]{}
	for _, t := range f.threads {
		for task := range t.turnTasks {
			drain.await(task)
		}
	}
	return drain
}

// Counts returns the live work, abandoned tasks included.
func (f *Fence[T]) Counts() Counts {
	return Counts{
		Tasks:        f.tasks,
		Responses:    f.holds[Response],
		Publications: f.holds[Publication],
		Generations:  f.generations,
	}
}
