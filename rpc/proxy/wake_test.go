package proxy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// The tests in this file play the runtime's events too, so that each race has one order.

const (
	atOnce = time.Nanosecond
	never  = time.Hour
)

func outcomeOfJob(id, text string) protocol.Completed {
	return protocol.Completed{
		ThreadID: "T", TurnID: "U", CallID: "call of " + id, Tool: "suite", Arguments: json.RawMessage(`{}`), Job: id,
		State:  protocol.CallCompleted,
		Result: protocol.CallResult{Success: true, ContentItems: []protocol.ContentItem{protocol.TextItem(text)}},
	}
}

// runJobs has jobs begin in the thread T.
func (r *rig) runJobs(ids ...string) *rig {
	r.settle()
	for _, id := range ids {
		r.session.jobRunning(protocol.Job{ID: id, ThreadID: "T", TurnID: "U", Tool: "suite"})
	}
	return r
}

// settle waits until the runtime has given all that an opening or an interrupt brings.
func (r *rig) settle() {
	r.session.locked(func() {
		r.session.waitWhileLocked(func() bool { return r.session.threads["T"] == nil || r.session.threads["T"].expected > 0 })
	})
}

func (r *rig) endJob(id, text string) {
	r.session.completed(outcomeOfJob(id, text), dyntools.Receipt{})
	r.session.jobEnded(protocol.Job{ID: id, ThreadID: "T", Tool: "suite", State: protocol.CallCompleted})
}

func turnStarted(thread, id string) string {
	return fmt.Sprintf(`{"method":"turn/started","params":{"threadId":%q,"turn":{"id":%q}}}`, thread, id)
}

func turnEnded(id, status string) string {
	return fmt.Sprintf(`{"method":"turn/completed","params":{"threadId":"T","turn":{"id":%q,"status":%q}}}`, id, status)
}

// sentOutput takes the proxy's turn/start, says that it reached a turn, and returns its text.
func (r *rig) sentOutput(turn string) string {
	r.t.Helper()
	start := r.codex.expect(methodTurnStart)
	same(r.t, start.at("params", "toolOutput", "retain"), "true")
	r.codex.reply(start, fmt.Sprintf(`{"turn":{"id":%q}}`, turn))
	return start.text("params", "toolOutput", "output")
}

func (r *rig) record(text string) {
	r.t.Helper()
	r.notify(fmt.Sprintf(`{"method":"item/completed","params":{"threadId":"T","item":{"type":"functionCallOutput","output":%s}}}`,
		wire.Encode(text)))
}

// woken plays a whole turn that the proxy starts, and returns what started it.
func (r *rig) woken(turn string) string {
	r.t.Helper()
	text := r.sentOutput(turn)
	r.notify(turnStarted("T", turn))
	r.record(text)
	r.notify(turnEnded(turn, "completed"))
	return text
}

func (r *rig) interrupt(turn string) {
	r.t.Helper()
	r.exchange(protocol.MethodTurnInterrupt, fmt.Sprintf(`{"threadId":"T","turnId":%q}`, turn), `{}`)
	r.notify(turnEnded(turn, "interrupted"))
	r.settle()
}

// personsTurn starts one, and returns what was added to the history just before it.
func (r *rig) personsTurn(turn string) seen {
	r.t.Helper()
	r.client.send(`{"id":"p","method":"turn/start","params":{"threadId":"T","input":[{"type":"text","text":"Hi."}]}}`)
	inject := r.codex.expect(methodInjectItems)
	r.codex.reply(inject, `{}`)
	r.codex.reply(r.codex.expect(methodTurnStart), fmt.Sprintf(`{"turn":{"id":%q}}`, turn))
	r.client.next()
	r.notify(turnStarted("T", turn))
	return inject.at("params", "items")
}

// items answers a look at the history. Each is a turn, and then "person" or the text of an output.
func (r *rig) items(cursor string, newestFirst ...[2]string) {
	r.t.Helper()
	data := []members{}
	for _, entry := range newestFirst {
		item := members{"type": itemToolOutput, "output": entry[1]}
		if entry[1] == "person" {
			item = members{"type": itemUserMessage}
		}
		data = append(data, members{"turnId": entry[0], "item": item})
	}
	r.codex.reply(r.codex.expect(methodItemsList), string(wire.Encode(members{"data": data, "nextCursor": cursor})))
}

func (r *rig) lastTurn(turn string) {
	r.t.Helper()
	r.codex.reply(r.codex.expect(methodTurnsList), `{"data":[`+turn+`]}`)
}

const completedTurn = `{"id":"U","status":"completed","completedAt":1}`

func textOfJob(id string) string {
	return describe([]*notice{{outcome: outcomeOfJob(id, "passed")}}, "T", unknownModelCut)
}

func TestJobWakesOnceHoweverOftenItsOutcomeComes(t *testing.T) {
	r := start(t, "echo").begin().runJobs("job_a")
	r.endJob("job_a", "passed")
	r.endJob("job_a", "passed")
	text := r.woken("V")
	if !strings.HasPrefix(text, "job_a ") {
		t.Fatalf("its id does not head %q", text)
	}
	holds(t, text, "tool: suite", "success: true", "passed")
	r.endJob("job_a", "passed")
	r.quiet()
}

func TestJobsThatEndTogetherShareAWake(t *testing.T) {
	r := newWorld(t).start(Options{gatherDelay: never}, "echo").begin().runJobs("job_a", "job_b")
	r.endJob("job_a", "first")
	r.quiet()
	r.endJob("job_b", "second")
	holds(t, r.woken("V"), "job_a, job_b ", "first", "second")
	r.quiet()
}

func TestWakeDoesNotWaitLongForAnotherJob(t *testing.T) {
	r := newWorld(t).start(Options{gatherDelay: time.Millisecond}, "echo").begin().runJobs("job_a", "job_b")
	r.endJob("job_a", "first")
	holds(t, r.woken("V"), "first")
}

func TestOutcomesThatDoNotFitFollow(t *testing.T) {
	r := newWorld(t).start(Options{gatherDelay: never, joinDelay: atOnce}, "echo").begin().runJobs("job_a", "job_b")
	long := strings.Repeat("x", 8000) // It is not kept, so it may not be cut.
	r.endJob("job_a", "a"+long)
	r.endJob("job_b", "b"+long)
	holds(t, r.sentOutput("V"), "a"+long)
	holds(t, r.sentOutput("V"), "b"+long)
}

func TestOutcomeWaitsForTheEndOfAShortTurn(t *testing.T) {
	r := newWorld(t).start(Options{joinDelay: never}, "echo").begin().runJobs("job_a")
	r.notify(turnStarted("T", "V"))
	r.endJob("job_a", "passed")
	r.quiet()
	r.notify(turnEnded("V", "completed"))
	holds(t, r.woken("W"), "passed")
	r.quiet()
}

func TestJoinedOutcomeThatAnInterruptLosesComesWithThePersonsTurn(t *testing.T) {
	for _, recorded := range []bool{false, true} {
		r := newWorld(t).start(Options{joinDelay: time.Millisecond}, "echo").begin().runJobs("job_a")
		r.notify(turnStarted("T", "V"))
		r.endJob("job_a", "passed")
		text := r.sentOutput("V")
		r.interrupt("V")
		if recorded { // Codex stored it, and the interrupt kept back the receipt.
			r.items("", [2]string{"V", text})
			r.exchange(methodTurnStart, `{"threadId":"T"}`, `{}`)
		} else {
			r.items("")
			r.quiet()
			holds(t, r.personsTurn("W"), "job_a", "passed")
			r.notify(turnEnded("W", "completed"))
		}
		r.quiet()
	}
}

func TestOnlyAPersonLiftsAnInterrupt(t *testing.T) {
	r := newWorld(t).start(Options{joinDelay: atOnce, gatherDelay: atOnce}, "echo").begin().runJobs("job_a", "job_b")
	r.notify(turnStarted("T", "V"))
	r.interrupt("V")
	r.notify(turnStarted("T", "compaction"))
	r.endJob("job_a", "first")
	r.notify(turnEnded("compaction", "completed"))
	r.quiet()
	holds(t, r.personsTurn("W"), "first")
	r.notify(turnEnded("W", "completed"))
	r.endJob("job_b", "second")
	holds(t, r.woken("X"), "second")
}

func TestOutcomeOfTheInterruptedTurnsOwnJobJoinsTheHistory(t *testing.T) {
	r := newWorld(t).start(Options{joinDelay: never}, "echo").begin().runJobs("job_a")
	r.notify(turnStarted("T", "U"))
	r.endJob("job_a", "passed")
	r.interrupt("U")
	inject := r.codex.expect(methodInjectItems)
	holds(t, inject, "passed")
	r.codex.reply(inject, `{}`)
	r.quiet()
}

func TestWakesStopWithNoWordFromAPerson(t *testing.T) {
	r := newWorld(t).start(Options{MaxWakes: 2, gatherDelay: atOnce}, "echo").begin().runJobs("job_a", "job_b", "job_c", "job_d")
	for _, id := range []string{"job_a", "job_b"} {
		r.endJob(id, "passed")
		r.woken("for " + id)
	}
	r.endJob("job_c", "third")
	r.quiet()
	holds(t, r.log.String(), "job_c with your next message", "max_wakes")
	holds(t, r.personsTurn("V"), "third")
	r.notify(turnEnded("V", "completed"))
	r.endJob("job_d", "fourth")
	holds(t, r.woken("W"), "fourth")
}

func TestResumeFindsWhatCodexHasTaken(t *testing.T) {
	r := start(t, "echo").resume()
	r.session.locked(func() { r.session.threads["T"].expected++ })
	for _, id := range []string{"job_a", "job_b", "job_c"} {
		r.endJob(id, "result of "+id)
	}
	r.session.locked(func() { r.session.recall("T", r.session.threads["T"], func() {}) })
	r.items("more", [2]string{"W", "person"}, [2]string{"V", "A tool prints:\n" + textOfJob("job_c")})
	r.items("", [2]string{"V", textOfJob("job_b")}, [2]string{"U", "person"})
	r.lastTurn(completedTurn)
	text := r.woken("X")
	holds(t, text, "job_a, job_c ", "result of job_a", "result of job_c")
	if strings.Contains(text, "job_b") {
		t.Fatalf("job_b is sent again: %s", text)
	}
	r.quiet()
}

func TestOutcomeIsSentIfTheHistoryCannotBeRead(t *testing.T) {
	r := start(t, "echo").resume()
	r.endJob("job_a", "passed")
	r.codex.refuse(r.codex.expect(methodItemsList))
	r.codex.refuse(r.codex.expect(methodTurnsList))
	holds(t, r.woken("V"), "passed")
}

func TestRestartRemembersWhyNotToWake(t *testing.T) {
	person := [2]string{"U", "person"}
	twoWakes := [][2]string{{"W", textOfJob("job_y")}, {"V", textOfJob("job_x")}, person}
	oneWake := [][2]string{{"V", textOfJob("job_y")}, {"V", textOfJob("job_x")}, {"U", textOfJob("job_w")}, person}
	for name, c := range map[string]struct {
		items    [][2]string
		lastTurn string
		wakes    bool
	}{
		"interrupted":            {nil, `{"id":"V","status":"interrupted","completedAt":1}`, false},
		"killed in a turn":       {nil, `{"id":"V","status":"interrupted","completedAt":null}`, true},
		"shut down in its turn":  {nil, `{"id":"U","status":"interrupted","completedAt":1}`, true},
		"woken too often":        {twoWakes, completedTurn, false},
		"joins are not counted":  {oneWake, completedTurn, true},
		"a person spoke between": {append([][2]string{{"X", "person"}}, twoWakes...), completedTurn, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newWorld(t).start(Options{MaxWakes: 2}, "echo").resume()
			r.endJob("job_a", "passed")
			r.items("", c.items...)
			r.lastTurn(c.lastTurn)
			if c.wakes {
				holds(t, r.woken("Y"), "passed")
				return
			}
			r.awaitHistory()
			r.quiet()
			holds(t, r.personsTurn("Y"), "passed")
		})
	}
}

func TestOutcomeWaitsForTheEndOfAReview(t *testing.T) {
	r := newWorld(t).start(Options{joinDelay: atOnce}, "echo").begin().runJobs("job_a")
	r.notify(turnStarted("T", "review"))
	r.endJob("job_a", "passed")
	r.codex.send(`{"id":%s,"error":{"code":-32603,"message":"failed to submit turn input: ActiveTurnNotSteerable"}}`,
		r.codex.expect(methodTurnStart).at("id"))
	r.quiet()
	r.notify(turnEnded("review", "completed"))
	holds(t, r.woken("V"), "passed")
}

func TestUnsubscribedThreadIsWokenWhenItIsResumed(t *testing.T) {
	r := start(t, "echo").begin().runJobs("job_a")
	r.exchange(methodThreadUnsubscribe, `{"threadId":"T"}`, `{}`)
	r.endJob("job_a", "passed")
	r.quiet()
	holds(t, r.resume().woken("V"), "passed")
}

func TestUnloadedThreadIsNotWoken(t *testing.T) {
	r := start(t, "echo").begin().runJobs("job_a")
	r.notify(`{"method":"thread/closed","params":{"threadId":"T"}}`)
	r.endJob("job_a", "passed")
	r.quiet()
}

func TestExecIsNeverWoken(t *testing.T) {
	r := start(t, "echo")
	r.exchange("initialize", `{"clientInfo":{"name":"codex_exec"}}`, `{}`)
	r.begin().runJobs("job_a").endJob("job_a", "passed")
	r.quiet()
}

func TestOldCodexGetsOutcomesInItsHistoryAndOneEmptyTurn(t *testing.T) {
	r := newWorld(t).start(Options{gatherDelay: never}, "echo")
	r.exchange("initialize", `{}`, `{"userAgent":"x/0.142.5 (Linux)"}`)
	r.begin().runJobs("job_a", "job_b")
	r.endJob("job_a", "first")
	r.endJob("job_b", "second")
	inject := r.codex.expect(methodInjectItems)
	holds(t, inject, "first", "second")
	r.codex.reply(inject, `{}`)
	same(t, r.codex.expect(methodTurnStart).at("params"), `{"threadId":"T","input":[]}`)
	r.quiet()
}

func TestForkHearsWhatItsSourceStillHolds(t *testing.T) {
	r := start(t, "echo").begin().runJobs("job_a")
	r.notify(turnStarted("T", "V"))
	r.interrupt("V")
	r.endJob("job_a", "passed")
	r.exchange(methodThreadFork, `{"threadId":"T"}`, opened("F"))
	r.items("")
	r.lastTurn(completedTurn)
	inject := r.codex.expect(methodInjectItems)
	holds(t, inject, `"threadId":"F"`, "passed")
	r.codex.reply(inject, `{}`)
	holds(t, r.personsTurn("W"), "passed")
}

func TestClientsToolMayHaveTheNameOfAnOwnTool(t *testing.T) {
	w := newWorld(t)
	r := w.start(Options{}, "echo")
	r.exchange(methodThreadStart, `{"dynamicTools":[{"type":"function","name":"read_output"}]}`, opened("T"))
	for range 2 {
		r.call(1, "read_output", `{}`)
		r.client.expect(protocol.MethodToolCall)
		r.call(2, "sidecar.read_output", `{"id":"out_none"}`)
		r.result(2, false)
		r = r.restart("echo")
	}
}
