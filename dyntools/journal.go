package dyntools

import (
	"cmp"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Calls lists the journal, oldest first.
func (rt *Runtime) Calls(params protocol.CallListParams) *Pending[protocol.CallList] {
	after, limit, err := pageOf(params.ListParams)
	if err := cmp.Or(params.Check(), err); err != nil {
		return refused[protocol.CallList](rt, err)
	}
	rt.updateJournal()
	list := &persist.ListCalls{
		CallFilter:  filterOf(params),
		After:       after,
		Limit:       limit + 1,
		NewestFirst: params.NewestFirst,
		Latest:      params.Latest,
	}
	return query(rt, nil, list, func() protocol.CallList {
		page := protocol.CallList{Calls: rt.shaper.wireRecords(list.Records[:min(limit, len(list.Records))])}
		if len(list.Records) > limit {
			page.NextCursor = cursor(list.Records[limit-1].ID)
		}
		return page
	})
}

// CallTotals sums up what [Runtime.Calls] would list on all of its pages, by agent and then by tool.
func (rt *Runtime) CallTotals(params protocol.CallListParams) *Pending[[]protocol.CallTotals] {
	rt.updateJournal()
	sum := &persist.SumCalls{CallFilter: filterOf(params)}
	return query(rt, params.Check(), sum, func() []protocol.CallTotals { return sum.Totals })
}

// CallStory returns all that the journal has of a call. id is as in [protocol.CancelParams].
func (rt *Runtime) CallStory(id string) *Pending[protocol.CallStory] {
	rt.updateJournal()
	read := &persist.ReadStory{Reference: persist.Reference{ID: id}}
	return query(rt, protocol.CheckID("id", id), read, func() protocol.CallStory {
		story := protocol.CallStory{
			Call:      rt.shaper.wireRecord(read.Record, time.Now()),
			Questions: []protocol.AskedQuestion{},
			Calls:     rt.shaper.wireRecords(read.Calls),
		}
		if read.Program != nil {
			story.Program = read.Program.EntryID()
		}
		for _, i := range read.Record.Interactions {
			story.Questions = append(story.Questions, protocol.AskedQuestion{
				Interaction: engine.WireInteraction(i, read.Record),
				Answer:      i.Answer,
				Reason:      i.Reason,
				SettledAt:   i.SettledAt,
			})
		}
		return story
	})
}

// updateJournal queues what a read of the journal should see.
func (rt *Runtime) updateJournal() {
	rt.failures.Flush()
	rt.reconcile()
}

func filterOf(params protocol.CallListParams) persist.CallFilter {
	return persist.CallFilter{
		Agent:      params.Agent,
		ThreadID:   params.ThreadID,
		Tool:       params.Tool,
		State:      params.State,
		Since:      params.Since,
		OnlyStored: params.OnlyStored,
	}
}

func (s shaper) wireRecords(records []*persist.Record) []protocol.CallRecord {
	now := time.Now()
	calls := make([]protocol.CallRecord, len(records))
	for i, r := range records {
		calls[i] = s.wireRecord(r, now)
	}
	return calls
}

func (s shaper) wireRecord(r *persist.Record, now time.Time) protocol.CallRecord {
	waited, ran := r.Times(now)
	wire := protocol.CallRecord{
		Agent:            r.Agent,
		ThreadID:         r.ThreadID,
		TurnID:           r.TurnID,
		CallID:           r.CallID,
		Tool:             r.Tool,
		Cwd:              r.Cwd,
		Arguments:        r.Arguments,
		EditedArguments:  r.Edited,
		ArgumentsOmitted: r.Omitted,
		Caller:           r.Caller,
		State:            r.State,
		Reason:           r.Reason,
		Ruling:           r.Ruling,
		ApprovedBy:       r.ApprovedBy,
		DeniedBy:         r.DeniedBy,
		CancelledBy:      r.CancelledBy,
		Remembered:       r.Remembered,
		OwnSecrets:       r.OwnSecrets,
		CreatedAt:        r.CreatedAt,
		WaitedMS:         waited.Milliseconds(),
		RanMS:            ran.Milliseconds(),
	}
	if r.ID != 0 {
		wire.ID = r.EntryID()
	}
	if r.Noted > 1 {
		wire.Count = r.Noted
	}
	if r.IsJob() {
		wire.Job = r.Job.ID
	}
	if r.State.Ended() {
		o := s.cited(r)
		o.Edited = nil // The entry has that apart.
		wire.Result = new(wireResult(o, nil, ""))
		wire.EndedAt = r.MovedAt
		wire.Unheard = r.Started && r.Delivery != persist.Done
	}
	return wire
}
