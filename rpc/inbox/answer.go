package inbox

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/inbox/internal/form"
)

// field is a form's field with an id that no other on the page has.
type field struct {
	form.Field
	ID string
}

func fieldsOf(questionID string, f form.Form) []field {
	fields := make([]field, len(f.Fields))
	for i, one := range f.Fields {
		fields[i] = field{Field: one, ID: fmt.Sprintf("%s-%d", questionID, i)}
	}
	return fields
}

// answer records an answer, and responds with the question's outcome. It never takes the call over,
// since this process has no tools.
func (h *handler) answer(w http.ResponseWriter, r request) error {
	question, err := h.rt.Interaction(r.PathValue("id")).Wait(r.Context())
	if errors.Is(err, protocol.NotFound) {
		return h.tooLate(w, r, "Your answer was not taken.")
	} else if err != nil {
		return err
	}
	answer, err := answerOf(question, r.PostForm)
	if err != nil {
		return protocol.Errorf(protocol.InvalidInput, "%v", err)
	}
	answer.By = r.by()
	resolved, err := h.rt.Answer(protocol.ResolveParams{ID: question.ID, Answer: answer}).Wait(r.Context())
	switch {
	case errors.Is(err, protocol.Conflict):
		return h.tooLate(w, r, "Your answer was not taken.")
	case err != nil:
		return err
	case resolved.Outcome == protocol.AlreadyAccepted:
		return h.tooLate(w, r, "Yours was the same, and came second.")
	}
	return h.sendPart(w, http.StatusOK, "outcome", ownOutcome(question, answer, resolved))
}

// tooLate tells a person who or what settled the question before them.
func (h *handler) tooLate(w http.ResponseWriter, r request, detail string) error {
	c, err := h.cardOf(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if c.Outcome == nil {
		return protocol.Errorf(protocol.Conflict, "the call has changed, and your answer was not taken")
	}
	c.Outcome.Detail = strings.TrimSpace(detail + " " + c.Outcome.Detail)
	return h.sendPart(w, http.StatusConflict, "outcome", c.Outcome)
}

// answerOf reads a submitted form. Nothing is approved unless the form says so.
func answerOf(q protocol.Interaction, sent url.Values) (answer protocol.Answer, err error) {
	answer.Action = protocol.Submit
	switch intent := sent.Get("intent"); {
	case intent == "deny":
		answer.Action = protocol.Deny
		answer.Reason = strings.ToValidUTF8(strings.TrimSpace(sent.Get("reason")), "\uFFFD")
	case intent == "approve" && q.Kind == protocol.KindApproval:
		answer.Remember = sent.Has("remember")
	case intent == "edit" && q.Approval != nil:
		answer.Arguments, err = editedArguments(q, sent)
	case intent == "answer" && q.Kind == protocol.KindText:
		answer.Value, err = textOf(q, sent)
	case intent == "answer" && q.Kind == protocol.KindForm:
		answer.Value, err = form.Ask(q.Schema).Read(sent)
	default:
		err = fmt.Errorf("%.40q is no way to answer this question", intent)
	}
	return answer, err
}

func textOf(q protocol.Interaction, sent url.Values) ([]byte, error) {
	if !sent.Has("choice") {
		return jsontext.AppendQuote(nil, strings.ReplaceAll(sent.Get("text"), "\r\n", "\n"))
	}
	index, err := strconv.Atoi(sent.Get("choice"))
	if err != nil || index < 0 || index >= len(q.Choices) {
		return nil, errors.New("the question has no such choice")
	}
	return jsontext.AppendQuote(nil, q.Choices[index])
}

// editedArguments returns nil if the person has changed nothing.
func editedArguments(q protocol.Interaction, sent url.Values) ([]byte, error) {
	editor := form.Edit(q.Approval.InputSchema, q.Arguments)
	if sent.Has(form.WholeName) {
		editor = form.EditWhole(q.Arguments)
	}
	edited, err := editor.Read(sent)
	switch {
	case err != nil:
		return nil, err
	case jsontext.Value(edited).Kind() != '{': // The runtime would take null for no edit, and run the original.
		return nil, errors.New("the arguments must be a JSON object")
	case bytes.Equal(compact(edited), compact(q.Arguments)):
		return nil, nil
	}
	return edited, nil
}

func compact(valid []byte) []byte {
	value := jsontext.Value(valid).Clone()
	_ = value.Compact()
	return value
}

// editor responds with the form that edits a call. Given that form, it responds with one that has
// the same edits as JSON.
func (h *handler) editor(w http.ResponseWriter, r request) error {
	q, err := h.rt.Interaction(r.PathValue("id")).Wait(r.Context())
	if err != nil {
		return err
	}
	if q.Approval == nil {
		return protocol.Errorf(protocol.InvalidInput, "this question has no arguments to edit")
	}
	f := form.Edit(q.Approval.InputSchema, q.Arguments)
	if r.PostForm.Get("intent") == "edit" {
		edited, err := f.Read(r.PostForm)
		if err != nil {
			return protocol.Errorf(protocol.InvalidInput, "%v", err)
		}
		f = form.EditWhole(edited)
	}
	return h.sendPart(w, http.StatusOK, "editor", struct {
		ID      string
		IsWhole bool
		Fields  []field
	}{q.ID, f.IsWhole(), fieldsOf(q.ID, f)})
}
