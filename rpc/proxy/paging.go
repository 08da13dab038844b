package proxy

import (
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
)

// resizeInterval is how often the window is measured while a prompt is open. Not
// every system has a signal for a resize.
const resizeInterval = 200 * time.Millisecond

// measureWindow returns the size of this process's terminal, or the usual size if it
// has none.
func measureWindow() (columns, rows int) {
	for _, file := range []*os.File{os.Stdout, os.Stderr, os.Stdin} {
		columns, rows, err := term.GetSize(int(file.Fd()))
		if err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
	}
	return 80, 24
}

// paged reports whether the client's prompts are cut into pages.
func (s *session) paged() bool { return s.options.windowSize != nil }

func (s *session) roomFor(p *prompt) area {
	columns, rows := s.options.windowSize()
	return p.room(area{columns, rows})
}

// layOutLocked decides what the prompt's next request shows.
func (s *session) layOutLocked(p *prompt) {
	flags := s.options.AnswerFlags
	if !s.paged() {
		p.page = page{text: elicit.LeadWithSize(elicit.Paragraphs(p.Objection, p.text()), flags)}
		return
	}
	room := s.roomFor(p)
	pg, shown := p.pageIn(room)
	if !shown {
		pg = p.inboxPage(flags)
	}
	p.page = pg
	s.watchWindowLocked(p, room)
}

// watchWindowLocked lays a prompt out again when a resize has cut off its page, or has
// made room for one that was too long. It ends when the request is withdrawn.
func (s *session) watchWindowLocked(p *prompt, before area) {
	requestID := p.RequestID
	p.resizeTimer = time.AfterFunc(resizeInterval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if p.RequestID != requestID || p.Answering {
			return
		}
		room := s.roomFor(p)
		if room != before && p.needsLayout(room) {
			s.requeueLocked(p)
		} else {
			s.watchWindowLocked(p, room)
		}
	})
}

func (p *prompt) needsLayout(room area) bool {
	if p.page.forInbox {
		_, shown := p.pageIn(room)
		return shown
	}
	return !p.page.fits(room)
}

// cutOff reports whether the window has become too small for the page since it was
// sent. A person who answers it may then not have seen all of it.
func (s *session) cutOff(p *prompt) bool { return s.paged() && !p.page.fits(s.roomFor(p)) }

// requeueLocked sends a prompt anew. The terminal UI queues prompts, so the thread's
// others are sent anew too: otherwise one would come between two pages of this one,
// and be taken for a part of it.
func (s *session) requeueLocked(p *prompt) {
	queue := []*prompt{p}
	t := s.threads[p.ThreadID]
	if s.paged() && t != nil {
		queue = slices.DeleteFunc(s.prompts.Of(t), func(other *prompt) bool {
			return other != p && (other.RequestID == "" || other.Answering)
		})
	}
	for _, queued := range slices.Backward(queue) {
		s.prompts.Withdraw(queued)
	}
	for _, queued := range queue {
		s.showLocked(queued)
	}
}

// turnPageLocked acts on a reply that picks another page or the inbox, and reports
// whether the reply was such a one.
func (s *session) turnPageLocked(p *prompt, r reply) bool {
	switch {
	case !p.offers(r.choice):
		return false
	case r.choice != labelNext && r.choice != labelPrevious && r.choice != labelInbox:
		return false
	case r.note != "":
		s.prompts.Refuse(p, errors.New("a note goes only with Deny or with the answer"))
	case r.choice == labelInbox:
		s.prompts.Withdraw(p)
		s.warnLocked(p.ThreadID, "a question of %s waits in `toolsidecar inbox%s`", p.Tool, s.options.AnswerFlags)
	case s.cutOff(p):
		s.requeueLocked(p)
	case r.choice == labelNext:
		p.position = p.page.next
		s.requeueLocked(p)
	default:
		p.position = p.page.previous
		s.requeueLocked(p)
	}
	return true
}
