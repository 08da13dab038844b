package jobs

import (
	"testing"
)

// stops are the ways to stop a job of the turn t/1 that any process has.
func stops() map[string]func(h *host, job string) {
	thread := object{"threadId": "t"}
	return map[string]func(*host, string){
		"turn interrupt":   func(h *host, _ string) { h.request("turn/interrupt", object{"threadId": "t", "turnId": "1"}) },
		"turn interrupted": func(h *host, _ string) { h.completeTurn("1", "interrupted") },
		"thread close":     func(h *host, _ string) { h.request("thread/close", thread) },
		"workspace close":  func(h *host, _ string) { h.request("workspace/close", object{"workspaceId": "w"}) },
		"thread archived":  func(h *host, _ string) { h.notify("thread/archived", thread) },
		"thread deleted":   func(h *host, _ string) { h.notify("thread/deleted", thread) },
		"job stop":         func(h *host, job string) { h.contains(string(h.request("job/stop", object{"id": job})), `"unknown"`) },
		"jobs stop":        func(h *host, job string) { h.contains(h.run(0, "jobs", "stop", job), "Stopped "+job) },
		"job_stop":         func(h *host, job string) { h.equal(h.call("t/2/stop", "job_stop", object{"job": job}).Success, true) },
	}
}

func TestStop(t *testing.T) {
	t.Parallel()
	for name, stop := range stops() {
		for _, from := range []string{"its sidecar", "another sidecar", "after a crash"} {
			t.Run(name+"/"+from, func(t *testing.T) {
				m := newMachine(t, holdTool("hold"))
				h := m.serve()
				h.request("thread/declare", object{"threadId": "t", "workspaceId": "w"})
				job := h.begin("a")
				if from == "after a crash" {
					h.crash()
				}
				if from != "its sidecar" {
					h = m.serve()
				}
				stop(h, job)
				m.gone("a")
				m.equal(m.stateOf(job), "unknown")
				m.ran("a", "")
			})
		}
	}
}

func TestShutdownStopsTheJobsOfItsThreads(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	h := m.serve()
	own := h.begin("a")
	h.request("shutdown", nil)
	h.exits(0)
	m.gone("a")
	m.equal(m.stateOf(own), "unknown")

	h = m.serve()
	left := h.handle(h.call("t/2/b", "hold", object{"name": "b"})).Job
	m.held("b")
	h.crash()
	stranger := m.serve()
	stranger.request("shutdown", nil)
	stranger.exits(0)
	m.equal(m.stateOf(left), "running")
	m.resume().request("shutdown", nil)
	m.gone("b")
	m.equal(m.stateOf(left), "unknown")
}

func TestWhatStopsNoJob(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	h := m.serve()
	job := h.begin("a")
	h.completeTurn("1", "completed")
	waiting := h.submit("t/2/s", "job_status", object{"job": job, "wait_seconds": 25})
	h.request("turn/interrupt", object{"threadId": "t", "turnId": "2"})
	m.equal(h.reply(waiting).Kind(), "fenced")

	// A later turn that only got the handle has not begun the job.
	m.equal(h.handle(h.call("t/3/again", "hold", object{"name": "a"})).Job, job)
	h.completeTurn("3", "interrupted")
	m.serve().request("turn/interrupt", object{"threadId": "t", "turnId": "4"})
	h.request("thread/close", object{"threadId": "other"})
	h.notify("thread/closed", object{"threadId": "t"})
	h.request("thread/declare", object{"threadId": "t"})
	m.release("a")
	h.completed(job, "completed", "done a")
	m.ran("a", "a")
}

func TestStopByAPersonIsToldToTheThread(t *testing.T) {
	m := newMachine(t, holdTool("hold", "asks = true"))
	h := m.serve()
	job := h.handle(h.call("t/1/a", "hold", object{"name": "a", "question": "Sure?"})).Job
	m.release("a")
	asked := h.asked()
	m.run(0, "jobs", "stop", job)
	m.contains(string(h.event("interaction/settled")), asked.ID, `"cancelled"`)
	h.completed(job, "unknown", "stopped")
	m.gone("a")
	m.contains(m.run(0, "jobs", "stop", job), "already ended")
	m.equal(h.reply(h.send("job/stop", object{"id": "job_none"})).Kind(), "not_found")
	m.equal(h.reply(h.send("job/stop", object{})).Kind(), "invalid_input")
}

func TestStopThatAwaitsAWorkerIsAnsweredThoughTheSidecarEnds(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"job/stop", "turn/interrupt", "thread/close"} {
		for _, ending := range []string{"the end of stdin", "shutdown"} {
			t.Run(method+" and "+ending, func(t *testing.T) {
				m := newMachine(t, holdTool("hold"))
				job := m.serve().begin("a")
				h := m.serve()
				stop := h.send(method, object{"id": job, "threadId": "t", "turnId": "1"})
				if ending == "shutdown" {
					h.send("shutdown", nil)
				}
				m.must(h.process.CloseInput())
				h.exits(0)
				m.equal(h.reply(stop).Error == nil, true)
				m.equal(isRunning(m.held("a").script), false)
			})
		}
	}
}
