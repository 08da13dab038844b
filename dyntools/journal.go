package dyntools

import (
	"bytes"
	"cmp"

	"github.com/toolsidecar/toolsidecar/persist"
)

// journal commits that the call runs, or goes on after an answer. A read-only
// call is recorded only if it is stored already, and goes on even if that fails.
func (j *job) journal() error {
	if !j.storable {
		return nil
	}
	committed := make(chan error, 1)
	j.rt.mu.Lock()
	switch {
	case j.tool.readOnly && !j.record.exists:
		committed <- nil
	case j.activeLocked():
		j.startLocked(committed)
	}
	j.rt.mu.Unlock()
	select {
	case err := <-committed:
		return err
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
}

func (j *job) startLocked(committed chan<- error) {
	call := j.storedCallLocked()
	approvedBy := j.approvedBy
	before := j.record
	if !call.ReadOnly { // a read-only one can still go on in another process
		j.record = record{exists: true, inherited: before.inherited, started: true}
	}
	var refused error
	j.rt.doLocked(func(tx *persist.Tx) (err error) {
		refused, err = j.rt.refuseRepeat(tx, call, tx.Start(call, approvedBy))
		return err
	}, func(err error) {
		if call.ReadOnly || cmp.Or(err, refused) == nil {
			committed <- nil
			return
		}
		j.unstoredLocked(before, err)
		if err != nil {
			refused = unrecorded(err)
		}
		committed <- refused
	})
}

// storedCallLocked returns the call with its defaults, as a person sees it and,
// but for secrets, as the tool gets it.
func (j *job) storedCallLocked() persist.Call {
	j.stored.Arguments = j.shown
	j.stored.Masked = !bytes.Equal(j.shown, j.call.Arguments)
	j.stored.New = !j.record.exists
	j.stored.Cwd = j.call.Cwd
	j.stored.ReadOnly = j.tool.readOnly
	return j.stored
}
