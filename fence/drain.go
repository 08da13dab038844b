package fence

import (
	"maps"
	"slices"
)

// Drain waits for a set of tasks to go, usually those that a fence has just stopped.
type Drain[T any] struct {
	// Stopped holds the values of the tasks that this drain stopped, and that no earlier
	// one had. The caller must cancel their work.
	Stopped []T

	left set[*Task[T]]
	done func()
}

// OnDone arranges for done to be called once every task has gone or been abandoned.
// If none is left, done is called now. Otherwise it is called from within the
// [Task.Finish], [Task.Release] or [Task.Abandon] that removes the last one.
func (d *Drain[T]) OnDone(done func()) {
	if len(d.left) == 0 {
		done()
		return
	}
	d.done = done
}

// Left returns the tasks that the drain still waits for.
func (d *Drain[T]) Left() []*Task[T] { return slices.Collect(maps.Keys(d.left)) }

func (d *Drain[T]) stopThread(t *thread[T]) {
	if t != nil {
		for task := range t.tasks {
			d.stop(task)
		}
	}
}

func (d *Drain[T]) stopGeneration(g *generation[T]) {
	if g != nil {
		for task := range g.all {
			d.stop(task)
		}
	}
}

func (d *Drain[T]) stop(task *Task[T]) {
	if !task.stopped && !task.finished && task.holds[Response] == 0 {
		task.stopped = true
		d.Stopped = append(d.Stopped, task.Value)
	}
	d.await(task)
}

func (d *Drain[T]) await(task *Task[T]) {
	if _, known := d.left[task]; known || task.abandoned || task.entry == nil {
		return
	}
	if d.left == nil {
		d.left = set[*Task[T]]{}
	}
	d.left[task] = struct{}{}
	task.drains = append(task.drains, d)
}

func (d *Drain[T]) leave(task *Task[T]) {
	delete(d.left, task)
	if len(d.left) == 0 && d.done != nil {
		d.done()
	}
}
