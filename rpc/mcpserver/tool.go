package mcpserver

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// list returns the tools that a model may call, as they are now, on one page.
func (s *server) list(params *mcp.ListToolsParams) (mcp.Result, error) {
	if params != nil && params.Cursor != "" {
		return nil, protocol.Errorf(protocol.InvalidInput, "cursor is not the nextCursor of a page")
	}
	list, promised := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: mcp.Cacheable{CacheScope: "private"}}, map[string]bool{}
	all, err := s.rt.Tools().Wait(s.ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range all.Tools {
		if !slices.Contains(t.AllowedCallers, protocol.Direct) {
			continue
		}
		tool := &mcp.Tool{
			Name: t.Name, Description: t.Description, InputSchema: portable(t.InputSchema),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: s.readOnly(t.Name)},
		}
		if t.OutputSchema != nil {
			tool.OutputSchema, promised[t.Name] = portable(t.OutputSchema), true
		}
		list.Tools = append(list.Tools, tool)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promised = promised
	return list, nil
}

// readOnly asks for the tool's declaration, whose instructions warn of unknown
// outcomes only if it has effects.
func (s *server) readOnly(tool string) bool {
	d, err := s.rt.Declare(protocol.DeclareParams{Tools: []string{tool}}).Wait(s.ctx)
	return err == nil && len(d.DynamicTools) == 1 && !strings.Contains(d.Instructions, "outcome is unknown")
}

// portable spells out the properties whose schema is true or false. For one of
// those, the TypeScript client refuses the whole list.
func portable(schema json.RawMessage) json.RawMessage {
	root, _ := decode[map[string]jsontext.Value](schema)                   // the runtime has compiled it
	properties, _ := decode[map[string]jsontext.Value](root["properties"]) // nil if there are none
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
