package fence

import "container/list"

// A thread exists while it has a generation.
type thread[T any] struct {
	id, workspace string
	generations   map[string]*generation[T]
	background    set[*generation[T]] // the generations of completed turns
}

// A generation exists while it has a task.
type generation[T any] struct {
	thread *thread[T]
	turn   string
	tasks  list.List // of *Task[T], in the order admitted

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

// generation returns the generation of a scope, which it creates if there is none.
func (f *Fence[T]) generation(scope Scope) *generation[T] {
	t := f.threads[scope.Thread]
	if t == nil {
		t = &thread[T]{id: scope.Thread, generations: map[string]*generation[T]{}, background: set[*generation[T]]{}}
		f.threads[t.id] = t
		f.joinWorkspace(t, scope.Workspace)
	}
	g := t.generations[scope.Turn]
	if g == nil {
		g = &generation[T]{thread: t, turn: scope.Turn}
		t.generations[g.turn] = g
		f.generations++
		if f.completedTurns.has(turnID{t.id, g.turn}) {
			g.complete()
		}
	}
	return g
}

// forget drops a generation that has no task left.
func (f *Fence[T]) forget(g *generation[T]) {
	t := g.thread
	delete(t.generations, g.turn)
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
