package proxy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
)

// thread is what the session knows of a thread that Codex has loaded.
type thread struct {
	id, cwd string
	// placed says that cwd and tools are as well known as they will be.
	placed bool
	// tools are the names that are ours in this thread, or nil if that is unknown.
	tools []string
	// inherited says that the thread, or an ancestor, began before this session.
	inherited bool
	// unbriefed says that its history is known to lack our instructions.
	unbriefed bool
	// unsubscribed says that Codex no longer reports on its items.
	unsubscribed bool

	calls    map[item][]*call   // oldest first, since a model may repeat an id
	unplaced []func()           // calls that wait for placed
	prompts  map[string]*prompt // by interaction id
	// interrupts counts those that Codex has not answered, and stopped holds the
	// replies that wait for them.
	interrupts int
	stopped    [][]byte
}

func (s *session) threadLocked(id string) *thread {
	t := s.threads[id]
	if t == nil {
		t = &thread{id: id, calls: map[item][]*call{}, prompts: map[string]*prompt{}}
		s.threads[id] = t
	}
	return t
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

// threadResult is the result of an opening, and of thread/read. It is also the
// params of thread/started.
type threadResult struct {
	Cwd    string `json:"cwd"`
	Thread struct {
		protocol.Thread
		ForkedFromID string `json:"forkedFromId"`
		Environments []struct {
			ID  string `json:"environmentId"`
			Cwd string `json:"cwd"`
		} `json:"environments"`
	} `json:"thread"`
}

// localCwd returns the folder of the thread's sole environment, if that is this
// machine. The model works there, whatever the thread's own cwd says.
func (r threadResult) localCwd() string {
	if all := r.Thread.Environments; len(all) == 1 && all[0].ID == "local" && filepath.IsAbs(all[0].Cwd) {
		return all[0].Cwd
	}
	return ""
}

func (r threadResult) place() protocol.Thread {
	return protocol.Thread{
		ID: r.Thread.ID, Cwd: cmp.Or(r.localCwd(), r.Cwd, r.Thread.Cwd),
		ParentThreadID: cmp.Or(r.Thread.ParentThreadID, r.Thread.ForkedFromID),
	}
}

// openThread adds our tools and config to an opening. The client is not read
// while Codex is asked for the user's config, which keeps its frames in order.
func (s *session) openThread(f frame) {
	o, err := paramsOf[opening](f)
	o.method, o.tools.kept = f.method, []string{}
	line := f.line
	if err == nil && !o.untooled() && !o.Predicts {
		line = editParams(f, func(params object) bool { return s.equip(&o, params) })
	}
	s.locked(func() {
		s.awaited[f.key()] = func(response frame) { s.openedLocked(o, response) }
		s.toCodex.put(line)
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
func (s *session) openedLocked(o opening, response frame) {
	result, err := resultOf[threadResult](response)
	place := result.place()
	if err != nil || place.ID == "" || s.hasEnded() {
		return
	}
	t := s.threadLocked(place.ID)
	t.unsubscribed = false
	if o.method == methodThreadStart {
		t.cwd, t.tools, t.unbriefed = place.Cwd, o.tools.kept, true
	} else {
		if o.ThreadID != place.ID { // a fork, or a resume from a path or a history
			place.ParentThreadID = cmp.Or(place.ParentThreadID, o.ThreadID)
		}
		s.placeLocked(place).inherited = true
	}
	if len(o.tools.lost) > 0 {
		s.warnLocked(t.id, "the client's own tools take the place of: %s", strings.Join(o.tools.lost, ", "))
	}
	if !o.untooled() {
		s.showAgainLocked(t)
		s.declareLocked(t)
	}
	t.release()
}

// declareLocked records the thread's tools, and takes over what a dead process
// left of it. Codex keeps a thread's first tools, so the record never grows.
func (s *session) declareLocked(t *thread) {
	params := protocol.DeclareParams{ThreadID: t.id, Cwd: t.cwd, Tools: append([]string{}, t.tools...), AcceptChanges: true}
	s.rt.Declare(params).Then(func(declaration protocol.Declaration, err error) {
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

// placeLocked notes a thread's folder, and finds out which tools are ours in it.
func (s *session) placeLocked(place protocol.Thread) *thread {
	t := s.threadLocked(place.ID)
	if err := s.rt.Place(place); err != nil {
		s.warnLocked(t.id, "cannot record the thread's folder: %v", err)
	}
	t.cwd = cmp.Or(place.Cwd, t.cwd)
	if t.tools == nil {
		t.tools = s.rt.Known(t.id)
	}
	if parent := s.threads[place.ParentThreadID]; t.tools == nil && parent != nil {
		t.tools, t.inherited = parent.tools, parent.inherited
	}
	for _, name := range t.tools {
		s.names[name] = true
	}
	return t
}

// release lets the calls go on that waited for the thread to be placed.
func (t *thread) release() {
	waiting := t.unplaced
	t.placed, t.unplaced = true, nil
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
	var known bool
	s.locked(func() { known = s.threads[place.ParentThreadID] != nil && s.threads[place.ParentThreadID].placed })
	if place.ParentThreadID != "" && !known && ancestors < maxAncestors {
		s.locate(place.ParentThreadID, ancestors+1)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasEnded() || s.threadLocked(id).placed {
		return
	}
	if err != nil {
		s.warnLocked(id, "cannot read the thread, so its calls run in the folder last known: %v", err)
	}
	s.placeLocked(place).release()
}

// moveLocked follows a change of folder. Only Codex knows what a relative path
// means, and it reports that in thread/settings/updated.
func (s *session) moveLocked(threadID, cwd string) {
	if t := s.threads[threadID]; t != nil && t.cwd != cwd && filepath.IsAbs(cwd) && !s.hasEnded() {
		s.placeLocked(protocol.Thread{ID: threadID, Cwd: cwd})
	}
}

func (s *session) unsubscribeLocked(f frame) {
	s.toCodex.put(f.line)
	params, _ := paramsOf[protocol.ThreadParams](f) // Codex refuses what does not parse
	s.awaited[f.key()] = func(response frame) {
		if t := s.threads[params.ThreadID]; t != nil && accepted(response) {
			t.unsubscribed = true
			s.confirmRepliedLocked(t)
		}
	}
}

// report is what the proxy reads of the notifications that it observes.
type report struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
	Item     struct {
		protocol.Item
		Status jsontext.Value `json:"status"`
	} `json:"item"`
	Settings struct {
		Cwd string `json:"cwd"`
	} `json:"threadSettings"`
}

// observeLocked has the runtime fence what Codex says has ended.
func (s *session) observeLocked(f frame) {
	r, _ := paramsOf[report](f) // Observe says what is wrong with it
	if f.method == protocol.MethodItemCompleted && r.Item.Type != protocol.ItemToolCall {
		return
	}
	params, err := paramsOf[jsontext.Value](f)
	if f.method == protocol.MethodThreadStarted {
		if started, err := paramsOf[threadResult](f); err == nil && started.localCwd() != "" {
			started.Thread.Cwd = started.localCwd()
			params = lenient.Encode(protocol.ThreadStarted{Thread: started.Thread.Thread})
		}
	}
	if err == nil && !s.hasEnded() {
		err = s.rt.Observe(f.method, []byte(params))
	}
	if err != nil {
		s.options.Log.Warn().Err(err).Str("method", f.method).Msg("cannot follow a notification of Codex")
	}
	t := s.threads[r.ThreadID]
	if t == nil {
		return
	}
	switch f.method {
	case methodSettingsUpdated:
		s.moveLocked(t.id, r.Settings.Cwd)
	case protocol.MethodItemCompleted:
		s.itemCompletedLocked(t, item{r.TurnID, r.Item.ID}, string(r.Item.Status) == `"completed"`)
	case protocol.MethodThreadClosed, protocol.MethodThreadArchived, protocol.MethodThreadDeleted:
		s.forgetLocked(t)
	}
}

// forgetLocked drops a thread that Codex has unloaded. A resume brings it back,
// with the questions that were detached.
func (s *session) forgetLocked(t *thread) {
	if s.hasEnded() {
		return
	}
	s.confirmRepliedLocked(t)
	for _, calls := range t.calls {
		for _, c := range calls {
			c.dropped = true
		}
	}
	for _, p := range t.prompts {
		s.withdrawLocked(p)
	}
	t.release()
	delete(s.threads, t.id)
}
