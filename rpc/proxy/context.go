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

// Our entries in a thread's additionalContext.
const (
	contextKey = "toolsidecar"
	changesKey = "toolsidecar_changes"
)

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
	// changes is the last notice of changed tools. Its versions are set until Codex has stored it.
	changes protocol.ToolNotice
}

// noteChangesLocked reports whether a thread has news of its tools, which the next map then carries.
// folder is where the turn that gets the map will work.
func (s *session) noteChangesLocked(t *thread, folder string) bool {
	if t.context.recalling { // The map would lack the client's entries.
		return false
	}
	notice := s.rt.ToolNotice(t.id, folder)
	if notice.Text != "" {
		t.context.changes = notice
	}
	return notice.Text != ""
}

// with returns the client's entries and ours. An entry of the client under one of our keys stays.
func (c *threadContext) with(client object) object {
	entries := object{}
	for key, text := range map[string]string{contextKey: c.instructions, changesKey: c.changes.Text} {
		if text != "" {
			entries[key] = contextEntry(kindApplication, text)
		}
	}
	maps.Copy(entries, client)
	return entries
}

// withdrawChanges forgets a notice that Codex has not stored. The next turn gets one that is up to date.
func (c *threadContext) withdrawChanges() {
	if c.changes.Versions != nil {
		c.changes = protocol.ToolNotice{}
	}
}

// inputStoredLocked handles Codex's report that it has stored a turn's input, and so the entries
// that came with it. After a crash before this the same notice is sent again, and Codex drops it
// if it has it.
func (s *session) inputStoredLocked(t *thread) {
	versions := t.context.changes.Versions
	if versions == nil || s.suspended {
		return
	}
	t.context.changes.Versions = nil
	s.noteToldLocked(t, versions)
}

func (s *session) noteToldLocked(t *thread, versions protocol.ToolVersions) {
	if err := s.rt.NoteTold(t.id, versions); err != nil {
		s.warnLocked(t.id, "cannot record the thread's tools: %v", err)
	}
}
