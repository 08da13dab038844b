package proxy

import (
	"context"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

func (s *session) owns(id string) bool { return strings.HasPrefix(id, s.idPrefix) }

func (s *session) newIDLocked() string {
	s.lastID++
	return fmt.Sprintf(`%s%d"`, s.idPrefix, s.lastID)
}

// requestLocked sends Codex a request of the proxy's own. follow runs under mu,
// with an error if Codex ends first.
func (s *session) requestLocked(method string, params any, follow func(wire.Frame)) (id string) {
	id = s.newIDLocked()
	s.awaited[id] = follow
	s.toCodex.Send(request(id, method, params))
	return id
}

// lookUp asks Codex for something that frames are being held for, so it gives
// up after a while. No reader of Codex may call it.
func lookUp[T any](s *session, method string, params any) (result T, err error) {
	defer s.toClient.Widen()()
	var id string
	answered := make(chan struct{})
	s.locked(func() {
		id = s.requestLocked(method, params, func(f wire.Frame) {
			result, err = resultOf[T](f)
			close(answered)
		})
	})
	ctx, cancel := context.WithTimeout(s.door.Context(), s.options.patience)
	defer cancel()
	select {
	case <-answered:
	case <-ctx.Done():
	}
	s.locked(func() {
		if s.awaited[id] != nil {
			delete(s.awaited, id)
			err = fmt.Errorf("no answer to %s came within %v", method, s.options.patience)
		}
	})
	return result, err
}
