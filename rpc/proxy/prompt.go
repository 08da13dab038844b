package proxy

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// maxTries is how often a question is put to a client that answers it wrongly,
// as one with no person behind it may do without end.
const maxTries = 5

// prompt is an open question, and how it stands with the client.
type prompt struct {
	protocol.Interaction
	order int
	// requestID is empty while the client is not being asked.
	requestID string
	// answering says that the runtime has an answer and has not yet judged it.
	answering bool
	tries     int
	// objection says what was wrong with the last answer.
	objection string
	// form is set if the answer is asked for as an elicitation.
	form *elicit.Form

	// page is what the request shows.
	page page
	// position is a place in the prompt's pages. All before it has been shown.
	position    int
	resizeTimer *time.Timer
}

// text is the question as a person reads it.
func (p *prompt) text() string {
	if p.Kind == protocol.KindForm && p.form == nil {
		schema := protocol.Printable(string(lenient.Encode(p.Schema)))
		return elicit.Paragraphs(p.Title, p.Body, "To give values, type a JSON object that fits: "+schema)
	}
	return elicit.Paragraphs(p.Title, p.Body)
}

// showsForm reports whether the request is an elicitation.
func (p *prompt) showsForm() bool { return p.form != nil && p.page.takesAnswer() }

// askLocked puts a question to the client, unless it is already showing.
func (s *session) askLocked(interaction protocol.Interaction) {
	if s.door.Stopped() {
		return
	}
	if s.options.Inbox {
		s.options.Log.Info().Str("id", interaction.ID).Str("tool", interaction.Tool).Msg("a question waits in the inbox")
		return
	}
	t := s.threadLocked(interaction.ThreadID)
	if old := t.prompts[interaction.ID]; old != nil {
		if old.answering || old.requestID != "" && old.TurnID == interaction.TurnID && old.CallID == interaction.CallID {
			return
		}
		s.withdrawLocked(old) // a retry has moved it to another turn
	}
	p := &prompt{Interaction: interaction, order: s.lastID}
	if p.Kind == protocol.KindForm {
		p.form = elicit.FormOf(p.Schema, s.options.terminal)
	}
	t.prompts[p.ID] = p
	s.showLocked(p)
}

// dropPromptLocked withdraws and forgets a question's prompt, if the thread has it.
func (s *session) dropPromptLocked(t *thread, questionID string) {
	if p := t.prompts[questionID]; p != nil {
		s.withdrawLocked(p)
		delete(t.prompts, questionID)
	}
}

// showLocked asks the client. A request that is still out keeps its id, as
// Codex's own do through a resume.
func (s *session) showLocked(p *prompt) {
	if p.requestID == "" {
		p.requestID = s.newIDLocked()
		s.prompts[p.requestID] = p
		s.layOutLocked(p)
	}
	if p.showsForm() {
		s.toClient.Send(request(p.requestID, methodElicitation, elicitationOf(p)))
	} else {
		s.toClient.Send(request(p.requestID, methodUserInput, userInputOf(p)))
	}
}

// showAgainLocked is for a client that has resumed a thread, and may have
// forgotten its prompts.
func (s *session) showAgainLocked(t *thread) {
	for _, p := range promptsInOrder(t) {
		if !p.answering {
			p.tries = 0
			s.showLocked(p)
		}
	}
}

func promptsInOrder(t *thread) []*prompt {
	return slices.SortedFunc(maps.Values(t.prompts), func(a, b *prompt) int { return cmp.Compare(a.order, b.order) })
}

// withdrawLocked tells the client that a request is over, as Codex does also
// for one that the client has answered.
func (s *session) withdrawLocked(p *prompt) {
	if p.requestID == "" {
		return
	}
	if !s.muted[methodRequestResolved] {
		s.toClient.Send(notification(methodRequestResolved, struct {
			ThreadID  string         `json:"threadId"`
			RequestID jsontext.Value `json:"requestId"`
		}{p.ThreadID, jsontext.Value(p.requestID)}))
	}
	if p.resizeTimer != nil {
		p.resizeTimer.Stop()
	}
	delete(s.prompts, p.requestID)
	p.requestID = ""
}

// answeredLocked takes the client's response to a prompt. One that comes after
// the prompt was withdrawn means nothing.
func (s *session) answeredLocked(f wire.Frame) {
	p := s.prompts[f.ID]
	if p == nil || p.answering {
		return
	}
	result, err := resultOf[jsontext.Value](f)
	if err != nil {
		s.leaveOpenLocked(p, err)
		return
	}
	if result == nil {
		result = jsontext.Value("null")
	}
	if p.showsForm() {
		answer, err := readElicitation(p, result)
		s.takeAnswerLocked(p, answer, err)
		return
	}
	r, err := readReply(p, result)
	if err != nil {
		s.askAgainLocked(p, err)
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
		s.askAgainLocked(p, unreadable)
	case answer.Action == protocol.Submit && s.cutOff(p):
		s.requeueLocked(p)
	default:
		s.resolveLocked(p, answer)
	}
}

func (s *session) resolveLocked(p *prompt, answer protocol.Answer) {
	p.answering, answer.By = true, s.client
	s.rt.Resolve(protocol.ResolveParams{ID: p.ID, Answer: answer}).Then(func(_ protocol.Resolved, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		t := s.threads[p.ThreadID]
		if t == nil || t.prompts[p.ID] != p || s.door.Stopped() {
			return
		}
		if err == nil || errors.Is(err, protocol.Conflict) || errors.Is(err, protocol.NotFound) {
			s.withdrawLocked(p)
			delete(t.prompts, p.ID)
			return
		}
		p.answering = false
		s.askAgainLocked(p, err)
	})
}

func (s *session) askAgainLocked(p *prompt, cause error) {
	if p.tries++; p.tries >= maxTries {
		s.leaveOpenLocked(p, cause)
		return
	}
	p.objection = protocol.Printable("That answer was not accepted: " + cause.Error())
	s.requeueLocked(p)
}

func (s *session) leaveOpenLocked(p *prompt, cause error) {
	s.withdrawLocked(p)
	const warning = "the client gave no answer to a question of %s (%v); " +
		"it stays open for `toolsidecar inbox%s`, which shows it, or `toolsidecar answer %s%s`"
	flags := s.options.AnswerFlags
	s.warnLocked(p.ThreadID, warning, p.Tool, cause, flags, p.ID, flags)
}
