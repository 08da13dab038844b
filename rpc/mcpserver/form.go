package mcpserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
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
	RequestedSchema elicit.Schema `json:"requestedSchema,omitzero"`
	URL             string        `json:"url,omitempty"`
	ElicitationID   string        `json:"elicitationId,omitempty"`
}

// These are the forms of a question that brings no fields. Each has a required field
// with no default, since some hosts accept an empty form unseen.
const (
	decisionForm = `{"required": ["decision"], "properties": {
		"decision": {"type": "string", "title": "Decision", "enum": %s},
		"reason": {"type": "string", "title": "Reason", "description": "If you deny it, what the model should know."}}}`
	answerForm = `{"required": ["answer"], "properties": {
		"answer": {"type": "string", "title": "Answer", "description": %s}}}`
)

// ownFields is what was put into one of those forms.
type ownFields struct {
	Decision string  `json:"decision"`
	Reason   string  `json:"reason"`
	Answer   *string `json:"answer"`
}

// show returns the question as an elicitation. flags are those that `toolsidecar inbox` needs.
func (p *prompt) show(h host, flags string) elicitParams {
	p.host = h
	p.link = p.isLinkFor(h)
	if p.link {
		p.form = &elicit.Form{}
		p.own = false
		return p.showLink(h)
	}
	p.form = p.fields(h)
	p.own = p.form == nil
	if p.own {
		p.form = elicit.FormOf(p.ownForm(), false)
	}
	message := p.signed(elicit.Paragraphs(p.Objection, p.Title, p.Body))
	message = elicit.LeadWithSize(message, "toolsidecar inbox"+flags)
	params := elicitParams{Message: message, RequestedSchema: p.form.Schema}
	if h.revision >= sinceRichForms {
		params.Mode = "form"
	}
	return params
}

// signed tells the person whose words a message has, unless they are the runtime's own.
func (p *prompt) signed(message string) string {
	if p.Kind == protocol.KindApproval {
		return message
	}
	return elicit.Paragraphs(message, "Asked by the tool "+p.Tool+".")
}

func (p *prompt) ownForm() []byte {
	description := ""
	switch {
	case p.decides():
		return fmt.Appendf(nil, decisionForm, encode(p.decisions()))
	case p.Kind == protocol.KindForm:
		description = "A JSON object, such as {}, that fits " + string(p.Schema)
	case len(p.Choices) > 0:
		description = "Suggestions: " + strings.Join(p.Choices, ", ")
	}
	return fmt.Appendf(nil, answerForm, encode(description))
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
	if p.link && answer.Action == protocol.Submit {
		answer.Value = []byte(linkOpened)
	}
	if err != nil || answer.Action != protocol.Submit || !p.own {
		return answer, answer.Action == protocol.Deny, err
	}
	filled, err := wire.Decode[ownFields](answer.Value)
	if err != nil {
		return answer, false, errors.New("the fields take text")
	}
	switch {
	case p.decides():
		answer, err = p.readDecision(filled)
		if p.IsConfirmation() && answer.Action == protocol.Submit {
			answer.Value = []byte("{}")
		}
	case filled.Answer == nil:
		err = errors.New("the field answer is missing")
	case p.Kind == protocol.KindText:
		answer.Value = []byte(encode(*filled.Answer))
	default:
		answer, err = elicit.TypedObject(*filled.Answer)
	}
	return answer, false, err
}

func (p *prompt) readDecision(filled ownFields) (protocol.Answer, error) {
	switch {
	case !slices.Contains(p.decisions(), filled.Decision):
		return protocol.Answer{}, fmt.Errorf("decision must be one of %q", p.decisions())
	case filled.Decision == decisionDeny:
		return protocol.Answer{Action: protocol.Deny, Reason: filled.Reason}, nil
	case strings.TrimSpace(filled.Reason) != "": // It may be a condition, and nothing would enforce it.
		return protocol.Answer{}, errors.New("only a denial takes a reason. Leave it empty, or deny")
	}
	return protocol.Answer{Action: protocol.Submit, Remember: filled.Decision == decisionRemember}, nil
}
