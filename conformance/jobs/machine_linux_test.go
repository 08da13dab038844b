package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

type object = map[string]any

// These are lines of a config. Each call of programJobTool becomes a job at once.
const (
	programTool    = `tools.run = { type = "program" }`
	programJobTool = `tools.run = { type = "program", background = true, background_after = "0s" }`
	programsOnly   = `allowed_callers = ["programmatic"]`
	eitherCaller   = `allowed_callers = ["direct", "programmatic"]`
)

// holdTool returns the table of a background command that runs testdata/hold.sh. Its calls become
// jobs at once, unless the further keys say otherwise.
func holdTool(name string, keys ...string) string {
	table := fmt.Sprintf(`[tools.%s]
type = "command"
description = "Hold."
command = ["./hold.sh", "{name}", "{question}"]
args.name = { type = "string" }
args.question = { type = "string", default = "" }
background = true
%s
`, name, strings.Join(keys, "\n"))
	if !strings.Contains(table, "background_after") {
		table += "background_after = \"0s\"\n"
	}
	return table
}

// machine has a folder for the config and the state, and another in which commands run.
type machine struct {
	*testing.T
	binary    string
	home      string
	workspace string
	env       []string
}

func newMachine(t *testing.T, config ...string) *machine {
	t.Helper()
	t.Parallel()
	m := &machine{T: t, binary: sidecar.Binary(t), home: t.TempDir(), workspace: t.TempDir()}
	m.copy("testdata/hold.sh", filepath.Join(m.home, "hold.sh"))
	m.configure(config...)
	t.Cleanup(m.stopJobs)
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) write(path, content string) {
	m.Helper()
	// A fork while the file is open would make running it fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	m.must(os.WriteFile(path+".new", []byte(content), 0o700))
	m.must(os.Rename(path+".new", path))
}

func (m *machine) copy(from, to string) {
	m.Helper()
	content, err := os.ReadFile(from)
	m.must(err)
	m.write(to, string(content))
}

func (m *machine) configure(config ...string) {
	m.Helper()
	m.write(filepath.Join(m.home, "config.toml"), strings.Join(config, "\n"))
}

// needNode skips the test without Node, but in CI it fails.
func (m *machine) needNode() {
	m.Helper()
	_, err := exec.LookPath("node")
	if err != nil && os.Getenv("CI") != "true" {
		m.Skip(err)
	}
	m.must(err)
	m.copy("testdata/server.mjs", filepath.Join(m.home, "server.mjs"))
}

// command returns toolsidecar, in a process group of its own.
func (m *machine) command(args ...string) *exec.Cmd {
	cmd := exec.Command(m.binary, args...) //nolint:noctx // It also runs once the test's context has ended.
	cmd.Dir = m.workspace
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + m.home,
		"TOOLSIDECAR_CONFIG=" + filepath.Join(m.home, "config.toml"),
		"TOOLSIDECAR_STATE=" + filepath.Join(m.home, "state.db"),
	}, m.env...)
	return cmd
}

// run runs toolsidecar, checks its exit code and returns its stdout, or with a failure all that it printed.
func (m *machine) run(code int, args ...string) string {
	m.Helper()
	cmd := m.command(args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		m.must(err)
	}
	if got := cmd.ProcessState.ExitCode(); got != code {
		m.Fatalf("toolsidecar %q exits with %d, want %d:\n%s%s", args, got, code, stdout, &stderr)
	}
	if code != 0 {
		return string(stdout) + stderr.String()
	}
	return string(stdout)
}

func decode[T any](m *machine, text []byte) (value T) {
	m.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		m.Fatalf("%v in %s", err, text)
	}
	return value
}

type job struct{ ID, ThreadID, Tool, State, Progress string }

func (m *machine) jobs(flags ...string) []job {
	m.Helper()
	return decode[[]job](m, []byte(m.run(0, append([]string{"jobs", "--json"}, flags...)...)))
}

func (m *machine) stateOf(id string) string {
	m.Helper()
	for _, job := range m.jobs() {
		if job.ID == id {
			return job.State
		}
	}
	return ""
}

func (m *machine) awaitState(id, state string) {
	m.Helper()
	m.await("the job to be "+state, func() bool { return m.stateOf(id) == state })
}

// stopJobs ends what the test has left running, and waits for the workers, which use its folders.
func (m *machine) stopJobs() {
	for _, job := range m.jobs() {
		if job.State == "running" || job.State == "waiting" {
			m.run(0, "jobs", "stop", job.ID)
		}
	}
	files, _ := filepath.Glob(filepath.Join(m.workspace, "*.pids"))
	for _, file := range files {
		held := m.held(strings.TrimSuffix(filepath.Base(file), ".pids"))
		m.must(os.Remove(file))
		m.await("the command's parent to end", func() bool { return !isRunning(held.parent) })
	}
}

func (m *machine) await(what string, done func() bool) {
	m.Helper()
	for deadline := time.Now().Add(sidecar.Patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.Fatalf("waited in vain for %s", what)
		}
	}
}

// processes are those of one run of hold.sh.
type processes struct{ script, parent, child int }

// held waits until a run of hold.sh has started.
func (m *machine) held(name string) (p processes) {
	m.Helper()
	m.await(name+" to start", func() bool {
		_, err := fmt.Sscan(m.read(name+".pids"), &p.script, &p.parent, &p.child)
		return err == nil
	})
	return p
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// gone waits until nothing is left of a background command: its script, its child and its worker.
func (m *machine) gone(name string) {
	m.Helper()
	p := m.held(name)
	m.await(name+" to be gone", func() bool {
		return !isRunning(p.script) && !isRunning(p.child) && !isRunning(p.parent)
	})
}

// release lets a run of hold.sh end, after it has printed the texts.
func (m *machine) release(name string, texts ...string) {
	m.Helper()
	m.write(filepath.Join(m.workspace, name+".go"), strings.Join(texts, ""))
}

// say has a run of hold.sh report progress.
func (m *machine) say(name, text string) {
	m.Helper()
	m.write(filepath.Join(m.workspace, name+".say"), text)
}

func (m *machine) read(file string) string {
	content, _ := os.ReadFile(filepath.Join(m.workspace, file)) // A file that is missing is empty.
	return string(content)
}

// ran checks which runs of hold.sh have started, and which have had their effect.
func (m *machine) ran(starts, effects string) {
	m.Helper()
	m.equal(strings.Join(strings.Fields(m.read("starts")), " "), starts)
	m.equal(strings.Join(strings.Fields(m.read("effects")), " "), effects)
}

func (m *machine) equal(got, want any) {
	m.Helper()
	if got != want {
		m.Fatalf("got %v, want %v", got, want)
	}
}

func (m *machine) contains(text string, parts ...string) {
	m.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			m.Fatalf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func (m *machine) lacks(text string, parts ...string) {
	m.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			m.Fatalf("%q is in:\n%.3000s", part, text)
		}
	}
}
