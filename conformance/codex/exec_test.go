//go:build unix

package codex

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// exec starts a command in the workspace, with a text on stdin.
func (r *rig) exec(stdin, program string, args ...string) *child {
	r.t.Helper()
	cmd := r.command(r.t.Context(), program, args...)
	cmd.Dir = r.work
	c := r.start(cmd)
	fmt.Fprint(c.stdin, stdin)
	_ = c.stdin.Close() // It may have ended already.
	return c
}

// stdout waits for the process to end.
func (c *child) stdout() string {
	c.t.Helper()
	c.exitCode()
	var all strings.Builder
	for line := range c.lines {
		all.WriteString(line)
	}
	return all.String()
}

func (c *child) wantExit(code int, stdout string) {
	c.t.Helper()
	if got := c.stdout(); c.exitCode() != code || got != stdout {
		c.t.Fatalf("got exit code %d and %q, want %d and %q", c.exitCode(), got, code, stdout)
	}
}

// trace runs one turn, and returns what the model was asked, without the tools, and what came out.
func (r *rig) trace(program, args string) string {
	r.t.Helper()
	c := r.exec("From stdin.", program, strings.Fields(args)...)
	q := r.model.next()
	q.reply(say("Done."))
	asked := decode[struct {
		Model, Instructions string
		Reasoning, Text     json.RawMessage
		Metadata            map[string]string `json:"client_metadata"`
	}](r.t, []byte(q.body))
	turn := decode[object](r.t, []byte(asked.Metadata["x-codex-turn-metadata"]))
	lines := []string{fmt.Sprintf("%s %s %s %.40q", asked.Model, asked.Reasoning, asked.Text, asked.Instructions)}
	lines = append(lines, fmt.Sprint(turn["thread_source"], turn["sandbox_mode"], turn["auto_review_enabled"]))
	for _, it := range q.Input {
		if !bytes.Contains(it.Content, []byte("<toolsidecar")) {
			lines = append(lines, strings.Split(it.Role+" "+string(it.Content), `\n`)...)
		}
	}
	lines = append(lines, c.stdout(), fmt.Sprint("exit code ", c.exitCode()))
	return regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`).ReplaceAllString(strings.Join(lines, "\n"), "ID")
}

func TestExecDoesAsCodexAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, args, want string }{
		"a new thread": {
			args: "-s workspace-write exec --json --add-dir ../home -m other -c model_reasoning_effort=high " +
				"--output-schema schema.json --ephemeral --thread-source ci Look. -i dot.png",
			want: "input_image",
		},
		"another folder": {args: "exec --approve-for-me -C ../home --skip-git-repo-check", want: "auto_review"},
		"a profile":      {args: "exec -p wide -c model=flag", want: "From the profile."},
		"a narrower resume": {
			before: "exec --yolo -m other",
			args:   "exec --json -c sandbox_mode=read-only resume --last -",
			want:   "`sandbox_mode` is `read-only`",
		},
		"a resume with more folders": {
			before: "exec -s workspace-write --add-dir ../home",
			args:   "exec -s workspace-write --add-dir ../bin resume --last Again.",
			want:   "/bin`",
		},
		"a fork": {
			before: "exec --yolo",
			args:   "exec --json fork THREAD Again.",
			want:   "`sandbox_mode` is `read-only`",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, plain).withFilesForExec()
			var traces [2][]string
			for i, program := range []string{"codex", r.shim()} {
				args := c.args
				if c.before != "" {
					args = strings.Replace(args, "THREAD", r.execAlone(c.before), 1)
				}
				trace := r.trace(program, args)
				contains(t, "the trace", trace, c.want, "Done.", "exit code 0")
				traces[i] = append(strings.Split(trace, "\n"), "the end")
			}
			for i, alone := range traces[0] {
				if traces[1][i] != alone {
					t.Fatalf("with the tools:\n%s\nwithout:\n%s", traces[1][i], alone)
				}
			}
		})
	}
}

// execAlone runs a turn without toolsidecar, and returns its thread.
func (r *rig) execAlone(args string) string {
	r.t.Helper()
	c := r.exec("Begin.", "codex", strings.Fields(args+" --json")...)
	r.model.next().reply(say("Begun."))
	first, _, _ := strings.Cut(c.stdout(), "\n")
	return decode[map[string]string](r.t, []byte(first))["thread_id"]
}

// withFilesForExec adds a schema, an image, and a profile whose sandbox the project's config outranks.
func (r *rig) withFilesForExec() *rig {
	r.inRepository()
	var dot bytes.Buffer
	r.check(png.Encode(&dot, image.NewGray(image.Rect(0, 0, 1, 1))))
	r.write("work/dot.png", dot.String())
	r.write("work/schema.json", `{"type": "object",`+"\n"+`"properties": {"z": {"type": "string"}, "a": {}}}`)
	r.write("codex/base.md", "The profile's own base.")
	r.write("codex/wide.config.toml", `model = "profile"
sandbox_mode = "danger-full-access"
developer_instructions = "From the profile."
model_instructions_file = "base.md"`)
	r.check(os.Mkdir(r.path("work/.codex"), 0o700))
	r.write("work/.codex/config.toml", `sandbox_mode = "read-only"`)
	return r
}

func TestExecKeepsAReadOnlySandboxAgainstAWiderConfig(t *testing.T) {
	r := newRig(t, plain).inRepository()
	r.write("codex/config.toml", strings.Replace(r.read("codex/config.toml"), "read-only", "danger-full-access", 1))
	for _, step := range []struct{ args, file string }{
		{"--sandbox read-only Write.", ""},
		{"--sandbox workspace-write resume --last Write.", "written\n"},
		{"--sandbox read-only resume --last Write.", "written\n"},
	} {
		c := r.exec("", "toolsidecar", strings.Fields("codex exec "+step.args)...)
		q := r.model.then(r.model.next(), plain.shell("c", "echo written >> file; echo the shell ran"))
		contains(t, "the result", q.outputs(), "the shell ran")
		q.reply(say("Done."))
		c.wantExit(0, "Done.\n")
		if got := r.read("work/file"); got != step.file {
			t.Fatalf("after %q the file holds %q, want %q", step.args, got, step.file)
		}
	}
}

func TestExecTrustsNoProject(t *testing.T) {
	r := newRig(t, plain).withFilesForExec()
	config, _, _ := strings.Cut(r.read("codex/config.toml"), "[projects.")
	r.write("codex/config.toml", config)
	trace := r.trace(r.shim(), "exec --json -s workspace-write -C "+r.work)
	if strings.Contains(trace, "Project-local") {
		t.Errorf("stdout has a warning that Codex prints on stderr:\n%s", trace)
	}
	if got := r.read("codex/config.toml"); got != config {
		t.Errorf("Codex's config has become:\n%s", got)
	}
}

func TestExecDeclaresTheProjectToolsOfItsFolder(t *testing.T) {
	r := newRig(t, plain)
	r.write("home/.toolsidecar.toml", `tools.own = { type = "command", description = "Own.", command = ["pwd"] }`)
	r.run("toolsidecar", "trust", "--yes", "home")
	const inherited = "TOOLSIDECAR_CODEX_DEPTH=1" // As in a shell that was opened from a served Codex.
	c := r.exec("", "env", inherited, r.shim(), "exec", "--skip-git-repo-check", "--cd", "../home", "Work.")
	q := r.model.then(r.model.next(), direct("c", "own", "{}"))
	contains(t, "the result", q.output("c"), r.path("home"))
	q.reply(say("Done."))
	c.wantExit(0, "Done.\n")
}

func TestExecRefusesWhatCodexAloneDoes(t *testing.T) {
	r := newRig(t, plain)
	refused := func(cause string) {
		t.Helper()
		for _, program := range []string{"codex", r.shim()} {
			before := r.stderr.String()
			r.exec("", program, "exec", "--json", "Work.").wantExit(1, "")
			contains(t, "stderr", strings.TrimPrefix(r.stderr.String(), before), cause)
		}
	}
	refused("Not inside a trusted directory and --skip-git-repo-check was not specified")
	r.inRepository()
	r.check(os.Mkdir(r.path("codex/rules"), 0o700))
	r.write("codex/rules/broken.rules", "prefix_rule(")
	refused("broken.rules")
}

func TestExecNamesTheAnswerAndStopsOnInterrupt(t *testing.T) {
	r := newRig(t, plain).inRepository()
	c := r.exec("Deploy.", r.shim(), "exec", "--json")
	r.model.next().reply(direct("c", "sidecar.deploy", `{"service":"billing"}`))
	command := "toolsidecar answer " + r.inbox(1)[0].ID
	eventually(t, command, func() bool { return strings.Contains(r.stderr.String(), command) })
	started := c.family()
	r.check(c.cmd.Process.Signal(syscall.SIGINT))
	if stdout := c.stdout(); c.exitCode() != 1 || strings.Contains(stdout, "toolsidecar") {
		t.Errorf("got exit code %d, want 1, and:\n%s", c.exitCode(), stdout)
	}
	awaitEnd(t, started...)
	r.inbox(0)
	r.wantEffects()
}

// An agent that could write the state would approve its own calls.
func TestExecGuardsTheStateInAFolderThatAResumeAdds(t *testing.T) {
	r := newRig(t, plain).inRepository()
	r.configureCodex("sandbox_workspace_write = { exclude_slash_tmp = true, exclude_tmpdir_env_var = true }")
	c := r.exec("", "toolsidecar", "codex", "exec", "Begin.")
	r.model.next().reply(say("Begun."))
	c.wantExit(0, "Begun.\n")
	c = r.exec("", r.shim(), "exec", "--json", "-s", "workspace-write", "--add-dir", "..", "resume", "--last", "Go.")
	q := r.model.then(r.model.next(), direct("c", "sidecar.deploy", `{"service":"billing"}`))
	contains(t, "the result", q.output("c"), "holds the state file")
	q.reply(say("Done."))
	if stdout := c.stdout(); strings.Contains(stdout, "state file") {
		t.Errorf("stdout has toolsidecar's warning:\n%s", stdout)
	}
}

func TestExecSaysThatCodexIsTooOld(t *testing.T) {
	r := newRig(t, plain).inRepository()
	r.useCodex(older)
	r.exec("", r.shim(), "exec", "Work.").wantExit(2, "")
	contains(t, "stderr", r.stderr.String(), "has no `exec --remote`")
}
