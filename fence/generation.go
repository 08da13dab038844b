package fence

import "container/list"

// A thread exists while it has a generation.
type thread[T any] struct {
	id, workspace string
	generations   map[part]*generation[T]
	background    set[*generation[T]] // the generations of completed turns
}

// part names a generation within its thread.
type part struct {
	turn string
	jobs bool
}

// A generation exists while it has a task.
type generation[T any] struct {
	thread *thread[T]
	part
	tasks list.List // of *Task[T], in the order admitted

	completed bool
}

func (g *generation[T]) complete() {
	g.completed = true
	g.thread.background[g] = struct{}{}
}

func (g *generation[T]) all(yield func(*Task[T]) bool) {
	for entry := g.tasks.Front(); entry != nil; entry = entry.Next() {
		if !yield(entry.Value.(*Task[T])) {
			return
		}
	}
}

func (t *thread[T]) tasks(yield func(*Task[T]) bool) {
	for _, g := range t.generations {
		for task := range g.all {
			if !yield(task) {
				return
			}
		}
	}
}

func (t *thread[T]) turnTasks(yield func(*Task[T]) bool) {
	for task := range t.tasks {
		if !task.generation.jobs && !yield(task) {
			return
		}
	}
}

// generation returns the generation of a scope, which it creates if there is none.
func (f *Fence[T]) generation(scope Scope) *generation[T] {
	t := f.threads[scope.Thread]
	if t == nil {
		t = &thread[T]{id: scope.Thread, generations: map[part]*generation[T]{}, background: set[*generation[T]]{}}
		f.threads[t.id] = t
		f.joinWorkspace(t, scope.Workspace)
	}
	name := part{turn: scope.Turn, jobs: scope.Job}
	g := t.generations[name]
	if g == nil {
		g = &generation[T]{thread: t, part: name}
		t.generations[name] = g
		f.generations++
		if !g.jobs && f.completedTurns.has(turnID{t.id, g.turn}) {
			g.complete()
		}
	}
	return g
}

// forget drops a generation that has no task left.
func (f *Fence[T]) forget(g *generation[T]) {
	t := g.thread
	delete(t.generations, g.part)
	delete(t.background, g)
	f.generations--
	if len(t.generations) == 0 {
		delete(f.threads, t.id)
		f.leaveWorkspace(t)
	}
}

func (f *Fence[T]) joinWorkspace(t *thread[T], workspace string) {
	t.workspace = workspace
	if f.workspaces[workspace] == nil {
		f.workspaces[workspace] = set[*thread[T]]{}
	}
	f.workspaces[workspace][t] = struct{}{}
}

func (f *Fence[T]) leaveWorkspace(t *thread[T]) {
	delete(f.workspaces[t.workspace], t)
	if len(f.workspaces[t.workspace]) == 0 {
		delete(f.workspaces, t.workspace)
	}
}
