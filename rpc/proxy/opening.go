package proxy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

func opensThread(method string) bool {
	return method == methodThreadStart || method == methodThreadResume || method == methodThreadFork
}

// opening is a thread/start, thread/resume or thread/fork.
type opening struct {
	ThreadID     string         `json:"threadId"`
	Cwd          string         `json:"cwd"`
	Source       jsontext.Value `json:"threadSource"`
	DynamicTools jsontext.Value `json:"dynamicTools"`
	// Predicts marks a fork that has its parent's config, and may bring no other.
	Predicts bool `json:"experimentalPredictionMode"`

	method string
	tools  merged // of a thread/start
}

// untooled reports whether the thread only thinks of a title for another.
func (o opening) untooled() bool {
	return o.method == methodThreadStart && string(o.Source) == `"thread_title"`
}

// openThread adds our tools and config to an opening. The client is not read
// while Codex is asked for the user's config, which keeps its frames in order.
func (s *session) openThread(f wire.Frame) {
	o, err := paramsOf[opening](f)
	o.method, o.tools.kept = f.Method, []string{}
	line := f.Line
	if err == nil && !o.untooled() && !o.Predicts {
		line = editParams(f, func(params object) bool { return s.equip(&o, params) })
	}
	s.locked(func() {
		s.awaited[wire.Key(f.ID)] = func(response wire.Frame) { s.openedLocked(o, response) }
		s.toCodex.Put(line)
	})
}

func (s *session) equip(o *opening, params object) (changed bool) {
	declaration := s.learnTools()
	directOnly := slices.Clone(declaration.Config.DirectOnly)
	if o.method == methodThreadStart {
		o.tools = mergeTools(o.DynamicTools, declaration.DynamicTools)
		if changed = len(o.tools.kept) > 0; changed {
			params["dynamicTools"] = lenient.Encode(o.tools.tools)
		}
		directOnly = slices.DeleteFunc(directOnly, func(name string) bool { return !o.tools.namespace[name] })
	}
	if len(directOnly) == 0 {
		return changed
	}
	user := s.userCodeMode(*o)
	return params.edit("config", func(config object) bool { return addDirectOnly(config, user, directOnly) }) || changed
}

// userCodeMode returns features.code_mode as the thread's folder has it.
func (s *session) userCodeMode(o opening) jsontext.Value {
	if o.Cwd == "" && o.ThreadID != "" {
		// If there is no such thread, Codex will say so to the client.
		stored, _ := lookUp[threadResult](s, methodThreadRead, protocol.ThreadParams{ThreadID: o.ThreadID})
		o.Cwd = stored.Thread.Cwd
	}
	// With no cwd, config/read leaves out the project's config; a thread does not.
	read, err := lookUp[configReadResult](s, methodConfigRead, configReadParams{cmp.Or(o.Cwd, ".")})
	if err != nil {
		s.locked(func() {
			s.warnLocked(o.ThreadID, "cannot read Codex's config, so its own %s does not apply to this thread: %v", keyDirectOnly, err)
		})
	}
	return read.Config.Features.CodeMode
}

// openedLocked declares a thread that the client has just been told of.
func (s *session) openedLocked(o opening, response wire.Frame) {
	result, err := resultOf[threadResult](response)
	place := result.place()
	if err != nil || place.ID == "" || s.door.Stopped() {
		return
	}
	t := s.threadLocked(place.ID)
	t.untooled = o.untooled()
	t.next = result.settings()
	current := t.next
	if t.placed && t.turn.id != "" && !t.unsubscribed { // the turn that was followed all along keeps its own
		current = t.current
		place.Cwd = t.cwd
	}
	if o.method == methodThreadStart {
		t.cwd, t.tools, t.unbriefed = place.Cwd, o.tools.kept, true
	} else {
		if o.ThreadID != place.ID { // a fork, or a resume from a path or a history
			place.ForkedFromID = cmp.Or(place.ForkedFromID, o.ThreadID)
		}
		s.placeLocked(place).inherited = true
	}
	s.applyLocked(t, current)
	s.subscribedLocked(t, result.Thread.Status.Type == "active")
	if len(o.tools.lost) > 0 {
		s.warnLocked(t.id, "the client's own tools take the place of: %s", strings.Join(o.tools.lost, ", "))
	}
	if !o.untooled() {
		s.showAgainLocked(t)
		s.declareLocked(t)
	}
	if o.method == methodThreadFork && place.ForkedFromID != "" {
		s.recallForForkLocked(t, place.ForkedFromID)
	}
	t.release()
}

// declareLocked records the thread's tools, and takes over what a dead process
// left of it. Codex keeps a thread's first tools, so the record never grows.
func (s *session) declareLocked(t *thread) {
	params := protocol.DeclareParams{ThreadID: t.id, Cwd: t.cwd, Tools: append([]string{}, t.tools...), AcceptChanges: true}
	params.ServeUnlisted = true // the session decides whose call it is
	recall := s.expectNoticesLocked(t.id)
	s.rt.Declare(params).Then(func(declaration protocol.Declaration, err error) {
		recall()
		s.mu.Lock()
		defer s.mu.Unlock()
		if err != nil {
			s.warnLocked(t.id, "cannot record the thread: %v", err)
		}
		for _, warning := range declaration.Warnings {
			s.showWarningLocked(t.id, protocol.Printable(warning)) // the runtime logs it
		}
	})
}
