package mcpserver

import (
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

type listParams struct {
	envelope
	Cursor string `json:"cursor"`
}

type toolList struct {
	resultHead
	Tools []tool `json:"tools"`
	// The list may change at any time, so it is not to be cached.
	TTL        *int   `json:"ttlMs,omitzero"`
	CacheScope string `json:"cacheScope,omitempty"`
}

type tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	Annotations  annotations     `json:"annotations"`
}

type annotations struct {
	ReadOnly bool `json:"readOnlyHint"`
}

// list answers tools/list once the toolsets have started, with one page.
func (s *server) list(f wire.Frame) error {
	p, h, err := paramsOf[listParams](s, f, "cursor is a string")
	if err != nil {
		return err
	}
	if p.Cursor != "" {
		return protocol.Errorf(protocol.InvalidInput, "cursor is not the nextCursor of a page")
	}
	id, key := f.ID, wire.Key(f.ID)
	s.mu.Lock()
	if err = s.checkUnusedLocked(id); err == nil {
		s.lists[key], s.hearsChanges = true, s.hearsChanges || !h.usesRounds()
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	s.rt.Tools().Then(func(all protocol.ToolList, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case !s.lists[key]: // it was cancelled
		case err != nil:
			s.fail(id, protocol.AsError(err))
		default:
			s.reply(id, s.listLocked(h, all.Tools))
		}
		delete(s.lists, key)
	})
	return nil
}

// listLocked words the tools that a model may call.
func (s *server) listLocked(h host, all []protocol.Tool) toolList {
	list, promised := toolList{resultHead: s.head(h, resultComplete)}, map[string]bool{}
	if h.usesRounds() {
		list.TTL, list.CacheScope = new(0), "private"
	}
	for _, t := range all {
		if !slices.Contains(t.AllowedCallers, protocol.Direct) {
			continue
		}
		shown := tool{Name: t.Name, Description: t.Description, InputSchema: portable(t.InputSchema), Annotations: annotations{t.ReadOnly}}
		if t.OutputSchema != nil && h.revision >= sinceOutputSchemas {
			shown.OutputSchema, promised[t.Name] = portable(t.OutputSchema), true
		}
		list.Tools = append(list.Tools, shown)
	}
	s.promised = promised
	return list
}

// portable spells out the properties whose schema is true or false. For one of
// those, the TypeScript client refuses the whole list.
func portable(schema json.RawMessage) json.RawMessage {
	root, _ := lenient.Decode[map[string]jsontext.Value](schema)                   // the runtime has compiled it
	properties, _ := lenient.Decode[map[string]jsontext.Value](root["properties"]) // nil if there are none
	for name, property := range properties {
		switch property.Kind() {
		case 't':
			properties[name], schema = jsontext.Value(`{}`), nil
		case 'f':
			properties[name], schema = jsontext.Value(`{"not":{}}`), nil
		}
	}
	if schema != nil {
		return schema
	}
	root["properties"] = encode(properties)
	return json.RawMessage(encode(root))
}
