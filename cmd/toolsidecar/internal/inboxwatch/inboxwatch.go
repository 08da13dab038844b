// Package inboxwatch finds out which questions are new and which are settled, from a list of the open
// ones. A change costs one short page however many are open, unless an old question was settled.
package inboxwatch

import (
	"context"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// pageSize bounds what is read again at each change: a list gives no cursor for its last page.
	pageSize = 50
	// restFactor is how many times as long as a search took the next one waits.
	restFactor = 10
)

// List returns a page of the open questions, oldest first.
type List func(context.Context, protocol.ListParams) (protocol.InteractionList, error)

// Question is what is kept of an open question.
type Question struct{ ID, ThreadID, Tool string }

// Events are told of each question once. An error of theirs ends the method that called them.
type Events struct {
	Asked   func(protocol.Interaction) error
	Settled func(Question) error
}

// Tracker knows the open questions.
type Tracker struct {
	list List
	// older are the questions up to the cursor, and latest those after it. Both are oldest first.
	older, latest []Question
	cursor        string
	nextSearch    time.Time
}

// New returns a tracker that knows no question yet.
func New(list List) *Tracker { return &Tracker{list: list} }

// ReadNew tells of the new questions, and of those among the latest that are settled.
func (t *Tracker) ReadNew(ctx context.Context, events Events) error {
	for {
		page, err := t.list(ctx, protocol.ListParams{Cursor: t.cursor, Limit: pageSize})
		if err != nil {
			return err
		}
		if err := t.replaceLatest(page.Interactions, events); err != nil || page.NextCursor == nil {
			return err
		}
		t.older = append(t.older, t.latest...)
		t.latest = nil
		t.cursor = *page.NextCursor
	}
}

// replaceLatest takes the page after the cursor. Those of the latest that are still open are all in it.
func (t *Tracker) replaceLatest(page []protocol.Interaction, events Events) error {
	before := t.latest
	t.latest = nil
	for _, question := range page {
		t.latest = append(t.latest, summarize(question))
	}
	for _, question := range before {
		if slices.Contains(t.latest, question) {
			continue
		}
		if err := events.Settled(question); err != nil {
			return err
		}
	}
	for _, question := range page {
		if slices.Contains(before, summarize(question)) {
			continue
		}
		if err := events.Asked(question); err != nil {
			return err
		}
	}
	return nil
}

func summarize(question protocol.Interaction) Question {
	return Question{ID: question.ID, ThreadID: question.ThreadID, Tool: question.Tool}
}

// FindSettled tells of the older questions that are settled. open is how many were open at some
// time after [Tracker.ReadNew]. It reads nothing if that is as many as it knows. After a search it
// rests, so that a large inbox takes a small share of the time. Call it again later in any case.
func (t *Tracker) FindSettled(ctx context.Context, open int, events Events) error {
	missing := len(t.older) + len(t.latest) - open
	began := time.Now()
	if missing <= 0 || began.Before(t.nextSearch) {
		return nil
	}
	settled, err := t.search(ctx, missing)
	if err != nil {
		return err
	}
	t.nextSearch = time.Now().Add(restFactor * time.Since(began))
	for _, question := range settled {
		if err := events.Settled(question); err != nil {
			return err
		}
	}
	return nil
}

// search takes the settled questions out of the older ones. It stops reading once it has enough.
func (t *Tracker) search(ctx context.Context, enough int) (settled []Question, err error) {
	var kept []Question
	unchecked := t.older
	params := protocol.ListParams{Limit: pageSize}
	for len(settled) < enough && len(unchecked) > 0 {
		page, err := t.list(ctx, params)
		if err != nil {
			return nil, err
		}
		var gone []Question
		kept, gone, unchecked = compare(kept, unchecked, page)
		settled = append(settled, gone...)
		if page.NextCursor != nil {
			params.Cursor = *page.NextCursor
		}
	}
	t.older = slices.Concat(kept, unchecked)
	return settled, nil
}

// compare walks a page beside the known questions that it should begin with. It adds those
// that it has to kept. Those that it passes over are gone, and the rest lie beyond it.
func compare(kept, known []Question, page protocol.InteractionList) (nowKept, gone, rest []Question) {
	for _, question := range page.Interactions {
		i := slices.Index(known, summarize(question))
		if i < 0 { // It is newer than all of them.
			return kept, append(gone, known...), nil
		}
		gone = append(gone, known[:i]...)
		kept = append(kept, known[i])
		known = known[i+1:]
	}
	if page.NextCursor == nil {
		return kept, append(gone, known...), nil
	}
	return kept, gone, known
}
