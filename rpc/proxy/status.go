package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/textwrap"
)

// The terminal UI shows nothing of a tool's progress, but it shows what a hook says. So
// each thread's status line is a made-up hook, which runs while there is something to show.
//
// That UI hides a hook at first, and again whenever its text changes. With two hooks in view it
// shows neither's text. So there each text is a new hook, and the old one ends as that appears.

const (
	// These are the least times between two changes of a status line. In the terminal UI
	// a change may flicker for one frame.
	defaultStatusPause  = 250 * time.Millisecond
	terminalStatusPause = time.Second
	// defaultRevealDelay is how long the terminal UI hides a new hook.
	defaultRevealDelay = 300 * time.Millisecond
	// statusWidth bounds a status line, in columns, and statusEntries the calls that it names.
	statusWidth   = 120
	statusEntries = 3
)

// activity is what a call or a job last said that it does.
type activity struct{ tool, progress, lastLine string }

func (a activity) text() string { return cmp.Or(a.progress, a.lastLine) }

// statusLine is how a thread's status line stands with the client.
type statusLine struct {
	// runID names the hook, and text is what it shows. Both are empty while none runs.
	runID, text string
	// pause is set for a while after each change.
	pause alarm
	// oldRunID names the hook that stays in view until handover rings, if any.
	oldRunID string
	handover alarm
	// takenOver are the calls that go on with no request of Codex's. Nothing says that one has been
	// joined or stopped, so all are dropped when that may have happened. More progress brings one back.
	takenOver []*takenOverCall
}

type takenOverCall struct {
	item     item
	activity activity
}

func (l *statusLine) activityOfTakenOver(key item) *activity {
	at := slices.IndexFunc(l.takenOver, func(c *takenOverCall) bool { return c.item == key })
	if at < 0 {
		at = len(l.takenOver)
		l.takenOver = append(l.takenOver, &takenOverCall{item: key})
	}
	return &l.takenOver[at].activity
}

// dropTakenOverLocked takes the calls that were taken over out of a thread's status line. t may be nil.
func (s *session) dropTakenOverLocked(t *thread) {
	if t != nil && t.status.takenOver != nil {
		t.status.takenOver = nil
		s.updateStatusLocked(t)
	}
}

// showsProgress reports whether the client is sent the frames of made-up hooks for jobs and progress.
func (s *session) showsProgress() bool {
	return s.options.Progress || s.options.terminal && !s.oneTurn
}

// progressed takes a tool's progress, or a command's last line of output.
func (s *session) progressed(p protocol.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.activityOfLocked(p)
	if a == nil {
		return
	}
	a.tool = cmp.Or(p.Tool, a.tool)
	if p.FromOutput {
		a.lastLine = p.Message
	} else {
		a.progress = p.Message
	}
	s.updateStatusLocked(s.nearestLoadedLocked(p.ThreadID))
}

func (s *session) printed(p protocol.Progress) {
	p.FromOutput = true
	s.progressed(p)
}

// activityOfLocked returns nil for a call that has ended.
func (s *session) activityOfLocked(p protocol.Progress) *activity {
	if job := s.runningJobLocked(p.Job); job != nil {
		return &job.activity
	}
	key := item{p.TurnID, cmp.Or(p.ParentCallID, p.CallID)}
	if t := s.nearestLoadedLocked(p.ThreadID); t != nil && p.TakenOver {
		return t.status.activityOfTakenOver(key)
	}
	if c := s.waitingCallLocked(p.ThreadID, key); c != nil {
		c.activity.tool = cmp.Or(c.activity.tool, c.tool)
		return &c.activity
	}
	return nil
}

// waitingCallLocked returns a call that has had no reply, or nil.
func (s *session) waitingCallLocked(threadID string, key item) *call {
	if t := s.threads[threadID]; t != nil {
		for _, c := range t.calls {
			if c.item == key && !c.replied {
				return c
			}
		}
	}
	return nil
}

// updateStatusLocked brings a thread's status line up to date. t may be nil. The line is
// worked out anew from the calls and jobs that run, so none that has ended stays in it.
func (s *session) updateStatusLocked(t *thread) {
	if t == nil || !s.showsProgress() || s.suspended {
		return
	}
	text := statusText(s.activitiesLocked(t))
	switch {
	case text == t.status.text:
	case text == "":
		s.clearStatusLocked(t)
	case !t.status.pause.isSet():
		s.showStatusLocked(t, text)
		s.setAlarmLocked(&t.status.pause, s.options.statusPause, func() { s.updateStatusLocked(t) })
	}
}

func (s *session) showStatusLocked(t *thread, text string) {
	switch {
	case t.status.runID == "":
		t.status.runID = s.newRunIDLocked()
	case s.options.terminal:
		s.endOldRunLocked(t)
		t.status.oldRunID = t.status.runID
		t.status.runID = s.newRunIDLocked()
		s.setAlarmLocked(&t.status.handover, s.options.revealDelay, func() { s.endOldRunLocked(t) })
	}
	t.status.text = text
	s.sendHookLocked(methodHookStarted, t.id, members{"id": t.status.runID, "status": "running", "statusMessage": text})
}

func (s *session) clearStatusLocked(t *thread) {
	s.endOldRunLocked(t)
	s.endRunLocked(t, t.status.runID)
	t.status.runID = ""
	t.status.text = ""
}

func (s *session) endOldRunLocked(t *thread) {
	t.status.handover.stop()
	s.endRunLocked(t, t.status.oldRunID)
	t.status.oldRunID = ""
}

func (s *session) endRunLocked(t *thread, runID string) {
	if runID != "" {
		s.sendHookLocked(methodHookCompleted, t.id, members{"id": runID, "status": "completed"})
	}
}

// showStatusAgainLocked is for the start and end of a turn, and a resume, at which the
// terminal UI forgets the hooks that run.
func (s *session) showStatusAgainLocked(t *thread) {
	s.clearStatusLocked(t)
	t.status.pause.stop()
	s.updateStatusLocked(t)
}

func (s *session) activitiesLocked(t *thread) (all []activity) {
	if t.unsubscribed || s.threads[t.id] != t {
		return nil
	}
	for _, c := range t.calls {
		if c.activity.text() != "" && !c.replied && !c.dropped {
			all = append(all, c.activity)
		}
	}
	for _, c := range t.status.takenOver {
		all = append(all, c.activity)
	}
	for _, job := range s.jobsOfLocked(t) {
		all = append(all, job.activity)
	}
	return all
}

func statusText(activities []activity) string {
	shown := activities[:min(len(activities), statusEntries)]
	var entries []string
	for _, a := range shown {
		entry := a.tool + ": " + cmp.Or(a.text(), "running")
		entries = append(entries, asOneRow(entry, statusWidth/len(shown)))
	}
	if more := len(activities) - len(shown); more > 0 {
		entries = append(entries, fmt.Sprintf("%d more", more))
	}
	return strings.Join(entries, " | ")
}

// asOneRow makes a tool's text safe to show in a row of that many columns.
func asOneRow(text string, width int) string {
	const bytesPerColumn = 16 // It bounds the work on a long text.
	text = firstBytes(text, width*bytesPerColumn)
	text = protocol.Printable(strings.Join(strings.Fields(text), " "))
	if textwrap.Width(text) <= width {
		return text
	}
	used := 0
	for at, r := range text {
		used += textwrap.Width(string(r))
		if used >= width {
			text = text[:at]
			break
		}
	}
	return text + "…"
}

// showLineLocked leaves a line about a job in the transcript of a client that is shown progress.
func (s *session) showLineLocked(threadID, text string) {
	if s.showsProgress() && !s.suspended {
		s.sendLineLocked(threadID, protocol.Printable(text))
	}
}

// showNoteLocked leaves a line in the terminal UI's transcript. That UI only counts warnings.
func (s *session) showNoteLocked(threadID, text string) {
	if s.options.terminal {
		s.sendLineLocked(threadID, text)
	}
}

func (s *session) sendLineLocked(threadID, text string) {
	entries := []members{{"kind": "warning", "text": "toolsidecar: " + text}}
	run := members{"id": s.newRunIDLocked(), "status": "completed", "entries": entries}
	s.sendHookLocked(methodHookCompleted, threadID, run)
}

func (s *session) newRunIDLocked() string { return strings.Trim(s.newIDLocked(), `"`) }

// sendHookLocked fills in the other members that Codex's schema requires of a hook's run.
func (s *session) sendHookLocked(method, threadID string, run members) {
	if s.muted[method] {
		return
	}
	self, _ := os.Executable() // The UI does not show it.
	whole := members{
		"displayOrder":  0,
		"eventName":     "preToolUse",
		"executionMode": "sync",
		"handlerType":   "command",
		"scope":         "turn",
		"sourcePath":    self,
		"startedAt":     time.Now().Unix(),
		"entries":       []members{},
	}
	maps.Copy(whole, run)
	s.toClient.Send(request("", method, members{"threadId": threadID, "turnId": nil, "run": whole}))
}
