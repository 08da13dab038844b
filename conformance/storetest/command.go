package storetest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file makes the calls and the commands that the tests use.

func digest(parts ...string) persist.Digest {
	return sha256.Sum256([]byte(strings.Join(parts, "\x00")))
}

// NewCall returns a call with effects. Only calls with the same id have its work.
func NewCall(thread, turn, id string) persist.Call {
	return persist.Call{
		Key:       persist.NewKey(thread, id, digest(thread, turn, id)),
		Work:      digest(id),
		ThreadID:  thread,
		TurnID:    turn,
		CallID:    id,
		Tool:      "deploy",
		Arguments: json.RawMessage(`{"n":9007199254740993}`),
	}
}

// Named returns a call in the thread "thread" and the turn "turn".
func Named(id string) persist.Call { return NewCall("thread", "turn", id) }

// Retry returns the same work under a new id, in a later turn.
func Retry(c persist.Call, id string) persist.Call { return retryIn(c.ThreadID, c, id) }

func retryIn(thread string, c persist.Call, id string) persist.Call {
	again := NewCall(thread, "later", id)
	again.Work = c.Work
	again.Cwd = c.Cwd
	again.Recovery = c.Recovery
	return again
}

func resumable(c persist.Call) persist.Call {
	c.Recovery = persist.Replay
	return c
}

func readOnly(c persist.Call) persist.Call {
	c.Recovery = persist.Rerun
	return c
}

func background(c persist.Call) persist.Call {
	c.Background = true
	return c
}

func inFolder(cwd string, c persist.Call) persist.Call {
	c.Cwd = cwd
	return c
}

// childOf has a program that the sidecar runs make the call.
func childOf(program, c persist.Call) persist.Call {
	c.Parent = program.Key
	c.Caller = &protocol.Caller{Type: protocol.CallerProgram, CallerID: program.CallID}
	return c
}

func approval(id string) persist.Interaction {
	covering := &protocol.Approval{Covers: "every call of deploy"}
	return persist.Interaction{
		Question:  persist.Question{Kind: protocol.KindApproval, Title: "Deploy?", Approval: covering},
		ID:        id,
		Basis:     digest("basis"),
		CreatedAt: time.UnixMilli(1000).UTC(),
	}
}

func success(text string) *persist.Result {
	return &persist.Result{Items: []protocol.ContentItem{protocol.TextItem(text)}, Success: true}
}

func yes() protocol.Answer { return protocol.Answer{Action: protocol.Submit, By: "ada"} }

func always() protocol.Answer {
	return protocol.Answer{Action: protocol.Submit, By: "ada", Remember: true}
}

// Starting returns the command that starts a call.
func Starting(c persist.Call) *persist.Start { return &persist.Start{Call: c} }

// Finishing returns the command that completes a call.
func Finishing(c persist.Call, result *persist.Result) *persist.Finish {
	return &persist.Finish{Call: c, Outcome: persist.Outcome{State: protocol.CallCompleted, Result: result}}
}

// Asking returns the command that asks for a call's approval.
func Asking(c persist.Call, id string) *persist.Ask {
	return &persist.Ask{Call: c, Interaction: approval(id)}
}

// Approving returns the command that says yes to a question.
func Approving(id string) *persist.Answer { return answering(id, yes()) }

func answering(id string, answer protocol.Answer) *persist.Answer {
	return &persist.Answer{Reference: persist.Reference{ID: id}, Answer: answer, Values: values{}}
}

// values takes any value, unless it has a check.
type values struct{ check func() error }

func (v values) Check(persist.Question, json.RawMessage) error {
	if v.check == nil {
		return nil
	}
	return v.check()
}

func (v values) CheckEdit(q persist.Question, _ *persist.Record, arguments json.RawMessage) error {
	return v.Check(q, arguments)
}

func (values) Equal(a, b json.RawMessage) bool { return bytes.Equal(a, b) }

// Stopping returns the command that stops calls of this process.
func Stopping(reason protocol.Reason, calls ...persist.Call) *persist.Stop {
	stop := &persist.Stop{Reason: reason}
	for _, c := range calls {
		stop.Calls = append(stop.Calls, persist.Sent{Key: c.Key, TurnID: c.TurnID})
	}
	return stop
}

// stoppingThread adds the thread "thread" to the scope, or only one turn of it.
func stoppingThread(reason protocol.Reason, turn string, calls ...persist.Call) *persist.Stop {
	stop := Stopping(reason, calls...)
	stop.Scope = persist.Scope{Threads: []string{"thread"}, TurnID: turn}
	return stop
}

// IDs joins the call ids of records with spaces.
func IDs(records []*persist.Record) string {
	var ids []string
	for _, r := range records {
		ids = append(ids, r.CallID)
	}
	return strings.Join(ids, " ")
}
