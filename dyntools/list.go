package dyntools

import (
	"cmp"
	"strconv"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Interactions lists the open questions of all processes, oldest first.
func (rt *Runtime) Interactions(params protocol.ListParams) *Pending[protocol.InteractionList] {
	after, limit, err := pageOf(params)
	if err := cmp.Or(params.Check(), err); err != nil {
		return refused[protocol.InteractionList](rt, err)
	}
	rt.reconcile() // It is a command of its own, so that a state that cannot be written can still be listed.
	list := &persist.ListQuestions{Agent: params.Agent, ThreadID: params.ThreadID, After: after, Limit: limit + 1}
	return query(rt, nil, list, func() protocol.InteractionList {
		page := protocol.InteractionList{Interactions: []protocol.Interaction{}}
		for _, q := range list.Questions[:min(limit, len(list.Questions))] {
			page.Interactions = append(page.Interactions, engine.WireInteraction(q.Interaction, q.Record))
		}
		if len(list.Questions) > limit {
			page.NextCursor = cursor(list.Questions[limit-1].Interaction.Seq)
		}
		return page
	})
}

// Interaction returns a question, open or not.
func (rt *Runtime) Interaction(id string) *Pending[protocol.Interaction] {
	find := &persist.FindQuestion{Reference: persist.Reference{ID: id}}
	found := func() protocol.Interaction { return engine.WireInteraction(find.Interaction, find.Record) }
	return query(rt, protocol.CheckID("id", id), find, found)
}

// pageOf returns where a page starts, and how long it is.
func pageOf(params protocol.ListParams) (after int64, limit int, err error) {
	last, err := strconv.ParseUint(cmp.Or(params.Cursor, "0"), 10, 63)
	if err != nil {
		return 0, 0, protocol.Errorf(protocol.InvalidInput, "cursor is not the nextCursor of a page")
	}
	return int64(last), min(cmp.Or(params.Limit, 100), protocol.MaxPage), nil
}

func cursor(last int64) *string { return new(strconv.FormatInt(last, 10)) }
