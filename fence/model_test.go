package fence

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// The model keeps every task ever admitted in one slice, and works out each
// answer by looking at all of them.
type model struct {
	t      *testing.T
	random *rand.Rand
	fence  *Fence[int]
	memory int

	tasks     []*modelTask
	drains    []*modelDrain
	workspace map[string]string

	closed                           bool
	closedThreads, fenced, completed []string
	interrupted                      []string        // threads
	overtaken                        map[string]bool // completed turns that an interrupt followed
}

type modelTask struct {
	real                                     *Task[int]
	thread, turn                             string
	job                                      bool
	holds                                    [2]int
	stopped, abandoned, finished, background bool
}

func (t *modelTask) live() bool { return !t.finished || t.holds != [2]int{} }

type modelDrain struct {
	real  *Drain[int]
	scope []*modelTask
	fired int
}

func (m *model) live(match func(*modelTask) bool) []*modelTask {
	return slices.DeleteFunc(slices.Clone(m.tasks), func(t *modelTask) bool { return !t.live() || !match(t) })
}

func anyTask(*modelTask) bool { return true }

func inThread(thread string) func(*modelTask) bool {
	return func(t *modelTask) bool { return t.thread == thread }
}

func notOfJob(t *modelTask) bool { return !t.job }

// inTurn leaves out the turn's jobs.
func inTurn(thread, turn string) func(*modelTask) bool {
	return func(t *modelTask) bool { return t.thread == thread && t.turn == turn && !t.job }
}

func without(keys []string, key string) []string {
	return slices.DeleteFunc(keys, func(k string) bool { return k == key })
}

func (m *model) remember(keys *[]string, key string) {
	*keys = append(without(*keys, key), key)
	*keys = (*keys)[max(0, len(*keys)-m.memory):]
}

// rememberAll adds keys that come in no promised order, so it takes the order
// from the fence. Whichever it chose, they must be its newest.
func (m *model) rememberAll(keys *[]string, added, actual []string) {
	slices.SortFunc(added, func(a, b string) int { return slices.Index(actual, a) - slices.Index(actual, b) })
	for _, key := range added {
		m.remember(keys, key)
	}
}

func order[K comparable](r *recent[K], name func(K) string) (keys []string) {
	for entry := r.order.Front(); entry != nil; entry = entry.Next() {
		keys = append(keys, name(entry.Value.(K)))
	}
	return keys
}

func values(tasks []*modelTask, keep func(*modelTask) bool) (ids []int) {
	for _, t := range tasks {
		if keep(t) {
			ids = append(ids, t.real.Value)
		}
	}
	return ids
}

func (m *model) same(what string, got, want []int) {
	m.t.Helper()
	slices.Sort(got)
	if !slices.Equal(got, want) {
		m.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (m *model) watch(drain *Drain[int], scope []*modelTask) {
	d := &modelDrain{real: drain, scope: scope}
	drain.OnDone(func() { d.fired++ })
	m.drains = append(m.drains, d)
}

func (m *model) stop(drain *Drain[int], match func(*modelTask) bool) {
	scope := m.live(match)
	var stopped []int
	for _, t := range scope {
		if !t.stopped && !t.finished && t.holds[Response] == 0 {
			t.stopped = true
			stopped = append(stopped, t.real.Value)
		}
	}
	m.same("stopped", drain.Stopped, stopped)
	m.watch(drain, scope)
}

func (m *model) admit(scope Scope) {
	var want error
	switch {
	case m.closed:
		want = ErrProcess
	case slices.Contains(m.closedThreads, scope.Thread):
		want = ErrThread
	case scope.Job:
	case slices.Contains(m.fenced, scope.Thread+scope.Turn):
		want = ErrTurn
	case m.overtaken[scope.Thread+scope.Turn] && slices.Contains(m.completed, scope.Thread+scope.Turn) && slices.Contains(m.interrupted, scope.Thread):
		want = ErrTurn
	}
	task, err := m.fence.Admit(scope, len(m.tasks))
	if !errors.Is(err, want) {
		m.t.Fatalf("admitting %v: got %v, want %v", scope, err, want)
	}
	if err != nil {
		return
	}
	if len(m.live(inThread(scope.Thread))) == 0 {
		m.workspace[scope.Thread] = scope.Workspace
	}
	background := slices.Contains(m.completed, scope.Thread+scope.Turn)
	if siblings := m.live(inTurn(scope.Thread, scope.Turn)); len(siblings) > 0 {
		background = siblings[0].background
	}
	m.tasks = append(m.tasks, &modelTask{real: task, thread: scope.Thread, turn: scope.Turn, job: scope.Job, background: background && !scope.Job})
}

func (m *model) interrupt(thread, turn string) {
	match := func(t *modelTask) bool { return t.thread == thread && (t.turn == turn || t.background) }
	var turns []string
	for _, t := range m.live(match) {
		if !t.job {
			turns = append(turns, thread+t.turn)
		}
	}
	m.stop(m.fence.Interrupt(thread, turn), match)
	m.rememberAll(&m.fenced, turns, order(m.fence.fencedTurns, func(id turnID) string { return id.thread + id.turn }))
	m.remember(&m.fenced, thread+turn)
	m.remember(&m.interrupted, thread)
	for _, id := range m.completed {
		m.overtaken[id] = m.overtaken[id] || id[:1] == thread
	}
}

func (m *model) complete(thread, turn string) {
	if !slices.Contains(m.completed, thread+turn) {
		m.remember(&m.completed, thread+turn)
		m.overtaken[thread+turn] = false
	}
	for _, t := range m.live(inTurn(thread, turn)) {
		t.background = true
	}
	m.stop(m.fence.Complete(thread, turn), inTurn(thread, turn))
}

func (m *model) closeWorkspace(workspace, thread string) {
	match := func(t *modelTask) bool { return m.workspace[t.thread] == workspace }
	var idle, threads []string
	if len(m.live(inThread(thread))) == 0 {
		idle = []string{thread}
		m.remember(&m.closedThreads, thread)
	}
	for _, t := range m.live(match) {
		threads = append(threads, t.thread)
	}
	m.stop(m.fence.CloseWorkspace(workspace, idle), match)
	m.rememberAll(&m.closedThreads, threads, order(m.fence.closedThreads, func(id string) string { return id }))
}

func (m *model) stepScope() {
	pick := func(names string) string { return string(names[m.random.IntN(len(names))]) }
	workspace, thread, turn := pick("VW"), pick("abcd"), pick("123456")
	switch n := m.random.IntN(200); {
	case n < 115:
		m.admit(Scope{Workspace: workspace, Thread: thread, Turn: turn, Job: n < 25})
	case n < 127:
		m.interrupt(thread, turn)
	case n < 154:
		m.same("tasks", m.fence.Tasks(thread, turn), values(m.live(inTurn(thread, turn)), anyTask))
		m.complete(thread, turn)
	case n < 157:
		m.stop(m.fence.StopTurns(thread), func(t *modelTask) bool { return t.thread == thread && !t.job })
	case n < 161:
		m.stop(m.fence.StopThread(thread), inThread(thread))
	case n < 165:
		m.remember(&m.closedThreads, thread)
		m.stop(m.fence.CloseThread(thread), inThread(thread))
	case n < 168:
		m.closeWorkspace(workspace, thread)
	case n < 173:
		m.fence.MoveThread(workspace, thread)
		m.workspace[thread] = workspace
	case n < 195:
		m.fence.OpenThread(workspace, thread)
		m.closedThreads, m.workspace[thread] = without(m.closedThreads, thread), workspace
	case n < 199:
		drain := m.fence.Await()
		m.same("stopped by waiting", drain.Stopped, nil)
		m.watch(drain, m.live(notOfJob))
	default:
		m.closed = true
		m.stop(m.fence.Close(), anyTask)
	}
}

// stepTask acts on a recent task, which may have gone.
func (m *model) stepTask() {
	pick := func() *modelTask { return m.tasks[len(m.tasks)-1-m.random.IntN(min(len(m.tasks), 10))] }
	t, hold := pick(), Hold(m.random.IntN(2))
	switch n := m.random.IntN(12); {
	case n < 3:
		want := !t.stopped && !t.finished
		if t.real.Hold(hold) != want {
			m.t.Fatalf("task %d: Hold did not return %v", t.real.Value, want)
		}
		if want {
			t.holds[hold]++
		}
	case n < 7:
		if t.holds[hold] > 0 {
			t.holds[hold]--
			t.real.Release(hold)
		}
	case n < 10:
		t.finished = true
		t.real.Finish()
	case n < 11:
		t.stopped, t.abandoned = true, true
		t.real.Abandon()
	default:
		u := pick()
		m.stop(m.fence.Stop(t.real, u.real), func(v *modelTask) bool { return v == t || v == u })
	}
}

func (m *model) compare() {
	var want Counts
	generations := map[string]bool{}
	for _, t := range m.tasks {
		if t.real.Stopped() != t.stopped || t.live() && t.real.Background() != t.background {
			m.t.Fatalf("task %d: stopped %v and background %v, want %+v", t.real.Value, t.real.Stopped(), t.real.Background(), t)
		}
		if !t.finished {
			want.Tasks++
		}
		if t.live() {
			generations[fmt.Sprint(t.thread, t.turn, t.job)] = true
		}
		want.Responses += t.holds[Response]
		want.Publications += t.holds[Publication]
	}
	want.Generations = len(generations)
	if got := m.fence.Counts(); got != want {
		m.t.Fatalf("counts: got %+v, want %+v", got, want)
	}
	for _, d := range m.drains {
		m.compareDrain(d)
	}
}

func (m *model) compareDrain(d *modelDrain) {
	var got []int
	for _, task := range d.real.Left() {
		got = append(got, task.Value)
	}
	want := values(d.scope, func(t *modelTask) bool { return t.live() && !t.abandoned })
	m.same("left", got, want)
	if d.fired > 1 || (d.fired == 1) != (len(want) == 0) {
		m.t.Fatalf("a drain with %v left was done %d times", want, d.fired)
	}
}

func (m *model) end() {
	for _, t := range m.tasks {
		t.finished = true
		t.real.Finish()
		for hold := range t.holds {
			for ; t.holds[hold] > 0; t.holds[hold]-- {
				t.real.Release(Hold(hold))
			}
		}
	}
	m.compare()
	f := m.fence
	if f.Counts() != (Counts{}) || len(f.threads)+len(f.workspaces) > 0 {
		m.t.Errorf("left at the end: %+v, %v, %v", f.Counts(), f.threads, f.workspaces)
	}
	if kept := max(len(f.closedThreads.entries), len(f.fencedTurns.entries), len(f.completedTurns.entries), len(f.interrupts.entries)); kept > m.memory {
		m.t.Errorf("it remembers %d, past its memory of %d", kept, m.memory)
	}
}

func TestAgainstModel(t *testing.T) {
	for seed := range 200 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			memory := []int{1, 2, 3, 5, 100}[seed%5]
			m := &model{t: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), fence: New[int](memory), memory: memory, workspace: map[string]string{}, overtaken: map[string]bool{}}
			for range 250 {
				if len(m.tasks) > 0 && m.random.IntN(2) == 0 {
					m.stepTask()
				} else {
					m.stepScope()
				}
				m.compare()
			}
			m.end()
		})
	}
}
