//go:build unix

package codex

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// withJobs gives the rig the tools of testdata/jobs.toml, and stops their jobs when the test ends.
func (r *rig) withJobs(settings string) *rig {
	r.write("tools.toml", settings+"\n"+string(must(os.ReadFile("testdata/jobs.toml"))))
	r.t.Cleanup(func() {
		for _, file := range must(filepath.Glob(r.path("work/*.pid"))) {
			name := strings.TrimSuffix(filepath.Base(file), ".pid")
			if r.read("work/"+name) == "" {
				killAll(r.t, r.workerOf(name))
			}
		}
	})
	return r
}

// workerOf returns the nearest toolsidecar process above a tool's shell, with all that it has started.
func (r *rig) workerOf(name string) []process {
	r.t.Helper()
	eventually(r.t, name+" to start", func() bool { return strings.HasSuffix(r.read("work/"+name+".pid"), "\n") })
	all := living(r.t)
	for id := must(strconv.Atoi(strings.TrimSpace(r.read("work/" + name + ".pid")))); ; {
		i := slices.IndexFunc(all, func(p process) bool { return p.id == id })
		if i < 0 || id == os.Getpid() {
			return nil
		}
		if strings.HasSuffix(all[i].command, "toolsidecar") {
			return family(r.t, id)
		}
		id = all[i].parent
	}
}

// crashAllBut kills a process and all that it has started, except for a job.
func (r *rig) crashAllBut(root int, name string) {
	r.t.Helper()
	spared := r.workerOf(name)
	killAll(r.t, slices.DeleteFunc(family(r.t, root), func(p process) bool { return slices.Contains(spared, p) }))
}

// release lets a tool end, and has it print a text first.
func (r *rig) release(name, text string) {
	r.t.Helper()
	r.write("work/next", text+"\n")
	r.check(os.Rename(r.path("work/next"), r.path("work/"+name)))
}

// awaitJobs waits until the state file has that many jobs in a state.
func (r *rig) awaitJobs(n int, state string) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("%d jobs that are %s", n, state), func() bool {
		return strings.Count(strings.ReplaceAll(r.run("toolsidecar", "jobs", "--json"), " ", ""), `"state":"`+state) == n
	})
}

func firstID(t *testing.T, prefix, text string) string {
	t.Helper()
	id := regexp.MustCompile(`\b` + prefix + `[A-Za-z0-9]{8,}`).FindString(text)
	if id == "" {
		t.Fatalf("there is no id in %.2000s", text)
	}
	return id
}

func nameOf(name string) string { return fmt.Sprintf(`{"name":%q}`, name) }

// startJob runs a turn that leaves a suite running, and returns the job's id.
func (c *client) startJob(thread, name string) string {
	c.t.Helper()
	handle := c.use(thread, "suite", nameOf(name))
	contains(c.t, "the handle", handle, "running")
	return firstID(c.t, "job_", handle)
}

func (q *request) wantOnce(texts ...string) *request {
	q.t.Helper()
	for _, text := range texts {
		if n := strings.Count(q.outputs(), text); n != 1 {
			q.t.Fatalf("the model has %q %d times:\n%.6000s", text, n, q.outputs())
		}
	}
	return q
}

func TestJobThatEndsWhileAllIsDownWakesTheResumedThread(t *testing.T) {
	eachCodex(t, func(_ *testing.T, r *rig) {
		c := r.withJobs("").proxy()
		thread := c.newThread()
		job := c.startJob(thread, "unit")
		r.crashAllBut(c.cmd.Process.Pid, "unit")
		r.release("unit", "all passed")
		r.awaitJobs(1, "completed")

		c = r.proxy()
		c.resume(thread)
		c.finish(r.model.next().wantOnce("verdict of unit", job+" ended"))
		c.quit()
		r.wantOnce(thread, "verdict of unit")
		r.wantEffects("unit")
	})
}

// injectConfirmed matches Codex's answer to the proxy's thread/inject_items.
const injectConfirmed = `^\{"id":"toolsidecar-[^"]*","result":\{\}`

// stallingProxy connects to a Codex that falls silent at the first line that matches.
func (r *rig) stallingProxy(pattern string) *client {
	stall := must(filepath.Abs("testdata/stall.mjs"))
	return r.connect(nil, "toolsidecar", "proxy", "--", "node", stall, pattern, r.path("stalled"), "codex", "app-server")
}

func (c *client) crashWhenStalled() {
	c.t.Helper()
	eventually(c.t, "the point of the crash", func() bool { return c.read("stalled") != "" })
	c.crash()
}

func TestKillBeforeCodexHasTheWake(t *testing.T) {
	r := newRig(t, code).withJobs("")
	c := r.stallingProxy(`"toolOutput"`)
	thread := c.newThread()
	c.startJob(thread, "unit")
	r.release("unit", "all passed")
	c.crashWhenStalled()

	c = r.proxy()
	c.resume(thread)
	c.finish(r.model.next().wantOnce("verdict of unit"))
}

func TestKillBeforeTheReceiptOfTheWake(t *testing.T) {
	eachMode(t, func(_ *testing.T, r *rig) {
		c := r.withJobs("").stallingProxy(`"item/completed".*"functionCallOutput"`)
		thread := c.newThread()
		c.startJob(thread, "unit")
		r.release("unit", "all passed")
		r.model.next().wantOnce("verdict of unit")
		c.crashWhenStalled()
		r.wantOnce(thread, "verdict of unit")
	})
}

func TestInterruptHoldsAnOutcomeThroughCrashes(t *testing.T) {
	r := newRig(t, plain).withJobs("")
	c := r.proxy()
	thread := c.newThread()
	c.startJob(thread, "unit")
	turn, _ := c.turn(thread)
	c.interrupt(thread, turn)
	r.crashAllBut(c.cmd.Process.Pid, "unit")
	r.release("unit", "all passed")
	r.awaitJobs(1, "completed")

	// This one dies as Codex confirms that the outcome is in the history, ahead of the person's turn.
	c = r.stallingProxy(injectConfirmed)
	c.request("thread/resume", object{"threadId": thread})
	c.send(object{"id": "turn", "method": "turn/start", "params": object{"threadId": thread, "input": words("Well?")}})
	c.crashWhenStalled()
	r.wantOnce(thread, "verdict of unit")
}

func TestKillAsAnOlderCodexStoresTheOutcome(t *testing.T) {
	r := newRig(t, plain).useCodex(oldest)
	c := r.withJobs("").stallingProxy(injectConfirmed)
	thread := c.newThread()
	c.startJob(thread, "unit")
	r.release("unit", "all passed")
	c.crashWhenStalled()
	r.wantOnce(thread, "verdict of unit")
}

func TestJobsShareAWakeAndWakesHaveALimit(t *testing.T) {
	r := newRig(t, plain).withJobs("max_wakes = 1")
	c := r.proxy()
	thread := c.newThread()
	names := []string{"unit", "lint", "fuzz", "late"}
	_, q := c.turn(thread)
	var calls []object
	for _, name := range names {
		calls = append(calls, direct(name, "suite", nameOf(name)))
	}
	q.reply(calls...)
	c.finish(r.model.next())
	c.request("thread/unsubscribe", object{"threadId": thread})
	for _, name := range names[:3] {
		r.release(name, strings.Repeat("a line of the log\n", 450))
	}
	r.awaitJobs(3, "completed")
	c.resume(thread)
	q = r.model.next().wantOnce("verdict of unit", "verdict of lint", "verdict of fuzz")
	if strings.Contains(q.outputs(), "truncated") {
		t.Errorf("Codex cut the outcomes:\n%s", q.outputs())
	}
	c.finish(q)

	r.release("late", "passed")
	eventually(t, "the warning", func() bool { return strings.Contains(r.stderr.String(), "max_wakes") })
	c.wantHeardOnce(thread, "verdict of late")
	c.wantNo("hook/started", "hook/completed")
}

func TestOutcomeThatJobStatusGaveWakesNobody(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.withJobs("").proxy()
		thread := c.newThread()
		job := c.startJob(thread, "unit")
		_, q := c.turn(thread)
		q.wantDirect("sidecar.job_status", "sidecar.job_stop", "sidecar.read_output")
		r.release("unit", "all passed")
		r.awaitJobs(1, "completed")
		q = r.model.then(q, direct("status", "sidecar.job_status", fmt.Sprintf(`{"job":%q,"wait_seconds":20}`, job)))
		contains(t, "the status", q.output("status"), "verdict of unit")
		c.finish(q)
		c.wantHeardOnce(thread, "verdict of unit")
		c.quit()
		r.wantOnce(thread, "verdict of unit")
	})
}

func TestOutcomeWakesAfterACompaction(t *testing.T) {
	r := newRig(t, plain).withJobs("")
	c := r.proxy()
	thread := c.newThread()
	c.startJob(thread, "unit")
	c.request("thread/compact/start", object{"threadId": thread})
	q := r.model.next()
	r.release("unit", "all passed")
	r.awaitJobs(1, "completed")
	c.finish(q)
	c.finish(r.model.next().wantOnce("verdict of unit"))
	c.request("thread/compact/start", object{"threadId": thread})
	c.finish(r.model.next())
	c.wantHeardOnce(thread, "verdict of unit")
}

func TestCallThatItsTurnLeftBehindGoesOnAsAJob(t *testing.T) {
	r := newRig(t, code).withJobs("")
	c := r.proxy()
	thread := c.newThread()
	_, q := c.turn(thread)
	q = r.model.then(q, script("call", "// @exec: {\"yield_time_ms\": 500}\ntext(await tools.build({name: 'app'}))"))
	r.workerOf("app")
	c.finish(q)
	c.wantHeardOnce(thread, "goes on as this job")
	r.release("app", "built")
	c.finish(r.model.next().wantOnce("verdict of app"))
	c.quit()
	r.wantOnce(thread, "verdict of app")
	r.wantEffects("app")
}

func TestSubAgentsJobReachesAModel(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.withJobs("").proxy()
		thread := c.newThread()
		_, q := c.turn(thread)
		parent, child := r.spawn(q)
		c.finish(parent)
		c.finish(r.model.then(child, r.mode.call("childs", "suite", nameOf("unit"))))
		r.release("unit", "all passed")
		q = r.model.next().wantOnce("verdict of unit")
		if r.mode == code { // such a sub-agent takes no input but its parent's
			contains(t, "what the parent received", q.outputs(), "job of your sub-agent")
		}
	})
}

func TestModelFindsTheFailingLineOfALongLog(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		half := strings.Repeat("ok   a test that passed, among very many others\n", 55_000)
		r.withJobs("").release("app", half+"FAIL TestTheOne\n"+half)
		c := r.proxy()
		thread := c.newThread()
		result := c.use(thread, "build", nameOf("app"))
		if strings.Contains(result, "FAIL") {
			t.Fatal("the line was not cut away, so this shows nothing")
		}
		id := firstID(t, "out_", result[:400])
		c.quit()

		c = r.proxy()
		c.resume(thread)
		_, q := c.turn(thread)
		q = r.model.then(q, direct("read", "sidecar.read_output", fmt.Sprintf(`{"id":%q,"grep":"FAIL"}`, id)))
		contains(t, "what read_output found", q.output("read"), "55001", "FAIL TestTheOne")
	})
}

func TestResultBeginsWithItsIDOnlyWhereCodexCuts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mode         mode
		config       string
		whole, isCut int
	}{
		"unknown model": {plain, "", 11_000, 12_100},
		"known model":   {"gpt-5.5", "", 47_000, 48_100},
		"token limit":   {plain, "tool_output_token_limit = 1000", 4_000, 4_900},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.mode).withJobs("")
			r.configureCodex(c.config)
			client := r.proxy()
			thread := client.newThread()
			for _, size := range []int{c.whole, c.isCut} {
				name := strconv.Itoa(size)
				r.release(name, strings.Repeat("x", size))
				result := client.use(thread, "build", nameOf(name))
				cut := !strings.Contains(result, strings.Repeat("x", size))
				if noted := strings.Contains(result[:400], "out_"); cut != (size == c.isCut) || noted != cut {
					t.Errorf("of %d bytes: cut is %t, and the id's being there is %t:\n%.400s", size, cut, noted, result)
				}
			}
		})
	}
}

func TestScriptGetsALongTextUnchanged(t *testing.T) {
	r := newRig(t, code).withJobs("")
	r.release("app", "first\n"+strings.Repeat("a line\n", 7000)+"FAIL TestTheOne")
	c := r.proxy()
	_, q := c.turn(c.newThread())
	q = r.model.then(q, script("call", "text((await tools.build({name: 'app'})).includes('out_') ? 'noted' : 'as it is')"))
	contains(t, "what the script found", q.output("call"), "as it is")
	q = r.model.then(q, direct("read", "sidecar.read_output", `{"grep":"FAIL"}`))
	contains(t, "what read_output found", q.output("read"), "FAIL TestTheOne")
}

func TestKillAfterJobStatusGaveTheOutcome(t *testing.T) {
	r := newRig(t, plain).withJobs("")
	c := r.stallingProxy(`"item/completed".*"job_status"`)
	thread := c.newThread()
	job := c.startJob(thread, "unit")
	_, q := c.turn(thread)
	q.reply(direct("status", "sidecar.job_status", fmt.Sprintf(`{"job":%q,"wait_seconds":20}`, job)))
	c.await("item/started", `"job_status"`)
	r.release("unit", "all passed")
	r.model.next().wantOnce("verdict of unit")
	c.crashWhenStalled()
	r.wantOnce(thread, "verdict of unit")
}

func TestExecWaitsWithJobStatus(t *testing.T) {
	r := newRig(t, plain).withJobs("")
	cmd := r.command(t.Context(), "toolsidecar", "codex", "exec", "--skip-git-repo-check", "Test.")
	cmd.Dir = r.work
	codex := r.start(cmd)
	r.check(codex.stdin.Close())
	q := r.model.then(r.model.next(), direct("call", "suite", nameOf("unit")))
	contains(t, "the handle", q.output("call"), "job_status")
	q.reply(direct("status", "sidecar.job_status", `{"wait_seconds":20}`))
	r.release("unit", "all passed")
	r.model.next().wantOnce("verdict of unit").reply(say("Done."))
	if code := codex.exitCode(); code != 0 || strings.Contains(r.stderr.String(), "compiling") {
		t.Errorf("the exit code is %d, want 0 and no progress", code)
	}
}

func TestTerminalShowsProgressAndTheWake(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		u := r.withJobs("").terminalAfter("Build and test.")
		r.model.next().reply(r.mode.call("a", "build", nameOf("app")))
		u.await("build: linking app")
		r.release("app", "built")
		q := r.model.then(r.model.next(), r.mode.call("b", "suite", nameOf("unit")))
		u.finish(q, "The suite runs.")
		u.await("uite: compiling unit") // Between turns the UI gives it a capital.
		r.release("unit", "all passed")
		q = r.model.next().wantOnce("verdict of unit")
		u.await("toolsidecar: suite succeeded")
		u.finish(q, "All passed.")
		if screen := u.tmux("capture-pane", "-p"); strings.Contains(screen, "compiling") || strings.Contains(screen, "linking") {
			t.Error("the status line is stuck")
		}
	})
}

func TestTerminalSaysWhoAsksAndWhatEscDid(t *testing.T) {
	r := newRig(t, plain).withJobs("")
	u := r.terminalAfter("Release.")
	q := r.model.then(r.model.next(), direct("call", "sidecar.release", nameOf("app")))
	job := firstID(t, "job_", q.output("call"))
	u.finish(q, "It is on its way.")
	r.release("app", "go")
	t.Cleanup(func() { killAll(t, r.workerOf("app")) })
	u.await("From release, in the background ("+job+")", "Which region?")
	u.pressUntil("Escape", func(screen string) bool { return !strings.Contains(screen, "1. north") })
	u.await("since you pressed Esc")
}

func TestTerminalNamesTheJobsThatOutliveIt(t *testing.T) {
	r := newRig(t, plain).withJobs("")
	u := r.terminalAfter("Test.")
	q := r.model.then(r.model.next(), direct("a", "suite", nameOf("unit")))
	q = r.model.then(q, direct("b", "suite", nameOf("lint")))
	u.finish(q, "They run.")
	r.release("unit", "all passed")
	u.finish(r.model.next(), "One has passed.")
	u.submit("/quit")
	u.await("[exit 0]", "Going on in the background: suite ("+firstID(t, "job_", q.output("b"))+"). See")
}

func TestTerminalKeepsAJobsQuestionThroughAnInterrupt(t *testing.T) {
	r := newRig(t, plain).withJobs("")
	u := r.terminalAfter("Release.")
	u.finish(r.model.then(r.model.next(), direct("call", "sidecar.release", nameOf("app"))), "It is on its way.")
	u.submit("Go on.")
	r.model.next()
	r.release("app", "go")
	t.Cleanup(func() { killAll(t, r.workerOf("app")) })
	u.await("Which region?")
	u.pressUntil("Escape", func(screen string) bool { return strings.Contains(screen, "interrupted") })
	u.await("Which region?")
	u.pressUntil("Enter", func(screen string) bool { return !strings.Contains(screen, "1. north") })
	r.model.next().wantOnce("released to north")
}

func TestTerminalShowsAProgramThatGoesOnAndNamesWhatItLeaves(t *testing.T) {
	r := newRig(t, plain).withJobs(`tools.run = { type = "program" }
[tools.ship]
type = "command"
description = "Ship."
approval = true
background = true
allowed_callers = ["programmatic"]
command = ["sh", "-c", 'echo $$ > app.pid; echo uploading; until [ -e app ]; do sleep 0.05; done']`)
	u := r.terminalAfter("Ship.")
	r.model.next().reply(direct("call", "sidecar.run", `{"code":"await tools.ship({})"}`))
	u.await("› 1. Deny")
	u.crash()

	u = r.terminal("resume", "--last")
	u.await("› 1. Deny")
	u.approve()
	u.await("hip: uploading")
	u.submit("/quit")
	u.await("[exit 0]", "Going on in the background: ship (job_")
}
