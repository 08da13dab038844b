package notify

import (
	"net/http"
	"regexp"
	"syscall"
	"testing"
)

func TestAQuestionIsToldOnceAlsoIfItIsTakenOver(t *testing.T) {
	m := newMachine(t, signed)
	h := m.serve("--agent", "night")
	h.submit("c", "deploy", nil)
	r := m.accept("question", "c")
	m.equal(r.Data.Agent+" "+r.Data.Tool+" "+r.Data.Question.Kind, "night deploy approval")
	h.quit()

	h = m.serve("--agent", "night")
	h.submit("c", "deploy", nil)
	h.request("interaction/resolve", object{"id": r.Data.Question.ID, "action": "submit"})
	h.quit()
	m.nothingIsLeft()
}

func TestOnChoosesTheTopics(t *testing.T) {
	m := newMachine(t, signed+`on = ["job"]
[[notify]]
command = ["sh", "-c", "cat >> told; echo not protocol"]
on = ["question"]`)
	h := m.serve()
	h.submit("asks", "deploy", nil)
	m.equal(m.decode(m.awaitLine("told")).Data.CallID, "asks")
	handle := h.call("runs", "job", nil)
	worker := m.awaitLine("started")
	m.write("go", "")
	r := m.accept("job", "runs")
	m.equal(r.Data.State, "completed")
	m.contains(handle, r.Data.Job)
	m.awaitExit(worker)
	h.request("job/list", nil) // It would fail at a line that is not protocol.
	h.quit()
	m.equal(m.decode(m.awaitLine("told")).Type, "question") // Two lines would not decode.
	m.nothingIsLeft()
}

func TestAWorkerTellsOfItsJobAfterItsSidecarWasKilled(t *testing.T) {
	m := newMachine(t, signed)
	h := m.serve()
	h.call("c", "job", nil)
	worker := m.awaitLine("started")
	h.signal(syscall.SIGKILL)
	m.write("go", "")
	first := m.answer(http.StatusServiceUnavailable)
	m.equal(m.accept("job", "c").ID, first.ID)
	m.awaitExit(worker)
	m.nothingIsLeft()
}

func TestAJobThatIsStoppedByACommandWithNoTargetsIsTold(t *testing.T) {
	m := newMachine(t, signed)
	h := m.serve()
	job := regexp.MustCompile(`job_\w+`).FindString(h.call("c", "job", nil))
	worker := m.awaitLine("started")
	h.quit()
	m.write("empty.toml", "")
	m.run("jobs", "stop", "--config", "empty.toml", job)
	m.awaitExit(worker)
	m.serve()
	m.equal(m.accept("job", "c").Data.State, "unknown")
}

func TestAnotherLiveSidecarTellsOfAKilledOnesCall(t *testing.T) {
	for _, agent := range []string{"default", "other"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, signed)
			m.serve("--agent", agent)
			h := m.serve()
			h.submit("c", "hold", nil)
			m.awaitLine("started")
			h.signal(syscall.SIGKILL)
			m.equal(m.accept("unknown", "c").Data.Agent, "default")
		})
	}
}

func TestASidecarThatEndsTellsOfTheCallThatItCutsOff(t *testing.T) {
	m := newMachine(t, signed)
	h := m.serve()
	h.submit("c", "hold", nil)
	m.awaitLine("started")
	m.must(h.process.Signal(syscall.SIGTERM))
	m.accept("unknown", "c")
}

func TestACallByHandTellsOfItsApprovalAlsoIfItEndsAtOnce(t *testing.T) {
	m := newMachine(t, signed)
	h := m.start("call", "deploy", "--call-id", "c")
	h.awaitLog("toolsidecar answer")
	m.must(h.process.Signal(syscall.SIGTERM))
	m.accept("question", "c")
}
