package fence

import "container/list"

// Hold is a kind of output that a task has been allowed to make. A drain waits until
// that output is done.
type Hold int

const (
	// Response is a task's outcome, while it is stored and sent. It is too late to stop
	// a task that holds one, so a drain lets it finish.
	Response Hold = iota
	// Publication is a question, while it is stored and announced.
	Publication
)

// Task is one admitted piece of work. It has gone once it is finished and has
// released its holds.
type Task[T any] struct {
	Value T

	fence      *Fence[T]
	generation *generation[T]
	entry      *list.Element // nil once it has gone
	holds      [2]int
	drains     []*Drain[T] // those that wait for it

	stopped, abandoned, finished bool
}

// Stopped reports whether a fence was raised on the task.
func (t *Task[T]) Stopped() bool { return t.stopped }

// Background reports whether the task's turn has completed.
func (t *Task[T]) Background() bool { return t.generation.completed }

// Hold reports whether the task may still make output, and if so counts it
// until [Task.Release].
func (t *Task[T]) Hold(h Hold) bool {
	if t.stopped || t.finished {
		return false
	}
	t.holds[h]++
	t.fence.holds[h]++
	return true
}

// Release ends one successful [Task.Hold].
func (t *Task[T]) Release(h Hold) {
	t.holds[h]--
	t.fence.holds[h]--
	t.leaveIfIdle()
}

// Finish says that the task's work has ended. It may be repeated.
func (t *Task[T]) Finish() {
	if t.finished {
		return
	}
	t.finished = true
	t.fence.tasks--
	t.leaveIfIdle()
}

// Abandon gives up on the task: it stays counted until it has gone, but makes
// no more output, and no drain waits for it.
func (t *Task[T]) Abandon() {
	t.stopped = true
	t.abandoned = true
	t.leaveDrains()
}

func (t *Task[T]) leaveIfIdle() {
	if !t.finished || t.holds != [2]int{} {
		return
	}
	t.generation.tasks.Remove(t.entry)
	t.entry = nil
	if t.generation.tasks.Len() == 0 {
		t.fence.forget(t.generation)
	}
	t.leaveDrains()
}

func (t *Task[T]) leaveDrains() {
	drains := t.drains
	t.drains = nil
	for _, drain := range drains {
		drain.leave(t)
	}
}
