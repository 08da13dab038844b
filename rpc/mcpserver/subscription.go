package mcpserver

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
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
func (s *server) subscribe(f frame) error {
	p, err := paramsOf[listenParams](f, "notifications is an object")
	if err != nil {
		return err
	}
	h, err := s.sdk.vet(p.envelope)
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
	s.out.put(notification(methodAcknowledged, subscription{wireMeta{Subscription: f.ID}, p.Filter}))
	if p.Filter.Tools {
		s.subscriptions[keyOf(f.ID)] = f.ID
	} else {
		s.endSubscription(f.ID)
	}
	return nil
}

func (s *server) endSubscription(id jsontext.Value) {
	head := s.head(host{revision: sinceRounds}, resultComplete)
	head.Meta.Subscription = id
	s.out.put(success(id, head))
}

func (s *server) endSubscriptions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(s.subscriptions)) {
		s.endSubscription(s.subscriptions[key])
	}
	clear(s.subscriptions)
}

func (s *server) toolsChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hearsChanges {
		s.out.put(notification(methodToolsChanged, nil))
	}
	for _, id := range s.subscriptions {
		s.out.put(notification(methodToolsChanged, subscription{Meta: wireMeta{Subscription: id}}))
	}
}
