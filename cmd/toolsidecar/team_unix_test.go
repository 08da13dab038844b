//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"
)

func TestWatchFollowsFromBeforeTheStateExists(t *testing.T) {
	b := newBench(t)
	watch := b.onTerminal("inbox", "--watch", "--all-agents").expect("Waiting for the first agent")
	own := b.onTerminal("inbox", "--watch")
	lines := b.onPipes("inbox", "--watch", "--agent", "api", "--json")
	b.onPipes("serve", "--agent", "api").send(callLine(1, "deploy", `{"note":"one"}`)).expect("interaction/requested")

	watch.expect("agent api").expect(`"note": "one"`).expect("toolsidecar answer ")
	own.expect("Other agents (api) have 1 open question")
	if lines.expect("}\n"); !strings.HasPrefix(lines.seen, `{"id":"`) || strings.Count(lines.seen, "\n") != 1 {
		t.Errorf("--json printed %q", lines.seen)
	}
	b.says("accepted", "answer", strings.Split(lines.seen, `"`)[3], "--deny")
	watch.expect("is settled: " + userName() + " denied it").send(ctrlC).exits(0)
	b.must(own.cmd.Process.Signal(syscall.SIGTERM))
	own.exits(0)
	b.must(lines.out.Close())
	lines.exits(0)
}

func TestAnEditAtThePromptNeedsItsOwnYes(t *testing.T) {
	b := newBench(t)
	p := b.onTerminal("call", "deploy", `{"note": "old"}`).expect("edit, or Enter")
	p.send("edit\n").expect(`note ["old"]: `).send("first\n").expect("go back: ").send("\n").expect("edit is dropped")
	if p.expect("Approve?"); b.deployed() {
		t.Fatal("the call ran")
	}
	p.send("edit\n").expect(`note ["old"]: `).send("second\n").expect(`changes note from "old" to "second"`)
	p.expect("go back: ").send("yes\n").exits(0)
	b.says(`{"note":"old"}  {"note":"second"}`, "log")
}

func TestCancelStopsAnotherProcessesCall(t *testing.T) {
	b := newBench(t)
	p := b.onTerminal("call", "hang", "--agent", "api", "--call-id", "c").expect("progress: started")
	b.says("outcome is unknown", "cancel", "c")
	p.expect("a person cancelled it").exits(1)
}
