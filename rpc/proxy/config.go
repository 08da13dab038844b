package proxy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// This file stands between the person and a config that can change. It shows the config's
// notices and asks for trust. Such a question is not stored: it is put again in each new
// process, for as long as the file differs from what was trusted.

// guardConfigLocked tells the config's source what a thread's agent can write.
func (s *session) guardConfigLocked(t *thread) {
	roots := t.current.writableRoots(s.options.Env)
	if source := s.rt.ConfigSource(); source != nil && len(roots) > 0 && !t.titleOnly {
		source.Guard(roots)
	}
}

func (s *session) configNoticesChanged([]dyntools.ConfigNotice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.threads {
		s.updateConfigNoticesLocked(t)
	}
}

// updateConfigNoticesLocked leaves out a thread that the client has not opened.
func (s *session) updateConfigNoticesLocked(t *thread) {
	if t.configNotices != nil {
		s.showConfigNoticesLocked(t)
	}
}

// showConfigNoticesLocked shows a thread the notices that are new to it, and withdraws the questions
// that no longer stand.
func (s *session) showConfigNoticesLocked(t *thread) {
	source := s.rt.ConfigSource()
	if source == nil || s.suspended {
		return
	}
	shown := t.configNotices
	notices := source.Notices(t.cwd)
	t.configNotices = map[string]bool{}
	for _, notice := range notices {
		t.configNotices[notice.ID] = true
	}
	for _, p := range s.prompts.Of(t) {
		if p.notice != nil && !t.configNotices[p.notice.ID] {
			s.prompts.Drop(p.ID)
		}
	}
	notices = slices.DeleteFunc(notices, func(notice dyntools.ConfigNotice) bool {
		cameBeforeThread := notice.Reloaded && shown == nil
		return shown[notice.ID] || cameBeforeThread
	})
	for _, notice := range notices {
		s.showConfigNoticeLocked(t, notice)
	}
}

func (s *session) showConfigNoticeLocked(t *thread, notice dyntools.ConfigNotice) {
	switch {
	case notice.Question != nil && !s.options.Inbox && !s.oneTurn:
		s.askForTrustLocked(t, notice)
	case notice.Reloaded:
		if !s.oneTurn {
			s.showNoteLocked(t.id, notice.Message)
		}
	default:
		s.tellPersonLocked(t.id, notice.Message)
	}
}

// tellPersonLocked shows the client a text that the log has already.
func (s *session) tellPersonLocked(threadID, text string) {
	if s.options.terminal && !s.oneTurn {
		s.sendLineLocked(threadID, text)
	} else {
		s.sendWarningLocked(threadID, text)
	}
}

func (s *session) askForTrustLocked(t *thread, notice dyntools.ConfigNotice) {
	id := "trust-" + notice.ID + "-" + t.id
	question := protocol.Interaction{
		ID:       id,
		Kind:     protocol.KindApproval,
		ThreadID: t.id,
		CallID:   id,
		Tool:     "toolsidecar",
		Title:    notice.Question.Title,
		Body:     notice.Question.Body,
	}
	p := &prompt{State: prompts.State{Interaction: question}, notice: &notice}
	s.prompts.Add(t, p)
	s.showLocked(p)
}

// trustWord confirms a yes in the terminal UI.
const trustWord = "trust"

// askToConfirmLocked follows a yes in the terminal UI. The question opens there unbidden and one
// key picks an option, so a digit in a message that the person is typing could pass for a yes.
func (s *session) askToConfirmLocked(p *prompt) {
	p.Kind = protocol.KindText
	p.Title = fmt.Sprintf("To confirm, type %q and press Enter. Anything else leaves it untrusted.", trustWord)
	p.Body = protocol.Printable(p.notice.File)
	p.position = 0
	s.requeueLocked(p)
}

// answerTrustLocked acts on the answer to a question for trust. After anything but a yes the
// thread is not asked about that content again, and is told how to trust it later.
func (s *session) answerTrustLocked(p *prompt, answer protocol.Answer) {
	yes := answer.Action == protocol.Submit
	if p.Kind == protocol.KindText {
		typed, _ := wire.Decode[string](jsontext.Value(answer.Value)) // What is no text is no yes.
		yes = yes && strings.EqualFold(strings.TrimSpace(typed), trustWord)
	} else if yes && s.options.terminal {
		s.askToConfirmLocked(p)
		return
	}
	s.prompts.Drop(p.ID)
	if !yes {
		s.tellPersonLocked(p.ThreadID, p.notice.Message)
	} else if err := s.rt.ConfigSource().Trust(p.notice.ID); err != nil {
		s.tellPersonLocked(p.ThreadID, protocol.Printable("nothing was trusted: "+err.Error()))
	}
}
