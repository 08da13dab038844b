package inbox

import (
	"context"
	"errors"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/inbox/internal/form"
)

const (
	questionsPerPage = 20
	// pageBudget bounds the bytes of the questions that a list shows whole. One that does not fit
	// has only a link to a page of its own, and nothing with which to answer it.
	pageBudget = 2 << 20
)

// card is a question on the page.
type card struct {
	protocol.Interaction
	// Shown says that the browser has the card. A question never changes, so only its heading is sent again.
	Shown bool
	// TooLarge says that the list has no room for it.
	TooLarge bool
	// Outcome is set once it is no longer open.
	Outcome *outcome
}

// Size returns about how many bytes the card has to show.
func (c card) Size() int {
	size := len(c.Title) + len(c.Schema)
	if c.Kind == protocol.KindApproval {
		size += len(c.Arguments)
	}
	for _, choice := range c.Choices {
		size += len(choice)
	}
	if c.Approval == nil {
		return size + len(c.Body)
	}
	for _, note := range c.Approval.Notes {
		size += len(note)
	}
	return size + len(c.Approval.Preview) + len(c.Approval.Covers)
}

// Folders returns where the call works.
func (c card) Folders() []string {
	if c.Approval != nil && len(c.Approval.Folders) > 0 {
		return c.Approval.Folders
	}
	if c.Cwd == "" {
		return nil
	}
	return []string{c.Cwd}
}

// Fields returns those of a form question.
func (c card) Fields() []field { return fieldsOf(c.ID, form.Ask(c.Schema)) }

// questions lists the open questions, oldest first, so that a new one moves no other. It also has the
// outcomes of those that the browser still shows as open.
func (h *handler) questions(r request, p *page) (string, error) {
	list, err := h.rt.Interactions(p.listParams(questionsPerPage)).Wait(r.Context())
	if err != nil {
		return "", err
	}
	shown := r.Form["shown"]
	shown = shown[:min(len(shown), 2*questionsPerPage)]
	var cards []card
	room := pageBudget
	for _, question := range list.Interactions {
		c := card{Interaction: question, Shown: slices.Contains(shown, question.ID)}
		c.TooLarge = c.Size() > room
		if !c.TooLarge {
			room -= c.Size()
		}
		cards = append(cards, c)
	}
	for _, id := range shown {
		if slices.ContainsFunc(cards, func(c card) bool { return c.ID == id }) {
			continue
		}
		c, err := h.cardOf(r.Context(), id)
		if err != nil {
			return "", err
		}
		c.Shown = true
		cards = append(cards, c)
	}
	p.Title = "Questions"
	p.Next = list.NextCursor
	p.Data = cards
	return "questions", nil
}

// question shows one question whole, whatever its size.
func (h *handler) question(r request, p *page) (string, error) {
	id := r.PathValue("id")
	c, err := h.cardOf(r.Context(), id)
	c.Shown = slices.Contains(r.Form["shown"], id)
	if err == nil && c.Kind == "" && !c.Shown {
		err = protocol.Errorf(protocol.NotFound, "there is no question %.80q", id)
	}
	p.Title = "Question"
	p.Data = c
	return "question", err
}

// cardOf returns a question, open or not. One that the journal no longer has comes with no Kind.
func (h *handler) cardOf(ctx context.Context, id string) (card, error) {
	story, err := h.rt.CallStory(id).Wait(ctx)
	if err != nil && !errors.Is(err, protocol.NotFound) {
		return card{}, err
	}
	for i, asked := range story.Questions {
		if asked.ID == id {
			return card{Interaction: asked.Interaction, Outcome: outcomeOf(asked, story.Questions[i+1:], story.Call)}, nil
		}
	}
	gone := &outcome{Tone: "cancelled", Text: "Already settled: this question is no longer stored."}
	return card{Interaction: protocol.Interaction{ID: id}, Outcome: gone}, nil
}
