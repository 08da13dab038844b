package prompts

import (
	"errors"
	"slices"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

type prompt struct{ State }

func TestLifeOfAPrompt(t *testing.T) {
	var told []string
	m := &Machine[*prompt]{
		MaxTries:  2,
		AskAgain:  func(p *prompt) { told = append(told, "ask: "+p.Objection) },
		GiveUp:    func(_ *prompt, cause error) { told = append(told, "give up: "+cause.Error()) },
		Withdrawn: func(p *prompt) { told = append(told, "withdraw "+p.RequestID) },
	}
	add := func(owner, questionID, requestID string) *prompt {
		p := &prompt{State{Interaction: protocol.Interaction{ID: questionID}}}
		m.Add(owner, p)
		m.Asked(p, requestID)
		return p
	}
	first := add("a", "q", "1")
	m.Refuse(first, errors.New("no"))
	m.Refuse(first, errors.New("still no"))
	moved := add("b", "q", "2")
	answered := add("b", "r", "3")
	if m.AskedBy("1") != nil || m.AskedBy("2") != moved || len(m.Of("a")) != 0 || !slices.Equal(m.Of("b"), []*prompt{moved, answered}) {
		t.Errorf("the question did not move: %+v", m)
	}
	m.EndRequest(answered)
	m.DropAll("b")
	want := []string{"ask: That answer was not accepted: no", "give up: still no", "withdraw 1", "withdraw 2"}
	if !slices.Equal(told, want) {
		t.Errorf("the door was told %q", told)
	}
	if len(m.byQuestion)+len(m.byRequest)+len(m.byOwner) != 0 {
		t.Errorf("something is still held: %+v", m)
	}
}
