package proxy

import (
	"bytes"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// A resumed thread may have entries that a client gave it under an earlier process, and that a
// notice of ours would replace. No method of Codex shows them, but the thread's file does.

// recallContextLocked reads the client's entries and our notices of a thread that began before this
// session. The thread's next turn waits for that.
func (s *session) recallContextLocked(t *thread) {
	if t.file == "" || t.context.client != nil || t.context.recalling {
		return
	}
	file := t.file
	t.context.recalling = true
	t.expected++
	s.lookUps.Go(func() {
		stored := storedContext{entries: object{}, present: map[string]bool{}}
		if err := eachRecord(file, stored.read); err != nil {
			s.options.Log.Debug().Err(err).Str("thread", t.id).Msg("cannot read the thread's additionalContext")
		}
		s.locked(func() {
			maps.DeleteFunc(stored.entries, func(key string, _ jsontext.Value) bool { return !stored.present[key] })
			for key, entry := range stored.entries {
				t.context.changes.recall(key, valueAt[string](entry, "value"))
			}
			if t.context.client == nil {
				t.context.client = stored.ofClient()
			}
			t.context.recalling = false
			t.expected--
			s.sendJobOutcomesLocked(t)
		})
	})
}

// storedContext is a thread's additionalContext, as far as its file has been read.
type storedContext struct {
	// entries has the last value under each key, and present the keys that the thread still has.
	entries object
	present map[string]bool
}

// contextRecord is a line of a thread's file that may tell of its additionalContext.
type contextRecord struct {
	Type    string `json:"type"`
	Payload struct {
		// A world_state has the keys that have changed or, if it is full, all of them.
		Full  bool `json:"full"`
		State struct {
			Context object `json:"additional_context"`
		} `json:"state"`
		// An entry of the kind "application" is a message, and an untrusted one a tool's output.
		Content jsontext.Value `json:"content"`
		About   struct {
			Kinds []string `json:"content_item_kinds"`
		} `json:"internal_chat_message_metadata_passthrough"`
		Name   string         `json:"name"`
		Output jsontext.Value `json:"output"`
	} `json:"payload"`
	Metadata struct {
		IsUntrustedEntry bool `json:"additional_context_tool_output"`
	} `json:"metadata"`
}

func (c storedContext) read(line []byte) {
	if !bytes.Contains(line, []byte(`"additional_con`)) {
		return
	}
	record, err := wire.Decode[contextRecord](line)
	switch item := record.Payload; {
	case err != nil:
	case record.Type == "world_state":
		if item.Full {
			clear(c.present)
		}
		for key, value := range item.State.Context {
			c.present[key] = !absent(value)
		}
	case record.Metadata.IsUntrustedEntry:
		c.entries[item.Name] = contextEntry("untrusted", firstText(item.Output))
	case len(item.About.Kinds) == 1:
		if key, found := strings.CutPrefix(item.About.Kinds[0], "additional_content."); found {
			text := strings.TrimPrefix(firstText(item.Content), "<"+key+">")
			c.entries[key] = contextEntry(kindApplication, strings.TrimSuffix(text, "</"+key+">"))
		}
	}
}

func (c storedContext) ofClient() object {
	maps.DeleteFunc(c.entries, func(key string, _ jsontext.Value) bool {
		return key == contextKey || strings.HasPrefix(key, changesPrefix)
	})
	return c.entries
}
