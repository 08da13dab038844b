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

// judge applies the tool's rules to the model's arguments, and fails a call that they deny.
func (x *execution) judge() (err error) {
	if x.ruling, err = x.applyRules(); err != nil || x.ruling == nil {
		return err
	}
	x.live.Rule(x.ruling)
	return denial(x.ruling)
}

func (x *execution) ruleAsks() bool {
	return x.ruling != nil && x.ruling.Verdict == protocol.VerdictAsk
}

// checkNotDenied applies the rules to a person's arguments. A rule that asks has had its answer.
func (x *execution) checkNotDenied() error {
	ruling, err := x.applyRules()
	if err != nil || ruling == nil {
		return err
	}
	return denial(ruling)
}

// denial returns nil unless a ruling denies its call.
func denial(ruling *protocol.Ruling) error {
	switch {
	case ruling.Verdict != protocol.VerdictDeny:
		return nil
	case ruling.Reason == "":
		return failf("A rule denied the call, so it did not run.")
	}
	return failf("A rule denied the call, so it did not run. Reason: %s", ruling.Reason)
}

// needsApproval is also true of a call that was put to a person under an
// earlier definition: dropping the setting does not answer for them.
func (x *execution) needsApproval() (bool, error) {
	switch {
	case x.storable && len(x.approvals()) > 0:
		return true, nil
	case x.ruling != nil:
		return x.ruleAsks(), nil
	case x.tool.approval == nil:
		return false, nil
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

// awaitApproval returns nil once the call has a yes that still holds after the wait for it,
// and has the arguments to which that yes was given.
func (x *execution) awaitApproval() error {
	basis, err := x.basis()
	if err != nil {
		return err
	}
	for {
		answer, err := x.approve(basis)
		if err != nil {
			return err
		}
		x.live.Approve(answer.By)
		if x.again, err = x.prepareApproved(answer); err != nil {
			return err
		}
		approved := basis
		if basis, err = x.basis(); err != nil {
			return err
		}
		if x.again != "" {
			x.live.SetAnswerAside()
		} else if holds, err := x.stillHolds(approved, basis); holds || err != nil {
			return err
		}
		x.live.Approve("")
		x.dropEdit()
	}
}

// prepareApproved waits for a slot, and checks what is about to run. An edit that is refused fails
// nothing: again then says why the person is asked once more.
func (x *execution) prepareApproved(answer *protocol.Answer) (again string, err error) {
	if err := runSteps(x.awaitSlot, x.followTool); err != nil {
		return "", err
	}
	if answer.Arguments == nil {
		return "", x.checkAgain()
	}
	if err := runSteps(x.checkDeclared, x.checkProgram); err != nil {
		return "", err
	}
	refusal := x.applyEdit(answer.Arguments)
	if refusal == nil || errors.Is(refusal, engine.ErrOutdated) {
		return "", refusal
	}
	return refusedEdit(answer, refusal), x.ctx.Err()
}

// stillHolds reports false if the tool has changed since the approval, or a remembered one has been revoked.
func (x *execution) stillHolds(approved, basis persist.Digest) (bool, error) {
	if basis != approved {
		return false, nil
	}
	if x.waitsForOwnAnswer(basis) {
		return true, nil
	}
	answer, err := x.remembered(basis)
	return answer != nil, err
}

// basis digests what an approval rests on, as it is now.
func (x *execution) basis() (persist.Digest, error) {
	thread, err := x.rt.threads.Use(x.call.ThreadID)
	if err != nil {
		return persist.Digest{}, engine.Unrecorded(err)
	}
	x.call.Cwd = x.rt.cwdOf(thread)
	if err := x.checkProject(); err != nil {
		return persist.Digest{}, err
	}
	t := x.tool
	var fingerprint []byte
	if t.fingerprint != nil {
		asked := x.readOnlyCall()
		asked.Arguments = x.asked
		fingerprint, err = t.fingerprint(asked)
	}
	if needsSignIn(err) {
		return persist.Digest{}, err
	} else if err != nil {
		return persist.Digest{}, failf("The call did not run: %v", err)
	}
	rules := fmt.Appendf(nil, "%s %t %t %t", t.kind, t.readOnly, t.asks, t.resumable)
	rules = append(rules, x.project...)
	return digest([]byte(t.name), []byte(t.description), t.input.JSON, rules, []byte(x.call.Cwd), fingerprint), nil
}

// approve returns an answer only if that is an explicit yes to this basis.
func (x *execution) approve(basis persist.Digest) (answer *protocol.Answer, err error) {
	if !x.waitsForOwnAnswer(basis) {
		answer, err = x.remembered(basis)
	}
	if err == nil && answer == nil {
		answer, err = x.answerTo(x.askToApprove(basis))
	}
	switch {
	case errors.Is(err, engine.ErrExpired):
		return nil, &failure{state: protocol.CallCancelled, text: notApproved + " The question expired."}
	case err != nil:
		return nil, err
	case answer.Action != protocol.Submit && answer.Reason != "":
		return nil, failf("%s Reason: %s", notApproved, answer.Reason)
	case answer.Action != protocol.Submit:
		return nil, failf(notApproved)
	}
	return answer, nil
}

// askToApprove words a question only if it will be put, since a preview may take time.
func (x *execution) askToApprove(basis persist.Digest) (engine.Asked, error) {
	last, asked := x.lastApproval()
	if asked && x.again == "" && (last.Open() && last.Basis == basis || last.Serves(last.Question, basis)) {
		x.recordDigests()
		return x.live.Ask(x.ctx, last, x.details())
	}
	var notes []string
	if x.again != "" {
		notes = append(notes, x.again)
	}
	if asked && last.Basis != basis {
		notes = append(notes, x.changeNotes(last)...)
	}
	if x.begun.Load() {
		notes = append(notes, x.begunNote())
	}
	question, err := x.approvalQuestion(notes)
	if err != nil {
		return engine.Asked{}, err
	}
	x.again = ""
	x.rt.threads.NoteAsked(x.tool.name)
	return x.inquire(x.ctx, question, basis)
}

// changeNotes tell a person who was asked before, on another basis, why they are asked again.
func (x *execution) changeNotes(last persist.Interaction) []string {
	notes := []string{
		"Asked again: the tool or its folder has changed.",
		fmt.Sprintf("Its description is now: %q", x.rt.options.Secrets.Mask(x.tool.description)),
	}
	if last.Answer != nil && last.Answer.Arguments != nil {
		notes = append(notes, "The earlier edit no longer counts. It was: "+quoteArguments(last.Answer.Arguments))
	}
	return notes
}

func (x *execution) lastApproval() (last persist.Interaction, asked bool) {
	approvals := x.approvals()
	if len(approvals) == 0 {
		return last, false
	}
	return approvals[len(approvals)-1], true
}

// waitsForOwnAnswer reports whether a person has the call before them, or has answered for it. No
// remembered approval then counts. Nor does one for a call that a person has wanted to run otherwise.
func (x *execution) waitsForOwnAnswer(basis persist.Digest) bool {
	last, asked := x.lastApproval()
	return asked && (last.Open() || last.Serves(last.Question, basis) || last.Answer != nil && last.Answer.Arguments != nil)
}

// remembered returns the approval that holds for the call in its thread, if any.
func (x *execution) remembered(basis persist.Digest) (*protocol.Answer, error) {
	covered := x.coverage()
	if covered.text == "" {
		return nil, nil
	}
	find := &persist.FindApproval{ThreadID: x.call.ThreadID, Basis: persist.Limit(basis, covered.values)}
	if err := x.rt.queue.Do(x.ctx, find); err != nil {
		return nil, engine.Unrecorded(err)
	}
	if find.By == "" {
		return nil, nil
	}
	return &protocol.Answer{Action: protocol.Submit, By: find.By}, nil
}

// readOnlyCall returns a copy of the call for a check, which can neither ask nor call.
func (x *execution) readOnlyCall() *Call {
	call := x.call
	call.guarding = true
	return &call
}

// followTool moves an approved call to the definition that its toolset now gives its tool, and
// checks the call against that. The approval's basis then differs if the tool has
// changed, so a person is asked again.
func (x *execution) followTool() error {
	if err := x.refreshTool(); err != nil {
		return err
	}
	tools := x.rt.toolsIn(x.call.Cwd)
	if tools.Generation() != x.tools.Generation() {
		return engine.ErrOutdated
	}
	if e := tools.Entry(x.tool.name); e.Tool == x.tool || e.Linked {
		return nil
	}
	if err := x.redefine(tools); err != nil {
		return err
	}
	return runSteps(x.holdTool, x.checkCaller, x.validate, x.guardInput, x.judge, x.connect, x.live.TakeSlot)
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
