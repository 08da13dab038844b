package mcpserver

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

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

// subscribe opens a subscription. One that nothing can be sent on ends at once.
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
	if s.hearsChanges {
		s.door.Out.Send(wire.Message{Method: methodToolsChanged})
	}
	for _, id := range s.subscriptions {
		s.notify(methodToolsChanged, subscription{Meta: wireMeta{Subscription: jsontext.Value(id)}})
	}
}
