package fence

import (
	"maps"
	"slices"
)

// Drain follows the tasks behind a raised fence until they have gone.
type Drain[T any] struct {
	// Stopped lists what the tasks carry that this drain was the first to stop.
	// Cancelling their work is up to the caller.
	Stopped []T

	left set[*Task[T]]
	done func()
}

// OnDone has done called when the last task has gone or been abandoned: from
// within that call, or now if none is left.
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
