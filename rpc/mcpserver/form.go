package mcpserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
)

// The values of an approval's decision. Deny is first, since Enter takes the first.
const (
	decisionDeny     = "Deny"
	decisionApprove  = "Approve"
	decisionRemember = "Approve for this thread"
)

type elicitParams struct {
	Mode            string        `json:"mode,omitempty"`
	Message         string        `json:"message"`
	RequestedSchema elicit.Schema `json:"requestedSchema"`
}

// ownForm is the form of a question that brings no fields. Each has a required
// field with no default, since some hosts accept an empty form unseen.
type ownForm struct {
	Properties ownFields[*ownField] `json:"properties"`
	Required   []string             `json:"required"`
}

// ownFields are the fields of an ownForm, or what was put into them.
type ownFields[T any] struct {
	Decision T `json:"decision,omitzero"`
	Reason   T `json:"reason,omitzero"`
	Answer   T `json:"answer,omitzero"`
}

type ownField struct {
	Type        string   `json:"type"`
	Title       string   `json:"title"`
	Description string   `json:"description,omitempty"`
	Enum        []string `json:"enum,omitempty"`
}

// show words the question for a host. flags are those that `toolsidecar inbox` needs.
func (p *prompt) show(h host, flags string) elicitParams {
	if p.host, p.form = h, nil; p.Kind == protocol.KindForm {
		p.form = h.formOf(p.Schema)
	}
	if p.own = p.form == nil; p.own {
		p.form = elicit.FormOf(encode(p.ownForm()), false)
	}
	message := elicit.Paragraphs(p.Objection, p.Title, p.Body)
	if p.Kind != protocol.KindApproval { // its words are the tool's own, or another server's
		message = elicit.Paragraphs(message, "Asked by the tool "+p.Tool+".")
	}
	params := elicitParams{Message: elicit.LeadWithSize(message, flags), RequestedSchema: p.form.Schema}
	if h.revision >= sinceRichForms {
		params.Mode = "form"
	}
	return params
}

func (p *prompt) ownForm() (form ownForm) {
	if p.decides() {
		form.Required = []string{"decision"}
		form.Properties.Decision = &ownField{Type: "string", Title: "Decision", Enum: p.decisions()}
		form.Properties.Reason = &ownField{Type: "string", Title: "Reason", Description: "If you deny it, what the model should know."}
		return form
	}
	answer := &ownField{Type: "string", Title: "Answer"}
	if p.Kind == protocol.KindForm {
		answer.Description = "A JSON object, such as {}, that fits " + string(p.Schema)
	} else if len(p.Choices) > 0 {
		answer.Description = "Suggestions: " + strings.Join(p.Choices, ", ")
	}
	form.Required, form.Properties.Answer = []string{"answer"}, answer
	return form
}

// decides reports whether the question takes only a yes or a no.
func (p *prompt) decides() bool { return p.Kind == protocol.KindApproval || p.IsConfirmation() }

func (p *prompt) decisions() []string {
	if p.call.oneConversation && p.CanRemember() {
		return []string{decisionDeny, decisionApprove, decisionRemember}
	}
	return []string{decisionDeny, decisionApprove}
}

// read turns the host's response into an answer. declined says that the host
// refused the form as a whole.
func (p *prompt) read(response jsontext.Value) (answer protocol.Answer, declined bool, err error) {
	answer, err = p.form.Read(response)
	if err != nil || answer.Action != protocol.Submit || !p.own {
		return answer, answer.Action == protocol.Deny, err
	}
	filled, err := lenient.Decode[ownFields[*string]](answer.Value)
	if err != nil {
		return answer, false, errors.New("the fields take text")
	}
	if p.decides() {
		if answer, err = p.readDecision(filled); p.IsConfirmation() && answer.Action == protocol.Submit {
			answer.Value = []byte("{}")
		}
	} else {
		answer.Value, err = p.readText(filled.Answer)
	}
	return answer, false, err
}

func (p *prompt) readDecision(filled ownFields[*string]) (protocol.Answer, error) {
	switch {
	case filled.Decision == nil || !slices.Contains(p.decisions(), *filled.Decision):
		return protocol.Answer{}, fmt.Errorf("decision must be one of %q", p.decisions())
	case *filled.Decision != decisionDeny && filled.Reason != nil && strings.TrimSpace(*filled.Reason) != "":
		// It may be a condition, which nothing would honour.
		return protocol.Answer{}, errors.New("only a denial takes a reason. Leave it empty, or deny")
	case *filled.Decision != decisionDeny:
		return protocol.Answer{Action: protocol.Submit, Remember: *filled.Decision == decisionRemember}, nil
	case filled.Reason != nil:
		return protocol.Answer{Action: protocol.Deny, Reason: *filled.Reason}, nil
	}
	return protocol.Answer{Action: protocol.Deny}, nil
}

func (p *prompt) readText(text *string) ([]byte, error) {
	switch {
	case text == nil:
		return nil, errors.New("the field answer is missing")
	case p.Kind == protocol.KindText:
		return encode(*text), nil
	}
	if value := jsontext.Value(*text); value.Kind() != '{' || !value.IsValid() {
		return nil, errors.New("it is not a JSON object")
	}
	return []byte(*text), nil
}
