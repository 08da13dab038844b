package proxy

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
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
	// form is set while the client is asked to fill one in.
	form *elicit.Form
}

// text is the question as a person reads it.
func (p *prompt) text() string {
	return strings.Join(slices.DeleteFunc([]string{p.objection, p.Title, p.Body}, func(s string) bool { return s == "" }), "\n\n")
}

func (s *session) requested(interaction protocol.Interaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasEnded() {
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
	t.prompts[p.ID] = p
	s.showLocked(p)
}

func (s *session) settled(settled protocol.Settled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.threads[settled.ThreadID]; t != nil && t.prompts[settled.ID] != nil {
		s.withdrawLocked(t.prompts[settled.ID])
		delete(t.prompts, settled.ID)
	}
}

// showLocked asks the client. A request that is still out keeps its id, as
// Codex's own do through a resume.
func (s *session) showLocked(p *prompt) {
	if p.requestID == "" {
		p.requestID = s.newIDLocked()
		s.prompts[p.requestID] = p
	}
	if p.Kind == protocol.KindForm {
		p.form = elicit.FormOf(p.Schema, s.options.terminal)
	}
	if p.form != nil {
		s.toClient.put(requestLine(p.requestID, methodElicitation, elicitationOf(p)))
	} else {
		s.toClient.put(requestLine(p.requestID, methodUserInput, userInputOf(p)))
	}
}

// showAgainLocked is for a client that has resumed a thread, and may have
// forgotten its prompts.
func (s *session) showAgainLocked(t *thread) {
	for _, p := range slices.SortedFunc(maps.Values(t.prompts), func(a, b *prompt) int { return cmp.Compare(a.order, b.order) }) {
		if !p.answering {
			p.tries = 0
			s.showLocked(p)
		}
	}
}

// withdrawLocked tells the client that a request is over, as Codex does also
// for one that the client has answered.
func (s *session) withdrawLocked(p *prompt) {
	if p.requestID == "" {
		return
	}
	if !s.muted[methodRequestResolved] {
		s.toClient.put(requestLine("", methodRequestResolved, struct {
			ThreadID  string         `json:"threadId"`
			RequestID jsontext.Value `json:"requestId"`
		}{p.ThreadID, jsontext.Value(p.requestID)}))
	}
	delete(s.prompts, p.requestID)
	p.requestID = ""
}

// answeredLocked takes the client's response to a prompt. One that comes after
// the prompt was withdrawn means nothing.
func (s *session) answeredLocked(f frame) {
	p := s.prompts[f.id]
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
	read := readUserInput
	if p.form != nil {
		read = readElicitation
	}
	if answer, err := read(p, result); err != nil {
		s.askAgainLocked(p, err)
	} else {
		s.resolveLocked(p, answer)
	}
}

func (s *session) resolveLocked(p *prompt, answer protocol.Answer) {
	p.answering, answer.By = true, s.client
	s.rt.Resolve(protocol.ResolveParams{ID: p.ID, ThreadID: p.ThreadID, Answer: answer}).Then(func(_ protocol.Resolved, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		t := s.threads[p.ThreadID]
		if t == nil || t.prompts[p.ID] != p || s.hasEnded() {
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
	s.withdrawLocked(p)
	p.objection = protocol.Printable("That answer was not accepted: " + cause.Error())
	s.showLocked(p)
}

func (s *session) leaveOpenLocked(p *prompt, cause error) {
	s.withdrawLocked(p)
	s.warnLocked(p.ThreadID, "the client gave no answer to a question of %s (%v); it stays open for `toolsidecar answer %s%s`", p.Tool, cause, p.ID, s.options.AnswerFlags)
}
