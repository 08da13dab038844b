package dyntools

import (
	"bytes"

	"github.com/toolsidecar/toolsidecar/persist"
)

// journal commits that the call runs, or goes on after an answer.
func (j *job) journal() error {
	if j.tool.readOnly {
		return nil
	}
	rt := j.rt
	committed := make(chan error, 1)
	rt.mu.Lock()
	if j.activeLocked() {
		call, approvedBy, before := j.storedCallLocked(), j.approvedBy, j.record
		j.record.exists, j.record.parked, j.record.started = true, false, true
		rt.doLocked(func(tx *persist.Tx) error { return tx.Start(call, approvedBy) }, func(err error) {
			if err != nil {
				j.unstoredLocked(before, err)
				err = unrecorded(err)
			}
			committed <- err
		})
	}
	rt.mu.Unlock()
	select {
	case err := <-committed:
		return err
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
}

// storedCallLocked returns the call with its defaults, as a person sees it and,
// but for secrets, as the tool gets it.
func (j *job) storedCallLocked() persist.Call {
	j.stored.Arguments, j.stored.Masked, j.stored.New = j.shown, !bytes.Equal(j.shown, j.call.Arguments), !j.record.exists
	return j.stored
}
