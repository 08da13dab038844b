package proxy

import (
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// A request's additionalContext replaces the thread's, and one without it keeps the last. Codex adds
// an entry to the history only when its value is new, also across a resume, and a compaction keeps
// only the thread's present entries. So each map that the proxy sends has all of them.

// contextKey is the key of our instructions in a thread's additionalContext.
const contextKey = "toolsidecar"

// kindApplication is the kind of entry that Codex gives the model as the developer's words.
const kindApplication = "application"

func contextEntry(kind, text string) jsontext.Value {
	return wire.Encode(members{"kind": kind, "value": text})
}

// threadContext is what the proxy keeps in a thread's additionalContext.
type threadContext struct {
	instructions string
	// unsent says that the thread's history may lack our entries.
	unsent bool
	// client has the client's own entries, as of its last map that Codex accepted.
	client object
	// recalling says that they are being read from the thread's file.
	recalling bool
	changes   changes
}

// noteChangesLocked reports whether a thread has news of its tools, which the next map then carries.
// folder is where the turn that gets the map will work.
func (s *session) noteChangesLocked(t *thread, folder string) bool {
	if t.context.recalling { // The map would lack the client's entries.
		return false
	}
	notice := s.rt.ToolNotice(t.id, folder)
	if notice.Text != "" {
		t.context.changes.pending = notice
	}
	return notice.Text != ""
}

// with returns the client's entries and ours. An entry of the client under one of our keys stays.
func (c *threadContext) with(client object) object {
	entries := object{}
	if c.instructions != "" {
		entries[contextKey] = contextEntry(kindApplication, c.instructions)
	}
	for number, text := range c.changes.all() {
		entries[changesKey(number)] = contextEntry(kindApplication, text)
	}
	maps.Copy(entries, client)
	return entries
}

// inputStoredLocked handles Codex's report that it has stored a turn's input, and so the entries
// that came with it. After a crash before this the same notice is sent again, and Codex drops it
// if it has it.
func (s *session) inputStoredLocked(t *thread) {
	if t.context.changes.pending.Text != "" && !s.suspended {
		s.noteToldLocked(t, t.context.changes.confirm())
	}
}

func (s *session) noteToldLocked(t *thread, versions protocol.ToolVersions) {
	if err := s.rt.NoteTold(t.id, versions); err != nil {
		s.warnLocked(t.id, "cannot record the thread's tools: %v", err)
	}
}
