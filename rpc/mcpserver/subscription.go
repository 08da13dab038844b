package mcpserver

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const subscriptionKey = "io.modelcontextprotocol/subscriptionId"

// maxWatched is how many resources one subscription or session may watch.
const maxWatched = 1024

// subscription is an open subscriptions/listen.
type subscription struct {
	id     string
	client *client
	out    outlet
	// filter is what has been acknowledged. Until then it is zero, and nothing is sent.
	filter filter
	// watched holds the URIs that it has asked wrapped servers to report on.
	watched map[string]bool
	// call makes those requests. It is nil if there are none.
	call *call
	// session is that of the wrapped servers whose notices it gets, if its client is sessionless.
	session string
}

type filter struct {
	Tools     bool     `json:"toolsListChanged,omitzero"`
	Prompts   bool     `json:"promptsListChanged,omitzero"`
	Resources bool     `json:"resourcesListChanged,omitzero"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

type listenParams struct {
	envelope
	Filter *filter `json:"notifications"`
}

type acknowledgement struct {
	Meta   wireMeta `json:"_meta"`
	Filter filter   `json:"notifications"`
}

// subscribe opens a subscription. One that asks for nothing that is offered ends at once.
func (s *server) subscribe(m message) error {
	p, h, err := paramsOf[listenParams](m, "notifications is an object")
	switch {
	case err != nil:
		return err
	case p.Filter == nil:
		return protocol.Errorf(protocol.InvalidInput, "notifications is missing")
	case len(p.Filter.URIs) > maxWatched:
		return protocol.Errorf(protocol.InvalidInput, "resourceSubscriptions has more than %d entries", maxWatched)
	}
	c := s.newCall(m, h, p.meta())
	if err := s.place(c); err != nil {
		return err
	}
	offered := s.declare(s.rt.ServersIn(c.folder()))
	wanted := *p.Filter
	wanted.Prompts = wanted.Prompts && offered.prompts
	wanted.Resources = wanted.Resources && offered.resources
	sub := &subscription{id: m.ID, client: m.from, out: m.out, watched: map[string]bool{}, session: c.mcp.Session}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := m.from.checkUnusedLocked(m.ID); err != nil {
		return err
	}
	m.from.subscriptions[wire.Key(m.ID)] = sub
	if len(wanted.URIs) == 0 || !offered.subscriptions {
		wanted.URIs = nil
		s.acknowledgeLocked(sub, wanted)
		return nil
	}
	sub.call = c
	s.goLocked(c, func(ctx context.Context) { s.watchAll(&errand{server: s, call: c, ctx: ctx}, sub, wanted) })
	return nil
}

// watchAll asks the wrapped servers to report on a subscription's resources, and then
// acknowledges it with those that they will.
func (s *server) watchAll(e *errand, sub *subscription, wanted filter) {
	wanted.URIs = slices.DeleteFunc(wanted.URIs, func(uri string) bool {
		_, err := e.watch(sub.watched, uri)
		return err != nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if sub.client.subscriptions[wire.Key(sub.id)] == sub {
		s.acknowledgeLocked(sub, wanted)
	}
}

func (s *server) acknowledgeLocked(sub *subscription, granted filter) {
	sub.filter = granted
	notify(sub.out, methodAcknowledged, acknowledgement{wireMeta{Subscription: jsontext.Value(sub.id)}, granted})
	if !granted.Tools && !granted.Prompts && !granted.Resources && len(granted.URIs) == 0 {
		s.completeSubscriptionLocked(sub)
	}
}

// offerLocked sends a notification, if the subscription has asked for its kind.
func (sub *subscription) offerLocked(method string, params object) {
	switch f := sub.filter; {
	case method == methodToolsChanged && f.Tools:
	case method == methodPromptsChanged && f.Prompts:
	case method == methodResourcesChanged && f.Resources:
	case method == methodUpdated && len(f.URIs) > 0 && covers(sub.watched, params.text("uri")):
	default:
		return
	}
	tagged := maps.Clone(params)
	tagged.editMeta(func(meta object) { meta[subscriptionKey] = jsontext.Value(sub.id) })
	notify(sub.out, method, tagged)
}

// covers reports whether a resource is one of those that are watched, or a part of one.
func covers(watched map[string]bool, uri string) bool {
	const separators = "/?#"
	for whole := range watched {
		rest, found := strings.CutPrefix(uri, whole)
		if found && (rest == "" || strings.HasSuffix(whole, "/") || strings.ContainsAny(rest[:1], separators)) {
			return true
		}
	}
	return false
}

// dropSubscriptionLocked forgets a subscription, and tells the wrapped servers that it has ended.
func (s *server) dropSubscriptionLocked(sub *subscription) {
	delete(sub.client.subscriptions, wire.Key(sub.id))
	if sub.call == nil {
		return
	}
	s.forgetLocked(sub.call)
	c := &call{client: sub.client, method: methodUnsubscribe, params: sub.call.params}
	c.elsewhere.Store(sub.call.elsewhere.Load())
	uris := slices.Collect(maps.Keys(sub.watched))
	s.goLocked(c, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, listPatience)
		defer cancel()
		e := &errand{server: s, call: c, ctx: ctx}
		for _, uri := range uris {
			_, _ = e.unwatch(sub.watched, uri) // Updates that still come go to nobody.
		}
	})
}

// completeSubscriptionLocked ends a subscription from this side.
func (s *server) completeSubscriptionLocked(sub *subscription) {
	s.dropSubscriptionLocked(sub)
	head := s.head(host{revision: sinceRounds}, resultComplete)
	head.Meta.Subscription = jsontext.Value(sub.id)
	reply(sub.out, sub.id, head)
}

func (s *server) completeSubscriptionsLocked(c *client) {
	for _, key := range slices.Sorted(maps.Keys(c.subscriptions)) {
		s.completeSubscriptionLocked(c.subscriptions[key])
	}
}

// watch subscribes to a resource, and adds it to watched. That comes first, since an
// update may follow the server's reply at once.
func (e *errand) watch(watched map[string]bool, uri string) (jsontext.Value, error) {
	e.server.mu.Lock()
	was := watched[uri]
	isFull := !was && len(watched) >= maxWatched
	if !isFull {
		watched[uri] = true
	}
	e.server.mu.Unlock()
	if isFull {
		return nil, protocol.Errorf(protocol.Busy, "at most %d resources may be watched", maxWatched)
	}
	result, err := e.askAbout(uri, methodSubscribe, object{"uri": encode(uri)})
	if err != nil && !was {
		e.server.mu.Lock()
		defer e.server.mu.Unlock()
		delete(watched, uri)
	}
	return result, err
}

// unwatch takes a resource out of watched. The runtime knows only which thread or session
// watches it, so it is told once the last subscription there has ended.
func (e *errand) unwatch(watched map[string]bool, uri string) (jsontext.Value, error) {
	e.server.mu.Lock()
	delete(watched, uri)
	isNeeded := e.server.isWatchedLocked(e.call, uri)
	e.server.mu.Unlock()
	if isNeeded {
		return jsontext.Value("{}"), nil
	}
	return e.askAbout(uri, methodUnsubscribe, object{"uri": encode(uri)})
}

// isWatchedLocked reports whether a resource is watched by a call's client, or by another
// that shares its sessions with wrapped servers.
func (s *server) isWatchedLocked(c *call, uri string) bool {
	for other := range s.clients {
		for _, sub := range other.subscriptions {
			isShared := other == c.client || sub.session != "" && sub.session == c.params.MCP.Session
			if isShared && sub.watched[uri] {
				return true
			}
		}
	}
	return c.client.watched[uri]
}
