package jobs

import (
	"strings"
	"syscall"
	"testing"
)

func TestJobsCommand(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	m.equal(m.run(0, "jobs"), "")
	m.equal(len(m.jobs()), 0)
	h := m.serve()
	first := h.begin("a")
	second := h.handle(h.call("u/1/b", "hold", object{"name": "b"})).Job
	m.say("a", "red \x1b[31malert\nand more")
	h.event("item/tool/progress")

	m.configure("this is no TOML")
	table := m.run(0, "jobs")
	m.contains(table, first, second, "running", "alert")
	m.lacks(table, "\x1b")
	m.equal(strings.Count(table, "\n"), 3)
	m.equal(m.jobs("--thread", "u")[0].ID, second)
	m.equal(len(m.jobs("--agent", "other")), 0)
	m.contains(m.run(0, "log"), "JOB", first, second)

	m.contains(m.run(1, "jobs", "stop", "job_none"), "job_none")
	m.run(1, "jobs", "stop", first, "--agent", "other")
	m.run(2, "jobs", "stop")
	m.run(2, "jobs", "halt", first)
	m.contains(m.run(0, "jobs", "stop", second, "--json"), `"state": "unknown"`)
	offered := m.run(0, "__complete", "jobs", "stop", "")
	m.contains(offered, first)
	m.lacks(offered, second)
}

func TestCallWaitsForTheOutcome(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	cmd := m.command("call", "hold", `{"name":"a"}`)
	var stdout, stderr strings.Builder
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	m.must(cmd.Start())
	m.held("a")
	m.say("a", "half way")
	m.await("the progress to be taken", func() bool { return m.read("a.say") == "" })
	m.release("a")
	m.must(cmd.Wait())
	m.equal(stdout.String(), "started a\ndone a\n")
	m.contains(stderr.String(), "half way")
}

func TestCtrlCStopsACall(t *testing.T) {
	t.Parallel()
	for _, after := range []string{"0s", "1h"} {
		t.Run(after, func(t *testing.T) {
			m := newMachine(t, holdTool("hold", `background_after = "`+after+`"`))
			h := m.start("call", "hold", `{"name":"a"}`)
			m.held("a")
			h.signalGroup(syscall.SIGINT, 1)
			m.contains(h.process.Stderr(), "cancelled")
			m.gone("a")
			m.contains(m.run(0, "log"), "unknown")
		})
	}
}

func TestTerminatedCallLeavesItsCommandRunning(t *testing.T) {
	t.Parallel()
	for _, after := range []string{"0s", "1h"} {
		t.Run(after, func(t *testing.T) {
			m := newMachine(t, holdTool("hold", `background_after = "`+after+`"`))
			call := []string{"call", "hold", `{"name":"a"}`, "--call-id", "c"}
			h := m.start(call...)
			m.held("a")
			h.signal(syscall.SIGTERM, 1)
			job := m.jobs()[0]
			m.equal(job.State, "running")
			m.contains(h.process.Stderr(), "runs on", "toolsidecar jobs stop "+job.ID, "--call-id c")
			m.release("a")
			m.contains(m.run(0, call...), "done a")
			m.ran("a", "a")
		})
	}
}
