package proxy

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol/writable"
)

// StateGuard refuses the tools that have an approval or a connection in each thread
// whose sandbox lets the agent write the state file, and so approve its own calls.
// Pass the runtime's options through [StateGuard.Protect], and set the guard in
// [Options]. The zero value is ready for use, and one may serve many runtimes that
// share a state file.
type StateGuard struct {
	state    atomic.Value // the absolute path of the state file, as a string
	sessions sync.Map     // its keys are the sessions that are being served
}

// Protect returns the options with the guard on their tools.
func (g *StateGuard) Protect(options dyntools.Options) dyntools.Options {
	if options.State != "" {
		state, _ := filepath.Abs(options.State) // If this fails, so does opening the runtime.
		g.state.Store(state)
	}
	return options.Restrict(g.check)
}

// follow has the guard ask a session about its threads, until stop is called.
func (g *StateGuard) follow(s *session) (stop func()) {
	s.state, _ = g.state.Load().(string)
	g.sessions.Store(s, nil)
	return func() { g.sessions.Delete(s) }
}

func (g *StateGuard) check(_ context.Context, call *dyntools.Call) error {
	for s := range g.sessions.Range {
		if err := s.(*session).refusal(call.ThreadID); err != nil {
			return err
		}
	}
	return nil
}

// refusal says why a thread may not use a guarded tool, if so, and tells the person too.
// A sub-agent that Codex has not loaded is judged by its parent.
func (s *session) refusal(threadID string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.nearestLoadedLocked(threadID)
	if t == nil || t.exposure.root == "" {
		return nil
	}
	advice := s.adviceOn(t.exposure.root)
	s.showNoteLocked(t.id, advice)
	return fmt.Errorf("%s. Only the user can mend this, so tell them", advice)
}

// exposure says whether a thread's agent can write the state file.
type exposure struct {
	// root is the writable root that holds the state, or empty.
	root string
	// formerRoot held it until endedAt.
	formerRoot string
	endedAt    time.Time
	// inheritedRoot held it when the thread's parent spawned it.
	inheritedRoot string
}

// since returns a root that has held the state at some moment from then on, or "".
func (e exposure) since(then time.Time) string {
	if e.root == "" && !e.endedAt.Before(then) {
		return e.formerRoot
	}
	return e.root
}

// checkStateLocked judges a thread's current settings, and warns when they begin to
// expose the state.
func (s *session) checkStateLocked(t *thread) {
	if s.state == "" || t.titleOnly {
		return
	}
	before := t.exposure.root
	root := cmp.Or(writable.RootOf(t.current.writableRoots(s.options.Env), s.state), t.exposure.inheritedRoot)
	t.exposure.root = root
	switch {
	case before != "" && root == "":
		t.exposure.formerRoot = before
		t.exposure.endedAt = time.Now()
	case before == "" && root != "":
		s.options.Log.Warn().Str("thread", t.id).Msg(s.adviceOn(root))
		s.sendWarningLocked(t.id, s.adviceOn(root))
	}
}

// inheritSandboxLocked gives a sub-agent its parent's sandbox, since Codex does not
// report a sub-agent's own. The parent's may have been narrowed since the spawn.
func (s *session) inheritSandboxLocked(t *thread, own settings) {
	if t.next.Sandbox.Type != "" { // The client has set one.
		return
	}
	if parent := s.nearestLoadedLocked(s.rt.Parent(t.id)); parent != nil {
		own.Sandbox = parent.current.Sandbox
		t.exposure.inheritedRoot = parent.exposure.since(t.firstSeen)
	}
	t.next = own
	s.applyLocked(t, own)
}

// adviceOn gives the flag a short line, so that a terminal does not break it at a hyphen.
func (s *session) adviceOn(root string) string {
	return fmt.Sprintf("tools with an approval or a connection are refused in this thread: its sandbox can write %q, "+
		"which holds the state file %q, so the agent could approve its own calls. Start Codex in a project's folder, "+
		"or quit, move the state's folder out of the writable roots and name the moved file with --state "+
		"(a new file would know nothing of earlier calls).\nTo accept the risk, pass --allow-writable-state",
		root, s.state)
}
