package proxy

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// The labels of a prompt's options. A refusal goes first, since Enter takes the
// first.
const (
	labelDeny     = "Deny"
	labelApprove  = "Approve"
	labelRemember = "Approve for the rest of this thread"
	labelTrust    = "Trust"
	labelSubmit   = "Submit"
	labelNext     = "Next page"
	labelPrevious = "Previous page"
	labelInbox    = "Leave it for the inbox"
)

// What the terminal UI adds to an answer: a mark on text that was typed, and
// the option that stands for it.
const (
	notePrefix = "user_note: "
	labelOther = "None of the above"
)

// questionID names the one question of a prompt.
const questionID = "answer"

type option struct {
	Label       string `json:"label"`
	Description string `json:"description"`
}

type userInputResult struct {
	Answers map[string]struct {
		Answers []string `json:"answers"`
	} `json:"answers"`
}

// userInputOf shows an approval, a text question, a page that is not a prompt's last,
// or a form that has no fields to show, which some clients would accept unseen as an
// elicitation.
func userInputOf(p *prompt) members {
	options := p.ownOptions()
	if p.takesText() {
		for _, choice := range p.Choices {
			options = append(options, option{Label: choice})
		}
	}
	question := members{
		"id":       questionID,
		"header":   p.Tool,
		"question": p.page.text,
		"isOther":  p.Kind != protocol.KindApproval && p.page.takesAnswer(),
		"isSecret": false,
		"options":  nil,
	}
	if options != nil {
		question["options"] = options
	}
	return members{
		"threadId":         p.ThreadID,
		"turnId":           p.TurnID,
		"itemId":           p.CallID,
		"isBlocking":       true,
		"autoResolutionMs": nil,
		"questions":        []members{question},
	}
}

// takesText reports whether any reply to the request is the answer to a text question.
func (p *prompt) takesText() bool { return p.Kind == protocol.KindText && p.page.takesAnswer() }

// ownOptions returns the options that are the proxy's own, and not a tool's choices.
// Among several pages the second option always turns the page, so that one press too
// many of its key agrees to nothing.
func (p *prompt) ownOptions() []option {
	if p.takesText() {
		return nil
	}
	options := []option{{labelDeny, "Give no answer."}}
	if p.notice != nil {
		options = []option{{labelDeny, "Leave the tools as they are."}}
	} else if p.Kind == protocol.KindApproval {
		options = []option{{labelDeny, "Do not run it."}}
	}
	if p.page.number < p.page.count {
		options = append(options, option{Label: labelNext})
	}
	if p.page.number > 1 {
		options = append(options, option{Label: labelPrevious})
	}
	switch {
	case p.page.forInbox && p.notice == nil:
		return append(options, option{Label: labelInbox})
	case !p.page.takesAnswer():
		return options
	case p.notice != nil:
		return append(options, option{labelTrust, "Use it from now on."})
	case p.Kind == protocol.KindForm:
		return append(options, option{labelSubmit, "Go on with no values."})
	}
	options = append(options, option{labelApprove, "Run it this once."})
	if p.CanRemember() {
		options = append(options, option{labelRemember, "For the calls named above."})
	}
	return options
}

func (p *prompt) offers(label string) bool {
	return slices.ContainsFunc(p.ownOptions(), func(o option) bool { return o.Label == label })
}

// agreesWith reports whether a label is a yes. Trust has a word of its own, so that a client which
// approves every call does not also trust every config.
func (p *prompt) agreesWith(label string) bool {
	if p.notice != nil {
		return label == labelTrust
	}
	return label == labelApprove || label == labelRemember
}

// reply is what a person picked among a request's options, and what they typed.
type reply struct{ choice, note string }

func readReply(p *prompt, raw jsontext.Value) (reply, error) {
	result, err := wire.Decode[userInputResult](raw)
	if err != nil {
		return reply{}, errors.New(`it is not of the shape {"answers": {"` + questionID + `": {"answers": [TEXT]}}}`)
	}
	var picked, typed []string
	for _, entry := range result.Answers[questionID].Answers {
		offered := slices.Contains(p.Choices, entry)
		note, isNote := strings.CutPrefix(entry, notePrefix)
		if isNote && !offered {
			typed = append(typed, note)
		} else if entry != "" && (entry != labelOther || p.Kind == protocol.KindApproval || offered) {
			picked = append(picked, entry)
		}
	}
	return reply{choice: strings.Join(picked, "\n"), note: strings.Join(typed, "\n")}, nil
}

// answerTo turns a reply into an answer. An empty one dismisses the question.
func (r reply) answerTo(p *prompt) (protocol.Answer, error) {
	switch {
	case r == reply{}:
		return protocol.Answer{Action: protocol.Dismiss}, nil
	case p.takesText():
		return protocol.Answer{Action: protocol.Submit, Value: []byte(wire.Encode(r.text()))}, nil
	case r.choice == labelDeny:
		return protocol.Answer{Action: protocol.Deny, Reason: r.note}, nil
	case !p.page.takesAnswer():
		return protocol.Answer{}, errors.New("not all of the question has been shown")
	case p.Kind == protocol.KindForm && r == reply{choice: labelSubmit}:
		return elicit.TypedObject("{}")
	case p.Kind == protocol.KindForm:
		return elicit.TypedObject(cmp.Or(r.note, r.choice))
	case !p.agreesWith(r.choice):
		return protocol.Answer{Action: protocol.Deny, Reason: cmp.Or(r.note, r.choice)}, nil
	case r.note != "": // It may be a condition, and nothing would enforce it.
		return protocol.Answer{}, errors.New("an approval takes no note. Approve it as it is, or deny it with the note")
	}
	return protocol.Answer{Action: protocol.Submit, Remember: r.choice == labelRemember}, nil
}

// text is the answer to a text question: the choice, the note, or both, each on its line.
func (r reply) text() string {
	if r.choice != "" && r.note != "" {
		return r.choice + "\n" + r.note
	}
	return r.choice + r.note
}

// elicitationOf returns the params of the request that shows a form.
func elicitationOf(p *prompt) members {
	return members{
		"threadId":        p.ThreadID,
		"turnId":          p.TurnID,
		"serverName":      "toolsidecar",
		"mode":            "form",
		"_meta":           nil,
		"message":         p.page.text,
		"requestedSchema": p.form.Schema,
	}
}
