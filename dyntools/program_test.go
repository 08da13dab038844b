package dyntools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func programmatic() dyntools.Option { return dyntools.AllowCallers(protocol.Programmatic) }

// runner is a program that calls the tools of each step at once, and returns
// all that they gave. The step "fail" ends it.
func runner(options ...dyntools.Option) *dyntools.Tool {
	describe := dyntools.RunsPrograms(func(callable []protocol.Tool) string { return fmt.Sprint(len(callable), " tools") })
	return dyntools.Func("run", "", func(ctx context.Context, call *dyntools.Call, program struct{ Steps [][]string }) (string, error) {
		var values []string
		for _, step := range program.Steps {
			if step[0] == "fail" {
				return "", errors.New("thrown")
			}
			results := make(chan json.RawMessage, len(step))
			for _, name := range step {
				call.Invoke(name, nil, func(value json.RawMessage) { results <- value })
			}
			call.Idle(true)
			for range step {
				select {
				case value := <-results:
					values = append(values, string(value))
				case <-ctx.Done():
					return "", ctx.Err()
				}
			}
			call.Idle(false)
		}
		return strings.Join(values, " "), nil
	}, append(options, describe)...)
}

func TestCallerRulesAtStart(t *testing.T) {
	only := tool("only", mirror, programmatic())
	for want, options := range map[string]dyntools.Options{
		"nothing runs programs": {Tools: []*dyntools.Tool{only}},
		"no tool has":           {Programmatic: true, Tools: []*dyntools.Tool{tool("direct", mirror)}},
		"programs are on":       {Tools: []*dyntools.Tool{runner()}},
		"may not run programs":  {Tools: []*dyntools.Tool{runner(programmatic())}},
		"never resumable":       {Tools: []*dyntools.Tool{only, runner(dyntools.Resumable())}},
		"may call only, which":  {Tools: []*dyntools.Tool{only, runner(dyntools.ReadOnly())}},
	} {
		_, err := dyntools.Open(t.Context(), options)
		contains(t, fmt.Sprint(err), want)
	}
}

func TestProgramGetsValues(t *testing.T) {
	type status struct {
		Problem string `json:"problem"`
	}
	own := func(name string, run func(context.Context) error, options ...dyntools.Option) *dyntools.Tool {
		return dyntools.Func(name, "", func(ctx context.Context, _ *dyntools.Call, _ none) (status, error) { return status{}, run(ctx) }, append(options, programmatic())...)
	}
	refuse := func(context.Context) error { return errors.New("no") }
	h := newHost(t, dyntools.Options{WorkLimit: 1}, runner(), tool("direct", mirror),
		tool("id", func(_ context.Context, call *dyntools.Call) (string, error) {
			return call.CallID + " of " + call.Caller.CallerID, nil
		}, programmatic()),
		own("json", func(context.Context) error { return nil }), own("fails", refuse),
		own("own", refuse, dyntools.FailureOutput(func(err error) status { return status{err.Error()} })),
		own("misfit", refuse, dyntools.FailureOutput(func(error) int { return 1 })),
		own("slow", func(ctx context.Context) error { <-ctx.Done(); return nil }, dyntools.Timeout(time.Millisecond), dyntools.TimeoutOutput(status{"slow"})))
	for name, want := range map[string]string{
		"id": `"p/1 of p"`, "json": `{"problem":""}`, "fails": `{"error":"no"}`, "own": `{"problem":"no"}`, "slow": `{"problem":"slow"}`,
		"misfit": `{"error":"The tool ran, but its result does not fit its output schema: got number, want object."}`,
		"direct": `{"error":"There is no tool \"direct\" that this program may call."}`,
	} {
		h.call("t/1/p", "run", `{"Steps":[["`+name+`"]]}`).succeeds(t, want)
	}
	is(t, h.call("t/1/a", "id", "{}").err, protocol.InvalidInput)
	equal(t, declaredTool(t, h.Declaration(), "run").Description, "6 tools")
	equal(t, len(h.Declaration().DynamicTools), 5)
	h.idle()
}

func TestProgramsKeepToTheWorkLimit(t *testing.T) {
	var running, most atomic.Int64
	h := newHost(t, dyntools.Options{WorkLimit: 2}, tool("leaf", mirror, programmatic(), dyntools.ReadOnly()),
		dyntools.Func("run", "", func(_ context.Context, call *dyntools.Call, _ none) (string, error) {
			most.Store(max(most.Load(), running.Add(1)))
			defer running.Add(-1)
			results := make(chan json.RawMessage, 5)
			for range 10 {
				for range 5 {
					call.Invoke("leaf", nil, func(value json.RawMessage) { results <- value })
				}
				for range 5 {
					<-results
				}
			}
			return "", nil
		}, dyntools.RunsPrograms(func([]protocol.Tool) string { return "" })))
	for i := range 30 {
		h.send(fmt.Sprint("t/1/", i), "run", "{}")
	}
	for range 30 {
		next[reply](h).succeeds(t, "")
	}
	equal(t, most.Load() <= 2, true)
	h.idle()
}

func TestProgramThatIsCutOff(t *testing.T) {
	const steps = `{"Steps":[["write"],["guarded"],["write"]]}`
	for name, cut := range map[string]func(*host){
		"closed":   func(*host) {},
		"finished": func(h *host) { wait(h, h.Finish()) },
		"given up": func(h *host) {
			h.observe("item/completed", `{"threadId":"t","turnId":"1","item":{"type":"dynamicToolCall","id":"p"}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			options := dyntools.Options{State: statePath(t)}
			tools := []*dyntools.Tool{runner(dyntools.Timeout(time.Minute)), tool("write", counter(), programmatic()), tool("guarded", mirror, programmatic(), dyntools.Approval())}
			h := newHost(t, options, tools...)
			contains(t, declaredNames(h.Declaration()), "sidecar.run")
			h.send("t/1/p", "run", steps)
			i := next[protocol.Interaction](h)
			equal(t, i.CallID, "p/2")
			cut(h)
			is(t, h.Close(), nil)
			equal(t, next[protocol.Settled](h).ID, i.ID)
			is(t, next[reply](h).err, protocol.Fenced)

			h = newHost(t, options, tools...)
			h.call("t/1/p", "run", steps).fails(t, "outcome is unknown", "\n- p/1: write({}): completed with \"run 1\"\n- p/2: guarded({}): cancelled")
			wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			equal(t, h.journal(), "p:unknown p/1:completed p/2:cancelled")
			h.call("t/1/q", "run", `{"Steps":[["write"],["fail"]]}`).fails(t, "thrown\n", `- q/1: write({}): completed with "run 2"`)
			h.idle()
		})
	}
}

// overtakeProgram takes a program over, and has stop come after it has ended and before its outcome is
// stored. There is room for that, as such a program first lists its calls.
func overtakeProgram(t *testing.T, stop func(*host, string) *dyntools.Pending[protocol.Empty]) *host {
	const steps = `{"Steps":[["guarded"]]}`
	options := dyntools.Options{State: statePath(t)}
	guarded := tool("guarded", mirror, programmatic(), dyntools.Approval())
	h := newHost(t, options, runner(dyntools.Replays()), guarded)
	h.send("t/1/p", "run", steps)
	next[protocol.Interaction](h)
	is(t, h.Close(), nil)

	describe := dyntools.RunsPrograms(func([]protocol.Tool) string { return "" })
	h = newHost(t, options, tool("run", mirror, dyntools.Replays(), describe), guarded)
	stopped := make(chan *dyntools.Pending[protocol.Empty], 1)
	h.store.beforeApply.Store(new(func(command persist.Command) {
		if _, lists := command.(*persist.ListChildren); lists {
			h.store.beforeApply.Store(nil)
			stopped <- stop(h, "t")
		}
	}))
	h.send("t/1/p", "run", steps)
	wait(t, receive(t, stopped))
	return h
}

func TestOutcomeThatACloseOvertakesIsNotSent(t *testing.T) {
	h := overtakeProgram(t, (*host).CloseThread)
	next[protocol.Settled](h)
	is(t, next[reply](h).err, protocol.Fenced)
	equal(t, h.journal(), "p:unknown p/1:cancelled")
	h.idle()
}

func TestOutcomeThatAnUnloadingOvertakesComesOnceAfterTheTakeover(t *testing.T) {
	h := overtakeProgram(t, (*host).ReleaseThread)
	is(t, next[reply](h).err, protocol.Detached)
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	next[protocol.Settled](h)
	equal(t, next[protocol.Completed](h).State, protocol.CallCompleted)
	equal(t, h.journal(), "p:completed p/1:cancelled")
	h.idle()
}

func TestCallsStopWithTheirProgramAndNotWithItsGuardrails(t *testing.T) {
	asked, judged := make(chan none), make(chan none)
	h := newHost(t, dyntools.Options{}, tool("guarded", counter(), programmatic(), dyntools.Approval()),
		tool("run", func(_ context.Context, call *dyntools.Call) (string, error) {
			call.Invoke("guarded", nil, func(json.RawMessage) {})
			<-asked
			return "", errors.New("thrown")
		}, dyntools.RunsPrograms(func([]protocol.Tool) string { return "" }),
			dyntools.OutputGuardrail(func(ctx context.Context, _ *dyntools.Call, o dyntools.Output) (dyntools.Output, error) {
				select {
				case <-judged:
				case <-ctx.Done():
				}
				return o, nil
			})))
	h.send("t/1/p", "run", "{}")
	next[protocol.Interaction](h)
	close(asked)
	equal(t, next[protocol.Settled](h).Reason, protocol.ReasonLost)
	close(judged)
	next[reply](h).fails(t, "thrown\n", "- p/1: guarded: cancelled")
	h.idle()
}

func TestProgramMayReuseItsBuffer(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("guarded", mirror, programmatic(), dyntools.Approval()),
		tool("run", func(_ context.Context, call *dyntools.Call) (string, error) {
			buffer, result := []byte(`{"n":1}`), make(chan json.RawMessage, 1)
			call.Invoke("guarded", buffer, func(value json.RawMessage) { result <- value })
			copy(buffer, `{"n":2}`)
			return string(<-result), nil
		}, dyntools.RunsPrograms(func([]protocol.Tool) string { return "" })))
	h.send("t/1/p", "run", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	next[reply](h).succeeds(t, `"{\"n\":1}"`)
}

func TestCallThatATestMakes(t *testing.T) {
	var call dyntools.Call
	call.Idle(true)
	capture := call.NewCapture()
	_, _ = capture.Write([]byte("kept"))
	equal(t, capture.Text().Text, "kept")
	result := make(chan json.RawMessage, 1)
	call.Invoke("any", nil, func(value json.RawMessage) { result <- value })
	contains(t, string(receive(t, result)), `{"error":"There is no tool`)
	equal(t, call.Dir(), "")
	_, err := call.Prepare(t.Context())
	contains(t, err.Error(), "runtime")
	_, err = call.LastInit(t.Context())
	contains(t, err.Error(), "runtime")
}

// Its first call takes a program out of the queue for a slot.
func TestProgramThatCallsWhileItComesBackFromAQuestion(t *testing.T) {
	g, calls := newGate(), make(chan *dyntools.Call, 1)
	program := tool("program", func(ctx context.Context, call *dyntools.Call) (string, error) {
		calls <- call
		return asker(ctx, call)
	}, dyntools.Asks(), dyntools.RunsPrograms(func([]protocol.Tool) string { return "" }))
	h := newHost(t, dyntools.Options{WorkLimit: 1}, program, tool("gate", g.run), tool("inner", mirror, programmatic()))
	h.send("t/1/p", "program", "{}")
	i := next[protocol.Interaction](h)
	h.send("t/1/g", "gate", "{}")
	receive(t, g.started)
	h.answer(i.ID, protocol.Submit, `"back"`)
	for _, queued := h.Backlog(); queued != len("{}"); _, queued = h.Backlog() {
		runtime.Gosched()
	}
	receive(t, calls).Invoke("inner", nil, func(json.RawMessage) {})
	next[reply](h).succeeds(t, "back")
}

func TestProgramThatComesBackFromAQuestionLeavesTheSlotToItsCall(t *testing.T) {
	ask, back := make(chan none), make(chan none)
	program := tool("program", func(ctx context.Context, call *dyntools.Call) (string, error) {
		value := make(chan json.RawMessage, 1)
		call.Invoke("guarded", nil, func(v json.RawMessage) { value <- v })
		<-ask
		_, err := asker(ctx, call)
		close(back)
		select {
		case v := <-value:
			return string(v), err
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}, dyntools.Asks(), dyntools.RunsPrograms(func([]protocol.Tool) string { return "" }))
	h := newHost(t, dyntools.Options{WorkLimit: 1}, program, tool("guarded", counter(), programmatic(), dyntools.Approval()))
	h.send("t/1/p", "program", "{}")
	approval := next[protocol.Interaction](h)
	close(ask)
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, `"x"`)
	receive(t, back)
	h.answer(approval.ID, protocol.Submit, "")
	next[reply](h).succeeds(t, `"run 1"`)
}

func TestApprovalOfDeepArgumentsStaysSmall(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("guarded", mirror, dyntools.Approval()))
	arguments := `{"a":` + strings.Repeat("[", 250) + strings.Repeat("0,", 7000) + "0" + strings.Repeat("]", 250) + "}"
	h.send("t/1/a", "guarded", arguments)
	equal(t, len(next[protocol.Interaction](h).Body)/len(arguments), 1)
}

// BenchmarkListingEffects reports how far the heap rises when a program fails
// that has passed 32 MiB to its calls. Run it alone.
func BenchmarkListingEffects(b *testing.B) {
	arguments := []byte(`{"a":"` + strings.Repeat("x", 1<<19) + `"}`)
	h := newHost(b, dyntools.Options{}, tool("write", mirror, programmatic()),
		tool("run", func(_ context.Context, call *dyntools.Call) (string, error) {
			done := make(chan none, 1)
			for range 64 {
				call.Invoke("write", arguments, func(json.RawMessage) { done <- none{} })
				<-done
			}
			return "", errors.New("thrown")
		}, dyntools.Timeout(time.Hour), dyntools.RunsPrograms(func([]protocol.Tool) string { return "" })))
	var m runtime.MemStats
	for n := 0; b.Loop(); n++ {
		result, _ := h.Call(b.Context(), params(fmt.Sprint("t/1/", n), "run", "{}"))
		equal(b, strings.Count(result.Text(), "completed with"), 64)
	}
	runtime.ReadMemStats(&m)
	b.ReportMetric(float64(m.HeapSys>>20), "MiB/heap")
}

func TestProviderProgram(t *testing.T) {
	options := dyntools.Options{State: statePath(t), Programmatic: true}
	tools := []*dyntools.Tool{tool("read", mirror, programmatic(), dyntools.ReadOnly()), tool("guarded", counter(), programmatic(), dyntools.Approval())}
	h := newHost(t, options, tools...)
	send := func(place, name, program string) {
		p := params(place, name, "{}")
		p.Caller = &protocol.Caller{Type: protocol.CallerProgram, CallerID: program}
		h.Submit(p, func(result protocol.CallResult, _ dyntools.Receipt, err error) { h.events <- reply{place, result, err} })
	}
	read := func(place, program string) error {
		send(place, "read", program)
		return next[reply](h).err
	}
	output := func(program, status string) error {
		return refusal(h.ProgramOutput(protocol.ProgramOutput{ThreadID: "t", CallID: program, Status: status, Result: new("")}))
	}
	is(t, read("t/1/a", "p"), protocol.InvalidInput)
	is(t, output("p", "completed"), protocol.InvalidInput)
	for _, program := range []string{"p", "q"} {
		h.StartProgram(protocol.ProgramStart{ThreadID: "t", TurnID: "1", CallID: program})
		send("t/1/of-"+program, "guarded", program)
		next[protocol.Interaction](h)
	}
	is(t, output("p", "incomplete"), nil)
	is(t, h.Close(), nil)

	h = newHost(t, options, tools...)
	is(t, output("q", "completed"), nil)
	is(t, output("q", "completed"), protocol.InvalidInput)
	wait(t, h.StartProgram(protocol.ProgramStart{ThreadID: "t", TurnID: "2", CallID: "q"}))
	is(t, read("t/2/a", "q"), protocol.InvalidInput)
	asked := wait(t, h.Interactions(protocol.ListParams{})).Interactions
	h.answer(asked[1].ID, protocol.Submit, "")
	contains(t, next[protocol.Completed](h).Result.Text(), `{"error":"The call did not run`, "has completed")
	h.answer(asked[0].ID, protocol.Submit, "")
	equal(t, wire(t, next[protocol.Completed](h).Result), `{"contentItems":[{"type":"inputText","text":"run 1"}],"success":true,"caller":{"type":"program","callerId":"p"}}`)

	h.observe("turn/completed", `{"threadId":"t","turn":{"id":"1","status":"completed"}}`)
	is(t, read("t/2/a", "p"), nil)
	wait(t, h.Interrupt("t", "1"))
	is(t, read("t/2/a", "p"), protocol.InvalidInput)
	is(t, refusal(h.StartProgram(protocol.ProgramStart{ThreadID: "t", TurnID: "1", CallID: "p"})), protocol.Fenced)
	h.idle()
}
