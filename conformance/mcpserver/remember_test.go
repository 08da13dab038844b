//go:build unix

package mcpserver

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const waitingQuestion = "`toolsidecar answer (\\w+)"

func TestApprovalIsNotRememberedForTheDefaultThread(t *testing.T) {
	m := newMachine(t)
	s := m.call("deploy", `{"service":"api"}`)
	id := s.next(waitingQuestion)

	answer := m.command(sidecar.Binary(t), "answer", id, "--remember")
	out, _ := answer.CombinedOutput()
	if answer.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "--thread") {
		t.Fatalf("answer ended with %v: %s", answer.ProcessState, out)
	}
	serve := m.command(sidecar.Binary(t), "serve")
	const resolve = `{"id":1,"method":"interaction/resolve","params":{"id":%q,"action":"submit","remember":true}}`
	serve.Stdin = strings.NewReader(fmt.Sprintf(resolve+"\n", id))
	if reply := string(must(serve.Output())); !strings.Contains(reply, "cannot be remembered") {
		t.Fatalf("interaction/resolve gave %s", reply)
	}
	m.wantEffects("")

	m.run(sidecar.Binary(t), "answer", id)
	s.next("deployed api")
	m.call("deploy", `{"service":"db"}`).next(waitingQuestion)
}

func TestApprovalIsRememberedForANamedThread(t *testing.T) {
	m := newMachine(t)
	s := m.call("deploy", `{"service":"api"}`, "--thread", "mcp-nightly")
	m.run(sidecar.Binary(t), "answer", s.next(waitingQuestion), "--remember")
	s.next("deployed api")
	m.call("deploy", `{"service":"db"}`, "--thread", "mcp-nightly").next("deployed db")
}
