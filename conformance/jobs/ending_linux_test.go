package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// endings are the ways in which a sidecar goes away and a background command does not.
func endings() map[string]func(*host) {
	return map[string]func(*host){
		"SIGKILL":              (*host).crash,
		"SIGTERM":              func(h *host) { h.signal(syscall.SIGTERM, 0) },
		"end of stdin":         (*host).quit,
		"SIGKILL of the group": func(h *host) { h.signalGroup(syscall.SIGKILL, -1) },
		"SIGINT of the group":  func(h *host) { h.signalGroup(syscall.SIGINT, 0) },
		"SIGHUP of the group":  func(h *host) { h.signalGroup(syscall.SIGHUP, 0) },
	}
}

func TestCommandOutlivesTheSidecar(t *testing.T) {
	t.Parallel()
	for name, end := range endings() {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, holdTool("hold"))
			h := m.serve()
			job := h.begin("a")
			end(h)
			m.equal(m.stateOf(job), "running")
			m.release("a")
			m.gone("a")
			m.equal(m.stateOf(job), "completed")

			h = m.resume()
			h.completed(job, "completed", "started a", "done a")
			h.quit()
			m.resume().none("call/completed")
			m.ran("a", "a")
		})
	}
}

func TestCommandOutlivesTheSidecarBeforeItHasAHandle(t *testing.T) {
	t.Parallel()
	for name, end := range endings() {
		t.Run(name, func(t *testing.T) {
			after := `background_after = "1h"`
			if name == "end of stdin" { // That waits for the request's answer.
				after = `background_after = "2s"`
			}
			m := newMachine(t, holdTool("hold", after))
			h := m.serve()
			h.submit("t/1/a", "hold", object{"name": "a"})
			m.held("a")
			end(h)

			h = m.resume()
			jobs := m.jobs()
			m.equal(len(jobs), 1)
			m.release("a")
			h.completed(jobs[0].ID, "completed", "done a")
			m.ran("a", "a")
		})
	}
}

func TestHandleMeansThatTheCommandRunsOn(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"SIGKILL", "SIGTERM", "end of stdin"} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, holdTool("hold"))
			h := m.serve()
			job := h.handle(h.call("t/1/a", "hold", object{"name": "a"})).Job
			endings()[name](h)
			m.release("a")
			m.resume().completed(job, "completed", "done a")
		})
	}
}

func TestWorkerHoldsNoPipeOfTheHost(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	h := m.serve()
	h.begin("a")
	pipes := map[string]bool{}
	for descriptor := range 3 {
		pipe, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", h.process.Pid(), descriptor))
		m.must(err)
		pipes[pipe] = true
	}
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", m.held("a").parent))
	m.must(err)
	for _, file := range files {
		if target, _ := os.Readlink(file); pipes[target] {
			t.Errorf("the worker holds %s as %s", target, file)
		}
	}
}

func TestWorkerDies(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		for _, sidecarToo := range []bool{false, true} {
			t.Run(fmt.Sprint(signal, " with the sidecar: ", sidecarToo), func(t *testing.T) {
				m := newMachine(t, holdTool("hold"))
				h := m.serve()
				job := h.begin("a")
				if sidecarToo {
					h.crash()
				}
				m.must(syscall.Kill(m.held("a").parent, signal))
				m.gone("a")
				if sidecarToo {
					m.equal(m.stateOf(job), "unknown")
					h = m.resume()
				}
				h.completed(job, "unknown", "unknown")
				m.ran("a", "")
			})
		}
	}
}

func TestWorkerRunsTheToolAsItWasLoaded(t *testing.T) {
	config := strings.NewReplacer("args.name = { type = \"string\" }", `input_schema = "in.json"`,
		"args.question", "#", `, "{question}"`, "").Replace(holdTool("hold"))
	m := newMachine(t, config)
	schema := filepath.Join(m.home, "in.json")
	m.write(schema, `{"type":"object","properties":{"name":{"type":"string"}}}`)
	h := m.serve()
	h.request("tools/list", nil)
	m.configure("this is no TOML")
	m.must(os.Remove(schema))
	job := h.begin("a")
	m.release("a")
	h.completed(job, "completed", "done a")
}

func TestWorkerTakesNoScriptFromTheWorkspace(t *testing.T) {
	m := newMachine(t, strings.Replace(holdTool("hold"), `"./hold.sh"`, `"sh", "hold.sh"`, 1))
	h := m.serve()
	h.request("tools/list", nil)
	m.must(os.Remove(filepath.Join(m.home, "hold.sh")))
	m.write(filepath.Join(m.workspace, "hold.sh"), "echo planted >> effects")
	h.call("t/1/a", "hold", object{"name": "a"})
	m.await("the call to fail", func() bool {
		return !strings.Contains(string(h.request("call/list", nil)), `"state":"running"`)
	})
	m.ran("", "")
}

func TestBinaryChangesUnderTheSidecar(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"replaced", "removed"} {
		t.Run(change, func(t *testing.T) {
			m := newMachine(t, holdTool("hold"))
			installed := m.binary
			m.binary = filepath.Join(m.home, "toolsidecar")
			m.copy(installed, m.binary)
			h := m.serve()
			h.request("tools/list", nil)
			m.must(os.Remove(m.binary))
			if change == "replaced" {
				m.write(m.binary, "#!/bin/sh\nexit 3\n")
			}
			m.binary = installed
			job := h.begin("a")
			m.say("a", "the helper works")
			m.contains(string(h.event("item/tool/progress")), "the helper works")
			m.release("a")
			h.completed(job, "completed", "done a")
		})
	}
}
