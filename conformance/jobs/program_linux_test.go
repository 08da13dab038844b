package jobs

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func machineWithProgram(t *testing.T) (*machine, object) {
	m := newMachine(t, programTool, holdTool("hold", programsOnly))
	return m, object{"code": `console.log(await tools.hold({name: "a"}))`}
}

func TestBackgroundCommandOfAProgramOutlivesTheSidecar(t *testing.T) {
	for _, ends := range []string{"before the takeover", "after the takeover"} {
		t.Run(ends, func(t *testing.T) {
			m, code := machineWithProgram(t)
			h := m.serve()
			h.submit("t/1/p", "run", code)
			m.held("a")
			h.crash()
			if ends == "before the takeover" {
				m.release("a")
				m.gone("a")
			}
			h = m.serve()
			again := h.submit("t/1/p", "run", code)
			if ends == "after the takeover" {
				m.say("a", "at work")
				h.event("item/tool/progress")
				m.release("a")
			}
			m.contains(h.result(again).text(), "done a")
			h.none("call/completed")
			m.ran("a", "a")
		})
	}
}

func TestBackgroundCommandOfAProgramCanBeStopped(t *testing.T) {
	stops := map[string]func(*machine, *host, string){
		"by its id, here":      func(_ *machine, h *host, job string) { h.request("job/stop", object{"id": job}) },
		"by its id, elsewhere": func(m *machine, _ *host, job string) { m.run(0, "jobs", "stop", job) },
	}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			m, code := machineWithProgram(t)
			h := m.serve()
			program := h.submit("t/1/p", "run", code)
			m.held("a")
			stop(m, h, m.jobs()[0].ID)
			m.gone("a")
			m.contains(h.result(program).text(), `"error"`, "stopped on request")
			m.ran("a", "")
		})
	}
	t.Run("with its detached program", func(t *testing.T) {
		m, code := machineWithProgram(t)
		h := m.serve()
		h.submit("t/1/p", "run", code)
		held := m.held("a")
		h.crash()
		m.serve().request("turn/interrupt", object{"threadId": "t", "turnId": "1"})
		m.equal(isRunning(held.script), false)
		m.ran("a", "")
	})
}

func TestJobsShowsAQuestionAndWhyAJobEnded(t *testing.T) {
	m := newMachine(t, holdTool("hold", "asks = true"))
	h := m.serve()
	arguments := object{"name": "a", "question": "Sure?"}
	first := h.call("t/1/a", "hold", arguments)
	job := h.handle(first).Job
	m.lacks(first.text(), "started nothing")
	m.contains(h.call("t/2/again", "hold", arguments).text(), job, "started nothing")
	m.release("a")
	m.contains(m.run(0, "jobs", "list"), job)
	asked := h.asked()
	m.contains(m.run(0, "jobs"), "asks "+asked.ID+": Sure?")
	m.contains(m.run(1, "answer", job, "yes"), "toolsidecar jobs")
	m.contains(m.run(0, "jobs", "stop", "out_"+job[len("job_"):]), "Stopped "+job)
	m.contains(m.run(0, "jobs"), "stopped on request")
	m.contains(m.run(2, "jobs", "kill", job), "jobs stop ID")
}

// ordinary returns the table of [holdTool] for a tool that is not in the background.
func ordinary(table string) string {
	return strings.NewReplacer("background = true", "", `background_after = "0s"`, "").Replace(table)
}

func TestRepeatOfAnOpenCallOfAProgramThatGoesOnIsRefusedOnce(t *testing.T) {
	t.Parallel()
	repeats := map[string]object{"hold": {"name": "a"}, "run": {"code": `text(await tools.hold({name: "a"}))`}}
	for tool, arguments := range repeats {
		for _, open := range []string{"running", "waiting"} {
			t.Run(tool+" while "+open, func(t *testing.T) {
				approval := fmt.Sprint("approval = ", open == "waiting")
				m := newMachine(t, programTool, holdTool("hold", eitherCaller, approval))
				code := object{"code": `console.log(await tools.hold({name: "a"}))`}
				h := m.serve()
				h.submit("t/1/p", "run", code)
				var question string
				if open == "waiting" {
					question = h.asked().ID
				} else {
					m.held("a")
				}
				h.crash()
				h = m.resume()
				refusal := h.call("t/2/q", tool, arguments).text()
				m.contains(refusal, "This call did not run", "send it again unchanged", "recorded as "+open)

				again := h.submit("t/2/r", "run", code)
				if open == "waiting" {
					m.run(0, "answer", question)
				}
				m.release("a")
				m.contains(h.result(again).text(), "done a")
				m.ran("a", "a")
			})
		}
	}
}

func TestRepeatOfAProgramsOpenCallRunsOnceTheModelIsTold(t *testing.T) {
	m := newMachine(t, programTool, holdTool("hold", eitherCaller, "approval = true"))
	h := m.serve()
	h.submit("t/1/p", "run", object{"code": `await tools.hold({name: "a"})`})
	first := h.asked().ID
	h.crash()
	h = m.serve() // It declares no thread, so the program stays paused.
	m.contains(h.call("t/2/q", "hold", object{"name": "a"}).text(), "calling again will run it")
	h.submit("t/2/r", "hold", object{"name": "a"})
	m.equal(h.asked().ID != first, true)
}

func TestModelCannotReadPastAProgramsGuardrail(t *testing.T) {
	t.Parallel()
	const guarded = `tools.run = { type = "program", guardrails = [{ on = "output", redact = 'SSN-\d+' }] }`
	table := holdTool("hold", programsOnly)
	for kind, table := range map[string]string{"ordinary": ordinary(table), "background": table} {
		t.Run(kind, func(t *testing.T) {
			m := newMachine(t, guarded, table)
			h := m.serve()
			program := h.submit("t/1/p", "run", object{"code": `text(await tools.hold({name: "a"})); await tools.hold({name: "b"})`})
			m.held("a")
			ids := m.jobs()
			m.release("a", "SSN-123456\n", strings.Repeat("filler\n", 3000))
			m.held("b")
			m.contains(h.call("t/1/latest", "read_output", object{}).text(), "no kept output")
			m.equal(h.call("t/1/list", "job_status", object{}).text(), `{"jobs":[]}`)
			for _, job := range ids {
				m.contains(h.call("t/1/status", "job_status", object{"job": job.ID}).text(), "has no job")
				m.equal(m.run(0, "output", job.ID), "")
			}
			m.release("b")
			m.contains(h.result(program).text(), "[redacted]")
		})
	}
}

func TestStatusByHandLeavesAPausedProgramAlone(t *testing.T) {
	m := newMachine(t, programJobTool, holdTool("hold", eitherCaller), ordinary(holdTool("plain", eitherCaller)))
	h := m.serve()
	code := object{"code": `await tools.hold({name: "a"}); text(await tools.plain({name: "b"}))`}
	job := h.handle(h.call("t/1/p", "run", code)).Job
	m.held("a")
	h.crash()
	m.release("a")
	m.gone("a")
	m.contains(m.run(0, "call", "--thread", "t", "job_status", `{"job":"`+job+`","wait_seconds":1}`), "running")
	m.ran("a", "a")
	m.release("b")
	m.resume().completed(job, "completed", "done b")
}

// The owner reads a program and its calls in any order, so there are several calls.
func TestProgressOfAProgramThatWasInterruptedElsewhereStaysIn(t *testing.T) {
	m := newMachine(t, programJobTool, holdTool("hold", eitherCaller))
	h := m.serve()
	h.call("t/1/p", "run", object{"code": `await Promise.all([..."abcdef"].map((name) => tools.hold({name})))`})
	names := strings.Split("abcdef", "")
	for _, name := range names {
		m.say(name, "early")
		h.event("item/tool/progress")
	}
	h.freeze()
	for _, name := range names {
		m.say(name, "late")
	}
	m.await("the progress to be stored", func() bool { return strings.Count(m.run(0, "jobs"), "late") == len(names) })
	m.serve().request("turn/interrupt", object{"threadId": "t", "turnId": "1"})
	m.must(h.process.Signal(syscall.SIGCONT))
	m.await("the owner to let go", func() bool { return strings.Contains(string(h.request("status", nil)), `"tasks":0`) })
	h.none("item/tool/progress")
}
