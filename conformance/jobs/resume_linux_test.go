package jobs

import (
	"syscall"
	"testing"
)

// An MCP host declares no thread, and its model was told not to make the call again.
func TestJobStatusHasAProgramGoOnAfterACrash(t *testing.T) {
	m := newMachine(t, programJobTool, holdTool("hold", programsOnly))
	h := m.connect("stdio", "2025-06-18")
	job := h.begin("run", object{"code": `console.log(await tools.hold({name: "a"}), await tools.hold({name: "b"}))`})
	m.held("a")
	m.must(h.server.Process.Signal(syscall.SIGKILL))
	m.release("a")
	m.release("b")

	h = m.connect("stdio", "2025-06-18")
	m.contains(h.call("job_status", object{"job": job, "wait_seconds": 20}), "completed", "done a", "done b")
	m.ran("a b", "a b")
}

func TestProgramThatTakesAJobOverOnlyWaitsForIt(t *testing.T) {
	m := newMachine(t, programTool, holdTool("hold", eitherCaller))
	h := m.serve()
	job := h.begin("a")
	h.crash()

	h = m.serve()
	const code = `tools.hold({name: "a"}); await tools.hold({name: "b"}); throw new Error("enough")`
	m.release("b")
	m.contains(h.call("t/2/p", "run", object{"code": code}).text(), "enough")
	h.quit()
	m.release("a")
	m.resume().completed(job, "completed", "done a")
}
