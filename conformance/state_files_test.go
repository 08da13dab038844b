//go:build unix

package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(environment(dir), "SIDECAR="+sidecar.Binary(t))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// waitToDeploy starts a sidecar with an open approval, and returns the approval's id.
func waitToDeploy(t *testing.T, dir string) (client, string) {
	t.Helper()
	c := serve(t, dir)
	c.call("kept", "t", "deploy")
	return c, c.expect(`{"params":{"id":"?ID"}}`)["ID"]
}

// exitCode ends the input, and passes over what is still written.
func (c client) exitCode() int {
	c.t.Helper()
	check(c.t, c.CloseInput())
	code, err := c.Wait()
	check(c.t, err)
	return code
}

func TestNothingHappensOnceTheStateIsGone(t *testing.T) {
	t.Parallel()
	losses := []struct{ script, cause string }{
		{`rm -r state/state.db*`, `state\\.db was removed`},
		{`rm -r state`, `state\\.db was removed`},
		{`rm state/state.db`, `state\\.db was removed`},
		{`mv state moved`, `state\\.db was removed or moved`},
		{`mv state/state.db state/old.db`, `state\\.db was removed or moved`},
		{`cp state/state.db copy; mv copy state/state.db`, `state\\.db was replaced`},
		{`rm -r state; "$SIDECAR" serve </dev/null`, `state\\.db was replaced`},
		{`: >state/state.db`, `state\\.db was emptied`},
		{`rm state/state.db-wal`, `state\\.db-wal was removed`},
		{`rm state/state.db-shm`, `state\\.db-shm was removed`},
		{`rm -r state/state.db-owners`, `state\\.db-owners.* was removed`},
	}
	for _, loss := range losses {
		t.Run(loss.script, func(t *testing.T) {
			dir := newWorkspace(t, "")
			c, question := waitToDeploy(t, dir)
			shell(t, dir, loss.script)

			refusal := `{"result":{"success":false,"contentItems":[{"text":"~` + loss.cause + `"}]}}`
			c.call("effect", "t", "effect")
			c.expect(refusal)
			c.call("question", "other", "deploy")
			c.expect(refusal)
			c.send("answer", "interaction/resolve", object{"id": question, "action": "submit"})
			c.expect(`{"id":"answer","error":{"message":"~` + loss.cause + `"}}`)
			c.send("echo", "item/tool/call", callParams("new", "u", "echo", "echo", object{"text": "alive"}))
			c.expect(`{"id":"echo","result":{"success":true}}`)

			c.send("stop", "turn/interrupt", object{"threadId": "t", "turnId": "u"})
			c.expect(`{"id":"kept","error":{"message":"~not stored"}}`)
			c.expect(`{"id":"stop","error":{"message":"~` + loss.cause + `"}}`)
			if code := c.exitCode(); code != 1 {
				t.Errorf("the exit code is %d", code)
			}
			if effects := effectsIn(t, dir); len(effects) > 0 {
				t.Errorf("the effects are %v", effects)
			}
		})
	}
}

func TestRemovedStateIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	dir := newWorkspace(t, "")
	c := serve(t, dir)
	c.send("up", "initialize", nil)
	c.expect(`{"id":"up"}`)
	shell(t, dir, `rm state/state.db*`)
	c.call("effect", "t", "effect")
	c.expect(`{"result":{"success":false,"contentItems":[{"text":"~was removed"}]}}`)
	c.finish()
	left, err := os.ReadDir(filepath.Join(dir, "state"))
	if err != nil || len(left) > 0 {
		t.Errorf("the folder holds %v, %v", left, err)
	}
}

// The process still has the log open, and copies it into the database.
func TestQuestionOutlivesItsRemovedLog(t *testing.T) {
	t.Parallel()
	dir := newWorkspace(t, "")
	c, question := waitToDeploy(t, dir)
	shell(t, dir, `rm state/state.db-wal`)
	c.call("effect", "t", "effect")
	c.expect(`{"result":{"success":false}}`)
	c.Close()
	if inbox := shell(t, dir, `"$SIDECAR" inbox`); !strings.Contains(inbox, question) {
		t.Errorf("the inbox is: %s", inbox)
	}
}

// SQLite's last connection tidies the log away. A process whose files are gone
// must not do that to the files that took their place.
func TestProcessThatLostItsFilesLeavesTheirSuccessorsAlone(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{`rm -r state/state.db*`, `rm state/state.db-shm`} {
		t.Run(loss, func(t *testing.T) {
			dir := newWorkspace(t, "")
			old, _ := waitToDeploy(t, dir)
			shell(t, dir, loss)
			successor := serve(t, dir)
			successor.call("once", "other", "effect")
			successor.expect(`{"result":{"success":true}}`)
			successor.Close()
			old.exitCode()

			last := serve(t, dir)
			last.call("once", "other", "effect")
			last.expect(`{"result":{"success":true}}`)
			last.finish()
			if effects := effectsIn(t, dir); !slices.Equal(effects, []string{"once"}) {
				t.Errorf("the effects are %v", effects)
			}
		})
	}
}
