// Package prompts follows open questions while a door puts them to its host. It
// asks again after an answer that does not fit, gives up after too many, and
// withdraws a request that is no longer wanted. The door words and sends them.
package prompts

import (
	"errors"
	"slices"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// State is a question and how it stands with the host. A door's prompt embeds it.
type State struct {
	protocol.Interaction
	// RequestID names the request that shows the question, while one is out.
	RequestID string
	// Objection tells the person what was wrong with their last answer.
	Objection string
	// Answering says that the runtime has an answer, and has not yet judged it.
	Answering bool
	// Tries counts the answers that were refused.
	Tries int

	owner any
}

func (s *State) state() *State { return s }

// Prompt is a pointer to a struct that embeds [State].
type Prompt interface {
	comparable
	state() *State
}

// Machine holds a door's prompts. Set its exported fields before use, and hold Lock
// when calling its methods. It holds Lock when it calls the door's functions.
type Machine[P Prompt] struct {
	Lock sync.Locker
	// MaxTries bounds how often a question is put to a host that answers it wrongly,
	// as one with no person behind it may do without end.
	MaxTries int
	// Resolve gives an answer to the runtime.
	Resolve func(protocol.ResolveParams) *dyntools.Pending[protocol.Resolved]
	// AskAgain puts a prompt to the host once more.
	AskAgain func(P)
	// GiveUp leaves a prompt to be answered elsewhere. It gets the last answer's fault.
	GiveUp func(P, error)
	// Withdrawn tells the host that the prompt's request is over.
	Withdrawn func(P)

	byQuestion map[string]P
	byRequest  map[string]P
	byOwner    map[any][]P
}

// Add takes a new prompt, and drops any earlier one for the same question. The owner
// is what the door groups prompts by, such as a call or a thread.
func (m *Machine[P]) Add(owner any, p P) {
	if m.byQuestion == nil {
		m.byQuestion = map[string]P{}
		m.byRequest = map[string]P{}
		m.byOwner = map[any][]P{}
	}
	s := p.state()
	m.Drop(s.ID)
	s.owner = owner
	m.byQuestion[s.ID] = p
	m.byOwner[owner] = append(m.byOwner[owner], p)
}

// Get returns a question's prompt, or nil.
func (m *Machine[P]) Get(questionID string) P { return m.byQuestion[questionID] }

// Of returns an owner's prompts, oldest first, in a slice that the caller may keep.
func (m *Machine[P]) Of(owner any) []P { return slices.Clone(m.byOwner[owner]) }

// Asked notes the request that shows a prompt.
func (m *Machine[P]) Asked(p P, requestID string) {
	p.state().RequestID = requestID
	m.byRequest[requestID] = p
}

// AskedBy returns the prompt that a request shows, or nil if it has been withdrawn.
func (m *Machine[P]) AskedBy(requestID string) P { return m.byRequest[requestID] }

// EndRequest forgets a prompt's request without telling the host.
func (m *Machine[P]) EndRequest(p P) {
	delete(m.byRequest, p.state().RequestID)
	p.state().RequestID = ""
}

// Withdraw ends a prompt's request, if one is out, and tells the host.
func (m *Machine[P]) Withdraw(p P) {
	if p.state().RequestID != "" {
		m.Withdrawn(p)
		m.EndRequest(p)
	}
}

// Drop withdraws and forgets a question's prompt, if there is one.
func (m *Machine[P]) Drop(questionID string) {
	p, ok := m.byQuestion[questionID]
	if !ok {
		return
	}
	m.Withdraw(p)
	delete(m.byQuestion, questionID)
	owner := p.state().owner
	m.byOwner[owner] = slices.DeleteFunc(m.byOwner[owner], func(other P) bool { return other == p })
	if len(m.byOwner[owner]) == 0 {
		delete(m.byOwner, owner)
	}
}

// DropAll drops an owner's prompts.
func (m *Machine[P]) DropAll(owner any) {
	for _, p := range m.Of(owner) {
		m.Drop(p.state().ID)
	}
}

// Answer passes an answer to the runtime. The prompt is dropped once its question
// is closed, by this answer or another. If the answer is refused, it is asked again.
func (m *Machine[P]) Answer(p P, answer protocol.Answer) {
	s := p.state()
	s.Answering = true
	m.Resolve(protocol.ResolveParams{ID: s.ID, Answer: answer}).Then(func(_ protocol.Resolved, err error) {
		m.Lock.Lock()
		defer m.Lock.Unlock()
		switch {
		case m.byQuestion[s.ID] != p: // It has been dropped or replaced meanwhile.
		case err == nil || errors.Is(err, protocol.Conflict) || errors.Is(err, protocol.NotFound):
			m.Drop(s.ID)
		default:
			s.Answering = false
			m.Refuse(p, err)
		}
	})
}

// Refuse rejects an answer, and asks again unless the tries are used up.
func (m *Machine[P]) Refuse(p P, cause error) {
	if m.Object(p, cause) {
		m.AskAgain(p)
	}
}

// Object is [Machine.Refuse] for a door that asks several questions again in one
// message. It reports whether this one is to be among them.
func (m *Machine[P]) Object(p P, cause error) bool {
	s := p.state()
	s.Tries++
	if s.Tries >= m.MaxTries {
		m.GiveUp(p, cause)
		return false
	}
	s.Objection = protocol.Printable("That answer was not accepted: " + cause.Error())
	return true
}
