package persist

import (
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file holds the rule for repeats. A repeat is a call under a new identity
// that has the tool, arguments and folder of an earlier call in its lineage,
// where the model does not know how the earlier call ended.
//
//   - If the earlier call is still open, the repeat joins it.
//   - If it has an outcome and nothing else has happened, the repeat gets that outcome.
//   - Otherwise the repeat is refused, until the model has been told; see told.go.

// repeatWindow is how long after its end a call can still be repeated.
const repeatWindow = 24 * time.Hour

// RepeatError refuses a call because it repeats earlier ones.
type RepeatError struct {
	// Earlier are the calls that it repeats. All have ended.
	Earlier []*Record
}

func (*RepeatError) Error() string { return "the call repeats an earlier one" }

// These queries select the ids of the calls that a call may repeat. They take
// the parameters of [Tx.repeatArgs].
const (
	sameWork = `agent = ?1 AND work = ?4 AND lineage = ` + lineageOfThread

	// A call that this process stored and has not let go is still on its way to
	// the host, so the same call beside it is no repeat. Two ranges of origin keep
	// such calls from being scanned.
	unheardOf     = `SELECT id FROM calls INDEXED BY calls_by_work WHERE ` + sameWork + ` AND delivery != 'done'`
	selectUnheard = unheardOf + ` AND origin < ?2 UNION ALL ` + unheardOf + ` AND origin > ?2`

	selectBlocking = `SELECT id FROM calls INDEXED BY calls_blocking WHERE ` + sameWork + ` AND blocks AND moved_at >= ?5`

	selectRepeated = selectUnheard + ` UNION ALL ` + selectBlocking
)

func (tx *Tx) repeatArgs(call Call) []any {
	return []any{tx.agent(), tx.me(), call.ThreadID, call.Work[:], tx.batch.now - repeatWindow.Milliseconds()}
}

// findRepeated returns the call that a new one joins or takes its outcome from,
// or nil. The error is a [*RepeatError] if the new call must not run. Dead
// processes must have been reconciled.
func (tx *Tx) findRepeated(call Call) (*Record, error) {
	earlier, err := tx.repeated(call, selectRepeated)
	if err != nil || len(earlier) == 0 {
		return nil, err
	}
	r := earlier[0]
	if !r.State.Ended() || call.ReadOnly {
		return r, nil
	}
	if !slices.ContainsFunc(earlier, func(r *Record) bool { return r.blocks }) {
		outdated, err := tx.effectsSince(r, call)
		if err != nil || !outdated {
			return r, err
		}
	}
	refusal := &RepeatError{}
	for _, r := range earlier {
		if r.State.Ended() {
			refusal.Earlier = append(refusal.Earlier, r)
		}
	}
	return nil, refusal
}

// checkNotBlocked refuses a call that is about to start if its like was cut off
// while it waited. stored is its own record, or nil.
func (tx *Tx) checkNotBlocked(call Call, stored *Record) error {
	if call.ReadOnly || stored != nil && stored.Started {
		return nil
	}
	blocking, err := tx.repeated(call, selectBlocking)
	if err != nil {
		return err
	}
	refusal := &RepeatError{}
	for _, r := range blocking {
		if stored == nil || r.ID < stored.ID {
			refusal.Earlier = append(refusal.Earlier, r)
		}
	}
	if len(refusal.Earlier) == 0 {
		return nil
	}
	return refusal
}

// repeated returns the calls that call repeats, among those that a query selects.
// Those that no retry has joined come first, so that two identical calls each
// get their own retry.
func (tx *Tx) repeated(call Call, query string) ([]*Record, error) {
	ids, err := all(tx, column[int64], query, tx.repeatArgs(call)...)
	if len(ids) > 1 {
		query = `SELECT DISTINCT id FROM (` + query + `) c ORDER BY (SELECT count(*) FROM call_keys WHERE call = c.id), id`
		ids, err = all(tx, column[int64], query, tx.repeatArgs(call)...)
	}
	if err != nil {
		return nil, err
	}
	var found []*Record
	for _, id := range ids {
		r, err := tx.callByID(id)
		if err != nil {
			return nil, err
		}
		if r == nil || !r.repeatedBy(call, moment(tx.batch.now)) {
			continue
		}
		told, err := tx.wasTold(r, call)
		if err != nil {
			return nil, err
		}
		if told {
			continue
		}
		found = append(found, r)
		if len(found) == 1 && !r.State.Ended() { // it is joined, whatever follows
			break
		}
	}
	return found, nil
}

// repeatedBy reports whether a call with the same work, in the same lineage, is
// a repeat of r.
func (r *Record) repeatedBy(call Call, now time.Time) bool {
	sameFolder := r.Cwd == "" || r.Cwd == call.Cwd
	// The live process that stored a call is still to deliver it.
	inFlight := r.holder == other && !r.adopted
	if !r.State.Ended() {
		// One that has not started will run in the folder that its thread has by then.
		followsThread := !r.Started && r.ThreadID == call.ThreadID
		return !inFlight && !r.nested() && (sameFolder || followsThread)
	}
	switch {
	case !sameFolder || now.Sub(r.MovedAt) > repeatWindow || slices.Contains(call.Reused, r.Key):
		return false
	case r.blocks:
		return !call.ReadOnly
	}
	hasOutcome := r.State == protocol.CallCompleted || r.State == protocol.CallFailed
	return hasOutcome && !inFlight && r.delivery != done
}

// takeOverBlock has a call that was cut off block its repeats. It stands for the
// same calls that had ended before it began, so that few ever block at once.
func (tx *Tx) takeOverBlock(r *Record) error {
	r.blocks = true
	return tx.write(`UPDATE calls SET blocks = 0 WHERE id IN (`+selectBlocking+` AND cwd = ?6 AND moved_at < ?7)`,
		append(tx.repeatArgs(r.Call), r.Cwd, r.began/int64(time.Millisecond))...)
}

// effectsSince reports whether a different call with effects has begun since r
// did, in r's thread or in that of its repeat. The calls that r made as a program
// do not count, nor does the program that makes the repeat.
func (tx *Tx) effectsSince(r *Record, repeat Call) (bool, error) {
	since := r.began
	if since == 0 {
		since = r.CreatedAt.UnixNano()
	}
	return first(all(tx, column[bool], `SELECT EXISTS (SELECT 1 FROM calls WHERE agent = ? AND thread_id IN (?, ?)
		AND started AND began_ns >= ? AND (work != ? OR cwd != ?) AND parent IS NOT ? AND key != ?)`,
		tx.agent(), r.ThreadID, repeat.ThreadID, since, r.Work[:], r.Cwd, r.Key[:], repeat.Parent[:]))
}

// Refuse records that a call ended with a [RepeatError], so that the same
// identity never runs. The refusal is owed to nobody else.
func (tx *Tx) Refuse(call Call, result Result) error {
	r, err := tx.writable(call)
	if err == nil && r == nil {
		_, err = tx.insert(call, protocol.CallReady, "")
	}
	if err != nil {
		return err
	}
	if _, err := tx.Finish(call.Key, protocol.CallFailed, result, ""); err != nil {
		return err
	}
	return tx.write(`UPDATE calls SET refused = 1, delivery = 'done' WHERE id = (SELECT call FROM call_keys WHERE key = ?)`, call.Key[:])
}
