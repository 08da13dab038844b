package mcptools

import (
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// listens reports whether the server's notices need a stream of their own. That
// of an older HTTP server may carry questions too.
func (s *session) listens() bool {
	if s.modern() {
		return s.notifies
	}
	return !s.stdio
}

// listen keeps that stream open for as long as the session lasts, unless the
// server turns out to have none.
func (s *session) listen() {
	for pause := newReconnectDelay(); ; s.relist() { // a change may have been missed
		_, err := s.run(s.ctx, s.begin(methodListen, params{Notifications: json.RawMessage(`{"toolsListChanged":true}`)}), nil)
		s.listening()
		if _, refused := errors.AsType[*jsonrpc.Error](err); refused || errors.Is(err, errNoStream) {
			return
		}
		if !sleep(s.ctx, pause.next(), nil) {
			return
		}
	}
}

// endSubscription takes a modern server's word that it has torn one down. An older
// server cancels only requests of its own.
func (s *session) endSubscription(id jsonrpc.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if x := s.exchanges[id]; x != nil && x.request.Method == methodListen && s.modern() {
		x.end(errors.New("it has ended the subscription"))
	}
}
