package dyntools

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const notApproved = "Tool execution was not approved."

// needsApproval is also true of a call that was put to a person under an
// earlier definition: dropping the setting does not answer for them.
func (j *job) needsApproval() (bool, error) {
	if !j.storable {
		return false, nil
	}
	j.rt.mu.Lock()
	asked := slices.ContainsFunc(j.questions, (*question).ofTheCall)
	j.rt.mu.Unlock()
	if asked || j.tool.approval == nil {
		return asked, nil
	}
	needed, err := j.tool.approval(j.call.Arguments)
	if err != nil {
		return false, invalidArguments(err)
	}
	return needed, nil
}

// basis digests what an approval rests on, as it is now.
func (j *job) basis() (persist.Digest, error) {
	thread, err := j.rt.threads.use(j.call.ThreadID)
	if err != nil {
		return persist.Digest{}, unrecorded(err)
	}
	j.call.Cwd = j.rt.cwdOf(thread)
	t := j.tool
	var fingerprint []byte
	if t.fingerprint != nil {
		call := j.call
		fingerprint, err = t.fingerprint(&call)
		if _, auth := errors.AsType[*protocol.AuthFailure](err); auth {
			return persist.Digest{}, err
		} else if err != nil {
			return persist.Digest{}, failf("The call did not run: %v", err)
		}
	}
	rules := fmt.Appendf(nil, "%s %t %t %t", t.kind, t.readOnly, t.asks, t.resumable)
	return digest([]byte(t.name), []byte(t.description), t.input.JSON, rules, []byte(j.call.Cwd), fingerprint), nil
}

// approve returns nil only for an explicit yes to this basis.
func (j *job) approve(basis persist.Digest) error {
	answer, err := j.remembered(basis)
	if err == nil && answer == nil {
		answer, err = j.inquire(j.ctx, j.noteChange(j.approvalQuestion(), basis), basis)
	}
	switch {
	case errors.Is(err, errExpired):
		return &failure{state: protocol.CallCancelled, text: notApproved + " The question expired."}
	case err != nil:
		return err
	case answer.Action != protocol.Submit && answer.Reason != "":
		return failf("%s Reason: %s", notApproved, answer.Reason)
	case answer.Action != protocol.Submit:
		return failf(notApproved)
	}
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	j.approvedBy = answer.By
	return nil
}

// noteChange says why a call that was put to a person before is asked about again.
func (j *job) noteChange(asked persist.Question, basis persist.Digest) persist.Question {
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	if slices.ContainsFunc(j.questions, func(q *question) bool { return q.ofTheCall() && q.Basis != basis }) {
		asked.Body += "\nAsked again: the tool or its folder has changed."
		asked.Body += fmt.Sprintf("\nIts description is now: %q", j.rt.options.Secrets.Mask(j.tool.description))
	}
	return asked
}

// remembered returns the approval that holds for the thread, if any. A call
// that has been put to a person already waits for its own answer.
func (j *job) remembered(basis persist.Digest) (*protocol.Answer, error) {
	if protocol.IsSharedThread(j.call.ThreadID) {
		return nil, nil
	}
	j.rt.mu.Lock()
	asked := slices.ContainsFunc(j.questions, func(q *question) bool {
		return q.ofTheCall() && (q.Open() || q.answers(q.Question, basis))
	})
	j.rt.mu.Unlock()
	if asked {
		return nil, nil
	}
	var by string
	threadID := j.call.ThreadID
	if err := j.read(func(tx *persist.Tx) (err error) {
		by, err = tx.Remembered(threadID, basis)
		return err
	}); err != nil {
		return nil, unrecorded(err)
	}
	if by == "" {
		return nil, nil
	}
	return &protocol.Answer{Action: protocol.Submit, By: by}, nil
}
