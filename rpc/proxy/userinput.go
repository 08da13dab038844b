package proxy

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
)

// The labels of a prompt's options. A refusal goes first, since Enter takes the
// first.
const (
	labelDeny     = "Deny"
	labelApprove  = "Approve"
	labelRemember = "Approve for the rest of this thread"
	labelSubmit   = "Submit"
)

// What the terminal UI adds to an answer: a mark on text that was typed, and
// the option that stands for it.
const (
	notePrefix = "user_note: "
	labelOther = "None of the above"
)

// questionID names the one question of a prompt.
const questionID = "answer"

type userInputParams struct {
	ThreadID         string     `json:"threadId"`
	TurnID           string     `json:"turnId"`
	ItemID           string     `json:"itemId"`
	IsBlocking       bool       `json:"isBlocking"`
	AutoResolutionMs *int       `json:"autoResolutionMs"`
	Questions        []question `json:"questions"`
}

type question struct {
	ID       string    `json:"id"`
	Header   string    `json:"header"`
	Question string    `json:"question"`
	IsOther  bool      `json:"isOther"`
	IsSecret bool      `json:"isSecret"`
	Options  *[]option `json:"options"`
}

type option struct {
	Label       string `json:"label"`
	Description string `json:"description"`
}

type userInputResult struct {
	Answers map[string]struct {
		Answers []string `json:"answers"`
	} `json:"answers"`
}

// userInputOf words an approval, a text question, or a form that has no fields
// to show, which some clients would accept unseen as an elicitation.
func userInputOf(p *prompt) userInputParams {
	q := question{ID: questionID, Header: p.Tool, Question: p.text(), IsOther: p.Kind != protocol.KindApproval}
	var options []option
	switch p.Kind {
	case protocol.KindApproval:
		options = []option{
			{labelDeny, "Do not run it."},
			{labelApprove, "Run it this once."},
			{labelRemember, "Run it, and later calls of " + p.Tool + " with any arguments."},
		}
	case protocol.KindForm:
		q.Question += "\n\nTo give values, type a JSON object that fits: " + protocol.Printable(string(lenient.Encode(p.Schema)))
		options = []option{{labelDeny, "Give no answer."}, {labelSubmit, "Go on with no values."}}
	case protocol.KindText:
		for _, choice := range p.Choices {
			options = append(options, option{Label: choice})
		}
	}
	if options != nil {
		q.Options = &options
	}
	return userInputParams{ThreadID: p.ThreadID, TurnID: p.TurnID, ItemID: p.CallID, IsBlocking: true, Questions: []question{q}}
}

// readUserInput reads the client's answer. An empty one dismisses the question.
func readUserInput(p *prompt, raw jsontext.Value) (protocol.Answer, error) {
	result, err := lenient.Decode[userInputResult](raw)
	if err != nil {
		return protocol.Answer{}, errors.New(`it is not of the shape {"answers": {"` + questionID + `": {"answers": [TEXT]}}}`)
	}
	var picked, typed []string
	for _, entry := range result.Answers[questionID].Answers {
		offered := slices.Contains(p.Choices, entry)
		if note, ok := strings.CutPrefix(entry, notePrefix); ok && !offered {
			typed = append(typed, note)
		} else if entry != "" && (entry != labelOther || p.Kind == protocol.KindApproval || offered) {
			picked = append(picked, entry)
		}
	}
	choice, note := strings.Join(picked, "\n"), strings.Join(typed, "\n")
	switch {
	case choice == "" && note == "":
		return protocol.Answer{Action: protocol.Dismiss}, nil
	case p.Kind == protocol.KindText:
		return protocol.Answer{Action: protocol.Submit, Value: []byte(lenient.Encode(cmp.Or(note, choice)))}, nil
	case choice == labelDeny:
		return protocol.Answer{Action: protocol.Deny, Reason: note}, nil
	case p.Kind == protocol.KindForm:
		return readTypedObject(choice, note)
	case note == "" && (choice == labelApprove || choice == labelRemember): // a note may be a condition
		return protocol.Answer{Action: protocol.Submit, Remember: choice == labelRemember}, nil
	}
	return protocol.Answer{Action: protocol.Deny, Reason: cmp.Or(note, choice)}, nil
}

func readTypedObject(choice, note string) (protocol.Answer, error) {
	if choice == labelSubmit {
		choice = "{}"
	}
	value := jsontext.Value(cmp.Or(note, choice))
	if !value.IsValid() || value.Kind() != '{' {
		return protocol.Answer{}, errors.New("it is not a JSON object")
	}
	return protocol.Answer{Action: protocol.Submit, Value: []byte(value)}, nil
}
