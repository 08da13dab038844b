package rpc

import (
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/internal/throttle"
)

func (s *server) full() bool {
	return throttle.Full(s.rt, s.options.Limits.QueuedCalls, s.options.Limits.QueuedBytes) || s.lists.Load() >= maxLists
}

// maxLists bounds the pages that wait, whose size is not known until they are read.
const maxLists = 8

// listing counts a method's replies toward maxLists.
func listing[P, R any](s *server, method func(P) *dyntools.Pending[R]) func(P) *dyntools.Pending[R] {
	return func(params P) *dyntools.Pending[R] {
		s.lists.Add(1)
		page := method(params)
		page.Then(func(R, error) { s.lists.Add(-1) })
		return page
	}
}
