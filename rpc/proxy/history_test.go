package proxy

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// resumeWithFile resumes the thread T, whose file has those items.
func (r *rig) resumeWithFile(items ...members) *rig {
	r.t.Helper()
	lines := [][]byte{[]byte("not JSON")}
	for _, item := range items {
		lines = append(lines, wire.Encode(members{"type": "response_item", "payload": item}))
	}
	file := filepath.Join(r.t.TempDir(), "rollout.jsonl")
	if err := os.WriteFile(file, bytes.Join(lines, []byte("\n")), 0o600); err != nil {
		r.t.Fatal(err)
	}
	r.exchange(methodThreadResume, `{"threadId":"T"}`, fmt.Sprintf(`{"thread":{"id":"T","path":%q}}`, file))
	r.settle()
	return r
}

func (r *rig) awaitHistory() {
	r.session.locked(func() { r.session.waitWhileLocked(func() bool { return r.session.threads["T"].wake.checking }) })
}

func TestOnlyTheSidecarsOwnWordsCountAsHeard(t *testing.T) {
	const report = `{"job":"job_a","status":"completed","success":true}`
	call := func(name string) members {
		return members{"type": "function_call", "call_id": "c", "name": name, "namespace": protocol.Namespace}
	}
	output := func(callID, text string) members {
		return members{"type": typeOutput, "call_id": callID, "output": text}
	}
	for name, c := range map[string]struct {
		file  []members
		heard bool
	}{
		"injected":                   {[]members{output("", textOfJob("job_a"))}, true},
		"injected into an old Codex": {[]members{output(madeUpCallPrefix+"1", textOfJob("job_a"))}, true},
		"given by job_status":        {[]members{call("job_status"), output("c", report)}, true},
		"given by job_stop":          {[]members{call("job_stop"), output("c", "[A kept output.]\n"+report)}, true},
		"a tool prints the heading":  {[]members{call("cat"), output("c", textOfJob("job_a"))}, false},
		"a tool prints a report":     {[]members{call("cat"), output("c", report)}, false},
		"a job prints a report":      {[]members{output("", textOfJob("job_b")+"\n"+report)}, false},
		"a call id is used again":    {[]members{call("job_status"), output("c", "no"), call("cat"), output("c", report)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, "echo").resumeWithFile(c.file...)
			r.endJob("job_a", "passed")
			r.items("")
			r.lastTurn(completedTurn)
			r.awaitHistory()
			if !c.heard {
				r.session.locked(func() {
					if r.session.threads["T"].job("job_a").heard {
						t.Fatal("the outcome is lost")
					}
				})
				holds(t, r.woken("V"), "passed")
			}
			r.exchange(methodTurnStart, `{"threadId":"T"}`, `{}`)
			r.quiet()
		})
	}
}

// takeOver has the runtime report a job that an earlier process began.
func (r *rig) takeOver(id, turn string, state protocol.CallState) {
	r.session.jobRunning(protocol.Job{ID: id, ThreadID: "T", TurnID: turn, Tool: "suite", State: state})
}

func TestHistoryIsNotSearchedForAJobThatWasSeenRunning(t *testing.T) {
	r := newWorld(t).start(Options{gatherDelay: atOnce}, "echo").resume()
	r.settle()
	r.takeOver("job_a", "U", protocol.JobRunning)
	r.takeOver("job_b", "U", protocol.JobRunning)
	r.takeOver("job_c", "U", protocol.CallCompleted)
	r.endJob("job_a", "first")
	r.items("more", [2]string{"V", "person"}) // The wakes are counted once, back to here.
	r.lastTurn(completedTurn)
	holds(t, r.woken("W"), "first")
	r.endJob("job_b", "second")
	holds(t, r.woken("X"), "second")
	r.endJob("job_c", "third")
	r.items("", [2]string{"V", textOfJob("job_c")})
	r.awaitHistory()
	r.quiet()
}

func TestRunningJobOfTheLastTurnShowsThatNobodyInterruptedIt(t *testing.T) {
	r := newWorld(t).start(Options{gatherDelay: atOnce}, "echo").resume()
	r.settle()
	r.takeOver("job_b", "V", protocol.JobRunning)
	r.endJob("job_a", "first")
	r.items("")
	r.lastTurn(`{"id":"V","status":"interrupted","completedAt":1}`)
	holds(t, r.woken("W"), "first")
}

// withChildsJob gives T the sub-agent "child", which runs job_a. It returns what ends that job.
func (r *rig) withChildsJob() (end func()) {
	r.t.Helper()
	r.callIn("child", "V", 1, "echo", `{}`)
	r.codex.reply(r.codex.expect(methodThreadRead), `{"thread":{"id":"child","parentThreadId":"T"}}`)
	r.result(1, true)
	r.settle()
	r.session.jobRunning(protocol.Job{ID: "job_a", ThreadID: "child", TurnID: "V", Tool: "suite"})
	outcome := outcomeOfJob("job_a", "passed")
	outcome.ThreadID = "child"
	outcome.TurnID = "V"
	return func() { r.session.completed(outcome, dyntools.Receipt{}) }
}

func TestParentHearsWhatItsSubAgentCannotTake(t *testing.T) {
	r := start(t, "echo").begin()
	r.withChildsJob()()
	r.codex.refuse(r.codex.expect(methodTurnStart))
	r.codex.refuse(r.codex.expect(methodInjectItems))
	holds(t, r.woken("W"), "sub-agent: child", "passed")
}

func TestParentHearsOfTheJobOfAnUnloadedSubAgent(t *testing.T) {
	r := start(t, "echo").begin()
	end := r.withChildsJob()
	r.notify(`{"method":"thread/closed","params":{"threadId":"child"}}`)
	end()
	holds(t, r.woken("W"), "sub-agent: child", "passed")
}

func TestParentLooksForWhatAnUnloadedSubAgentWasSent(t *testing.T) {
	r := start(t, "echo").begin()
	r.withChildsJob()()
	text := r.sentOutput("W")
	r.notify(`{"method":"thread/closed","params":{"threadId":"child"}}`)
	r.items("")
	r.items("", [2]string{"W", text})
	r.awaitHistory()
	r.quiet()
}

func TestInterruptOfAParentKeepsItsSubAgentAsleep(t *testing.T) {
	r := start(t, "echo").begin()
	end := r.withChildsJob()
	r.notify(turnStarted("T", "U"))
	r.interrupt("U")
	end()
	r.quiet()
	holds(t, r.personsTurn("W"), "sub-agent: child", "passed")
}
