package jobs

import "testing"

func machineWithProgram(t *testing.T) (*machine, object) {
	m := newMachine(t, `tools.run = { type = "program" }`, holdTool("hold", `allowed_callers = ["programmatic"]`))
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
