package jobs

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

// stored returns all that the files of the state hold.
func (m *machine) stored() string {
	m.Helper()
	var all strings.Builder
	m.must(filepath.WalkDir(m.home, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() && strings.HasPrefix(path, filepath.Join(m.home, "state")) {
			content, _ := os.ReadFile(path) // It may have gone meanwhile.
			all.Write(content)
		}
		return nil
	}))
	return all.String()
}

func TestWorkerHasItsConnectionAndMasksSecrets(t *testing.T) {
	const own, other = "own-key-8f3a9c1e5b", "other-key-77d2c0a4e1"
	m := newMachine(t, `
[connections]
own = { type = "api_key", env = "KEY", from_env = "OWN_KEY" }
other = { type = "api_key", env = "KEY", from_env = "OTHER_KEY" }`,
		strings.Replace(holdTool("hold", `connection = "own"`), `"./hold.sh"`,
			`"sh", "-c", 'echo "key $KEY of ${#KEY} bytes"; exec "$HOME/hold.sh" "$@"', "sh"`, 1))
	m.env = []string{"OWN_KEY=" + own, "OTHER_KEY=" + other}
	h := m.serve()
	job := h.begin("a")
	m.say("a", "with "+own)
	m.contains(string(h.event("item/tool/progress")), "with [masked]")
	m.contains(m.run(0, "output", job), "key [masked] of 18 bytes")
	m.release("a", "found ", other, "\n")
	h.completed(job, "completed", "key [masked] of 18 bytes", "found [masked]")
	m.lacks(m.stored(), own, other)
}

func TestGuardrailsHoldInAWorker(t *testing.T) {
	m := newMachine(t, holdTool("hold", `guardrails = [
  { on = "input", deny = "forbidden" },
  { on = "output", redact = 'card-[0-9]+' },
  { on = "output", deny = "PRIVATE" },
]`))
	h := m.serve()
	m.equal(h.call("t/1/refused", "hold", object{"name": "forbidden"}).Success, false)

	redacted := h.begin("a")
	m.lacks(h.call("t/1/s", "job_status", object{"job": redacted}).text()+m.run(0, "jobs")+m.stored(), "started a")
	m.release("a", "paid with card-4242\n")
	h.completed(redacted, "completed", "paid with [redacted]")

	denied := h.begin("b")
	m.release("b", "a PRIVATE matter\n")
	m.lacks(h.completed(denied, "failed", "ran").Result.text(), "matter")
	m.lacks(m.stored(), "card-4242", "matter")
	m.ran("a b", "a b")
}

func TestReadOnlyCommandIsAJobToo(t *testing.T) {
	m := newMachine(t, holdTool("hold", "read_only = true"))
	h := m.serve()
	job := h.begin("a")
	h.crash()
	m.release("a")
	m.gone("a")
	m.resume().completed(job, "completed", "done a")
	m.ran("a", "a")
}

func TestProgramWaitsForABackgroundTool(t *testing.T) {
	m := newMachine(t, programTool, holdTool("hold", programsOnly))
	h := m.serve()
	running := h.submit("t/1/p", "run", object{"code": `console.log(await tools.hold({name: "a"}), typeof tools.job_status)`})
	m.held("a")
	m.release("a")
	got := h.result(running).text()
	m.contains(got, "done a", "undefined")
	m.lacks(got, "running")
}

func TestProgramIsAJob(t *testing.T) {
	m := newMachine(t, programJobTool, holdTool("hold", programsOnly, "approval = true"))
	h := m.serve()
	job := h.handle(h.call("t/1/p", "run", object{"code": `console.log(await tools.hold({name: "a"}))`})).Job
	h.completeTurn("1", "completed")
	h.request("interaction/resolve", object{"id": h.asked().ID, "action": "submit"})
	m.release("a")
	h.completed(job, "completed", "done a")
	m.ran("a", "a")
}

const serverTable = `[tools.s]
type = "mcp"
command = ["node", "server.mjs"]
background_after = "0s"
`

func TestToolOfAServerIsAJobThatEndsWithItsProcess(t *testing.T) {
	m := newMachine(t, serverTable+"background = true\ntools.other.background = false")
	m.needNode()
	h := m.serve()
	file := func(name string) object { return object{"file": filepath.Join(m.workspace, name+".go")} }
	first := h.handle(h.call("t/1/a", "s_slow", file("a"))).Job
	second := h.handle(h.call("t/1/b", "s_slow", file("b"))).Job
	ordinary := h.submit("t/1/c", "s_other", file("a"))
	m.equal(len(m.jobs()), 2)
	m.release("a")
	m.contains(h.result(ordinary).text(), "found")
	h.completed(first, "completed", "found")

	h.crash()
	m.equal(m.stateOf(second), "unknown")
	m.resume().completed(second, "unknown", "unknown")
}

func TestImageIsAJob(t *testing.T) {
	const key = "sk-test-0123456789"
	api := standin.New(t, key)
	m := newMachine(t, `tools.images = { type = "image", background = true, background_after = "0s" }`)
	m.env = []string{"OPENAI_API_KEY=" + key, "OPENAI_BASE_URL=" + api.URL}
	released := make(chan struct{})
	api.Next(func(w http.ResponseWriter, r standin.Request) {
		select {
		case <-released:
			standin.Succeed(w, r)
		case <-t.Context().Done():
		}
	})
	h := m.serve()
	job := h.handle(h.call("t/1/a", "generate_image", object{"prompt": "a cat"})).Job
	h.completeTurn("1", "completed")
	close(released)
	images := 0
	for _, item := range h.completed(job, "completed").Result.ContentItems {
		if item.Type == "inputImage" {
			images++
		}
	}
	m.equal(images, 1)
	m.equal(len(api.Requests()), 1)
}

// These tools are quick, so an output guardrail that holds makes their calls long.
func TestPromptAndSearchAreJobs(t *testing.T) {
	t.Parallel()
	for kind, keys := range map[string]string{
		"prompt":      `template = "The harbour opens at nine."` + "\nargs.query = { type = 'string' }",
		"vectorstore": `source = "notes.md"`,
	} {
		t.Run(kind, func(t *testing.T) {
			m := newMachine(t)
			m.write(filepath.Join(m.home, "notes.md"), "# Harbour\n\nThe harbour opens at nine.\n")
			m.configure("[tools.slow]", "type = '"+kind+"'", keys, "background = true", `background_after = "0s"`,
				`guardrail_timeout = "30s"`,
				`guardrails = [{ on = "output", command = ["sh", "-c", 'until [ -e "$1" ]; do sleep 0.05; done', "sh", "`+
					filepath.Join(m.workspace, "a.go")+`"] }]`)
			if kind == "vectorstore" {
				m.run(0, "init", "slow")
			}
			h := m.serve()
			job := h.handle(h.call("t/1/a", "slow", object{"query": "harbour"})).Job
			m.release("a")
			h.completed(job, "completed", "opens at nine")
		})
	}
}
