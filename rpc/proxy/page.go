package proxy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/textwrap"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
)

// The terminal UI cuts off a prompt that is taller than its window, with no mark and
// no way to scroll. This file cuts a prompt into pages that fit.

// A prompt that needs more pages, or gets less room, is left for the inbox.
const (
	maxPages   = 20
	minColumns = 26
	minRows    = 4
)

// What the terminal UI draws around a prompt's text, as seen in Codex 0.177.3.
const (
	marginColumns = 4
	// questionFrameRows are a question's margins, counter, blank lines and key hints.
	questionFrameRows = 6
	optionRows        = 4
	// tightFrameRows leave one option and a hint that there are more. Where rows are
	// short the UI scrolls the options, and it cuts the text only when just three rows
	// are left beside it.
	tightFrameRows = 6
	// formFrameRows are a form's margins, counter, server line, blank lines and box
	// for typing. Its key hints take up to formHintColumns, in as many rows as need be.
	formFrameRows   = 9
	formHintColumns = 110
)

// usefulRows is the height of a page below which the frame gives way to the text.
const usefulRows = 8

// maxLabelBytes bounds a choice, or the words of a form's field, that the UI is
// trusted to show. A longer one is also put into the pages.
const maxLabelBytes = 160

// area is a size in a terminal's cells.
type area struct{ columns, rows int }

// page is the part of a prompt that the client is shown at one time.
type page struct {
	text string
	// size is the room that the text takes.
	size area
	// number counts from 1. A client other than the terminal UI gets a single page.
	number, count int
	// previous and next are the positions in the prompt at which those pages begin.
	previous, next int
	// forInbox says that the prompt cannot be shown, and that text only says so.
	forInbox bool
}

// takesAnswer reports whether all of the prompt has been shown once this page has.
func (pg page) takesAnswer() bool { return !pg.forInbox && pg.number == pg.count }

func (pg page) fits(room area) bool {
	return pg.size.columns <= room.columns && pg.size.rows <= room.rows
}

// labels returns the words that the UI shows below a prompt's text: its choices, or
// those of each field of its form.
func (p *prompt) labels() []string {
	if p.form != nil {
		return p.form.Labels
	}
	return p.Choices
}

func isLongLabel(label string) bool {
	return len(label) > maxLabelBytes || strings.Count(label, "\n") > 1 || strings.Contains(label, "\t")
}

// room returns what a window leaves for the text of one of the prompt's pages.
func (p *prompt) room(window area) area {
	columns := window.columns - marginColumns
	if columns < minColumns {
		return area{}
	}
	if p.form != nil {
		hintRows := 1 + formHintColumns/columns
		return area{columns, window.rows - formFrameRows - hintRows - p.labelRows(columns)}
	}
	// Options are drawn in a column that is about half as wide as the window.
	rows := window.rows - questionFrameRows - max(optionRows, p.labelRows(columns/2))
	if rows < usefulRows {
		rows = min(usefulRows, window.rows-tightFrameRows)
	}
	return area{columns, rows}
}

// labelRows returns the height of the tallest label that is not in the pages.
func (p *prompt) labelRows(columns int) int {
	rows := 1
	for _, label := range p.labels() {
		if !isLongLabel(label) {
			rows = max(rows, len(textwrap.Wrap(label, columns, "")))
		}
	}
	return rows
}

// pagedText returns all that a person must have been shown before they answer.
func (p *prompt) pagedText() string {
	parts := []string{p.text()}
	for _, label := range p.labels() {
		if isLongLabel(label) {
			parts = append(parts, "- "+label)
		}
	}
	return elicit.Paragraphs(parts...)
}

// pageIn returns the page that holds the prompt's position, and false if the prompt
// cannot be shown in that room.
func (p *prompt) pageIn(room area) (page, bool) {
	text := p.pagedText()
	if room.rows <= 0 || len(text) > maxPages*room.rows*room.columns*utf8.UTFMax {
		return page{}, false
	}
	mark := ""
	if p.Kind == protocol.KindApproval {
		mark = textwrap.Continued
	}
	rows := textwrap.Wrap(text, room.columns, mark)
	head := firstRows(p.Objection, area{room.columns, max(1, room.rows/4)})
	if len(head)+len(rows) <= room.rows {
		return pageOf(append(head, rows...), 1, 1), true
	}

	if room.rows < minRows {
		return page{}, false
	}
	height := room.rows - len(head) - 1 // One row says which page it is.
	count := (len(rows) + height - 1) / height
	if count > maxPages {
		return page{}, false
	}
	number := count
	for rows[(number-1)*height].Position > p.position {
		number--
	}
	start := (number - 1) * height
	end := min(start+height, len(rows))
	heading := fmt.Sprintf("Page %d of %d, from %s", number, count, p.asker())
	head = append(head, firstRows(heading, area{room.columns, 1})...)
	pg := pageOf(append(head, rows[start:end]...), number, count)
	pg.previous = rows[max(0, start-height)].Position
	pg.next = rows[min(end, len(rows)-1)].Position
	return pg, true
}

// firstRows wraps words of the proxy's own, and ends them with dots if they do not fit.
func firstRows(text string, room area) []textwrap.Row {
	const dots = "..."
	if text == "" {
		return nil
	}
	rows := textwrap.Wrap(text, room.columns-len(dots), "")
	if len(rows) > room.rows {
		rows = rows[:room.rows]
		rows[room.rows-1].Text += dots
	}
	return rows
}

func pageOf(rows []textwrap.Row, number, count int) page {
	var lines []string
	size := area{rows: len(rows)}
	for _, row := range rows {
		lines = append(lines, row.Text)
		size.columns = max(size.columns, textwrap.Width(row.Text))
	}
	return page{text: strings.Join(lines, "\n"), size: size, number: number, count: count}
}

// inboxPage stands in for a prompt that cannot be shown. The command comes first, since
// the window may be too small even for this.
func (p *prompt) inboxPage(flags string) page {
	const notice = "Run `%s` in another terminal, or enlarge this window. " +
		"A question from %s is too long to show here (%s)."
	return page{text: fmt.Sprintf(notice, p.command(flags), p.asker(), elicit.Size(p.text())), forInbox: true}
}

func (p *prompt) asker() string {
	if p.notice != nil {
		return "toolsidecar"
	}
	return "the tool " + p.Tool
}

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
		p.page = page{text: elicit.LeadWithSize(elicit.Paragraphs(p.Objection, p.text()), p.command(flags))}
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
	time.AfterFunc(resizeInterval, func() {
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
// whether it was such a reply.
func (s *session) turnPageLocked(p *prompt, r reply) bool {
	switch {
	case !p.offers(r.choice), r.choice != labelNext && r.choice != labelPrevious && r.choice != labelInbox:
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
