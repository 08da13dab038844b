package mcpserver

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// maxTries is how often a question is put to a host that answers it wrongly.
const maxTries = 3

// codexDeclined is the reason of a decline from Codex, whose own looks just like a
// person's.
const codexDeclined = "Codex declined the question, and perhaps no person saw it: " +
	"under the approval policy `never` it declines all questions by itself. " +
	"The user can choose another policy, or run `toolsidecar mcp --ask inbox` and answer with `toolsidecar answer`."

// prompt is an open question of a call, or of a call that its program made.
type prompt struct {
	prompts.State
	call *call
	// wrapped is set if a wrapped server asks it.
	wrapped *wrappedQuestion
	// round is the request that was answered with this question, until the host is back.
	round *request
	// inInbox says that the host is not asked, or no longer.
	inInbox bool

	// These describe how it was last asked.
	host host
	out  outlet
	key  string // its name in a round
	form *elicit.Form
	own  bool // the form is decisionForm or answerForm
	link bool // it was no form, but a link to open
}

func (p *prompt) due() bool { return p.RequestID == "" && p.round == nil && !p.Answering && !p.inInbox }

func (s *server) newPrompts() *prompts.Machine[*prompt] {
	return &prompts.Machine[*prompt]{
		Lock:     &s.mu,
		MaxTries: maxTries,
		Resolve:  s.rt.Answer,
		AskAgain: func(p *prompt) { s.advanceLocked(p.call) },
		GiveUp: func(p *prompt, _ error) {
			s.leaveInInboxLocked(p, fmt.Errorf("the host gave no valid answer in %d tries", maxTries))
		},
		Withdrawn: func(p *prompt) {
			const reason = "the question no longer waits for this answer"
			notify(p.out, methodCancelled, cancelledParams{jsontext.Value(p.RequestID), reason})
		},
	}
}

func (s *server) requested(question protocol.Interaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.calls[callName{question.ThreadID, cmp.Or(question.ParentCallID, question.CallID)}]
	switch old := s.prompts.Get(question.ID); {
	case question.Job != "":
		s.jobAskedLocked(question)
	case c == nil:
		s.prompts.Drop(question.ID)
	case old == nil || old.call != c: // A retry takes the question of the earlier call along.
		s.prompts.Add(c, &prompt{State: prompts.State{Interaction: question}, call: c, wrapped: wrappedOf(question)})
		s.advanceLocked(c)
	}
}

func (s *server) settled(settled protocol.Settled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.prompts.Get(settled.ID)
	if p != nil && settled.Outcome == protocol.Accepted && p.round != nil && len(p.call.waiting) == 0 {
		s.betweenRounds[p.call.digest] = p.call
		p.call.answeredElsewhere = true
	}
	s.prompts.Drop(settled.ID)
}

// askLocked puts a call's questions to the host, once a request can carry them.
func (s *server) askLocked(c *call) {
	if len(c.waiting) == 0 {
		return
	}
	r := c.waiting[0]
	if c.roots != nil {
		s.askRootsLocked(r)
		return
	}
	var together []*prompt
	for _, p := range s.prompts.Of(c) {
		switch {
		case !p.due():
		case s.options.Inbox:
			s.leaveInInboxLocked(p, nil)
		case !r.host.elicits && !p.isLinkFor(r.host):
			s.leaveInInboxLocked(p, errors.New("the host shows no forms"))
		case !r.host.usesRounds():
			s.prompts.Asked(p, strconv.Quote(s.newIDLocked()))
			p.out = r.out
			params := p.show(r.host, s.options.AnswerFlags)
			send(r.out, wire.Message{ID: p.RequestID, Method: methodElicit, Params: encode(params)})
		case !c.hasRounds():
			s.leaveInInboxLocked(p, fmt.Errorf("the result of %s cannot be a question", c.method))
		case !s.answerEarlyLocked(p, r.host):
			together = append(together, p)
		}
	}
	if together != nil {
		s.sendQuestionsLocked(r, together)
	}
}

func (s *server) leaveInInboxLocked(p *prompt, cause error) {
	p.inInbox = true
	const notice = "a question of %s waits for %s, and `toolsidecar inbox%s` shows all of it"
	text := fmt.Sprintf(notice, p.Tool, s.answerCommand(p.ID), s.options.AnswerFlags)
	s.options.Log.Warn().Err(cause).Msg(text)
	reportLocked(p.call, text+": "+p.Title)
}

func (s *server) answerCommand(questionID string) string {
	return "`toolsidecar answer " + questionID + s.options.AnswerFlags + "`"
}

// elicitedLocked takes the host's response to an elicitation. One that comes after the
// elicitation was withdrawn means nothing, and nor does one from another client.
func (s *server) elicitedLocked(f message) {
	p := s.prompts.AskedBy(wire.Key(f.ID))
	if p == nil || p.call.client != f.from {
		return
	}
	s.prompts.EndRequest(p)
	switch {
	case f.Fault != nil:
		s.prompts.Object(p, f.Fault)
	case f.Error.Kind() == '{' || f.Result == nil:
		e, _ := wire.Decode[jsonrpc.Error](f.Error) // A malformed error has no message.
		s.leaveInInboxLocked(p, fmt.Errorf("the host's elicitation failed: %.200q", e.Message))
	default:
		s.answerLocked(p, f.Result)
	}
	s.advanceLocked(p.call)
}

func (s *server) answerLocked(p *prompt, response jsontext.Value) {
	answer, declined, err := p.read(response)
	if err != nil {
		s.prompts.Object(p, err)
		return
	}
	if declined && p.host.isCodex() {
		answer.Reason = codexDeclined
		p.call.codexDeclined = true
		s.options.Log.Warn().Str("tool", p.Tool).Msg(codexDeclined)
	}
	answer.By = p.host.name
	s.prompts.Answer(p, answer)
}
