package rpc

import (
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// patience is how long reading pauses for calls that do not end.
const patience = time.Second

// throttle pauses reading while too much waits. If that is for calls that do
// not end, and not for the host, it goes on after a while and sets s.overflowing:
// the interrupt that would end them may be among the unread lines.
func (s *server) throttle() {
	if !s.full() {
		s.overflowing = false
		return
	}
	if s.overflowing && !s.out.writing.Load() {
		return
	}
	ticker := time.NewTicker(patience)
	defer ticker.Stop()
	for ended := s.ended.Load(); s.full(); {
		select {
		case <-s.ctx.Done():
			return
		case <-s.out.flushed:
			if now := s.ended.Load(); now != ended {
				ended = now
				ticker.Reset(patience)
			}
		case <-ticker.C:
			s.overflowing = s.overflowing || !s.out.writing.Load()
		}
		if s.overflowing && !s.out.writing.Load() {
			return
		}
	}
	s.overflowing = false
}

func (s *server) full() bool {
	calls, bytes := s.rt.Backlog()
	return calls >= s.options.QueueLimit || bytes >= s.options.QueueBytes || s.lists.Load() >= maxLists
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
