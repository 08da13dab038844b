//go:build unix

package responses

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const example = "../../examples/responses"

func need(t *testing.T, missing error) {
	t.Helper()
	if missing != nil && os.Getenv("CI") == "true" {
		t.Fatalf("a real peer is missing: %v", missing)
	} else if missing != nil {
		t.Skipf("a real peer is missing (`npm ci` in conformance/peers installs the client): %v", missing)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// install copies the example, and gives it the peers' packages.
func install(t *testing.T) string {
	dir := t.TempDir()
	packages, err := filepath.Abs("../peers/node_modules")
	for _, name := range []string{"host.mjs", "tools.toml"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(read(t, example, name)), 0o600))
	}
	if err := errors.Join(err, os.Symlink(packages, filepath.Join(dir, "node_modules"))); err != nil {
		t.Fatal(err)
	}
	return dir
}

// run runs the README's command in dir, with typed as the person's lines.
func run(t *testing.T, p *provider, dir, typed string) (stdout, stderr string, err error) {
	_, err = exec.LookPath("node")
	need(t, err)
	home := t.TempDir()
	if err := os.Symlink(sidecar.Binary(t), filepath.Join(home, "toolsidecar")); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(p)
	ctx, cancel := context.WithTimeout(t.Context(), sidecar.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+regexp.MustCompile("```sh\n(.*)").FindStringSubmatch(read(t, example, "README.md"))[1])
	cmd.Env = []string{
		"PATH=" + home + ":" + os.Getenv("PATH"), "HOME=" + home, "MODEL=scripted",
		"OPENAI_BASE_URL=" + server.URL + "/v1", "OPENAI_API_KEY=unused",
	}
	var out, log strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, strings.NewReader(typed), &out, &log
	err = cmd.Run()
	if server.Close(); p.served != len(p.steps) {
		t.Errorf("the host made %d requests of %d: %v\n%s", p.served, len(p.steps), err, &log)
	}
	return out.String(), log.String(), err
}

// answering wants the input to have an output for each pattern, as "CALL CALLER
// OUTPUT", and replies with the items.
func answering(t *testing.T, patterns []string, items ...object) step {
	return func(input any) []object {
		var got []string
		for _, item := range input.([]any) {
			output := item.(object)
			caller, _ := output["caller"].(object)
			got = append(got, fmt.Sprintf("%v %v %v", output["call_id"], caller["caller_id"], output["output"]))
		}
		if !regexp.MustCompile("^" + strings.Join(patterns, "\n") + "$").MatchString(strings.Join(got, "\n")) {
			t.Errorf("the outputs are %q, want %q", got, patterns)
		}
		return items
	}
}

func opening(items ...object) step { return func(any) []object { return items } }

func TestHostRunsAProgram(t *testing.T) {
	dir := install(t)
	lines := func(name string) int { return strings.Count(read(t, dir, name), "\n") }
	const note = `{"text":"counted","ticket":9007199254740993}`
	p := newProvider(t,
		opening(program(`const counts = await Promise.all(paths.map((path) => tools.count_lines({ path })));`),
			nested("a", "count_lines", `{"path":"host.mjs"}`), nested("b", "count_lines", "{\n\"path\": \"tools.toml\"}")),
		answering(t, []string{fmt.Sprintf(`a p \{"lines":%d\}`, lines("host.mjs")), fmt.Sprintf(`b p \{"lines":%d\}`, lines("tools.toml"))},
			nested("c", "note", note)),
		answering(t, []string{"c p " + regexp.QuoteMeta(note)}, programOutput("completed", "noted")),
		answering(t, nil, message("Noted.\x1b[2J")))
	stdout, stderr, err := run(t, p, dir, "y\n")
	if err != nil || stdout != "Noted.\uFFFD[2J\n" || strings.Count(stderr, "Approve?") != 1 {
		t.Errorf("got %q, %v\n%s", stdout, err, stderr)
	}
	if got := read(t, dir, "notes.jsonl"); got != note {
		t.Errorf("the notes are %s", got)
	}
}

func TestHostAnswersRejectedCalls(t *testing.T) {
	dir := install(t)
	rejection := func(callID, text string) string { return callID + ` p \{"error":".*` + text + `.*"\}` }
	p := newProvider(t,
		opening(program(""), nested("guarded", "count_lines", `{"path":"../x"}`), nested("failed", "count_lines", `{"path":"none"}`),
			nested("denied", "note", `{"text":""}`), nested("unknown", "other", `{}`), nested("broken", "note", `{"text":`),
			direct("direct", "count_lines", `{"path":"host.mjs"}`)),
		answering(t, []string{
			rejection("guarded", "guardrail"), rejection("failed", "exit code"), rejection("denied", "not approved"),
			rejection("unknown", "other"), rejection("broken", "JSON"), "direct <nil> only a program may call count_lines",
		}, programOutput("incomplete", ""), nested("open", "count_lines", `{"path":"host.mjs"}`)),
		answering(t, []string{`open p \{"lines":\d+\}`}, programOutput("completed", ""), nested("late", "note", `{"text":""}`)),
		answering(t, []string{rejection("late", "completed")}, message("Nothing worked.")))
	if stdout, stderr, err := run(t, p, dir, ""); err != nil || stdout != "Nothing worked.\n" {
		t.Errorf("got %q, %v\n%s", stdout, err, stderr)
	}
	if _, err := os.Stat(filepath.Join(dir, "notes.jsonl")); err == nil {
		t.Error("a note was written")
	}
}

func TestHostRunsNothingOfACutResponse(t *testing.T) {
	p := newProvider(t, opening(direct("a", "note", `{"text":""}`)))
	p.status = "incomplete"
	if _, stderr, err := run(t, p, install(t), "y\n"); err == nil || !strings.Contains(stderr, "max_output_tokens") || strings.Contains(stderr, "Approve?") {
		t.Errorf("got %v\n%s", err, stderr)
	}
}

func TestExamplePinsTheTestedClient(t *testing.T) {
	pin := regexp.MustCompile(`"openai": "[^"]+"`).FindString(read(t, "../peers/package.json"))
	if pin == "" || !strings.Contains(read(t, example, "package.json"), pin) {
		t.Errorf("the example's package.json lacks %q", pin)
	}
}
