package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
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
	ours   protocol.Declaration
	tools  merged // of a thread/start
	cut    cutConfig
}

// titleOnly reports whether the thread only makes up a title for another, and needs no tools.
func (o opening) titleOnly() bool {
	return o.method == methodThreadStart && string(o.Source) == `"thread_title"`
}

// openThread adds our tools and config to an opening. The client is not read
// while Codex is asked for the user's config, which keeps its frames in order.
func (s *session) openThread(f wire.Frame) {
	o, err := paramsOf[opening](f)
	o.method = f.Method
	o.tools.kept = []string{}
	line := f.Line
	if err == nil && !o.titleOnly() && !o.Predicts {
		line = editParams(f, func(params object) bool { return s.addTools(&o, params) })
	}
	s.locked(func() {
		s.awaited[wire.Key(f.ID)] = func(response wire.Frame) { s.openedLocked(o, response) }
		s.toCodex.Put(line)
	})
}

func (s *session) addTools(o *opening, params object) (changed bool) {
	if o.method == methodThreadStart && o.Cwd == "" { // The thread will work where the app-server does.
		o.Cwd = s.options.folder
	}
	declaration := s.loadTools(o.Cwd)
	o.ours = declaration
	directOnly := slices.Clone(declaration.Config.DirectOnly)
	if o.method == methodThreadStart {
		o.tools = mergeTools(o.DynamicTools, declaration.DynamicTools)
		changed = len(o.tools.kept) > 0
		if changed {
			params["dynamicTools"] = wire.Encode(o.tools.tools)
		}
		directOnly = slices.DeleteFunc(directOnly, func(name string) bool { return !o.tools.namespace[name] })
	}
	if len(directOnly) == 0 {
		return changed
	}
	userConfig := s.userConfig(*o)
	o.cut = cutConfigOf(userConfig, params["config"])
	user := valueAt[jsontext.Value](userConfig, keyFeatures, keyCodeMode)
	return params.edit("config", func(config object) bool { return addDirectOnly(config, user, directOnly) }) || changed
}

// userConfig returns Codex's config as the thread's folder has it.
func (s *session) userConfig(o opening) jsontext.Value {
	if o.Cwd == "" && o.ThreadID != "" {
		// If there is no such thread, Codex will say so to the client.
		stored, _ := lookUp[threadResult](s, methodThreadRead, protocol.ThreadParams{ThreadID: o.ThreadID})
		o.Cwd = stored.Thread.Cwd
	}
	// With no cwd, config/read leaves out the project's config; a thread does not.
	read, err := lookUp[jsontext.Value](s, methodConfigRead, members{"cwd": cmp.Or(o.Cwd, ".")})
	if err != nil {
		const warning = "cannot read Codex's config, so its own %s does not apply to this thread: %v"
		s.locked(func() { s.warnLocked(o.ThreadID, warning, keyDirectOnly, err) })
	}
	return valueAt[jsontext.Value](read, "config")
}

// openedLocked declares a thread that the client has just been told of.
func (s *session) openedLocked(o opening, response wire.Frame) {
	result, err := resultOf[threadResult](response)
	place := result.place()
	if err != nil || place.ID == "" || s.suspended {
		return
	}
	t := s.threadLocked(place.ID)
	t.titleOnly = o.titleOnly()
	t.file = result.Thread.Path
	if !t.placed { // Codex ignores the config of a resume if the thread is loaded.
		t.cut = o.cut
		t.wake.unknown = o.method != methodThreadStart
	}
	t.next = result.settings()
	if t.next.Model != "" && t.cut.stockModels {
		s.listModelsLocked()
	}
	current := t.next
	if t.placed && t.turn.id != "" && !t.unsubscribed { // An active turn that was followed keeps its settings.
		current = t.current
		place.Cwd = t.cwd
	}
	if o.method == methodThreadStart {
		t.cwd = place.Cwd
		t.tools = o.tools.kept
		t.toolsChecked = true
		t.context.instructions = o.ours.Instructions
		t.context.unsent = true
		if o.ours.Versions != nil && o.tools.canFind() {
			s.noteToldLocked(t, o.ours.Versions)
		}
	} else {
		if o.ThreadID != place.ID { // It is a fork, or a resume from a path or a history.
			place.ForkedFromID = cmp.Or(place.ForkedFromID, o.ThreadID)
		}
		s.placeLocked(place).inherited = true
		t.context.instructions = cmp.Or(t.context.instructions, o.ours.Instructions)
		s.recallContextLocked(t)
	}
	s.applyLocked(t, current)
	s.subscribedLocked(t, result.Thread.Status.Type == "active")
	if len(o.tools.lost) > 0 {
		s.warnLocked(t.id, "the client's own tools take the place of: %s", strings.Join(o.tools.lost, ", "))
	}
	if !o.titleOnly() {
		s.showAgainLocked(t)
		s.showConfigNoticesLocked(t)
		s.declareLocked(t)
	}
	if o.method != methodThreadStart {
		s.warnOfMissingToolsLocked(t, o.ours)
		s.warnOfOtherAgents(t.id, cmp.Or(place.ForkedFromID, t.id))
	}
	if o.method == methodThreadFork && place.ForkedFromID != "" {
		s.recallForForkLocked(t, place.ForkedFromID)
	}
	t.release()
}

// warnOfOtherAgents tells a person who has resumed or forked a thread under another --agent than it had.
func (s *session) warnOfOtherAgents(threadID, source string) {
	s.rt.OtherAgents(source).Then(func(agents []string, _ error) { // After an error the declaration fails too.
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, agent := range agents {
			const format = "this thread has unfinished calls under --agent %q. This agent knows nothing of them, " +
				"and could make them a second time: quit, and resume the thread under that agent"
			s.warnLocked(threadID, format, agent)
			s.showNoteLocked(threadID, protocol.Printable(fmt.Sprintf(format, agent)))
		}
	})
}

// declareLocked records the thread's tools, and takes over what a dead process
// left of it. Codex keeps a thread's first tools, so the record never grows.
func (s *session) declareLocked(t *thread) {
	params := protocol.DeclareParams{ThreadID: t.id, Cwd: t.cwd, Tools: append([]string{}, t.tools...)}
	params.AcceptChanges = true
	params.ServeUnlisted = true // The session decides whose call it is.
	recall := s.expectNoticesLocked(t.id)
	s.rt.Declare(params).Then(func(declaration protocol.Declaration, err error) {
		recall()
		s.mu.Lock()
		defer s.mu.Unlock()
		if err != nil {
			s.warnLocked(t.id, "cannot record the thread: %v", err)
		} else { // These fit the thread's own tools and folder.
			t.context.instructions = declaration.Instructions
		}
		for _, warning := range declaration.Warnings {
			if s.options.terminal { // The runtime has logged it, but the terminal UI hides the log.
				s.sendWarningLocked(t.id, protocol.Printable(warning))
			}
		}
	})
}

// A thread's config may spell a path as nested tables or as one dotted key.
const (
	keyFeatures   = "features"
	keyCodeMode   = "code_mode"
	keyDirectOnly = "direct_only_tool_namespaces"
	keyEnabled    = "enabled"

	dottedCodeMode   = keyFeatures + "." + keyCodeMode
	dottedDirectOnly = dottedCodeMode + "." + keyDirectOnly
	dottedEnabled    = dottedCodeMode + "." + keyEnabled
)

// codeModeTable reads features.code_mode, which is a switch or a table.
func codeModeTable(raw jsontext.Value) (object, bool) {
	if isSwitch(raw) {
		return object{keyEnabled: raw}, true
	}
	return objectOf(raw)
}

func isSwitch(raw jsontext.Value) bool { return raw.Kind() == 't' || raw.Kind() == 'f' }

// addDirectOnly adds namespaces to the direct-only list that the thread would
// have had: the client's, or else that of user, which is features.code_mode in
// the user's config.
//
// Codex applies a config's keys in no fixed order, and each replaces what is
// under it. So the list goes into every table of the client's that is on its
// path, and is a dotted key only if there is none or the client's is one.
func addDirectOnly(config object, user jsontext.Value, namespaces []string) bool {
	features, ok := objectOf(config[keyFeatures])
	nested, nestedOK := codeModeTable(features[keyCodeMode])
	dotted, dottedOK := codeModeTable(config[dottedCodeMode])
	if !ok || !nestedOK || !dottedOK {
		return false
	}
	own, _ := codeModeTable(user)
	before := firstPresent(config[dottedDirectOnly], dotted[keyDirectOnly], nested[keyDirectOnly], own[keyDirectOnly])
	list, err := wire.Decode[[]string](before)
	if err != nil {
		return false
	}
	for _, name := range namespaces {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	// A table takes the place of the user's switch, so it must carry it on.
	enabled := firstPresent(config[dottedEnabled], dotted[keyEnabled], nested[keyEnabled])
	if enabled == nil && isSwitch(user) {
		enabled = user
	}
	fill := func(table object, listKey, enabledKey string) jsontext.Value {
		table[listKey] = wire.Encode(list)
		if enabled != nil && absent(table[enabledKey]) {
			table[enabledKey] = enabled
		}
		return wire.Encode(table)
	}
	hasNested := !absent(config[keyFeatures])
	hasDotted := !absent(config[dottedCodeMode])
	if hasNested {
		features[keyCodeMode] = fill(nested, keyDirectOnly, keyEnabled)
		config[keyFeatures] = wire.Encode(features)
	}
	if hasDotted {
		config[dottedCodeMode] = fill(dotted, keyDirectOnly, keyEnabled)
	}
	if !hasNested && !hasDotted || config[dottedDirectOnly] != nil {
		fill(config, dottedDirectOnly, dottedEnabled)
	}
	return true
}

func firstPresent(values ...jsontext.Value) jsontext.Value {
	if present := slices.DeleteFunc(values, absent); len(present) > 0 {
		return present[0]
	}
	return nil
}
