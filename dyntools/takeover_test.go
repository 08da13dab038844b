package dyntools_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// left returns the options of a state in which a process left t/1/a of a tool
// at its first question.
func left(t *testing.T, tool *dyntools.Tool) (dyntools.Options, protocol.Interaction) {
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, tool)
	h.send("t/1/a", tool.Name(), `{"n":1}`)
	i := next[protocol.Interaction](h)
	is(t, h.Close(), nil)
	return options, i
}

func TestSameCallRunsOnce(t *testing.T) {
	options, g := dyntools.Options{State: statePath(t)}, newGate()
	h, other := newHost(t, options, tool("gate", g.run)), newHost(t, options, tool("gate", g.run))
	h.send("t/1/a", "gate", `{"a":1,"b":[1.50]}`)
	receive(t, g.started)
	h.send("t/1/a", "gate", `{"b":[15e-1], "a":1}`)
	is(t, other.call("t/1/a", "gate", `{"a":1,"b":[1.5]}`).err, protocol.Busy)
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).succeeds(t, "through")
	next[reply](h).succeeds(t, "through")
	other.call("t/1/a", "gate", `{"a":1,"b":[1.5]}`).succeeds(t, "through")
	equal(t, len(g.started), 0)
	h.idle()
}

func TestOtherCallsRun(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("count", counter()))
	for i, c := range [][2]string{{"t/1/a", `{"n":9007199254740992}`}, {"t/1/a", `{"n":9007199254740993}`}, {"t/2/a", "{}"}, {"t/2/b", "{}"}, {"u/2/b", "{}"}} {
		h.call(c[0], "count", c[1]).succeeds(t, fmt.Sprint("run ", i+1))
	}
}

func TestTakeover(t *testing.T) {
	for name, take := range map[string]func(*host, protocol.Interaction) string{
		"same call": func(h *host, i protocol.Interaction) string {
			h.send("t/1/a", "deploy", `{"n":1}`)
			equal(h, wire(h, next[protocol.Interaction](h)), wire(h, i))
			h.answer(i.ID, protocol.Submit, "")
			return next[reply](h).Text()
		},
		"declare": func(h *host, i protocol.Interaction) string {
			wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			equal(h, next[protocol.Interaction](h).ID, i.ID)
			h.answer(i.ID, protocol.Submit, "")
			return next[protocol.Completed](h).Result.Text()
		},
		"resolve": func(h *host, i protocol.Interaction) string {
			h.answer(i.ID, protocol.Submit, "")
			c := next[protocol.Completed](h)
			equal(h, c.Ran, true)
			return c.Result.Text()
		},
		"retry": func(h *host, i protocol.Interaction) string {
			h.send("t/2/b", "deploy", `{"n":1}`)
			moved := next[protocol.Interaction](h)
			equal(h, moved.ID+moved.TurnID+moved.CallID, i.ID+"2b")
			h.observe("turn/completed", `{"threadId":"t","turn":{"id":"1","status":"failed"}}`)
			h.answer(i.ID, protocol.Submit, "")
			return next[reply](h).Text()
		},
		"declare, then retry": func(h *host, i protocol.Interaction) string {
			wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			next[protocol.Interaction](h)
			h.send("t/2/b", "deploy", `{"n":1}`)
			equal(h, next[protocol.Interaction](h).TurnID, "2")
			h.answer(i.ID, protocol.Submit, "")
			return next[reply](h).Text()
		},
		"answered before": func(h *host, i protocol.Interaction) string {
			wait(h, h.Answer(submit(i.ID, "")))
			h.idle()
			wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			return next[protocol.Completed](h).Result.Text()
		},
	} {
		t.Run(name, func(t *testing.T) {
			deploy := tool("deploy", counter(), dyntools.Approval())
			options, i := left(t, deploy)
			h := newHost(t, options, deploy)
			equal(t, wait(t, h.Reconciled()), protocol.Reconciled{Detached: 1})
			equal(t, take(h, i), "run 1")
			h.call("t/1/a", "deploy", `{"n":1}`).succeeds(t, "run 1")
			wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			h.idle()
			h.send("t/3/c", "deploy", `{"n":1}`) // the outcome was delivered, so this is new
			equal(t, next[protocol.Interaction](h).ID != i.ID, true)
		})
	}
}

func TestRulesAreCheckedAgain(t *testing.T) {
	options, i := left(t, tool("deploy", mirror, dyntools.Approval()))
	h := newHost(t, options, tool("deploy", counter(), dyntools.Fingerprint(func(*dyntools.Call) ([]byte, error) { return []byte("changed"), nil })))
	h.answer(i.ID, protocol.Submit, "")
	h.answer(next[protocol.Interaction](h).ID, protocol.Deny, "")
	contains(t, next[protocol.Completed](h).Result.Text(), "not approved")

	options, i = left(t, tool("deploy", mirror, dyntools.Approval()))
	h = newHost(t, options)
	h.answer(i.ID, protocol.Submit, "")
	contains(t, next[protocol.Completed](h).Result.Text(), "no longer exists")
	h.idle()
}

func TestResumableGetsItsAnswersAgain(t *testing.T) {
	twice := tool("twice", func(ctx context.Context, call *dyntools.Call) (string, error) {
		first, _ := asker(ctx, call)
		second, err := asker(ctx, call)
		return first + second, err
	}, dyntools.Asks(), dyntools.Resumable())
	options, i := left(t, twice)
	h := newHost(t, options, twice)
	h.answer(i.ID, protocol.Submit, `"a"`)
	i = next[protocol.Interaction](h)
	is(t, h.Close(), nil)

	h = newHost(t, options, twice)
	h.answer(i.ID, protocol.Submit, `"b"`)
	equal(t, next[protocol.Completed](h).Result.Text(), "ab")
	h.idle()
}

func TestAnswerForOneFolderIsNoneForAnother(t *testing.T) {
	for asksAgain, option := range map[bool]dyntools.Option{true: dyntools.Resumable(), false: dyntools.ReadOnly()} {
		clean := tool("clean", asker, dyntools.Asks(), option)
		options, i := left(t, clean)
		h, want := newHost(t, options, clean), "yes"
		is(t, h.Place(protocol.Thread{ID: "t", Cwd: t.TempDir()}), nil)
		if h.answer(i.ID, protocol.Submit, `"yes"`); asksAgain {
			h.answer(next[protocol.Interaction](h).ID, protocol.Submit, `"no"`)
			want = "no"
		}
		equal(t, next[protocol.Completed](h).Result.Text(), want)
	}
}

func TestLostCallIsUnknown(t *testing.T) {
	once := tool("once", asker, dyntools.Asks())
	options, i := left(t, once)
	h := newHost(t, options, once)
	is(t, refusal(h.Resolve(submit(i.ID, `"a"`))), protocol.Conflict)
	h.call("t/2/b", "once", `{"n":1}`).fails(t, "earlier call", "outcome is unknown")
	h.idle()
}

func TestInterruptReachesOwnerlessCalls(t *testing.T) {
	deploy := tool("deploy", counter(), dyntools.Approval())
	for _, raise := range []func(*host) *dyntools.Pending[protocol.Empty]{
		func(h *host) *dyntools.Pending[protocol.Empty] { return h.Interrupt("t", "1") },
		func(h *host) *dyntools.Pending[protocol.Empty] { return h.CloseWorkspace(protocol.DefaultWorkspace) },
	} {
		options, i := left(t, deploy)
		h := newHost(t, options, deploy)
		wait(t, raise(h))
		equal(t, next[protocol.Settled](h).ID, i.ID)
		wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
		equal(t, h.journal(), "a:cancelled")
		h.idle()
	}
}

func TestUndeliveredOutcomeIsSentAgain(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("count", counter()))
	h.Submit(params("t/1/a", "count", "{}"), func(_ protocol.CallResult, receipt dyntools.Receipt, _ error) {
		receipt.Undelivered()
		h.events <- none{}
	})
	next[none](h)
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	c := next[protocol.Completed](h)
	equal(t, fmt.Sprint(c.Result.Text(), c.Ran), "run 1false")
	h.call("t/2/b", "count", "{}").succeeds(t, "run 2")
}

func TestLiveOwnerSeesAnAnswerFromElsewhere(t *testing.T) {
	options, deploy := dyntools.Options{State: statePath(t)}, tool("deploy", counter(), dyntools.Approval())
	owner, other := newHost(t, options, deploy), newHost(t, options, deploy)
	owner.send("t/1/a", "deploy", "{}")
	i := next[protocol.Interaction](owner)
	wait(t, other.Declare(protocol.DeclareParams{ThreadID: "t"}))
	wait(t, other.Interrupt("t", "1"))
	wait(t, other.Resolve(submit(i.ID, "")))
	next[protocol.Settled](owner)
	next[reply](owner).succeeds(t, "run 1")
	other.idle()
}

func TestCallThatAnotherProcessStoresFirst(t *testing.T) {
	for name, option := range map[string]dyntools.Option{"start": dyntools.Resumable(), "question": dyntools.Approval()} {
		t.Run(name, func(t *testing.T) {
			options, count, checking := dyntools.Options{State: statePath(t)}, counter(), newGate()
			slow := newHost(t, options, tool("count", count, option, dyntools.InputGuardrail(func(ctx context.Context, call *dyntools.Call) error {
				_, err := checking.run(ctx, call)
				return err
			})))
			slow.send("t/1/a", "count", "{}")
			receive(t, checking.started) // it has found no record

			quick := newHost(t, options, tool("count", count, option))
			if quick.send("t/1/a", "count", "{}"); name == "question" {
				wait(t, slow.Answer(submit(next[protocol.Interaction](quick).ID, "")))
			} else {
				next[reply](quick)
			}
			is(t, quick.Close(), nil)
			wait(t, slow.Declare(protocol.DeclareParams{ThreadID: "t"}))
			close(checking.open)
			got := next[reply](slow)
			if slow.journal() != "a:unknown" { // quick may have seen the answer just as it closed
				got.succeeds(t, "run 1")
			}
			slow.idle()
		})
	}
}

func TestTakenCallIsNotStrandedByARefusedRequest(t *testing.T) {
	deploy := tool("deploy", counter(), dyntools.Approval(), dyntools.AllowCallers(protocol.Direct, protocol.Programmatic))
	options := dyntools.Options{State: statePath(t), Programmatic: true}
	h := newHost(t, options, deploy)
	h.send("t/1/a", "deploy", "{}")
	i := next[protocol.Interaction](h)
	is(t, h.Close(), nil)

	h = newHost(t, options, deploy)
	wait(t, h.Reconciled())
	unlock := lock(t, options.State) // holds both in the queue
	h.Declare(protocol.DeclareParams{ThreadID: "t"})
	p := params("t/1/a", "deploy", "{}")
	p.Caller = &protocol.Caller{Type: protocol.CallerProgram, CallerID: "no such program"}
	h.Submit(p, func(r protocol.CallResult, _ dyntools.Receipt, err error) { h.events <- reply{"a", r, err} })
	unlock()
	is(t, next[reply](h).err, protocol.InvalidInput)
	equal(t, next[protocol.Interaction](h).ID, i.ID)
}

func TestRememberedApprovalKeepsALaterQuestion(t *testing.T) {
	both := tool("both", asker, dyntools.Approval(), dyntools.Asks(), dyntools.Resumable())
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, both)
	h.send("t/1/a", "both", "{}")
	p := submit(next[protocol.Interaction](h).ID, "")
	p.Remember = true
	wait(t, h.Resolve(p))
	next[protocol.Settled](h)
	next[protocol.Interaction](h)
	h.send("t/1/b", "both", `{"n":2}`)
	open := next[protocol.Interaction](h)
	is(t, h.Close(), nil)

	h = newHost(t, options, both)
	h.send("t/1/b", "both", `{"n":2}`)
	equal(t, next[protocol.Interaction](h).ID, open.ID)
}

func TestDenialOutlivesTheApprovalSetting(t *testing.T) {
	options, i := left(t, tool("read", counter(), dyntools.Approval(), dyntools.ReadOnly()))
	h := newHost(t, options, tool("read", counter(), dyntools.ReadOnly()))
	h.answer(i.ID, protocol.Deny, "")
	contains(t, next[protocol.Completed](h).Result.Text(), "not approved")
}

func TestOnlyMaskedArgumentsCannotGoOn(t *testing.T) {
	for text, want := range map[string]string{"the log said [masked]": "run 1", "hunter22": "held a secret"} {
		note, options := tool("note", counter(), dyntools.Approval()), dyntools.Options{State: statePath(t), Secrets: &dyntools.Secrets{}}
		options.Secrets.Add("hunter22")
		h := newHost(t, options, note)
		h.send("t/1/a", "note", `{"text":"`+text+`"}`)
		i := next[protocol.Interaction](h)
		is(t, h.Close(), nil)
		h = newHost(t, options, note)
		h.answer(i.ID, protocol.Submit, "")
		contains(t, next[protocol.Completed](h).Result.Text(), want)
	}
}

func TestNewCallWhileAnOutcomeIsOnItsWay(t *testing.T) {
	count, options := tool("count", counter()), dyntools.Options{State: statePath(t)}
	h := newHost(t, options, count)
	h.Submit(params("t/1/a", "count", "{}"), func(protocol.CallResult, dyntools.Receipt, error) { h.events <- none{} })
	next[none](h)
	is(t, h.Close(), nil)

	h = newHost(t, options, count)
	h.Listen(dyntools.Events{Completed: func(_ protocol.Completed, r dyntools.Receipt) { h.events <- r }})
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	next[dyntools.Receipt](h).Sending() // and the write never ends
	contains(t, h.call("t/2/b", "count", "{}").Text(), "earlier call", "run 1")
}

func TestToolThatHasGoneIsNotTakenForAProgram(t *testing.T) {
	options, _ := left(t, tool("pay", asker, dyntools.Asks(), dyntools.Resumable()))
	h := newHost(t, options)
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	next[protocol.Settled](h)
	text := next[protocol.Completed](h).Result.Text()
	contains(t, text, "outcome is unknown")
	equal(t, strings.Contains(text, "program"), false)
}

// checkedConnection is a connection whose check gives err.
type checkedConnection struct {
	dyntools.Connection
	err error
}

func (checkedConnection) Confirms() bool { return false }

func (c checkedConnection) Check(context.Context) (*dyntools.Confirmation, error) { return nil, c.err }

func TestCallThatEndsWithAnErrorLetsItsQuestionGo(t *testing.T) {
	deploy := func(err error) *dyntools.Tool {
		return tool("deploy", mirror, dyntools.Approval(), dyntools.Uses(checkedConnection{err: err}))
	}
	options, _ := left(t, deploy(nil))
	h := newHost(t, options, deploy(protocol.Errorf(protocol.Busy, "not now")))
	is(t, h.call("t/1/a", "deploy", `{"n":1}`).err, protocol.Busy)
	h.idle()
}

func TestShutdownFailsBehindAStopThatIsNotStoredYet(t *testing.T) {
	options := dyntools.Options{State: statePath(t), LifecycleTimeout: 200 * time.Millisecond}
	h := newHost(t, options, tool("deploy", counter(), dyntools.Approval()))
	h.send("t/1/a", "deploy", "{}")
	next[protocol.Interaction](h)
	wait(t, h.Suspend())
	is(t, h.Close(), nil)

	h = newHost(t, options)
	wait(t, h.Reconciled())
	defer lock(t, options.State)()
	h.Interrupt("t", "1")
	contains(t, refusal(h.Shutdown()).Error(), options.State)
}

func TestApprovalOfADeletedThreadDoesNotCountWhileItsRemovalIsDelayed(t *testing.T) {
	options := dyntools.Options{State: statePath(t), LifecycleTimeout: 50 * time.Millisecond}
	h := newHost(t, options, tool("peek", counter(), dyntools.Approval(), dyntools.ReadOnly()))
	h.send("t/1/a", "peek", "{}")
	answer := submit(next[protocol.Interaction](h).ID, "")
	answer.Remember = true
	wait(t, h.Resolve(answer))
	next[protocol.Settled](h)
	next[reply](h)
	h.journal()
	defer lock(t, options.State)()
	h.observe(protocol.MethodThreadDeleted, `{"threadId":"t"}`)
	h.journal()
	h.call("t/2/b", "peek", `{"n":2}`).fails(t, "could not be recorded")
}
