package proxy

import (
	"cmp"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// thread is what the session knows of a thread that Codex has loaded.
type thread struct {
	id, cwd string
	// placed says that cwd and tools are as well known as they will be.
	placed bool
	// tools are the names that are ours in this thread, or nil if that is unknown.
	tools []string
	// toolsChecked says that the person needs no further word of tools that the thread began without.
	toolsChecked bool
	// inherited says that the thread, or an ancestor, began before this session.
	inherited bool
	context   threadContext
	// unsubscribed says that Codex no longer reports on its items.
	unsubscribed bool

	// titleOnly says that it only makes up a title for another.
	titleOnly bool

	// current are the settings of the active turn, and next those of later turns.
	// Between turns they are the same.
	current, next settings
	exposure      exposure
	firstSeen     time.Time

	// configNotices are the ids of the config's notices that stand, and that the thread has been shown.
	// It is nil until those have first been looked at.
	configNotices map[string]bool

	// unloadedAgents are the sub-agents whose questions have been shown on this thread.
	unloadedAgents []string

	turn turnState
	// unread are the calls whose results Codex has taken and the model has yet to read.
	// reportsUsage says that Codex names this thread when a step ends.
	unread       []*call
	reportsUsage bool
	// steps counts the steps that have ended.
	steps int
	// notices are the outcomes that are not known to be in its history, oldest first.
	notices []*notice
	// expected counts the takeovers and stops that may yet bring notices.
	expected int
	// recalledSource is set while a fork waits for the undelivered outcomes of that thread.
	recalledSource string

	// file is where Codex stores the thread, or empty.
	file   string
	jobs   map[string]*jobMemory
	wake   wakeState
	status statusLine
	cut    cutConfig

	calls    []*call  // oldest first, since a model may repeat an id
	unplaced []func() // routes each call that came before the thread was placed
	// interrupts counts those that Codex has not answered, and stopped holds the
	// replies that wait for them.
	interrupts int
	stopped    [][]byte
	// interruptsSent counts all of them.
	interruptsSent int
}

func (s *session) threadLocked(id string) *thread {
	t := s.threads[id]
	if t == nil {
		t = &thread{id: id, firstSeen: time.Now()}
		s.threads[id] = t
		s.options.left.addThread(id)
	}
	return t
}

// threadResult is the result of an opening, and of thread/read. It is also the
// params of thread/started.
type threadResult struct {
	Cwd     string  `json:"cwd"`
	Model   string  `json:"model"`
	Sandbox sandbox `json:"sandbox"`
	Thread  struct {
		protocol.Thread
		Status struct {
			Type string `json:"type"`
		} `json:"status"`
		Environments []environment `json:"environments"`
		Model        string        `json:"model"`
		Path         string        `json:"path"`
	} `json:"thread"`
}

func (r threadResult) settings() settings {
	return settings{
		Cwd:          cmp.Or(r.Cwd, r.Thread.Cwd),
		Environments: r.Thread.Environments,
		Sandbox:      r.Sandbox,
		Model:        cmp.Or(r.Model, r.Thread.Model),
	}
}

func (r threadResult) place() protocol.Thread {
	place := r.Thread.Thread
	place.Cwd = r.settings().folder()
	return place
}

// sourceOf returns the thread whose tools a sub-agent or a fork has.
func sourceOf(place protocol.Thread) string { return cmp.Or(place.ParentThreadID, place.ForkedFromID) }

// placeLocked notes a thread's folder, and finds out which tools are ours in it.
func (s *session) placeLocked(place protocol.Thread) *thread {
	t := s.threadLocked(place.ID)
	if err := s.rt.Place(place); err != nil {
		s.warnLocked(t.id, "cannot record the thread's folder: %v", err)
	}
	t.cwd = cmp.Or(place.Cwd, t.cwd)
	// Its source comes first, since the record lacks a tool that went just as that was declared.
	if parent := s.threads[sourceOf(place)]; t.tools == nil && parent != nil {
		t.tools = parent.tools
		t.inherited = parent.inherited
		t.context.instructions = parent.context.instructions
		t.context.client = parent.context.client
		t.context.changes = parent.context.changes.forOffspring()
		t.context.unsent = len(t.context.changes.stored) > 0 // It may lack the turns that had those.
	}
	if t.tools == nil {
		t.tools = s.rt.Known(t.id)
	}
	for _, name := range t.tools {
		s.names[name] = true
	}
	return t
}

// release lets the calls go on that waited for the thread to be placed.
func (t *thread) release() {
	waiting := t.unplaced
	t.placed = true
	t.unplaced = nil
	for _, route := range waiting {
		route()
	}
}

// maxAncestors bounds the search for the thread whose tools a sub-agent has.
const maxAncestors = 16

// locate places a thread that nobody announced, as a sub-agent's is, and before
// it those of its ancestors that are unknown too.
func (s *session) locate(id string, ancestors int) {
	result, err := lookUp[threadResult](s, methodThreadRead, protocol.ThreadParams{ThreadID: id})
	place := result.place()
	place.ID = id
	source := sourceOf(place)
	var known bool
	s.locked(func() { known = s.threads[source] != nil && s.threads[source].placed })
	if source != "" && !known && ancestors < maxAncestors {
		s.locate(source, ancestors+1)
	}
	s.locked(func() {
		if s.suspended || s.threadLocked(id).placed {
			return
		}
		if err != nil {
			s.warnLocked(id, "cannot read the thread, so its calls run in the folder last known: %v", err)
		}
		t := s.placeLocked(place)
		t.file = result.Thread.Path
		if parent := s.threads[source]; parent != nil {
			t.cut = parent.cut
		}
		s.inheritSandboxLocked(t, result.settings())
		t.release()
	})
}

// loadedAncestorsLocked returns those of a thread and its ancestors that Codex has loaded,
// nearest first.
func (s *session) loadedAncestorsLocked(threadID string) []*thread {
	var loaded []*thread
	for depth := 0; threadID != "" && depth <= maxAncestors; depth++ {
		if t := s.threads[threadID]; t != nil {
			loaded = append(loaded, t)
		}
		threadID = s.rt.Parent(threadID)
	}
	return loaded
}

// nearestLoadedLocked returns the first of [session.loadedAncestorsLocked], or nil.
func (s *session) nearestLoadedLocked(threadID string) *thread {
	return cmp.Or(s.loadedAncestorsLocked(threadID)...)
}

// passLocked passes on a request about a thread. follow runs if Codex accepts it, and
// the thread is still loaded.
func (s *session) passLocked(f wire.Frame, follow func(t *thread, response wire.Frame)) {
	s.toCodex.Put(f.Line)
	params, _ := paramsOf[protocol.ThreadParams](f) // Codex refuses params that do not parse.
	s.awaited[wire.Key(f.ID)] = func(response wire.Frame) {
		if t := s.threads[params.ThreadID]; t != nil && accepted(response) {
			follow(t, response)
		}
	}
}

func (s *session) unsubscribeLocked(f wire.Frame) {
	s.passLocked(f, func(t *thread, _ wire.Frame) {
		t.unsubscribed = true
		s.clearStatusLocked(t)
		s.confirmRepliedLocked(t)
		t.signUnread((*call).delivered)
	})
}

// forgetLocked drops a thread that Codex has unloaded. A resume brings it back,
// with the questions that were detached.
func (s *session) forgetLocked(t *thread) {
	if s.suspended {
		return
	}
	s.confirmRepliedLocked(t)
	t.signUnread((*call).undelivered)
	for _, c := range t.calls {
		c.dropped = true
	}
	s.prompts.DropAll(t)
	t.release()
	s.detachAgentsLocked(t)
	s.passJobsOnLocked(t)
	s.passNoticesOnLocked(t)
	s.clearStatusLocked(t)
	t.stopAlarms()
	delete(s.threads, t.id)
}

func (t *thread) stopAlarms() {
	t.wake.alarm.stop()
	t.status.pause.stop()
}
