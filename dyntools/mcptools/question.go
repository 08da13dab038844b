package mcptools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// elicitation is a server's question: a form to fill in, or a link to open.
type elicitation struct {
	Mode            string          `json:"mode"`
	Message         string          `json:"message"`
	RequestedSchema json.RawMessage `json:"requestedSchema"`
	URL             string          `json:"url"`
}

type inputRequest struct {
	Method string      `json:"method"`
	Params elicitation `json:"params"`
}

type answer struct {
	Action  string          `json:"action"`
	Content json.RawMessage `json:"content,omitzero"`
}

// linkForm has a field, since some clients accept a form with none by themselves.
const linkForm = `{"type":"object","properties":{"done":{"type":"boolean","title":"I have opened the link, and am done there"}},"required":["done"]}`

// ask puts a question to a person. Only their own no becomes a decline: a call
// that is stopped gets an error, and the server no answer.
func (r *remote) ask(ctx context.Context, call *dyntools.Call, e elicitation) (answer, error) {
	var reply answer
	var err error
	switch e.Mode {
	case "", "form":
		reply, err = r.askForm(ctx, call, e)
	case "url":
		reply, err = r.askLink(ctx, call, e)
	default:
		err = fmt.Errorf("it has the unknown mode %.40q", e.Mode)
	}
	if declined, ok := errors.AsType[*dyntools.DeclinedError](err); ok && declined.Action == protocol.Deny {
		return answer{Action: "decline"}, nil
	} else if ok {
		return answer{Action: "cancel"}, nil
	}
	return reply, err
}

func (r *remote) askForm(ctx context.Context, call *dyntools.Call, e elicitation) (answer, error) {
	form, err := mendSchema(e.RequestedSchema, forAnswers)
	if err != nil {
		return answer{}, fmt.Errorf("its form: %w", err)
	}
	value, err := call.AskForm(ctx, cmp.Or(e.Message, "The MCP server "+r.server.Name+" asks for input."), form)
	return answer{Action: "accept", Content: value}, err
}

// askLink shows a link. Nothing here opens it.
func (r *remote) askLink(ctx context.Context, call *dyntools.Call, e elicitation) (answer, error) {
	if !isWebAddress(e.URL) {
		return answer{}, errors.New("its link is not an http or https URL")
	}
	title := fmt.Sprintf("The MCP server %s asks you to open this link:\n%s\n\n%s", r.server.Name, e.URL, e.Message)
	value, err := call.AskForm(ctx, title, json.RawMessage(linkForm))
	var form struct {
		Done bool `json:"done"`
	}
	if err != nil || decode(value, &form) != nil || !form.Done {
		return answer{Action: "decline"}, err
	}
	return answer{Action: "accept"}, nil
}

// visit shows the links that an older server wants opened before it takes a call.
// The call has reached the server, so making it again is left to the model.
func (r *remote) visit(ctx context.Context, call *dyntools.Call, refused *jsonrpc.Error) (dyntools.Result, error) {
	var data struct {
		Elicitations []elicitation `json:"elicitations"`
	}
	opening := fmt.Sprintf("The MCP server %s failed the call: %s", r.server.Name, refused.Message)
	if decode(refused.Data, &data) != nil || len(data.Elicitations) == 0 {
		return dyntools.Failure("%s", opening), nil
	}
	for _, e := range data.Elicitations {
		e.Mode = "url"
		if reply, err := r.ask(ctx, call, e); err != nil {
			return dyntools.Failure("%s\nIts link could not be shown: %v", opening, err), ctx.Err()
		} else if reply.Action != "accept" {
			return dyntools.Failure("%s\nThe person did not open its link.", opening), nil
		}
	}
	return dyntools.Failure("%s\nThe person has now opened its link, so make the call again.", opening), nil
}

// question is an older server's request, on its way to the call that it is for.
type question struct {
	elicitation
	id       jsonrpc.ID
	exchange *exchange
	ctx      context.Context
	end      context.CancelFunc
}

// elicit hands a question to its call. The request names none, so that is the
// call on whose stream it came, or else the only one that can be asking.
func (s *session) elicit(request *jsonrpc.Request, from *exchange) {
	q := &question{id: request.ID}
	if err := decode(request.Params, &q.elicitation); err != nil {
		s.post(refusal(q.id, jsonrpc.CodeInvalidParams, "The question is malformed: "+err.Error()))
	} else if why := s.assign(q, from); why != "" {
		s.post(refusal(q.id, jsonrpc.CodeInvalidRequest, why))
	}
}

// assign returns why a question is refused, or nothing. One for a call that was
// stopped is never answered, as the server could act on a refusal.
func (s *session) assign(q *question, from *exchange) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	suspects := []*exchange{from}
	if from == nil || from.request.Method != methodCall {
		suspects = s.suspectsLocked()
	}
	// A call that waits at a question is taken not to ask a second meanwhile.
	if free := slices.DeleteFunc(slices.Clone(suspects), func(x *exchange) bool { return x.asking > 0 }); len(free) > 0 {
		suspects = free
	}
	live := 0
	for _, x := range suspects {
		if x.ctx.Err() == nil {
			live++
		}
	}
	switch {
	case len(suspects) == 0:
		return "No call is running, so there is nobody to ask."
	case live == 0 && len(suspects) > 1:
		return ""
	case len(suspects) > 1:
		s.retired = s.retired || live < len(suspects) // the next try gets a server with no past
		return "The client cannot tell which of several calls this question is for, so it asked nobody. Make the call again, by itself."
	case s.questions[q.id] != nil:
		return "Another open question has this id."
	}
	q.exchange = suspects[0]
	q.ctx, q.end = context.WithCancel(q.exchange.ctx)
	select {
	case q.exchange.questions <- q:
		s.questions[q.id] = q
		q.exchange.asking++
		return ""
	default:
		q.end()
		return "The call has too many open questions."
	}
}

// suspectsLocked returns the calls that may be asking. A server need not obey a
// cancellation or say that it has, so those that were stopped count too, unless
// they are stuck at a question that will never be answered.
func (s *session) suspectsLocked() []*exchange {
	var suspects []*exchange
	for _, x := range s.exchanges {
		if x.request.Method == methodCall && (x.ctx.Err() == nil || x.asking == 0) {
			suspects = append(suspects, x)
		}
	}
	return suspects
}

// haunted reports whether a call that was stopped may still ask.
func (s *session) haunted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.suspectsLocked()) > 0
}

// withdraw ends a question that the server no longer waits on.
func (s *session) withdraw(id jsonrpc.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.questions[id]; q != nil {
		delete(s.questions, id)
		q.exchange.asking--
		q.end()
	}
}

func (s *session) reply(q *question, reply answer) error {
	s.withdraw(q.id)
	err := s.link.post(q.exchange.ctx, &jsonrpc.Response{ID: q.id, Result: encode(reply)})
	if q.exchange.ctx.Err() != nil {
		return nil // the result has overtaken the acknowledgement
	}
	return err
}
