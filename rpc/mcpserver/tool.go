package mcpserver

import (
	"encoding/json"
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
	// The list may change at any time, so it is not to be cached.
	TTL        *int   `json:"ttlMs,omitzero"`
	CacheScope string `json:"cacheScope,omitempty"`
}

type tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	Annotations  struct {
		ReadOnly bool `json:"readOnlyHint"`
	} `json:"annotations"`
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
	id := f.ID
	key := wire.Key(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkUnusedLocked(id); err != nil {
		return err
	}
	s.lists[key] = true
	s.wantsChanges = s.wantsChanges || !h.usesRounds()
	s.rt.Tools().Then(func(all protocol.ToolList, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case !s.lists[key]: // It was cancelled.
		case err != nil:
			s.fail(id, protocol.AsError(err))
		default:
			s.reply(id, s.listLocked(h, all.Tools))
		}
		delete(s.lists, key)
	})
	return nil
}

// listLocked returns the tools that a model may call.
func (s *server) listLocked(h host, all []protocol.Tool) toolList {
	list := toolList{resultHead: s.head(h, resultComplete)}
	s.hasOutputSchema = map[string]bool{}
	if h.usesRounds() {
		list.TTL = new(0)
		list.CacheScope = "private"
	}
	for _, t := range all {
		if !slices.Contains(t.AllowedCallers, protocol.Direct) {
			continue
		}
		shown := tool{Name: t.Name, Description: t.Description, InputSchema: portable(t.InputSchema)}
		shown.Annotations.ReadOnly = t.ReadOnly
		if t.OutputSchema != nil && h.revision >= sinceOutputSchemas {
			shown.OutputSchema = portable(t.OutputSchema)
			s.hasOutputSchema[t.Name] = true
		}
		list.Tools = append(list.Tools, shown)
	}
	return list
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

// subscription is an open subscriptions/listen. It is also the params of what is
// sent on it.
type subscription struct {
	Meta   wireMeta `json:"_meta"`
	Filter *filter  `json:"notifications,omitzero"`
}

// filter holds the one kind of notification that is offered.
type filter struct {
	Tools bool `json:"toolsListChanged,omitzero"`
}

type listenParams struct {
	envelope
	Filter *filter `json:"notifications"`
}

// subscribe opens a subscription. One that asks for nothing that is offered ends at once.
func (s *server) subscribe(f wire.Frame) error {
	p, h, err := paramsOf[listenParams](s, f, "notifications is an object")
	switch {
	case err != nil:
		return err
	case !h.usesRounds():
		return protocol.Errorf(protocol.UnknownMethod, "%s needs the revision %s", methodListen, sinceRounds)
	case p.Filter == nil:
		return protocol.Errorf(protocol.InvalidInput, "notifications is missing")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkUnusedLocked(f.ID); err != nil {
		return err
	}
	s.notify(methodAcknowledged, subscription{wireMeta{Subscription: jsontext.Value(f.ID)}, p.Filter})
	if p.Filter.Tools {
		s.subscriptions[wire.Key(f.ID)] = f.ID
	} else {
		s.endSubscription(f.ID)
	}
	return nil
}

func (s *server) endSubscription(id string) {
	head := s.head(host{revision: sinceRounds}, resultComplete)
	head.Meta.Subscription = jsontext.Value(id)
	s.reply(id, head)
}

func (s *server) toolsChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wantsChanges {
		s.door.Out.Send(wire.Message{Method: methodToolsChanged})
	}
	for _, id := range s.subscriptions {
		s.notify(methodToolsChanged, subscription{Meta: wireMeta{Subscription: jsontext.Value(id)}})
	}
}
