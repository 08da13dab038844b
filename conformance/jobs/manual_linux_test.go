package jobs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestTheManualsFirstJob runs the config and the commands with which docs/jobs.md begins.
func TestTheManualsFirstJob(t *testing.T) {
	m := newMachine(t)
	manual, err := os.ReadFile("../../docs/jobs.md")
	m.must(err)
	m.configure(regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(string(manual))[1])
	m.write(filepath.Join(m.workspace, "Makefile"), "test:\n\t@"+filepath.Join(m.home, "hold.sh")+" a\n")

	h := m.serve()
	h.request("thread/declare", object{"threadId": "t", "cwd": m.workspace})
	call := h.submit("t/1/a", "suite", object{})
	m.held("a")
	h.completeTurn("1", "completed") // That spares the wait of 10 s.
	job := h.handle(h.result(call)).Job
	m.await("its last line to be listed", func() bool { return m.jobs()[0].Progress == "started a" })

	var commands [][]string
	for _, match := range regexp.MustCompile(`(?m)^\$ toolsidecar (.*)$`).FindAllSubmatch(manual, -1) {
		commands = append(commands, strings.Fields(regexp.MustCompile(`job_\w+`).ReplaceAllString(string(match[1]), job)))
	}
	m.equal(len(commands), 3)
	list, follow, stop := commands[0], commands[1], commands[2]

	table := strings.Fields(m.run(0, list...))
	m.contains(strings.Join(table, " "), "ID STARTED TIME THREAD TOOL STATE ARGUMENTS PROGRESS "+job, "t suite running {} started a")
	follower := m.command(follow...)
	var followed strings.Builder
	follower.Stdout = &followed
	m.must(follower.Start())
	m.equal(m.run(0, stop...), "Stopped "+job+" (suite).\n")
	m.must(follower.Wait())
	m.contains(followed.String(), "started a\n")
	m.gone("a")
}
