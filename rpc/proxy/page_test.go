package proxy

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/textwrap"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
)

// startPaged returns a rig whose window is 80 columns wide, and the window's height.
func startPaged(t *testing.T) (*rig, *atomic.Int64) {
	height := &atomic.Int64{}
	height.Store(24)
	size := func() (int, int) { return 80, int(height.Load()) }
	return newWorld(t).start(Options{terminal: true, windowSize: size}, "deploy").begin(), height
}

func (r *rig) callWithLines(id, count int) {
	r.call(id, "sidecar.deploy", `{"sql":"`+strings.Repeat(`UPDATE;\n`, count)+`DROP"}`)
}

func (r *rig) expectPage(parts ...string) seen {
	r.t.Helper()
	prompt := r.client.expect(methodUserInput)
	holds(r.t, prompt.text("params", "questions", "0", "question"), parts...)
	return prompt
}

func TestOnlyTheLastPageCanApprove(t *testing.T) {
	r, _ := startPaged(t)
	r.callWithLines(1, 12)
	for _, early := range [][]string{{labelApprove}, {labelRemember}, {labelNext, "user_note: fine"}} {
		r.answer(r.expectPage("Page 1 of"), early...)
	}
	first := r.expectPage("not accepted", "Page 1 of 2")
	r.answer(first, labelNext)
	last := r.expectPage("Page 2 of 2", "DROP")

	r.client.reply(first, `{"answers":{"answer":{"answers":["Approve"]}}}`)
	r.quiet()
	if len(r.questions()) != 1 {
		t.Fatal("a second reply to the first page has answered the question")
	}
	r.answer(last, labelApprove)
	r.result(1, true)
}

func TestAnyPageCanDeny(t *testing.T) {
	r, _ := startPaged(t)
	for id, lines := range []int{45, 4500} {
		r.callWithLines(id, lines)
		r.answer(r.expectPage(), labelDeny, "user_note: too much")
		holds(t, r.result(id, false), "Reason: too much")
	}
}

func TestWhatIsLeftForTheInboxCannotBeApproved(t *testing.T) {
	r, _ := startPaged(t)
	r.callWithLines(1, 4500)
	r.answer(r.expectPage("toolsidecar inbox"), labelApprove)
	r.answer(r.expectPage("toolsidecar inbox"), labelInbox)
	r.client.expect(methodWarning)
	if len(r.questions()) != 1 {
		t.Fatal("the question did not stay open")
	}
}

func TestReplyToAPageThatWasCutOffDoesNotCount(t *testing.T) {
	r, height := startPaged(t)
	r.callWithLines(1, 6)
	whole := r.expectPage("DROP")
	height.Store(12)
	r.answer(whole, labelApprove)
	first := r.expectPage("Page 1 of 3")
	height.Store(10)
	r.answer(first, labelNext)
	r.expectPage("Page 1 of 5")
}

func TestNoOtherPromptComesBetweenTwoPages(t *testing.T) {
	r, _ := startPaged(t)
	r.callWithLines(1, 45)
	first := r.expectPage("Page 1 of")
	r.call(2, "sidecar.deploy", `{"other":1}`)
	queued := r.expectPage("other")
	r.client.reply(first, `{"answers":{"answer":{"answers":["Next page"]}}}`)
	r.withdrawn(queued)
	r.withdrawn(first)
	r.expectPage("Page 2 of")
	r.expectPage("other")
}

// FuzzPages holds that each page fits, and that turning them all shows each row in order.
func FuzzPages(f *testing.F) {
	f.Add(strings.Repeat("UPDATE;\n", 45), "deploy", "", uint8(80), uint8(24))
	f.Add(strings.Repeat("日本 語\t", 99), strings.Repeat("t", 128), strings.Repeat("no ", 99), uint8(30), uint8(14))
	f.Fuzz(func(t *testing.T, body, tool, objection string, columns, rows uint8) {
		p := &prompt{State: prompts.State{Objection: protocol.Printable(objection)}}
		p.Interaction = protocol.Interaction{
			Kind: protocol.KindApproval, Tool: protocol.Printable(tool), Body: protocol.Printable(body),
		}
		room := p.room(area{int(columns), int(rows)})
		var shown []string
		for number := 1; ; number++ {
			pg, ok := p.pageIn(room)
			if !ok {
				return
			}
			if !pg.fits(room) || pg.number != number {
				t.Fatalf("page %d in %v is %+v", number, room, pg)
			}
			shown = append(shown, strings.Split(pg.text, "\n")...)
			if pg.takesAnswer() {
				break
			}
			p.position = pg.next
		}
		unseen := textwrap.Wrap(p.Body, room.columns, textwrap.Continued)
		for _, row := range shown {
			if len(unseen) > 0 && unseen[0].Text == row {
				unseen = unseen[1:]
			}
		}
		if len(unseen) > 0 {
			t.Fatalf("%+v was never shown", unseen[0])
		}
	})
}
