//go:build unix

package mcptools

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func realFolder(t *testing.T) string { return must(filepath.EvalSymlinks(t.TempDir())) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestServerRunsInAPrivateFolder(t *testing.T) {
	f := newFolder(t)
	project := realFolder(t)
	h := newHost(t, f.program("raw"))
	h.place("a", project)
	a, _ := h.where("a", "")
	b, _ := h.where("b", "")
	equal(t, strings.HasPrefix(a.Cwd, string(f)) || strings.HasPrefix(a.Cwd, project) || a.Cwd == b.Cwd, false)
	equal(t, must(os.Stat(a.Cwd)).Mode().Perm(), 0o700)

	// What one run has saved is kept, and the next run does not start among it.
	h.sendIn("a", "s_do", `{"do":"save","say":".npmrc"}`).gives()
	h.sendIn("a", "s_do", `{"do":"crash"}`).fails()
	next, _ := h.where("a", "")
	equal(t, len(must(os.ReadDir(next.Cwd))), 0)
	h.stop()
	equal(t, exists(filepath.Join(a.Cwd, ".npmrc")), true)
	equal(t, exists(b.Cwd) || exists(next.Cwd), false)
	contains(t, h.warned(), "has left files in its private folder", filepath.Base(a.Cwd))
}

func TestWordsKeepTheirMeaning(t *testing.T) {
	f := newFolder(t)
	project := realFolder(t)
	f.write("server.js", "")
	f.write("run", "beside the config")
	c := f.program("raw")
	c.Command = append(c.Command, ".", "--root=./", "{thread}/docs", "server.js", "--config=./server.js", "run", "./missing", "/abs")
	c.Env["PLACE"] = "{thread}"
	h := newHost(t, c)
	h.place("a", project)
	w, _ := h.where("a", "run")
	want := fmt.Sprintf("[%s --root=%[1]s %[1]s/docs %s --config=%[2]s run ./missing /abs]", project, f.path("server.js"))
	equal(t, fmt.Sprint(w.Args), want)
	equal(t, w.Place, project)
	equal(t, w.File, "beside the config")
	equal(t, w.Cwd == project, false)
	h.stop()
	equal(t, exists(w.Cwd), false)
	equal(t, f.read("run"), "beside the config")
}

func TestPlacement(t *testing.T) {
	f := newFolder(t)
	f.write("tools.py", "")
	f.write("script", "")
	must(0, os.Mkdir(f.path("docs"), 0o700))
	for _, test := range []struct{ cwd, words, want string }{
		{"{thread}", "sh script docs ./docs .", "/p: sh D/script docs D/docs /p map[]"},
		{"{thread}/sub", "{thread}/bin/x", "/p/sub: /p/bin/x map[]"},
		{"", "x ./. .// --in=docs/.. --none=", ": x /p /p --in=/p --none= map[]"},
		{".", "x . tools.py {thread}", "D/.: x . tools.py /p map[]"},
		{"", "python3 -m tools", ": python3 -m tools map[PYTHONPATH:D PYTHONSAFEPATH:1]"},
		{"", "python3 -m installed", ": python3 -m installed map[]"},
	} {
		p := Config{Dir: string(f), Cwd: test.cwd, Command: strings.Fields(test.words)}.place("/p")
		got := fmt.Sprintf("%s: %s %v", p.cwd, strings.Join(p.command, " "), p.env)
		equal(t, strings.ReplaceAll(got, string(f), "D"), test.want)
	}
	contains(t, Config{Name: "s", Command: []string{"sh", "-c", "cd {thread} && x"}}.Check().Error(), "inside a script")
	contains(t, Config{Name: "s", Command: []string{"/bin/bash", "-lc", "{thread}/run.sh"}}.Check().Error(), "inside a script")
	equal(t, Config{Name: "s", Command: []string{"sh", "run.sh", "-c", "{thread}/x.json"}}.Check(), nil)
	equal(t, Config{Name: "s", Command: []string{"x", "--in={thread}/My Docs"}}.Check(), nil)
}

func TestServerFollowsTheThreadsFolder(t *testing.T) {
	for _, scope := range []Scope{ScopeThread, ScopeProcess} {
		t.Run(string(scope), func(t *testing.T) {
			f := newFolder(t)
			one, two := realFolder(t), realFolder(t)
			c := f.program("raw")
			c.Cwd = threadMark
			c.Scope = scope
			h := newHost(t, c)
			h.place("a", one)
			h.place("b", one)
			a, _ := h.where("a", "")
			equal(t, a.Cwd, one)
			equal(t, h.pid("b", false) == a.PID, scope == ScopeProcess)
			h.place("a", two)
			moved, reset := h.where("a", "")
			equal(t, moved.Cwd, two)
			equal(t, reset, true)
		})
	}
}

func TestServerThatNeedsAProjectIsListedInOne(t *testing.T) {
	f := newFolder(t)
	project := folder(realFolder(t))
	project.write("project.txt", "")
	f.write("fault", "needs project")
	c := f.program("raw")
	c.Cwd = threadMark
	h := newHost(t, c)
	equal(t, len(h.DeclarationIn(string(project)).DynamicTools), 4) // The others are the sidecar's own.
}

func TestApprovalShowsTheTrueFolder(t *testing.T) {
	project, fixed := realFolder(t), realFolder(t)
	for name, test := range map[string]struct{ cwd, word, want string }{
		"private": {},
		"thread":  {cwd: threadMark, want: project},
		"fixed":   {cwd: fixed, want: fixed},
		"given":   {word: ".", want: project},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFolder(t).program("raw")
			c.Cwd = test.cwd
			c.Command = append(c.Command, test.word)
			c.Defaults.Options = []dyntools.Option{dyntools.Approval()}
			h := newHost(t, c)
			h.place("t", project)
			call := h.send("s_do", `{"do":"where"}`)
			question := call.question()
			h.answer(question, protocol.Submit, "")
			ran := call.gives()
			_, shown, _ := strings.Cut(question.Body, "\nFolder: ")
			shown, _, _ = strings.Cut(shown, "\n")
			if test.want == "" {
				contains(t, ran, `"Cwd":`+shown+",")
			} else {
				equal(t, shown, fmt.Sprintf("%q", test.want))
			}
		})
	}
}

func TestRootsAreOfferedOnlyIfAskedFor(t *testing.T) {
	project := filepath.Join(realFolder(t), "my #1")
	for roots, want := range map[bool]string{
		true:  `reply {"roots":[{"uri":"file://` + filepath.Dir(project) + `/my%20%231","name":"my #1"}]}`,
		false: `reply {"code":-32601`,
	} {
		t.Run(fmt.Sprint(roots), func(t *testing.T) {
			f := newFolder(t)
			c := f.program("raw")
			c.Roots = roots
			h := newHost(t, c)
			h.place("t", project)
			h.send("s_do", `{"do":"roots"}`).gives()
			f.await(t, want, 1)
		})
	}
}
