package persist

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has what is kept and read only so that people can look back.

// EntryID returns the id by which a person names the record.
func (r *Record) EntryID() string { return protocol.EntryPrefix + strconv.FormatInt(r.ID, 10) }

// ParseEntryID is the reverse of [Record.EntryID]. It returns 0 for any other text.
func ParseEntryID(text string) int64 {
	digits, found := strings.CutPrefix(text, protocol.EntryPrefix)
	id, err := strconv.ParseUint(digits, 10, 63)
	if !found || err != nil {
		return 0
	}
	return int64(id)
}

// Times returns how long the call has been waiting or ready, and how long its tool has run.
func (r *Record) Times(now time.Time) (waited, ran time.Duration) {
	end := r.MovedAt
	if r.Open() {
		end = now
	}
	waited = r.Waited
	if r.Parked() {
		waited += max(end.Sub(r.MovedAt), 0)
	}
	if !r.BeganAt.IsZero() {
		ran = max(end.Sub(r.CreatedAt)-waited-r.Untimed, 0)
	}
	return waited, ran
}

// CallFilter picks records of the journal. A field that is zero does not narrow them.
type CallFilter struct {
	// Agent matters only in a store that sees all agents.
	Agent          string
	ThreadID, Tool string
	State          protocol.CallState
	Since          time.Time
	// OnlyStored leaves out each noted [Failure].
	OnlyStored bool
}

// ListCalls reads the journal. It passes over malformed records.
type ListCalls struct {
	command
	CallFilter
	// It lists the first Limit calls that follow the ID After. They come oldest first, unless NewestFirst is set.
	After       int64
	Limit       int
	NewestFirst bool
	// With no After, a Latest over 0 says that all but that many of the last calls are left out.
	Latest int

	Records []*Record
}

func (c *ListCalls) run(tx *transaction) error {
	c.Records = tx.ListCalls(c)
	for _, r := range c.Records {
		tx.loadHistory(r)
	}
	return nil
}

// loadHistory completes a record for the journal.
func (tx *transaction) loadHistory(r *Record) {
	tx.loadChildren(r)
	if r.ApprovedBy == "" && !r.Parked() && r.State != protocol.CallCancelled {
		return
	}
	questions, malformed := tx.Questions(r.ID)
	approvals := slices.DeleteFunc(questions, func(i Interaction) bool { return !i.ApprovesCall() })
	if len(approvals) == 0 {
		r.Remembered = r.ApprovedBy != "" && malformed == nil
		return
	}
	// The record itself names who approved only once the call has gone on.
	answer := approvals[len(approvals)-1].Answer
	if r.ApprovedBy == "" && answer != nil && answer.Action == protocol.Submit {
		r.ApprovedBy = answer.By
	}
}

// ReadStory reads a call with its questions and, if it is a program, its calls.
type ReadStory struct {
	command
	Reference Reference

	// Record has all of its Interactions.
	Record *Record
	// Program is the one that made it, or nil.
	Program *Record
	// Calls are its first [protocol.MaxPage]. They have the start of their results, and no long arguments.
	Calls []*Record
}

func (c *ReadStory) run(tx *transaction) (err error) {
	c.Calls = nil
	if c.Record, err = tx.findCall(c.Reference); err != nil {
		return err
	}
	r := c.Record
	tx.loadHistory(r)
	if r.Nested() {
		c.Program, _, err = tx.CallByKey(r.Parent)
		tx.Skip(err)
	}
	children := tx.Children(r.Key)
	for child := range tx.records(children[:min(len(children), protocol.MaxPage)]) {
		if len(child.Arguments)+len(child.Edited) > maxQuoted {
			child.omitArguments("they are long, so only the call's own entry has them")
		}
		child.abridge()
		c.Calls = append(c.Calls, child)
	}
	r.Interactions, err = tx.Questions(r.ID)
	return err
}

func (r *Record) omitArguments(why string) {
	r.Arguments = []byte("{}")
	r.Edited = nil
	r.Omitted = why
}

// SumCalls adds up the journal, by agent and then by tool.
type SumCalls struct {
	command
	CallFilter

	Totals []protocol.CallTotals
}

// KeptFailures is how many noted failures a store keeps for an agent. The oldest make room.
const KeptFailures = 10_000

// Failure is a call that has failed without having been stored: it had no effects, or it never got so far.
type Failure struct {
	// Call has a Key that no request has, so no call ever finds it.
	Call    Call
	Outcome Outcome
	// Omitted says why the call's arguments are left out, if they are.
	Omitted     string
	CancelledBy string
	// Count is how many calls it stands for.
	Count           int
	Ran             bool
	SentAt, EndedAt time.Time
}

// NoteFailures puts failures into the journal. One whose key is there already gets its new count and end.
type NoteFailures struct {
	command
	Failures []Failure
}

func (c *NoteFailures) run(tx *transaction) error {
	added := false
	for _, failure := range c.Failures {
		stored, malformed := tx.lockCall(failure.Call.Key)
		if malformed != nil {
			continue
		}
		var before Record
		if stored != nil {
			before = *stored
		}
		added = added || stored == nil
		after := failure.record()
		after.ID = before.ID
		tx.SaveCall(before, &after)
	}
	if added { // A flood mostly only counts, and a trim reads all that are kept.
		tx.TrimFailures(KeptFailures)
	}
	return nil
}

// record returns a record that has ended and has no owner, so that no event changes it.
func (f Failure) record() Record {
	r := Record{
		Call:        f.Call,
		State:       f.Outcome.State,
		Result:      f.Outcome.Result,
		Delivery:    Done,
		Noted:       f.Count,
		CancelledBy: f.CancelledBy,
		CreatedAt:   toMillisecond(f.SentAt),
		MovedAt:     toMillisecond(f.EndedAt),
	}
	if f.CancelledBy != "" {
		r.Reason = protocol.ReasonCancelled
	}
	if f.Ran {
		r.BeganAt = f.SentAt
	}
	if f.Omitted != "" {
		r.omitArguments(f.Omitted)
	}
	return r
}
