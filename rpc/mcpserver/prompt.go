package mcpserver

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// maxTries is how often a question is put to a host that answers it wrongly, as
// one with no person behind it may do without end.
const maxTries = 3

// codexDeclined is the reason of a decline from Codex, whose own looks just like a
// person's.
const codexDeclined = "Codex declined the question, and perhaps no person saw it: under the approval policy `never` it declines all questions by itself. " +
	"The user can choose another policy, or run `toolsidecar mcp --ask inbox` and answer with `toolsidecar answer`."

// prompt is an open question, and how it stands with the host.
type prompt struct {
	protocol.Interaction
	call *call
	// While the host is being asked, one of these is set.
	elicitation jsontext.Value // the id of the request
	round       *request
	// host and form are those of the last asking.
	host host
	form *elicit.Form
	own  bool // the form is an ownForm

	answering bool // the runtime has an answer, and has not yet judged it
	inInbox   bool // the host is not asked, or no longer
	tries     int
	objection string // what was wrong with the last answer
}

func (p *prompt) due() bool {
	return p.elicitation == nil && p.round == nil && !p.answering && !p.inInbox
}

func (s *server) requested(interaction protocol.Interaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.ownerLocked(interaction.ThreadID, interaction.CallID)
	if old := s.prompts[interaction.ID]; old != nil {
		if old.call == c {
			return
		}
		s.dropLocked(old) // a retry has taken it along
	}
	if c != nil {
		p := &prompt{Interaction: interaction, call: c}
		s.prompts[p.ID], c.prompts = p, append(c.prompts, p)
		s.advanceLocked(c)
	}
}

func (s *server) settled(settled protocol.Settled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.prompts[settled.ID]
	if p == nil {
		return
	}
	if c := p.call; settled.Outcome == protocol.Accepted && p.round != nil && len(c.waiting) == 0 {
		s.left[c.work], c.overtaken = c, true
	}
	s.dropLocked(p)
}

func (s *server) dropPromptsLocked(c *call) {
	for len(c.prompts) > 0 {
		s.dropLocked(c.prompts[0])
	}
}

// dropLocked forgets a prompt, and withdraws its elicitation.
func (s *server) dropLocked(p *prompt) {
	delete(s.prompts, p.ID)
	p.call.prompts = slices.DeleteFunc(p.call.prompts, func(other *prompt) bool { return other == p })
	if p.elicitation != nil {
		delete(s.elicitations, string(p.elicitation))
		s.notify(methodCancelled, cancelledParams{p.elicitation, "the question no longer waits for this answer"})
	}
}

// askLocked puts a call's questions to the host, once a request can carry them.
func (s *server) askLocked(c *call) {
	if len(c.waiting) == 0 {
		return
	}
	r := c.waiting[0]
	var together []*prompt
	for _, p := range c.prompts {
		switch {
		case !p.due():
		case s.options.Inbox:
			s.leaveInInboxLocked(p, nil)
		case !r.host.elicits:
			s.leaveInInboxLocked(p, errors.New("the host shows no forms"))
		case r.host.usesRounds():
			together = append(together, p)
		default:
			p.elicitation = encode(s.newIDLocked())
			s.elicitations[string(p.elicitation)] = p
			params := p.show(r.host, s.options.AnswerFlags)
			s.door.Out.Send(wire.Message{ID: string(p.elicitation), Method: methodElicit, Params: encode(params)})
		}
	}
	if together != nil {
		s.sendRoundLocked(r, together)
	}
}

func (s *server) leaveInInboxLocked(p *prompt, cause error) {
	p.inInbox = true
	const notice = "a question of %s waits for %s, and `toolsidecar inbox%s` shows all of it"
	text := fmt.Sprintf(notice, p.Tool, s.answerCommand(p), s.options.AnswerFlags)
	s.options.Log.Warn().Err(cause).Msg(text)
	s.reportLocked(p.call, text+": "+p.Title)
}

func (s *server) answerCommand(p *prompt) string {
	return "`toolsidecar answer " + p.ID + s.options.AnswerFlags + "`"
}

// elicited takes the host's response to an elicitation. One that comes after the
// elicitation was withdrawn means nothing.
func (s *server) elicited(f wire.Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.elicitations[wire.Key(f.ID)]
	if p == nil {
		return
	}
	delete(s.elicitations, string(p.elicitation))
	switch p.elicitation = nil; {
	case f.Fault != nil:
		s.objectLocked(p, f.Fault)
	case f.Error.Kind() == '{' || f.Result == nil:
		e, _ := lenient.Decode[wireError](f.Error) // a malformed one says nothing
		s.leaveInInboxLocked(p, fmt.Errorf("the host's elicitation failed: %.200q", e.Message))
	default:
		s.answerLocked(p, f.Result)
	}
	s.advanceLocked(p.call)
}

func (s *server) answerLocked(p *prompt, response jsontext.Value) {
	answer, declined, err := p.read(response)
	if err != nil {
		s.objectLocked(p, err)
		return
	}
	if declined && p.host.isCodex() {
		answer.Reason, p.call.codexDeclined = codexDeclined, true
		s.options.Log.Warn().Str("tool", p.Tool).Msg(codexDeclined)
	}
	p.answering, answer.By = true, p.host.name
	s.rt.Answer(protocol.ResolveParams{ID: p.ID, ThreadID: p.ThreadID, Answer: answer}).Then(func(_ protocol.Resolved, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		// After a conflict the runtime settles the question with the other answer.
		if err != nil && !errors.Is(err, protocol.Conflict) && s.prompts[p.ID] == p {
			p.answering = false
			s.objectLocked(p, err)
			s.advanceLocked(p.call)
		}
	})
}

// objectLocked refuses an answer, so that the question is due again.
func (s *server) objectLocked(p *prompt, cause error) {
	p.objection = protocol.Printable("That answer was not accepted: " + cause.Error())
	if p.tries++; p.tries >= maxTries {
		s.leaveInInboxLocked(p, fmt.Errorf("the host gave no valid answer in %d tries", maxTries))
	}
}
