package mcpserver

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

type listParams struct {
	envelope
	Cursor string `json:"cursor"`
}

type toolList struct {
	resultHead
	Tools []tool `json:"tools"`
	freshness
}

// freshness says, since [sinceRounds], how long a result may be cached and by whom.
type freshness struct {
	TTL        *int   `json:"ttlMs,omitzero"`
	CacheScope string `json:"cacheScope,omitempty"`
}

// uncached is the freshness of what may change at any time.
func uncached(h host) freshness {
	if !h.usesRounds() {
		return freshness{}
	}
	return freshness{TTL: new(0), CacheScope: "private"}
}

type tool struct {
	Name         string                    `json:"name"`
	Title        jsontext.Value            `json:"title,omitempty"`
	Description  string                    `json:"description,omitempty"`
	InputSchema  json.RawMessage           `json:"inputSchema"`
	OutputSchema json.RawMessage           `json:"outputSchema,omitzero"`
	Annotations  map[string]jsontext.Value `json:"annotations,omitzero"`
	Icons        jsontext.Value            `json:"icons,omitempty"`
	Meta         jsontext.Value            `json:"_meta,omitempty"`
}

// list answers tools/list once the toolsets have started, with one page.
func (s *server) list(m message) error {
	p, h, err := paramsOf[listParams](m, "cursor is a string")
	if err = cmp.Or(err, p.checkCursor()); err != nil {
		return err
	}
	from, out, id := m.from, m.out, m.ID
	key := wire.Key(id)
	if err := s.admitList(m, h); err != nil {
		return err
	}
	s.toolsFor(h, s.folderToList(from, p.meta()), func(tools []protocol.Tool, err error) {
		list := s.toolList(h, tools)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case from.lists[key] != out: // It was cancelled.
			return
		case err != nil:
			send(out, failure(id, err))
		default:
			from.hasOutputSchema = list.withOutputSchema()
			reply(out, id, list)
		}
		delete(from.lists, key)
	})
	return nil
}

func (s *server) admitList(m message, h host) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := m.from.checkUnusedLocked(m.ID); err != nil {
		return err
	}
	m.from.lists[wire.Key(m.ID)] = m.out
	m.from.wantsChanges = m.from.wantsChanges || !h.usesRounds()
	return nil
}

func (p listParams) checkCursor() error {
	if p.Cursor != "" {
		return protocol.Errorf(protocol.InvalidInput, "cursor is not the nextCursor of a page")
	}
	return nil
}

// toolsFor has then called with a folder's tools, in the manner of the runtime's events. Codex
// strips keywords from a schema, so it gets the wording that the runtime has for it.
func (s *server) toolsFor(h host, folder string, then func([]protocol.Tool, error)) {
	listed := s.rt.AllToolsIn(folder)
	if !h.isCodex() {
		listed.Then(func(all protocol.ToolList, err error) { then(all.Tools, err) })
		return
	}
	params := protocol.DeclareParams{Cwd: folder, NoLimit: true}
	s.rt.Declare(params).Then(func(declared protocol.Declaration, declareErr error) {
		listed.Then(func(all protocol.ToolList, err error) {
			reword(all.Tools, declared.DynamicTools)
			then(all.Tools, cmp.Or(err, declareErr))
		})
	})
}

// reword gives tools, which are sorted by name, their declared descriptions and input schemas.
func reword(tools []protocol.Tool, declared []protocol.DynamicTool) {
	byName := func(t protocol.Tool, name string) int { return cmp.Compare(t.Name, name) }
	for _, d := range declared {
		if d.Tools != nil {
			reword(tools, d.Tools)
		} else if i, found := slices.BinarySearchFunc(tools, d.Name, byName); found {
			tools[i].Description = d.Description
			tools[i].InputSchema = d.InputSchema
		}
	}
}

// toolList returns the tools that a model may call.
func (s *server) toolList(h host, all []protocol.Tool) toolList {
	list := toolList{resultHead: s.head(h, resultComplete), freshness: uncached(h)}
	for _, t := range all {
		if slices.Contains(t.AllowedCallers, protocol.Direct) && (t.MCP == nil || !t.MCP.StandIn) {
			list.Tools = append(list.Tools, showTool(t, h))
		}
	}
	return list
}

func (l toolList) withOutputSchema() map[string]bool {
	names := map[string]bool{}
	for _, t := range l.Tools {
		if t.OutputSchema != nil {
			names[t.Name] = true
		}
	}
	return names
}

func showTool(t protocol.Tool, h host) tool {
	own := definitionOf(t)
	shown := own
	shown.Name = t.Name
	shown.Description = t.Description
	shown.InputSchema = portable(inputSchemaOf(t, own, h))
	shown.OutputSchema = portable(outputSchemaOf(t, own, h))
	if t.MCP == nil || t.ReadOnly {
		shown.Annotations = map[string]jsontext.Value{}
		maps.Copy(shown.Annotations, own.Annotations)
		shown.Annotations["readOnlyHint"] = encode(t.ReadOnly)
	}
	if t.Own {
		shown.Annotations["idempotentHint"] = encode(true)
		shown.Annotations["openWorldHint"] = encode(false)
	}
	return shown
}

// definitionOf returns a wrapped tool as its server lists it. That of any other tool is zero.
func definitionOf(t protocol.Tool) tool {
	if t.MCP == nil {
		return tool{}
	}
	own, _ := wire.Decode[tool](t.MCP.Definition) // The members before one of the wrong type are kept.
	return own
}

func inputSchemaOf(t protocol.Tool, own tool, h host) json.RawMessage {
	if h.isCodex() || !describesObject(own.InputSchema) {
		return t.InputSchema
	}
	return own.InputSchema
}

func outputSchemaOf(t protocol.Tool, own tool, h host) json.RawMessage {
	switch {
	case h.revision < sinceOutputSchemas, t.Background: // A job's handle would not fit.
		return nil
	case t.MCP == nil:
		return t.OutputSchema
	case describesObject(own.OutputSchema), h.usesRounds() && jsontext.Value(own.OutputSchema).Kind() == '{':
		return own.OutputSchema
	}
	return nil
}

// describesObject reports whether a schema has the type "object". For any other,
// older clients refuse the whole list.
func describesObject(schema json.RawMessage) bool {
	root, _ := wire.Decode[struct {
		Type optional[string] `json:"type"`
	}](schema)
	return root.Type.value == "object"
}

// portable spells out the properties whose schema is true or false. For one of
// those, the TypeScript client refuses the whole list.
func portable(schema json.RawMessage) json.RawMessage {
	root, _ := wire.Decode[map[string]jsontext.Value](schema) // The runtime has compiled it.
	properties, _ := wire.Decode[map[string]jsontext.Value](root["properties"])
	spelled := map[jsontext.Kind]string{'t': `{}`, 'f': `{"not":{}}`}
	changed := false
	for name, property := range properties {
		if long, ok := spelled[property.Kind()]; ok {
			properties[name] = jsontext.Value(long)
			changed = true
		}
	}
	if !changed {
		return schema
	}
	root["properties"] = encode(properties)
	return json.RawMessage(encode(root))
}
