//go:build unix

package codex

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// everyKindOfExecFrame is like everyKindOfFrame, for the requests that apply the flags of `codex exec`.
var everyKindOfExecFrame = []string{
	`^thread/start params .*"runtimeWorkspaceRoots"`,
	`^thread/start params .*"ephemeral":true`,
	`^thread/resume params .*"excludeTurns":true`,
	`^thread/fork params .*"deferGoalContinuation":true`,
	`^thread/list params`,
	`^thread/read params`,
	`^thread/unsubscribe params`,
	`^config/read params .*"includeLayers"`,
	`^account/login/start params`,
	`^turn/start params .*"localImage"`,
	`^turn/start params .*"outputSchema":\{`,
	`^turn/start params .*"runtimeWorkspaceRoots":\[`,
}

// Codex's own exec is the client here, so all that the app-server receives must fit.
func TestExecFramesFitCodexsSchema(t *testing.T) {
	r := newRig(t, plain).withFilesForExec()
	const script = "#!/bin/sh\ncase \" $* \" in *' app-server '*) exec '%s' \"$@\";; esac\nexec codex \"$@\"\n"
	r.write("tapped", fmt.Sprintf(script, strings.Join(r.tap("codex"), "' '")))
	r.check(os.Chmod(r.path("tapped"), 0o700))
	run := func(args string) string {
		command := []string{
			"CODEX_API_KEY=made-up",
			"HTTPS_PROXY=" + r.model.url, // With a key, Codex must still reach nothing else.
			"toolsidecar", "codex", "--codex", r.path("tapped"), "exec", "--json",
		}
		c := r.exec("Go on.", "env", append(command, strings.Fields(args)...)...)
		r.model.next().reply(say("Done."))
		first, _, _ := strings.Cut(c.stdout(), "\n")
		return decode[map[string]string](t, []byte(first))["thread_id"]
	}
	thread := run("-s workspace-write --add-dir ../home -m other --output-schema schema.json -i dot.png")
	run("-s workspace-write --add-dir ../bin -c approvals_reviewer=user resume --last -")
	run("fork " + thread + " Again.")
	run("--ephemeral -p wide")

	var frames []ownFrame
	for _, tape := range r.recordings() {
		for _, f := range tape.received {
			if f.Method != "initialized" { // It has no params.
				frames = append(frames, classify(f, tape.sent, false))
			}
		}
	}
	wantFit(t, r.generateSchema(), frames, everyKindOfExecFrame)
}
