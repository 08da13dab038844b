package dyntools

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const notApproved = "Tool execution was not approved."

// needsApproval is also true of a call that was put to a person under an
// earlier definition: dropping the setting does not answer for them.
func (x *execution) needsApproval() (bool, error) {
	if !x.storable {
		return false, nil
	}
	asked := len(x.approvals()) > 0
	if asked || x.tool.approval == nil {
		return asked, nil
	}
	needed, err := x.tool.approval(x.call.Arguments)
	if err != nil {
		return false, invalidArguments(err)
	}
	return needed, nil
}

// approvals returns the questions that have asked to approve the call itself.
func (x *execution) approvals() []persist.Interaction {
	return slices.DeleteFunc(x.live.Questions(), func(i persist.Interaction) bool { return !i.ApprovesCall() })
}

// basis digests what an approval rests on, as it is now.
func (x *execution) basis() (persist.Digest, error) {
	thread, err := x.rt.threads.Use(x.call.ThreadID)
	if err != nil {
		return persist.Digest{}, engine.Unrecorded(err)
	}
	x.call.Cwd = x.rt.cwdOf(thread)
	t := x.tool
	var fingerprint []byte
	if t.fingerprint != nil {
		fingerprint, err = t.fingerprint(x.readOnlyCall())
	}
	if needsSignIn(err) {
		return persist.Digest{}, err
	} else if err != nil {
		return persist.Digest{}, failf("The call did not run: %v", err)
	}
	rules := fmt.Appendf(nil, "%s %t %t %t", t.kind, t.readOnly, t.asks, t.resumable)
	return digest([]byte(t.name), []byte(t.description), t.input.JSON, rules, []byte(x.call.Cwd), fingerprint), nil
}

// approve returns nil only for an explicit yes to this basis.
func (x *execution) approve(basis persist.Digest) error {
	earlier := x.approvals()
	answer, err := x.remembered(basis, earlier)
	if err == nil && answer == nil {
		changed := slices.ContainsFunc(earlier, func(i persist.Interaction) bool { return i.Basis != basis })
		answer, err = x.inquire(x.ctx, x.approvalQuestion(changed), basis)
	}
	switch {
	case errors.Is(err, engine.ErrExpired):
		return &failure{state: protocol.CallCancelled, text: notApproved + " The question expired."}
	case err != nil:
		return err
	case answer.Action != protocol.Submit && answer.Reason != "":
		return failf("%s Reason: %s", notApproved, answer.Reason)
	case answer.Action != protocol.Submit:
		return failf(notApproved)
	}
	x.live.Approve(answer.By)
	return nil
}

// approvalQuestion asks to approve the call. changed says that it was put to a person
// before, on another basis.
func (x *execution) approvalQuestion(changed bool) persist.Question {
	// A secret of several lines would no longer be found once they are marked.
	arguments := x.rt.options.Secrets.set().JSON(x.shown)
	body := fmt.Sprintf("Arguments: %s", protocol.Readable(arguments))
	for _, folder := range x.folders() {
		body += fmt.Sprintf("\nFolder: %q", folder)
	}
	if x.bringsSecrets() {
		body += "\nCredentials: the thread's own"
	}
	if changed {
		body += "\nAsked again: the tool or its folder has changed."
		body += fmt.Sprintf("\nIts description is now: %q", x.rt.options.Secrets.Mask(x.tool.description))
	}
	title := fmt.Sprintf("Allow the tool %s to run?", x.tool.name)
	return persist.Question{Kind: protocol.KindApproval, Title: title, Body: body}
}

// folders returns where the call will work.
func (x *execution) folders() []string {
	if x.tool.folders == nil {
		return []string{x.call.Cwd}
	}
	return x.tool.folders(x.readOnlyCall())
}

// readOnlyCall returns a copy of the call for a check, which can neither ask nor call.
func (x *execution) readOnlyCall() *Call {
	call := x.call
	call.guarding = true
	return &call
}

// remembered returns the approval that holds for the thread, if any. A call
// that has been put to a person already waits for its own answer.
func (x *execution) remembered(basis persist.Digest, earlier []persist.Interaction) (*protocol.Answer, error) {
	counts := func(i persist.Interaction) bool { return i.Open() || i.Serves(i.Question, basis) }
	if slices.ContainsFunc(earlier, counts) || protocol.IsSharedThread(x.call.ThreadID) {
		return nil, nil
	}
	find := &persist.FindApproval{ThreadID: x.call.ThreadID, Basis: basis}
	if err := x.rt.queue.Do(x.ctx, find); err != nil {
		return nil, engine.Unrecorded(err)
	}
	if find.By == "" {
		return nil, nil
	}
	return &protocol.Answer{Action: protocol.Submit, By: find.By}, nil
}

// followTool moves an approved call to the present definition of its tool, and
// checks the call against that. The approval's basis then differs if the tool has
// changed, so a person is asked again.
func (x *execution) followTool() error {
	if err := x.refreshTool(); err != nil {
		return err
	}
	tools := x.rt.tools.Now()
	current := tools.Tool(x.tool.name)
	switch {
	case current == x.tool || tools.Linked(x.tool.name):
		return nil
	case current == nil:
		return x.tool.noLongerExists()
	}
	if err := x.checkCaller(current); err != nil {
		return err
	}
	x.tool = current
	if err := x.validate(); err != nil {
		return failf("The tool %s has changed, so the call did not run. %v", current.name, err)
	}
	return runSteps(x.guardInput, x.connect, x.live.TakeSlot)
}

func (x *execution) refreshTool() error {
	if x.tool.refresh == nil {
		return nil
	}
	limit := x.tool.patience()
	ctx, cancel := deadline.WithTimeoutCause(x.ctx, limit, fmt.Errorf("it did not answer within %v", limit))
	defer cancel()
	err := x.tool.refresh(ctx, x.readOnlyCall())
	if err == nil || needsSignIn(err) {
		return err
	}
	return failf("The tool %s could not be checked for changes: %v", x.tool.name, err)
}
