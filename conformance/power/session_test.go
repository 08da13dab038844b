//go:build linux

package power

import (
	"context"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// callers is how many calls are in flight at once.
	callers = 6
	// patience bounds a session, so that a call which hangs is reported.
	patience = 30 * time.Second
)

// session is the life of one runtime, from its start to the cut.
type session struct {
	disk    *disk
	host    *host
	report  *report
	runtime *dyntools.Runtime
}

// run starts a runtime, audits what the last cut left, and makes calls until the power
// goes. With load false it stops after the audit. It reports whether the state was usable.
//
// If the power goes during the start, the audit is still made. The runtime's real
// files stem from the last cut's image, so they can still tell what that held.
func (s *session) run(ctx context.Context, load bool) (usable bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer s.disk.cut(noOperation)
	var err error
	s.runtime, err = dyntools.Open(ctx, dyntools.Options{State: s.disk.statePath(), Tools: s.tools()})
	if err != nil {
		s.report.fault(damagedState, "open: %v", err)
		return false
	}
	defer s.close()
	if _, err := s.runtime.Reconciled().Wait(ctx); err != nil {
		s.report.fault(damagedState, "reconcile: %v", err)
		return false
	}
	if err := s.audit(ctx); err != nil {
		s.report.fault(damagedState, "audit: %v", err)
		return false
	}
	if load {
		s.serve(ctx)
	}
	return true
}

func (s *session) close() {
	s.disk.enter(closing)
	if err := s.runtime.Close(); err != nil {
		s.report.fault(failedRequest, "close: %v", err)
	}
}

func (s *session) serve(ctx context.Context) {
	s.disk.enter(serving)
	s.host.restart()
	s.runtime.Listen(dyntools.Events{Requested: s.answer})
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for s.callNext(ctx) {
				continue
			}
		})
	}
	running.Wait()
}

// callNext makes one call and waits for its outcome. It reports whether to go on.
func (s *session) callNext(ctx context.Context) bool {
	var j *job
	s.disk.whileOn(func() { j = s.nextJobLocked() })
	if j == nil {
		return false
	}
	replied := make(chan struct{})
	s.runtime.Submit(j.call, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		s.takeReply(j, result, err)
		receipt.Delivered() // After the cut, what this writes no longer reaches the disk.
		close(replied)
	})
	select {
	case <-replied:
		return true
	case <-s.disk.off:
	case <-ctx.Done():
		s.report.fault(failedRequest, "job %d (%s) got no reply", j.number, j.call.Tool)
	}
	return false
}

func (s *session) nextJobLocked() *job {
	if j := s.host.resend(); j != nil {
		return j
	}
	if s.disk.fuse.calls == 0 {
		return nil
	}
	s.disk.fuse.calls--
	return s.host.newJob()
}

func (s *session) takeReply(j *job, result protocol.CallResult, err error) {
	s.disk.whileOn(func() {
		if err != nil {
			s.report.fault(failedRequest, "job %d: %v", j.number, err)
			return
		}
		s.host.noteOutcome(j, result)
	})
}

// answer plays the person, who answers each question as soon as it is announced.
func (s *session) answer(asked protocol.Interaction) {
	var q *question
	if !s.disk.whileOn(func() { q = s.host.noteQuestion(asked) }) {
		return
	}
	s.runtime.Resolve(q.answer).Then(func(_ protocol.Resolved, err error) {
		s.disk.whileOn(func() {
			if err != nil {
				s.report.fault(failedRequest, "answer for job %d: %v", q.job.number, err)
				return
			}
			s.host.noteAcknowledgement(q)
		})
	})
}
