package proxy

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// maxTries is how often a question is put to a client that answers it wrongly.
const maxTries = 5

// prompt is an open question, as it is shown on one thread.
type prompt struct {
	prompts.State
	// form is set if the answer is asked for as an elicitation.
	form *elicit.Form
	// notice is set if the question is no tool's, but asks for trust in a config.
	notice *dyntools.ConfigNotice

	// page is what the request shows.
	page page
	// position is a place in the prompt's pages. All before it has been shown.
	position int
}

// text is the question as a person reads it.
func (p *prompt) text() string {
	if p.Kind == protocol.KindForm && p.form == nil {
		schema := protocol.Printable(string(wire.Encode(p.Schema)))
		return elicit.Paragraphs(p.origin(), p.Title, p.Body, "To give values, type a JSON object that fits: "+schema)
	}
	return elicit.Paragraphs(p.origin(), p.Title, p.Body)
}

// origin says who asks the question of a job or of a program's call, since no such call is in view.
func (p *prompt) origin() string {
	switch {
	case p.Job != "":
		return fmt.Sprintf("From %s, in the background (%s):", p.Tool, p.Job)
	case p.ParentCallID != "" && p.Kind != protocol.KindApproval:
		return fmt.Sprintf("From %s, which a program has called:", p.Tool)
	}
	return ""
}

// outlivesTurns reports whether the question belongs to no turn, as a job's does.
func (p *prompt) outlivesTurns() bool { return p.Job != "" || p.notice != nil }

// command returns the command that shows the question in a terminal.
func (p *prompt) command(flags string) string {
	if p.notice != nil {
		return p.notice.Question.Command
	}
	return "toolsidecar inbox" + flags
}

// showsForm reports whether the request is an elicitation.
func (p *prompt) showsForm() bool { return p.form != nil && p.page.takesAnswer() }

func (s *session) newPrompts() *prompts.Machine[*prompt] {
	return &prompts.Machine[*prompt]{
		Lock:      &s.mu,
		MaxTries:  maxTries,
		Resolve:   s.rt.Resolve,
		AskAgain:  s.requeueLocked,
		GiveUp:    s.leaveOpenLocked,
		Withdrawn: s.withdrawnLocked,
	}
}

// askLocked puts a question to the client, unless it is already showing.
func (s *session) askLocked(question protocol.Interaction) {
	if s.suspended {
		return
	}
	if s.options.Inbox {
		s.logWaiting(question)
		return
	}
	// A repeat of the call may have moved the question to another thread or turn.
	if old := s.prompts.Get(question.ID); old != nil && old.ThreadID == question.ThreadID {
		showing := old.RequestID != "" && old.TurnID == question.TurnID && old.CallID == question.CallID
		if showing || old.Answering {
			return
		}
	}
	p := &prompt{State: prompts.State{Interaction: question}}
	if p.Kind == protocol.KindForm {
		p.form = elicit.FormOf(p.Schema, s.options.terminal)
	}
	s.prompts.Add(s.threadLocked(p.ThreadID), p)
	s.showLocked(p)
}

// logWaiting is a warning, since that is the least that the log shows by default.
func (s *session) logWaiting(question protocol.Interaction) {
	const notice = "a question of %s waits for `toolsidecar answer %s%s`, and `toolsidecar inbox%[3]s` shows all of it"
	s.options.Log.Warn().
		Str("id", question.ID).
		Str("thread", question.ThreadID).
		Str("title", fmt.Sprintf("%.200s", question.Title)).
		Msg(fmt.Sprintf(notice, question.Tool, question.ID, s.options.AnswerFlags))
}

// showLocked asks the client. A request that is still out keeps its id, as
// Codex's own do through a resume.
func (s *session) showLocked(p *prompt) {
	if p.RequestID == "" {
		s.prompts.Asked(p, s.newIDLocked())
		s.layOutLocked(p)
	}
	if p.showsForm() {
		s.toClient.Send(request(p.RequestID, methodElicitation, elicitationOf(p)))
	} else {
		s.toClient.Send(request(p.RequestID, methodUserInput, userInputOf(p)))
	}
}

// showAgainLocked repeats a thread's prompts after a resume, since the client may have
// forgotten them.
func (s *session) showAgainLocked(t *thread) {
	for _, p := range s.prompts.Of(t) {
		if !p.Answering {
			p.Tries = 0
			s.showLocked(p)
		}
	}
}

// askForJobsAgainLocked replaces the prompts of a thread's jobs, and those for trust, with new ones.
func (s *session) askForJobsAgainLocked(t *thread) {
	for _, p := range s.prompts.Of(t) {
		if p.outlivesTurns() && p.RequestID != "" && !p.Answering {
			s.prompts.Withdraw(p)
			s.showLocked(p)
		}
	}
}

// withdrawnLocked tells the client that a request is over, as Codex does also
// for one that the client has answered.
func (s *session) withdrawnLocked(p *prompt) {
	if !s.muted[methodRequestResolved] {
		params := members{"threadId": p.ThreadID, "requestId": jsontext.Value(p.RequestID)}
		s.toClient.Send(request("", methodRequestResolved, params))
	}
}

// answeredLocked takes the client's response to a prompt. One that comes after
// the prompt was withdrawn means nothing.
func (s *session) answeredLocked(f wire.Frame) {
	p := s.prompts.AskedBy(f.ID)
	if p == nil || p.Answering {
		return
	}
	result, err := resultOf[jsontext.Value](f)
	if err != nil {
		s.leaveOpenLocked(p, err)
		return
	}
	if p.showsForm() {
		answer, err := p.form.Read(result)
		s.takeAnswerLocked(p, answer, err)
		return
	}
	r, err := readReply(p, result)
	if err != nil {
		s.prompts.Refuse(p, err)
	} else if !s.turnPageLocked(p, r) {
		answer, err := r.answerTo(p)
		s.takeAnswerLocked(p, answer, err)
	}
}

// takeAnswerLocked passes an answer on, unless it could not be read or agrees to
// something that was not all shown.
func (s *session) takeAnswerLocked(p *prompt, answer protocol.Answer, unreadable error) {
	switch {
	case unreadable != nil:
		s.prompts.Refuse(p, unreadable)
	case answer.Action == protocol.Submit && s.cutOff(p):
		s.requeueLocked(p)
	default:
		s.resolveLocked(p, answer)
	}
}

func (s *session) resolveLocked(p *prompt, answer protocol.Answer) {
	if p.notice != nil {
		s.answerTrustLocked(p, answer)
		return
	}
	answer.By = s.client
	if answer.Action == protocol.Dismiss {
		s.dismissed[p.ID] = true
	}
	s.prompts.Answer(p, answer)
}

func (s *session) leaveOpenLocked(p *prompt, cause error) {
	s.prompts.Withdraw(p)
	if p.notice != nil {
		s.answerTrustLocked(p, protocol.Answer{Action: protocol.Dismiss})
		return
	}
	const warning = "the client gave no answer to a question of %s (%v); " +
		"it stays open for `toolsidecar inbox%s`, which shows it, or `toolsidecar answer %s%s`"
	flags := s.options.AnswerFlags
	s.warnLocked(p.ThreadID, warning, p.Tool, cause, flags, p.ID, flags)
}

// questionRequested picks the thread on which a question is shown. A client shows
// only the prompts of loaded threads, and a resume loads no sub-agent, so such an
// agent's question goes to its nearest loaded ancestor.
func (s *session) questionRequested(interaction protocol.Interaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded := s.loadedAncestorsLocked(interaction.ThreadID)
	switch {
	case len(loaded) == 0 && interaction.Job != "": // It comes again when a client resumes the thread.
		return
	case len(loaded) > 0 && loaded[0].id != interaction.ThreadID:
		loaded[0].adopt(&interaction)
	case len(loaded) > 1 && !s.options.Inbox: // The terminal UI gives no sign of another agent's prompt.
		const note = "a sub-agent waits for your answer about %s. Switch to it with /subagents to see the question"
		s.showNoteLocked(loaded[len(loaded)-1].id, fmt.Sprintf(note, interaction.Tool))
	}
	s.askLocked(interaction)
}

// adopt moves a sub-agent's question to this thread.
func (t *thread) adopt(interaction *protocol.Interaction) {
	if !slices.Contains(t.unloadedAgents, interaction.ThreadID) {
		t.unloadedAgents = append(t.unloadedAgents, interaction.ThreadID)
	}
	interaction.ThreadID = t.id
	interaction.Title = "From a sub-agent: " + interaction.Title
}

// questionSettled withdraws a question's prompt, wherever it is shown. A person who
// answers after an interrupt wants the work to go on, so its outcome may start a turn.
// One who dismisses the question does not.
func (s *session) questionSettled(settled protocol.Settled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if settled.Outcome == protocol.Accepted && !s.dismissed[settled.ID] {
		for _, t := range s.loadedAncestorsLocked(settled.ThreadID) {
			s.allowWakesLocked(t)
		}
	}
	delete(s.dismissed, settled.ID)
	s.prompts.Drop(settled.ID)
}

// detachAgentsLocked lets go of the sub-agents' calls that were shown on a thread which
// Codex has unloaded. Its next resume takes them over again.
func (s *session) detachAgentsLocked(t *thread) {
	for _, id := range t.unloadedAgents {
		if s.threads[id] == nil { // Otherwise it has been loaded since.
			s.rt.UnloadThread(id)
		}
	}
}
